"""Where arrays and work are. A place is a GPU's number, or NO_GPU for the host."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._core import DeviceArray

NO_GPU = _core.NO_GPU

Operand: TypeAlias = NDArray[Any] | DeviceArray

# Takes a shape, C-ordered strides in elements, a dtype's name and a GPU. Gives an array, and its
# address.
Allocator: TypeAlias = Callable[[tuple[int, ...], tuple[int, ...], str, int], tuple[Any, int]]


class Dispatch(TypedDict):
    """Where one call of the C core runs. Every wrapper takes it as its first argument."""

    gpu: int  # The one GPU that the work or any array is on, or NO_GPU.
    work_on_gpu: bool
    result_on_gpu: bool
    stream: int  # The caller's. With 0 it is that of the arrays' library, or else gpukit's own.
    allocate: Allocator | None  # For results on the GPU, which are then views, ordered on `stream`.
    progress: Callable[[int], None] | None


def home_of(array: object) -> int:
    return array._gpu if isinstance(array, DeviceArray) else NO_GPU


def place_of(dispatch: Dispatch) -> int:
    """Where the work is done."""
    return dispatch["gpu"] if dispatch["work_on_gpu"] else NO_GPU


def dispatch_to(place: int, stream: int = 0) -> Dispatch:
    """The work and its result are both there."""
    on_gpu = place != NO_GPU
    return {
        "gpu": place,
        "work_on_gpu": on_gpu,
        "result_on_gpu": on_gpu,
        "stream": stream,
        "allocate": None,
        "progress": None,
    }


def kept_at_work(dispatch: Dispatch) -> Dispatch:
    """For a result that stays with gpukit, where the work is."""
    return dispatch | {"result_on_gpu": dispatch["work_on_gpu"], "allocate": None, "progress": None}


def copy_to_host(array: Operand, out: Operand | None = None, stream: int = 0) -> NDArray[Any]:
    dispatch = dispatch_to(NO_GPU, stream)
    dispatch["gpu"] = home_of(array)
    copied: NDArray[Any] = _core.copy(dispatch, array, out)
    return copied


def on_host(array: Operand) -> NDArray[Any]:
    return copy_to_host(array) if isinstance(array, DeviceArray) else array


def copy_to(place: int, array: Operand, stream: int = 0) -> Any:
    """A new array in C order. Between two GPUs it goes by way of the host."""
    if place == NO_GPU:
        return copy_to_host(array, None, stream)
    if home_of(array) not in (NO_GPU, place):
        array, stream = copy_to_host(array, None, stream), 0
    return _core.copy(dispatch_to(place, stream), array, None)


@functools.lru_cache(maxsize=32)
def constant_on_gpu(gpu: int, contents: bytes, dtype: np.dtype[Any]) -> DeviceArray:
    """A small 1-D array that is uploaded once, so that calls which repeat it need not wait."""
    constant: DeviceArray = copy_to(gpu, np.frombuffer(contents, dtype))
    return constant
