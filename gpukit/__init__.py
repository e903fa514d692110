"""Exact, reproducible GPU kernels for NumPy users."""

import contextlib as _contextlib
import importlib as _importlib
import typing as _typing

from gpukit import _public, _tracing
from gpukit._asynchronous import asynchronous
from gpukit._core import BackendError, DeviceArray
from gpukit._memory import pinned_empty, release_memory, to_device, to_numpy
from gpukit._runtime import Info, backends, get_num_threads, info, set_num_threads
from gpukit._validate import Report, validate
from gpukit._version import __version__

__all__ = [
    "BackendError",
    "DeviceArray",
    "Info",
    "Report",
    "__version__",
    "asynchronous",
    "backends",
    "counting",
    "get_num_threads",
    "info",
    "ising",
    "modular",
    "pinned_empty",
    "poisson",
    "random",
    "reference",
    "release_memory",
    "set_num_threads",
    "to_device",
    "to_numpy",
    "validate",
]

_public.publish(
    globals(),
    {
        "asynchronous": _tracing.Traits(uses_arrays=False, substitute=_contextlib.nullcontext),
        **dict.fromkeys(
            ["Info", "backends", "get_num_threads", "info", "release_memory", "set_num_threads"],
            _tracing.NO_ARRAYS,
        ),
    },
)
_tracing.attach()

# The subpackages load on first use. `distributed` needs Dask, so it is not among all names.
if _typing.TYPE_CHECKING:
    from gpukit import counting, ising, modular, poisson, random, reference
    from gpukit import distributed as distributed
else:
    _import = _tracing.guard(_importlib.import_module, _tracing.NO_ARRAYS)

    def __getattr__(name: str) -> object:
        if name in __all__ or name == "distributed":
            return _import(f"gpukit.{name}")
        raise AttributeError(f"module 'gpukit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
