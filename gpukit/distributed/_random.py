"""Uniform floats from NumPy's one stream, for Dask: each block reaches its values by jump-ahead.

Element i of the whole array, in C order, is value i of the stream, whatever the chunks.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukit import random
from gpukit._dispatch import checked_backend
from gpukit._locks import with_lock
from gpukit.distributed._blocks import chunks_of
from gpukit.random._bit_generators import (
    BUSY,
    BitGenerator,
    bit_generator_for,
    kind_of,
    numpy_generator,
    set_state,
)
from gpukit.random._laws import read_size
from gpukit.random._requests import Request, read_parameter

# Generating this many values that a block does not need costs about as much as one more jump.
_MAX_WASTED_VALUES = 4096


def _jump_ahead(bit_generator: BitGenerator, count: int, dtype: np.dtype[Any]) -> None:
    """Leaves the state that `count` values would. A float32 uses half a word, and buffers half."""
    before = bit_generator.state
    if dtype == np.float64:
        bit_generator.advance(count)  # This drops the buffered half, so the next line restores it.
        bit_generator.state = before | {"state": bit_generator.state["state"]}
        return
    # The last one or two values are generated, which leaves the right half buffered.
    if (words := (count - before["has_uint32"] - 1) // 2) > 0:
        bit_generator.advance(words)
        count -= before["has_uint32"] + 2 * words
    np.random.Generator(bit_generator).random(count, np.float32)


def _fill_strided(
    part: NDArray[Any],
    start: int,
    strides: list[int],
    fill_from: Callable[[int, NDArray[Any]], None],
) -> None:
    """Fills `part` with the stream's values at ``start + index @ strides``.

    `fill_from(start, out)` gives consecutive values. A part with wide gaps is halved recursively.
    """
    extent = 1 + sum((n - 1) * stride for n, stride in zip(part.shape, strides, strict=True))
    if extent == part.size:
        fill_from(start, part.reshape(-1))
    elif extent - part.size <= _MAX_WASTED_VALUES:
        fill_from(start, values := np.empty(extent, part.dtype))
        byte_strides = [stride * part.itemsize for stride in strides]
        part[...] = np.ndarray(part.shape, part.dtype, values, strides=byte_strides)
    elif len(part) == 1:
        _fill_strided(part[0], start, strides[1:], fill_from)
    else:
        half = len(part) // 2
        _fill_strided(part[:half], start, strides, fill_from)
        _fill_strided(part[half:], start + half * strides[0], strides, fill_from)


def _sample_block(
    request: Request, kind: type[BitGenerator], state: Any, backend: str | None, block_info: Any
) -> NDArray[Any]:
    """One Dask task. `state` is the stream's before the whole array."""
    info, bit_generator = block_info[None], kind(0)
    method = getattr(random.Generator(bit_generator, backend=backend), request.method)

    def fill_from(start: int, out: NDArray[Any]) -> None:
        set_state(bit_generator, state)
        _jump_ahead(bit_generator, start, out.dtype)
        method(*request.parameters, None, *request.options, out=out)

    block, shape = np.empty(info["chunk-shape"], info["dtype"]), info["shape"]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    corner = [low for low, _ in info["array-location"]]
    start = sum(index * stride for index, stride in zip(corner, strides, strict=True))
    if block.size > 0:
        _fill_strided(block, start, strides, fill_from)
    return block


