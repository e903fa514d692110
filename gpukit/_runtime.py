"""What this machine offers, and the settings of the CPU back end."""

import os
import sys
from dataclasses import dataclass

import numpy as np

from gpukit import _core
from gpukit._arguments import whole_number
from gpukit._core import SIMD_LEVELS
from gpukit._messages import brief
from gpukit._version import __version__


def backends() -> tuple[str, ...]:
    """The back ends that work here: ``("cpu",)`` or ``("cpu", "cuda")``.

    Asking starts the CUDA driver, so a process forked afterwards cannot use the GPU.
    """
    try:
        _core.gpu_count()
    except _core.BackendError:
        return ("cpu",)
    return ("cpu", "cuda")


def get_num_threads() -> int:
    """The threads that CPU work and transfers may use."""
    return _core.thread_count()


def set_num_threads(n: int) -> None:
    """Set the threads that CPU work and transfers may use. Results do not depend on it.

    Parameters
    ----------
    n : int
        From 1 to 1024. The default is ``$GPUKIT_NUM_THREADS``, or else the number of cores that
        the process may run on, up to its container's CPU quota.
    """
    _core.set_thread_count(whole_number("n", n, 1, _core.MAX_THREADS))


@dataclass(frozen=True, repr=False, kw_only=True)
class Info:
    """What `info` found. Its ``repr`` is meant for people and for bug reports.

    Attributes
    ----------
    version, python, numpy : str
        The versions of gpukit, Python and NumPy.
    cuda : str or None
        The CUDA Toolkit that gpukit was built with.
    driver : str or None
        The newest CUDA that the driver supports.
    gpus : tuple of str
        A description of each GPU.
    no_gpu_reason : str or None
        Why there is none.
    nvrtc : str or None
        The path of NVIDIA's run-time compiler.
    simd : str
        The CPU instruction set in use.
    threads : int
    """

    version: str
    python: str
    numpy: str
    cuda: str | None
    driver: str | None
    gpus: tuple[str, ...]
    no_gpu_reason: str | None
    nvrtc: str | None
    simd: str
    threads: int

    def __repr__(self) -> str:
        lines = {
            "gpukit": f"{self.version} (Python {self.python}, NumPy {self.numpy})",
            "CPU": f"{self.simd}, {self.threads} thread{'s' * (self.threads != 1)}",
        }
        if self.cuda:
            lines["CUDA"] = f"built with {self.cuda}, driver {self.driver or 'not in use'}"
        lines |= {f"cuda:{number}": gpu for number, gpu in enumerate(self.gpus)}
        if self.gpus:
            package = "nvidia-cuda-nvrtc" + "-cu12" * str(self.cuda).startswith("12.")
            lines["NVRTC"] = self.nvrtc or f"not found: install {package} for full speed"
        else:
            lines["GPU"] = f"none ({self.no_gpu_reason})"
        return "\n".join(f"{label:8}{text}" for label, text in lines.items())


def _cuda_version(number: int) -> str | None:
    return f"{number // 1000}.{number % 1000 // 10}" if number else None


def info() -> Info:
    """Describe the versions, the GPUs or why there is none, the SIMD level and the threads."""
    from gpukit import _libraries

    try:
        gpus, reason = [_core.describe_gpu(gpu) for gpu in range(_core.gpu_count())], None
    except _core.BackendError as error:
        gpus, reason = [], str(error)
    nvrtc = _libraries.find("nvrtc")
    return Info(
        version=__version__,
        python=sys.version.split()[0],
        numpy=np.__version__,
        cuda=_cuda_version(_core.CUDA_VERSION),
        driver=_cuda_version(gpus[0]["driver_version"]) if gpus else None,
        gpus=tuple(
            f"{gpu['name']}, {gpu['memory'] / 2**30:.0f} GiB, sm_{gpu['major']}{gpu['minor']}"
            for gpu in gpus
        ),
        no_gpu_reason=reason,
        nvrtc=str(nvrtc) if nvrtc else None,
        simd=_core.simd_level(),
        threads=get_num_threads(),
    )


def _read_environment() -> None:
    if simd := os.environ.get("GPUKIT_SIMD"):
        if simd not in SIMD_LEVELS:
            raise ValueError(
                f"GPUKIT_SIMD must be one of {', '.join(SIMD_LEVELS)}, not {brief(simd)}"
            )
        _core.cap_simd_level(simd)
    if threads := os.environ.get("GPUKIT_NUM_THREADS", "").strip():
        if not threads.isdecimal():
            raise ValueError(f"GPUKIT_NUM_THREADS must be a positive integer, not {brief(threads)}")
        set_num_threads(whole_number("GPUKIT_NUM_THREADS", int(threads), 1, _core.MAX_THREADS))


_read_environment()
