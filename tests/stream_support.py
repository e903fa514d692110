"""A small library with streams, in the place of PyTorch or CuPy, and graphs of its work.

It runs on the emulator and, with CuPy for its streams and graphs, on a real GPU.
"""

import contextlib
import ctypes
import threading

import numpy as np
from support import EMULATED, counter, need_gpu, need_module

import gpukit
from gpukit import _core, _frameworks

_EMULATED_CAPTURE = 3


class Array:
    """The library's array. Its memory is a DeviceArray's, which gpukit does not know."""

    def __init__(self, values):
        need_gpu()
        self.memory = gpukit.to_device(values)
        self.shape, self.dtype = self.memory.shape, self.memory.dtype
        self.address = self.memory.__cuda_array_interface__["data"][0]

    def assign(self, values):
        """In place, as before a replay."""
        _core.copy(gpukit._places.dispatch_to(0), np.asarray(values, self.dtype), self.memory)


class _Library(_frameworks.StreamLibrary, threading.local):
    MODULE, OUT_OF_MEMORY = "stream_support", MemoryError
    stream = 1

    def view(self, name, array):
        strides = np.empty(array.shape, array.dtype).strides
        stream = self.stream
        return _core.view_memory(
            array, array.address, array.shape, strides, False, array.dtype.name, 0, stream
        )

    def current_stream(self, gpu):
        return self.stream

    def empty(self, shape, strides, dtype, gpu):
        with uncounted():
            array = Array(np.full(shape, 77).astype(dtype))
        return array, array.address


LIBRARY = _frameworks._by_array_class[Array] = _Library(None)
_WAITS = ("early_waits", "final_waits", "whole_gpu_waits")
_own_waits = dict.fromkeys(_WAITS, 0)


@contextlib.contextmanager
def uncounted():
    before = {name: counter(name) for name in _WAITS}
    yield
    for name in _WAITS:
        _own_waits[name] += counter(name) - before[name]


def waits_of(call):
    """How often a call waits: before its end, at its end, and for the whole GPU."""

    def counts():
        return np.array([counter(name) - _own_waits[name] for name in _WAITS])

    _core.release_memory()  # Or taking back a dropped array would wait for the whole GPU.
    before = counts()
    result = call()
    waits = tuple(map(int, counts() - before))
    del result
    return waits


class Graph(contextlib.ExitStack):
    """``with Graph() as graph``, then ``with graph.capture()`` once, and ``graph.replay()``."""

    def __init__(self):
        super().__init__()
        need_gpu()
        self._graph = None
        self.callback(self._destroy)

    @contextlib.contextmanager
    def capture(self):
        if EMULATED:
            LIBRARY.stream = _EMULATED_CAPTURE
        else:
            self._stream = need_module("cupy").cuda.Stream(non_blocking=True)
            self._stream.begin_capture(need_module("cupy").cuda.runtime.streamCaptureModeGlobal)
            LIBRARY.stream = self._stream.ptr
        try:
            yield
        finally:
            del LIBRARY.stream
            if not EMULATED:
                self._graph = self._stream.end_capture()

    def replay(self):
        if EMULATED:
            ctypes.CFUNCTYPE(None)(counter("emulator_replay_graph"))()
        else:
            self._graph.launch(self._stream)
            self._stream.synchronize()

    def _destroy(self):
        self._graph = None
        if EMULATED:
            ctypes.CFUNCTYPE(None)(counter("emulator_destroy_graph"))()
