"""Turns whatever users pass into a NumPy array or a view of GPU memory."""

import contextlib
import math
import sys
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._containers import arrays_in, is_dask_collection, is_sequence
from gpukit._core import DeviceArray
from gpukit._frameworks import Library, capturing_stream, library_of
from gpukit._messages import shortened, unreadable
from gpukit._places import Operand, on_host

_DLPACK_CUDA_DEVICES = (2, 13)  # Plain and managed memory.


def _on_gpu(value: Any) -> DeviceArray | None:
    if hasattr(value, "__dlpack_device__"):
        # DLPack refuses some arrays, such as sharded ones, that another route can take.
        with contextlib.suppress(BufferError):
            device_type, gpu = value.__dlpack_device__()
            if device_type not in _DLPACK_CUDA_DEVICES:
                return None
            return _core.view_dlpack(value, gpu, bool(capturing_stream(gpu)))
    if hasattr(value, "__cuda_array_interface__"):
        return _core.view_array_interface(value)
    return None


def refuse_masked(name: str, value: object, cure: str = "filled(value)") -> None:
    """Looks into nested sequences, and behind ``__array__``."""
    for part in arrays_in(name, value):
        if type(part) is np.ndarray or isinstance(part, np.generic) or library_of(part):
            continue
        if np.ma.is_masked(_read_with_mask(name, part)):
            owner = name if name.isidentifier() else "array"
            raise ValueError(f"{name} has masked entries: pass {owner}.{cure} instead")


def _read_with_mask(name: str, value: Any) -> NDArray[Any]:
    """Dask's own conversion drops the masks of its blocks."""
    try:
        array: NDArray[Any] = np.asanyarray(value.compute() if is_dask_collection(value) else value)
    except (TypeError, ValueError) as error:
        raise unreadable(name, "an array", error) from None
    return array


def _host_values(name: str, value: Any) -> NDArray[Any]:
    if is_sequence(value):
        refuse_masked(name, value)
    array = _read_with_mask(name, value)
    if type(array) is not np.ndarray:
        refuse_masked(name, array)
    return np.asarray(array)


def _hands_over_a_cache(value: Any) -> bool:
    """An xarray that is still in its file does, and so does an index of pandas."""
    is_index = isinstance(value, getattr(sys.modules.get("pandas"), "Index", ()))
    return is_index or not getattr(value, "_in_memory", True)


def _host_memory(name: str, value: Any) -> NDArray[Any]:
    """Some objects hand over a copy even when told not to, and then a new one each time."""
    views: list[NDArray[Any]] = []
    if not (is_dask_collection(value) or _hands_over_a_cache(value)):
        with contextlib.suppress(TypeError, ValueError):
            views = [np.array(value, copy=False, subok=True) for _ in range(2)]
    if not views or views[0].ctypes.data != views[1].ctypes.data:
        raise TypeError(
            f"{name} must be a writable array, not {type(value).__name__}, which has no memory of "
            f"its own to write to: leave {name} out, and assign the result"
        )
    refuse_masked(name, views[0], "data")
    return np.asarray(views[0])


def library_operand(library: Library, name: str, array: Any, writing: bool) -> Operand:
    array = library.checked(name, array, writing)
    if (view := library.view(name, array) or _on_gpu(array)) is not None:
        return view
    # A view, though PyTorch does not take `copy=False`.
    return _host_values(name, library.for_numpy(name, array))


def as_operand(name: str, value: Any, *, writing: bool = False) -> Operand:
    """A view of `value`; unless `writing`, a new array if it has no memory to view."""
    if type(value) is np.ndarray or type(value) is DeviceArray:
        return value
    if type(value) is float and not writing:
        return np.asarray(value)
    if (library := library_of(value)) is not None:
        return library_operand(library, name, value, writing)
    if (view := _on_gpu(value)) is not None:
        return view
    return _host_memory(name, value) if writing else _host_values(name, value)


def unwrapped(name: str, value: Any) -> Any:
    """The NumPy array, of whatever class, that a Dask array or another host wrapper stands for."""
    if isinstance(value, np.ndarray | np.generic | DeviceArray) or not hasattr(value, "dtype"):
        return value
    return (
        value if library_of(value) or _on_gpu(value) is not None else _read_with_mask(name, value)
    )


def dtype_name(operand: Operand) -> str:
    """Works for a bfloat16 GPU array too, which NumPy may have no dtype for."""
    return operand._dtype_name if isinstance(operand, DeviceArray) else shortened(operand.dtype)


def dtype_kind(operand: Operand) -> str:
    """NumPy's letter for the kind of dtype, with bfloat16 among the floats."""
    if isinstance(operand, DeviceArray):
        return operand._kind
    return "f" if operand.dtype.type.__name__ == "bfloat16" else operand.dtype.kind


def is_long_double(operand: Operand) -> bool:
    return isinstance(operand, np.ndarray) and operand.dtype.type is np.longdouble


def without_long_double(operand: Operand) -> Operand:
    """The core reads none. What overflows float64 becomes infinite, as a Python int does."""
    if not is_long_double(operand):
        return operand
    with np.errstate(over="ignore"):
        return on_host(operand).astype(np.float64)


def real_array(name: str, operand: Operand) -> Operand:
    if dtype_kind(operand) not in "biuf":
        raise TypeError(f"{name} must be real numbers, not {dtype_name(operand)}")
    return without_long_double(operand) if isinstance(operand, np.ndarray) else operand


def check_room(elements: int, bytes_each: int) -> None:
    """Before NumPy makes arrays that a broadcast or mapped input may not leave room for.

    Linux may grant any request, and kill the process when the memory is used.
    """
    _core.check_host_memory(min(elements * bytes_each, sys.maxsize))


def check_room_to_convert(value: object, bytes_each: int) -> None:
    """What has no shape, such as a list, takes about that memory already."""
    check_room(math.prod(getattr(value, "shape", ())), bytes_each)


def is_on_gpu(name: str, value: Any) -> bool:
    if value is None or type(value) in (np.ndarray, int, float):
        return False
    if library_of(value) is not None:
        return isinstance(as_operand(name, value), DeviceArray)
    return type(value) is DeviceArray or _on_gpu(value) is not None


def host_if_array(name: str, value: Any) -> Any:
    """A GPU array, or a host one of PyTorch or JAX, as NumPy's; and anything else as it is."""
    is_foreign = library_of(value) is not None or _on_gpu(value) is not None
    return on_host(as_operand(name, value)) if is_foreign else value


class Cut(TypedDict):
    """One axis of a view: a range of an axis of the whole."""

    axis: int
    start: int
    length: int


def view_part(operand: Operand, cuts: tuple[Cut, ...]) -> Operand:
    """A sliced and transposed view, for reading."""
    if isinstance(operand, DeviceArray):
        return _core.view_part(operand, cuts)
    slices = tuple(slice(cut["start"], cut["start"] + cut["length"]) for cut in cuts)
    return operand.transpose([cut["axis"] for cut in cuts])[slices]


def view_transposed(operand: Operand, axes: Sequence[int] | None = None) -> Operand:
    """By default with the axes reversed."""
    axes, shape = range(operand.ndim)[::-1] if axes is None else axes, operand.shape
    return view_part(operand, tuple(Cut(axis=axis, start=0, length=shape[axis]) for axis in axes))


def dense_order(operand: Operand) -> str | None:
    """Either "C" or "F" for a contiguous and aligned array in native byte order."""
    if isinstance(operand, DeviceArray):
        return operand._dense_order
    flags = operand.flags
    if not (flags.forc and flags.aligned and operand.dtype.isnative):
        return None
    return "C" if flags.c_contiguous else "F"
