"""The one place that chooses where a call runs, and what kind of array it returns."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._aliasing import may_alias
from gpukit._arrays import as_operand, check_room, library_operand
from gpukit._choice import Choice, Cost, warn_once_of
from gpukit._core import DeviceArray
from gpukit._frameworks import Library, StreamLibrary, capturing_stream, library_of
from gpukit._messages import brief
from gpukit._places import NO_GPU, Dispatch, Operand, copy_to_host

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

# The core reads neither objects nor long doubles, so jobs convert them with NumPy.
_BYTES_TO_CONVERT = {"O": 64, "g": 20}


def parse_gpu(name: str, value: object, default: int, others: str = "") -> int:
    """The number of the GPU in "cuda:N", or `default` for "cuda"."""
    if type(value) is str and value == "cuda":
        return default
    match = re.fullmatch(r"cuda(?::([0-9]{1,9}))?", value) if isinstance(value, str) else None
    if match is None:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f'{name} must be {others}"cuda" or "cuda:N", not {brief(value)}')
    return int(match[1] or default)


def checked_backend(backend: str | None) -> str | None:
    """Checks only the spelling, for work that runs later or on another machine."""
    return Placement("cpu", backend).backend


class Call:
    """Collects one call's arrays, runs it, and returns results of their kind."""

    __slots__ = (
        "_aliased_out",
        "_gpu",
        "_gpu_name",
        "_host_inputs",
        "_library",
        "_out",
        "_result_on_gpu",
        "_seen_input",
        "_streaming",
    )

    def __init__(self, device: int = NO_GPU) -> None:
        """`device` is the GPU for the results of a job that has no input."""
        self._gpu = device
        self._gpu_name = "device"
        self._library: Library | None = None
        self._host_inputs: list[NDArray[Any]] = []
        self._out: object = None
        self._aliased_out: NDArray[Any] | None = None  # Written last, from a copy.
        self._result_on_gpu = device != NO_GPU
        self._seen_input = False
        self._streaming: StreamLibrary | None = None  # The work runs on its current stream.

    def _place(self, name: str, gpu: int, library: Library | None) -> None:
        if self._gpu != gpu and self._gpu != NO_GPU:
            raise ValueError(
                f"{name} is on cuda:{gpu}, but {self._gpu_name} is on cuda:{self._gpu}: "
                "move one with gpukit.to_device"
            )
        self._gpu, self._gpu_name = gpu, name
        if isinstance(library, StreamLibrary) and self._streaming is None:
            self._streaming = library

    def input(self, name: str, value: object) -> Operand:
        """The first input on a GPU sets the results' kind; if there is none, the first input."""
        operand: Operand
        if type(value) is np.ndarray:
            library, operand = None, value
        elif (library := library_of(value)) is not None:
            operand = library_operand(library, name, value, False)
        else:
            operand = as_operand(name, value)
        if isinstance(operand, DeviceArray):
            if not (self._seen_input and self._result_on_gpu):
                self._library, self._result_on_gpu, self._seen_input = library, True, True
            self._place(name, operand._gpu, library)
            return operand
        if not self._seen_input:
            self._library, self._result_on_gpu, self._seen_input = library, False, True
        if operand.dtype.char in _BYTES_TO_CONVERT:
            check_room(operand.size, _BYTES_TO_CONVERT[operand.dtype.char])
        self._host_inputs.append(operand)
        return operand

    def parameter(self, name: str, value: object, *, sets_kind_on_gpu: bool) -> Operand:
        """An input that leaves the results' kind as it is, if it is on the host or always."""
        kind = self._library, self._result_on_gpu, self._seen_input
        operand = self.input(name, value)
        if not (sets_kind_on_gpu and isinstance(operand, DeviceArray)):
            self._library, self._result_on_gpu, self._seen_input = kind
        return operand

    def output(self, out: Any) -> Operand | None:
        """Comes after the inputs."""
        if out is None:
            return None
        self._out = out
        operand: Operand
        if type(out) is DeviceArray:
            library, operand = None, out
        elif (library := library_of(out)) is not None:
            operand = library_operand(library, "out", out, True)
            library.mark_written(out)
        else:
            operand = as_operand("out", out, writing=True)
        if isinstance(operand, DeviceArray):
            self._place("out", operand._gpu, library)
        elif operand.flags.writeable and any(may_alias(operand, a) for a in self._host_inputs):
            check_room(operand.size, operand.itemsize)
            self._aliased_out = operand
            return np.empty(operand.shape, operand.dtype)
        return operand

    def _dispatch(self, gpu: int, progress: Callable[[int], None] | None) -> Dispatch:
        """For work on `gpu`."""
        stream, allocate = 0, None
        if (library := self._streaming) is not None:
            stream = library.current_stream(self._gpu)
            allocate = library.allocate if library is self._library else None
        elif self._gpu != NO_GPU:  # Run beside a capture, the call would be missing from its graph.
            stream = capturing_stream(self._gpu)
        return {
            "gpu": self._gpu if gpu == NO_GPU else gpu,
            "work_on_gpu": gpu != NO_GPU,
            "result_on_gpu": self._result_on_gpu,
            "stream": stream,
            "allocate": allocate,
            "progress": progress,
        }

    def _named_gpu(self, name: str, backend: object) -> int:
        if backend == "cpu":
            return NO_GPU
        gpu = parse_gpu(name, backend, max(self._gpu, 0), others='"cpu", ')
        if self._gpu not in (NO_GPU, gpu):
            raise ValueError(
                f"{name} is {backend!r}, but {self._gpu_name} is on cuda:{self._gpu}: "
                "move it with gpukit.to_device"
            )
        return gpu

    def run(
        self,
        function: Callable[[Dispatch, *Arguments], Result],
        arguments: tuple[*Arguments],
        backend: object,
        cost: Callable[[], Cost | None] | None = None,
        progress: Callable[[int], None] | None = None,
        *,
        steady: bool = False,
    ) -> Result:
        """Calls a wrapper of the C core with a `Dispatch`, followed by `arguments`.

        With no `cost`, host data goes to a GPU only if `backend` or the environment names one.
        A job whose back ends round differently asks for a `steady` choice, which tries nothing out.
        """
        if backend is not None:
            gpu = self._named_gpu("backend", backend)
        elif self._gpu != NO_GPU:
            gpu = self._gpu
        elif preferred := _core.preferred_backend():
            gpu = self._named_gpu("GPUKIT_BACKEND", preferred)
        elif cost is None or (estimate := cost()) is None:
            gpu = NO_GPU
        else:
            return self._run_on_faster(function, arguments, estimate, progress, steady)
        return function(self._dispatch(gpu, progress), *arguments)

    def _run_on_faster(
        self,
        function: Callable[[Dispatch, *Arguments], Result],
        arguments: tuple[*Arguments],
        estimate: Cost,
        progress: Callable[[int], None] | None,
        steady: bool,
    ) -> Result:
        def run_on(gpu: int) -> Result:
            return function(self._dispatch(gpu, progress), *arguments)

        choice, start = Choice(None if steady else function, estimate), time.perf_counter()
        try:
            result = run_on(NO_GPU if choice.backend == "cpu" else 0)
        except (MemoryError, _core.BackendError) as error:
            # The GPU may be full, taken or too old. Jobs allocate before they write, but after any
            # other failure `out` may hold half a result, and be the input too.
            untouched = isinstance(error, MemoryError) or self._out is None
            if choice.backend == "cpu" or not untouched:
                raise
            if not isinstance(error, MemoryError):
                warn_once_of(error)
            result = run_on(NO_GPU)
        if not steady:
            choice.record(time.perf_counter() - start)
        return result

    def result(self, array: Operand) -> Any:
        """`out` if there is one, and otherwise `array` as the kind that came in."""
        if self._aliased_out is not None:
            copy_to_host(array, self._aliased_out)
        if self._out is not None:
            return self._out
        if isinstance(array, DeviceArray):
            if (allocated := array._library_result) is not None:
                return allocated
            must_copy = isinstance(self._library, StreamLibrary)
        else:
            must_copy = self._result_on_gpu
        if must_copy:
            return self.result(_core.copy(self._dispatch(self._gpu, None), array, None))
        return array if self._library is None else self._library.convert(array)


class Placement:
    """The `device=` and `backend=` of an object that makes arrays. Checking them starts nothing."""

    __slots__ = ("_gpu", "backend", "device")

    def __init__(self, device: str, backend: str | None) -> None:
        self.device, self.backend = device, backend
        on_cpu = backend is None or backend == "cpu"
        named = NO_GPU if on_cpu else parse_gpu("backend", backend, NO_GPU, others='"cpu", ')
        self._gpu = NO_GPU
        if device != "cpu":
            self._gpu = parse_gpu("device", device, max(named, 0), others='"cpu", ')
            if named not in (NO_GPU, self._gpu):
                raise ValueError(f"backend is {backend!r}, but device is {device!r}: name one GPU")

    def __str__(self) -> str:
        return f"device={self.device!r}, backend={self.backend!r}"

    @property
    def options(self) -> dict[str, Any]:
        return {"device": self.device, "backend": self.backend}

    def names_backend(self) -> bool:
        return bool(self.backend or _core.preferred_backend())

    def call(self) -> Call:
        return Call(self._gpu)
