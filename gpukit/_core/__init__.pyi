from collections.abc import Callable
from typing import Any, Protocol, TypedDict, TypeVar, TypeVarTuple, final

import numpy as np
from numpy.typing import NDArray

from gpukit._arrays import Cut
from gpukit._core import counting as counting
from gpukit._core import free_space as free_space
from gpukit._core import ising_graph as ising_graph
from gpukit._core import majority as majority
from gpukit._core import modular as modular
from gpukit._core import monte_carlo as monte_carlo
from gpukit._core import poisson as poisson
from gpukit._core import poisson_solution as poisson_solution
from gpukit._core import random as random
from gpukit._places import Dispatch, Operand

CUDA_VERSION: int
MAX_THREADS: int
NO_GPU: int
SIMD_LEVELS: tuple[str, ...]  # From the narrowest to the widest.

class BackendError(RuntimeError): ...

@final
class DeviceArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def _dtype_name(self) -> str: ...
    @property
    def _kind(self) -> str: ...
    @property
    def _gpu(self) -> int: ...
    @property
    def _library_result(self) -> Any: ...
    @property
    def _dense_order(self) -> str | None: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class _GpuProperties(TypedDict):
    name: str
    memory: int  # Bytes.
    major: int  # Of the compute capability.
    minor: int
    driver_version: int

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

class _Lock(Protocol):
    def acquire(self) -> object: ...
    def release(self) -> object: ...

def refuse_reentry(lock: object, busy: str, /) -> None:
    """`busy` describes the object, as in "a solver in the middle of a solve"."""

def with_lock(
    lock: _Lock,
    work: Callable[[*_Arguments], _Result],
    busy: str | None,
    /,
    *arguments: *_Arguments,
) -> _Result:
    """With a reentrant lock, `busy` may be None for work that a handler is allowed to do.

    This is no context manager, as Ctrl-C could stop one between taking the lock and its `with`.
    """

def gpu_count() -> int: ...
def describe_gpu(gpu: int, /) -> _GpuProperties: ...
def preferred_backend() -> str | None:
    """$GPUKIT_BACKEND. Through `os.environ`, that would take a tenth of a small call."""

def cuda_started() -> bool: ...
def begin_asynchronous() -> None: ...
def end_asynchronous() -> None: ...
def release_memory() -> None: ...
def check_host_memory(count: int, /) -> None: ...
def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def simd_level() -> str: ...
def cap_simd_level(level: str, /) -> None: ...
def counter(name: str, /) -> int: ...
def set_tunable(name: str, value: int, /) -> int:
    """Returns the value that it had."""

def view_memory(
    owner: object,
    address: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    strides_in_elements: bool,
    dtype_name: str,
    gpu: int,
    stream: int,
    /,
) -> DeviceArray:
    """A call on the view runs on `stream`, which is not 0."""

def view_dlpack(producer: object, gpu: int, capturing: bool, /) -> DeviceArray: ...
def view_array_interface(producer: object, /) -> DeviceArray: ...
def view_part(array: DeviceArray, cuts: tuple[Cut, ...], /) -> DeviceArray: ...
def copy(dispatch: Dispatch, source: Operand, out: Operand | None, /) -> Any: ...
def pinned_bytes(count: int, /) -> NDArray[np.uint8]: ...
