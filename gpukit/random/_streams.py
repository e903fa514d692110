"""The position of a bit generator's stream, packed in bytes for the core.

NumPy's `state` property takes longer to read, check and write than a GPU takes to start a draw. So
the core reads and writes a PCG64's memory instead, if that is laid out as it expects.
"""

import ctypes
import functools
import struct
from typing import Any

import numpy as np

from gpukit import _core

_BUFFERED_HALF = struct.Struct("=iI")  # `has_uint32` and `uinteger`.
_POINTER_BYTES = ctypes.sizeof(ctypes.c_void_p)
# A stream has the state, the increment and the buffered half. The first two are little-endian.
_INCREMENT_AT, _BUFFERED_HALF_AT = 16, 32


def load_state(bit_generator: Any) -> bytes:
    state = bit_generator.state
    numbers = (state["state"][name].to_bytes(16, "little") for name in ("state", "inc"))
    return b"".join(numbers) + _BUFFERED_HALF.pack(state["has_uint32"], state["uinteger"])


def store_state(bit_generator: Any, stream: bytes) -> None:
    has_uint32, uinteger = _BUFFERED_HALF.unpack_from(stream, _BUFFERED_HALF_AT)
    bit_generator.state |= {
        "state": {
            "state": int.from_bytes(stream[:_INCREMENT_AT], "little"),
            "inc": int.from_bytes(stream[_INCREMENT_AT:_BUFFERED_HALF_AT], "little"),
        },
        "has_uint32": has_uint32,
        "uinteger": uinteger,
    }


def has_odd_increment(stream: bytes) -> bool:
    return stream[_INCREMENT_AT] % 2 == 1


@functools.cache
def is_layout_known() -> bool:
    """Whether the core finds a PCG64's state. This follows no pointer that leaves the probe."""
    probe = np.random.PCG64(0)

    def is_inside(address: int, size: int) -> bool:
        return id(probe) <= address <= id(probe) + type(probe).__basicsize__ - size

    header = probe.ctypes.state_address
    if not is_inside(header, _POINTER_BYTES + _BUFFERED_HALF.size):
        return False
    if not is_inside(ctypes.c_size_t.from_address(header).value, _BUFFERED_HALF_AT):
        return False
    np.random.Generator(probe).random(dtype=np.float32)  # This buffers half a word.
    return _core.random.load_stream(probe.capsule) == load_state(probe)