class Generator:
    """Draws lazy Dask arrays with NumPy's values, for any chunks. See `default_rng`.

    Parameters
    ----------
    bit_generator : numpy.random.PCG64 or numpy.random.PCG64DXSM
        Each call advances it at once, as NumPy's own would.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        For the workers.
    """

    _VALIDATED_METHODS = ("random", "uniform")

    def __init__(self, bit_generator: BitGenerator, *, backend: str | None = None) -> None:
        kind_of(bit_generator)  # Refuses other kinds.
        self.bit_generator: Any = bit_generator
        self._backend = checked_backend(backend)

    def __getstate__(self) -> dict[str, Any]:
        return {"bit_generator": self.bit_generator, "backend": self._backend}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.bit_generator = state["bit_generator"]
        # Release 0.1.0 stores the back end under another key.
        self._backend = state["backend"] if "backend" in state else state["_backend"]

    def __repr__(self) -> str:
        kind = kind_of(self.bit_generator).__name__
        return f"<gpukit.distributed.Generator({kind}, backend={self._backend!r}) at {id(self):#x}>"

    def random(self, size: Any, *, dtype: DTypeLike = np.float64, chunks: Any = "auto") -> Any:
        """Floats in [0, 1), as `numpy.random.Generator.random` gives.

        Parameters
        ----------
        size : int or tuple of int
        dtype : {float64, float32}
        chunks
            As for `dask.array.ones`. Those that keep the last axes whole are the fastest.

        Returns
        -------
        dask.array.Array
        """
        return self._sample(Request("random", (), (dtype,)), size, chunks)

    def uniform(
        self, low: Any = 0.0, high: Any = 1.0, size: Any = None, *, chunks: Any = "auto"
    ) -> Any:
        """Floats in [low, high), as `numpy.random.Generator.uniform` gives.

        Parameters
        ----------
        low, high : float or array_like
        size, chunks
            As for `random`. By default the size is that of the bounds.

        Returns
        -------
        dask.array.Array
        """
        bounds = read_parameter("low", low), read_parameter("high", high)
        if np.ndim(bounds[0]) == np.ndim(bounds[1]) == 0:
            # This converts as NumPy does, where `float` would also parse text.
            numbers = tuple(math.ldexp(bound, 0) for bound in bounds)
            return self._sample(Request("uniform", numbers, ()), size, chunks)
        low, high = (np.array(bound, np.float64) for bound in bounds)
        bounds_shape = np.shape(numpy_generator().uniform(low, high))  # NumPy checks the bounds.
        shape = bounds_shape if size is None else _shape_of(size)
        if np.broadcast_shapes(bounds_shape, shape) != shape:
            raise ValueError(
                f"low and high have shape {bounds_shape}, which must broadcast to size {shape}"
            )
        return self.random(shape, chunks=chunks) * (high - low) + low

    def _reference(self) -> Any:
        return random.Generator(self.bit_generator)._reference()

    def _sample(self, request: Request, size: Any, chunks: Any) -> Any:
        dtype = request.call_on(numpy_generator(), 1).dtype  # NumPy checks the arguments.
        shape = _shape_of(size)
        chunks = chunks_of(chunks, shape, dtype)

        def build_and_advance() -> Any:
            kind, state = kind_of(self.bit_generator), self.bit_generator.state
            task = partial(_sample_block, request, kind, state, self._backend)
            values = da.map_blocks(task, chunks=chunks, dtype=dtype, meta=np.empty(0, dtype))
            set_state(jumped := kind(0), state)
            _jump_ahead(jumped, math.prod(shape), dtype)
            set_state(self.bit_generator, jumped.state)
            return values

        return with_lock(self.bit_generator.lock, build_and_advance, BUSY)


def _shape_of(size: Any) -> tuple[int, ...]:
    return () if size is None else read_size(size)


def default_rng(seed: Any = None, *, backend: str | None = None) -> Generator:
    """Make a generator of Dask arrays that hold what ``numpy.random.default_rng(seed)`` gives.

    Each call of `random` or `uniform` continues the one stream, whenever its result is computed.

    Parameters
    ----------
    seed
        As for `gpukit.random.default_rng`.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        For the workers.

    Returns
    -------
    Generator

    Examples
    --------
    >>> import numpy as np
    >>> values = default_rng(42).random((300, 200), chunks=64)
    >>> np.array_equal(values.compute(), np.random.default_rng(42).random((300, 200)))
    True
    """
    return Generator(bit_generator_for(seed), backend=backend)
