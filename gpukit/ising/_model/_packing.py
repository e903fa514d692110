"""Spins at one bit each, as starts and checkpoints hold them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit._arrays import check_room

# Packed spins; for a clean lattice, its ground state's first 32; or None for a random start.
InitialState: TypeAlias = NDArray[np.uint32] | int | None


def packed_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:-1], -(-shape[-1] // 32))


def pack(spins: NDArray[Any]) -> NDArray[np.uint32]:
    """Bit i of a row's word w is set where column 32 w + i is down."""
    words = np.zeros(packed_shape(spins.shape), np.uint32)
    octets = np.packbits(spins < 0, axis=-1, bitorder="little")
    words.view(np.uint8)[..., : octets.shape[-1]] = octets
    return words


def unpack(words: NDArray[np.uint32], columns: int) -> NDArray[np.int8]:
    check_room(words.size // words.shape[-1] * columns, 2)
    octets = np.ascontiguousarray(words, "<u4").view(np.uint8)
    down = np.unpackbits(octets, axis=-1, count=columns, bitorder="little").view(np.int8)
    spins: NDArray[np.int8] = -down | 1
    return spins
