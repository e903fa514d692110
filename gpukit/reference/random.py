"""Random numbers in plain NumPy: its own generator, counter-based ones, and XORWOW."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.random._bit_generators import bit_generator_for
from gpukit.reference._counter import CounterGenerator

__all__ = ["CounterGenerator", "Generator", "Xorwow", "default_rng"]

_STREAM_SPACING = 2**67
_WEYL_INCREMENT = 362437


def _write_out(out: Any, values: Any) -> Any:
    if out is None:
        return values
    out[...] = values
    return out


def _default_size(size: Any, out: Any) -> Any:
    return out.shape if size is None and out is not None else size


class Generator(np.random.Generator):
    """NumPy's own generator, with ``out=`` where it has none."""

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None, *, out: Any = None) -> Any:
        return _write_out(out, super().uniform(low, high, _default_size(size, out)))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None, *, out: Any = None) -> Any:
        return _write_out(out, super().normal(loc, scale, _default_size(size, out)))

    def exponential(self, scale: Any = 1.0, size: Any = None, *, out: Any = None) -> Any:
        return _write_out(out, super().exponential(scale, _default_size(size, out)))

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
        *,
        out: Any = None,
    ) -> Any:
        size = _default_size(size, out)
        return _write_out(out, super().integers(low, high, size, dtype, endpoint))

    def permutation(self, x: Any, axis: int = 0, *, out: Any = None) -> Any:
        return _write_out(out, super().permutation(x, axis))

    def choice(self, a: Any, size: Any = None, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        if size is None and out is not None:
            axis = (args[2] if len(args) > 2 else kwargs.get("axis", 0)) % max(np.ndim(a), 1)
            size = out.shape[axis : out.ndim - max(np.ndim(a) - 1, 0) + axis]
        return _write_out(out, super().choice(a, size, *args, **kwargs))


def default_rng(seed: Any = None) -> Generator:
    return Generator(bit_generator_for(seed))


def _xorshift(states: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """One step of each state. A state is a row of five words, the oldest first."""
    t = states[:, 0] ^ (states[:, 0] >> 2)
    newest = states[:, 4] ^ (states[:, 4] << 4) ^ t ^ (t << 1)
    return np.column_stack([states[:, 1:], newest])


def _apply_matrix(matrix: NDArray[np.uint32], states: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """A linear map over GF(2). Row i of `matrix` is the image of the state with only bit i set."""
    images = np.zeros_like(states)
    for bit, image in enumerate(matrix):
        images ^= (states[:, bit // 32, None] >> (bit % 32) & 1) * image
    return images


def _jump_matrix(steps: int) -> NDArray[np.uint32]:
    """The matrix of `steps` steps, by square-and-multiply from the identity."""
    power = np.kron(np.eye(5), 2.0 ** np.arange(32)[:, None]).astype(np.uint32)
    for digit in f"{steps:b}":
        power = _apply_matrix(power, power)
        power = _xorshift(power) if digit == "1" else power
    return power


class Xorwow:
    """Column j follows ``curand_init(seed, first_stream + j, offset, &state)``."""

    def __init__(self, seed: int, streams: int, *, first_stream: int = 0, offset: int = 0) -> None:
        low = 1099087573 * ((seed % 2**32) ^ 0xAAD26B49)
        high = 2591861531 * ((seed >> 32) ^ 0xF7DCEFDD)
        words = [123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low]
        states = np.array([[word % 2**32 for word in words]], np.uint32)
        states = _apply_matrix(_jump_matrix(first_stream * _STREAM_SPACING + offset), states)
        jump = _jump_matrix(_STREAM_SPACING)
        while len(states) < streams:
            states = np.concatenate([states, _apply_matrix(jump, states[: streams - len(states)])])
            jump = _apply_matrix(jump, jump)
        self._states = states
        self._weyl = 6615241 + low + high + _WEYL_INCREMENT * offset

    def raw(self, rows: int) -> NDArray[np.uint32]:
        table = np.empty((rows, len(self._states)), np.uint32)
        for row in table:
            self._states = _xorshift(self._states)
            self._weyl += _WEYL_INCREMENT
            row[:] = self._states[:, 4] + np.uint32(self._weyl % 2**32)
        return table

    def uniform(self, rows: int) -> NDArray[np.float32]:
        return self.raw(rows).astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)
