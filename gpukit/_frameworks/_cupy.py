"""CuPy's arrays."""

from typing import Any

import numpy as np

from gpukit import _core
from gpukit._core import DeviceArray
from gpukit._frameworks._library import DTYPE_NAMES, LEGACY_STREAM, StreamLibrary

_DTYPES = {name: np.dtype(name) for name in DTYPE_NAMES if name != "bfloat16"}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


class CuPy(StreamLibrary):
    MODULE, ARRAY_CLASS = "cupy", "ndarray"
    OUT_OF_MEMORY = MemoryError

    def view(self, name: str, array: Any) -> DeviceArray | None:
        memory, dtype = array.data, _NAMES.get(array.dtype)
        gpu = memory.device_id
        if dtype is None or gpu < 0:
            return None
        stream = self.current_stream(gpu)
        return _core.view_memory(
            array, memory.ptr, array.shape, array.strides, False, dtype, gpu, stream
        )

    def current_stream(self, gpu: int) -> int:
        return self.module.cuda.get_current_stream(gpu).ptr or LEGACY_STREAM

    def is_capturing(self, gpu: int) -> bool:
        stream = self.module.cuda.get_current_stream(gpu)
        return bool(stream.ptr and stream.is_capturing())

    def empty(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str, gpu: int
    ) -> tuple[Any, int]:
        if self.module.cuda.runtime.getDevice() != gpu:
            with self.module.cuda.Device(gpu):
                return self.empty(shape, strides, dtype, gpu)
        array = self.module.ndarray(shape, _DTYPES.get(dtype, dtype))
        return array, array.data.ptr
