"""What gpukit needs of an array library."""

import math
from typing import Any, ClassVar

from gpukit import _core
from gpukit._core import DeviceArray
from gpukit._places import Operand

# CUDA's handle for the stream that libraries call 0.
LEGACY_STREAM = 1

DTYPE_NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("bfloat16", "float16", "float32", "float64", "complex64", "complex128"),
)


class Library:
    """Its arrays come and go by DLPack."""

    MODULE: ClassVar[str]
    ARRAY_CLASS: ClassVar[str]

    def __init__(self, module: Any) -> None:
        self.module = module

    def checked(self, name: str, array: Any, writing: bool) -> Any:
        """An array with the same values in its memory. It may raise a ValueError."""
        return array

    def view(self, name: str, array: Any) -> DeviceArray | None:
        """None leaves the array to DLPack and NumPy."""
        return None

    def for_numpy(self, name: str, array: Any) -> Any:
        """A host array, or a view of it, that NumPy can read."""
        return array

    def mark_written(self, array: Any) -> None:
        """For an `out`."""

    def convert(self, result: Operand) -> Any:
        return self.module.from_dlpack(result)


class StreamLibrary(Library):
    """Work on its GPU arrays runs on its current stream, and it allocates the results.

    This is no `abc.ABC`, as `isinstance` is several times slower for one.
    """

    OUT_OF_MEMORY: type[Exception]

    def current_stream(self, gpu: int) -> int:
        raise NotImplementedError

    def is_capturing(self, gpu: int) -> bool:
        raise NotImplementedError

    def empty(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str, gpu: int
    ) -> tuple[Any, int]:
        """An `Allocator` that may raise OUT_OF_MEMORY."""
        raise NotImplementedError

    def allocate(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str, gpu: int
    ) -> tuple[Any, int]:
        try:
            return self.empty(shape, strides, dtype, gpu)
        except self.OUT_OF_MEMORY:
            _core.release_memory()  # Our pool may hold a quarter of the card.
        try:
            return self.empty(shape, strides, dtype, gpu)
        except self.OUT_OF_MEMORY as error:
            raise MemoryError(
                f"{self.MODULE} cannot allocate {math.prod(shape)} elements of {dtype} on "
                f"cuda:{gpu}"
            ) from error
