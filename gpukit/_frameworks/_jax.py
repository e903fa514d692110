"""JAX's arrays, and the buffers that it hands to a callback."""

import math
from typing import Any

import numpy as np

from gpukit import _core
from gpukit._core import DeviceArray
from gpukit._frameworks._library import LEGACY_STREAM, Library
from gpukit._places import Operand

# Those of the arrays that have been read. `isinstance` would slow every other library's calls.
ARRAY_CLASSES: set[type] = set()

_DLPACK_CPU = 1


def is_on_host(buffer: Any) -> bool:
    return bool(buffer.__dlpack_device__()[0] == _DLPACK_CPU)


def view_dense(
    owner: Any, shape: tuple[int, ...], dtype: str, gpu: int, stream: int = 0, step: int = 1
) -> DeviceArray:
    """Every `step`-th element of C-ordered GPU memory, read as that dtype."""
    address = owner.__cuda_array_interface__["data"][0]
    strides = tuple(step * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    stream = stream or LEGACY_STREAM
    return _core.view_memory(owner, address, shape, strides, True, dtype, gpu, stream)


class Jax(Library):
    MODULE, ARRAY_CLASS = "jax", "Array"

    def checked(self, name: str, array: Any, writing: bool) -> Any:
        if writing:
            raise ValueError(f"{name} is a JAX array, which cannot be changed: leave {name} out")
        if isinstance(array, self.module.core.Tracer):
            raise TypeError(
                f"{name} is traced by JAX, and has no values: call gpukit outside the transformed "
                "function, or through jax.pure_callback"
            )
        ARRAY_CLASSES.add(type(array))
        return array

    def convert(self, result: Operand) -> Any:
        jax = self.module
        if jax.dtypes.canonicalize_dtype(result.dtype) != result.dtype:
            return result  # JAX would narrow it.
        if not isinstance(result, DeviceArray):
            return jax.device_put(result, jax.devices("cpu")[0])
        return jax.numpy.from_dlpack(result)


class _Unordered:
    """Refuses a stream, so that gpukit waits for the whole GPU."""

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer

    def __dlpack_device__(self) -> Any:
        return self._buffer.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if stream is not None:
            raise RuntimeError("a callback's buffer cannot order a stream")
        return self._buffer.__dlpack__(**options)


class JaxBuffer(Library):
    """In a `buffer_callback`, XLA may not have written a buffer yet. It ignores DLPack's stream."""

    MODULE, ARRAY_CLASS = "jax.experimental.buffer_callback", "Buffer"

    def checked(self, name: str, array: Any, writing: bool) -> Any:
        if writing and not array.writeable:
            raise ValueError(f"{name} is an input of the callback: pass one of its outputs")
        return np.asarray(array) if is_on_host(array) else _Unordered(array)

    def convert(self, result: Operand) -> Any:
        return result
