"""Moving arrays between the host and a GPU."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukit import _core
from gpukit._aliasing import may_alias
from gpukit._arguments import INT64_MAX, any_dtype, whole_number
from gpukit._arrays import as_operand
from gpukit._core import DeviceArray
from gpukit._dispatch import parse_gpu
from gpukit._frameworks import capturing_stream
from gpukit._messages import shortened
from gpukit._places import Operand, constant_on_gpu, copy_to, copy_to_host, home_of
from gpukit._runtime import backends


def _capture_of(source: Operand) -> int:
    """The stream of a capture that a copy from `source` must join, or be refused by."""
    return capturing_stream(home_of(source)) if isinstance(source, DeviceArray) else 0


def to_device(array: Any, device: str = "cuda") -> DeviceArray:
    """Copy an array to a GPU.

    Parameters
    ----------
    array : array_like
        Any host or GPU array of numbers. It is always copied.
    device : str
        ``"cuda:N"``, or ``"cuda"`` for the GPU that the array is on, or else the first.

    Returns
    -------
    DeviceArray
        In C order and native byte order.
    """
    source = as_operand("array", array)
    gpu = parse_gpu("device", device, max(home_of(source), 0))
    copied: DeviceArray = copy_to(gpu, source, _capture_of(source))
    return copied


def to_numpy(array: Any, *, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Give any host or GPU array as a NumPy array.

    Parameters
    ----------
    array : array_like
        A GPU array is copied; a host array is viewed where that is possible.
    out : numpy.ndarray, optional
        Where to copy it, of the same shape and dtype. A reused `pinned_empty` array is fastest.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> import gpukit
    >>> rng = gpukit.random.default_rng(0, device=gpukit.backends()[-1])
    >>> gpukit.to_numpy(rng.integers(0, 10, 3))
    array([8, 6, 5])
    """
    source = as_operand("array", array)
    if out is None:
        if isinstance(source, DeviceArray):
            return copy_to_host(source, None, _capture_of(source))
        return source
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    target = as_operand("out", out, writing=True)
    if isinstance(source, np.ndarray) and (
        np.may_share_memory(source, out) or may_alias(out, source)
    ):
        source = source.copy()
    copy_to_host(source, target, _capture_of(source))
    return out


def pinned_empty(shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Make an uninitialised NumPy array that a GPU reads and writes at the link's full speed.

    Pinning is slow, so this pays only for an array that is reused. With no GPU, the array is an
    ordinary one.

    Parameters
    ----------
    shape : int or sequence of int
    dtype : data-type

    Returns
    -------
    numpy.ndarray
    """
    lengths = [whole_number("shape", length) for length in np.atleast_1d(np.array(shape, object))]
    element = any_dtype("dtype", dtype)
    if element.hasobject:
        raise TypeError(f"dtype must hold plain data, not {shortened(element)}")
    nbytes = math.prod(lengths) * element.itemsize
    if nbytes > INT64_MAX:
        raise MemoryError(f"cannot pin {nbytes} bytes of host memory")
    if "cuda" not in backends():
        return np.empty(lengths, element)
    return np.ndarray(lengths, element, _core.pinned_bytes(nbytes))


def release_memory() -> None:
    """Give back the GPU and pinned memory that gpukit keeps for reuse. Live arrays stay."""
    constant_on_gpu.cache_clear()
    _core.release_memory()
