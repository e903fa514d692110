from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit._places import Dispatch, Operand

_Distribution: TypeAlias = Literal[
    "uniform", "integers", "normal", "exponential", "exponential_inv"
]

class _FloatParameters(TypedDict):
    """A float64 value is ``shift + scale * x``, for a standard variate x."""

    shift: float
    scale: float

class _IntegerParameters(TypedDict):
    """A value lies from `low` to ``low + range``, inclusive."""

    low: int  # Modulo 2**64.
    range: int

_Sampler: TypeAlias = tuple[_Distribution, np.dtype[Any], _FloatParameters | _IntegerParameters]

# The entries of `numpy.random.PCG64.state`, as gpukit.random._streams packs them.
_Stream: TypeAlias = bytes

_LawName: TypeAlias = str  # One of those in csrc/core/random/laws.h.
# A name, the result's dtype and two parameters, which are ints only where the law takes integers.
_Law: TypeAlias = tuple[_LawName, np.dtype[Any], float | Operand, float | Operand]

def fill(
    dispatch: Dispatch,
    stream: _Stream,
    sampler: _Sampler,
    shape: tuple[int, ...],
    out: Operand | None,
    transposed: bool,
    rescaling: _Law = ...,
    /,
) -> tuple[Operand, _Stream]:
    """Fills an array in C order, or in Fortran order if `transposed`. The increment is odd.

    With `rescaling`, the sampler gives standard float64 variates.
    """

def permute(
    dispatch: Dispatch,
    stream: _Stream,
    population: int | Operand,
    axis: int,
    out: Operand | None,
    /,
) -> tuple[Operand, _Stream]:
    """The population is not empty. `out` may be the population itself."""

def choose(
    dispatch: Dispatch,
    stream: _Stream,
    population: int | Operand,
    axis: int,
    out: Operand | None,
    size: tuple[int, ...],
    cdf: NDArray[np.float64] | None,
    /,
) -> tuple[Operand, _Stream]:
    """With replacement. Neither the population nor the result is empty."""

def load_stream(capsule: object, /) -> _Stream:
    """From the memory of a PCG64."""

def draw(
    dispatch: Dispatch,
    source: tuple[object, object, str],
    sampler: _Sampler,
    shape: tuple[int, ...] | None,
    out: Operand | None,
    in_memory_order: bool,
    /,
) -> Operand | None:
    """Takes a PCG64's lock, fills an array in C order, and advances the state in its memory.

    `source` has its capsule, its lock, and the `busy` of `with_lock`. An `out` is on a GPU, and
    gives the shape if that is None. It does nothing, and gives None, for an even increment, an
    empty array, or `in_memory_order` and an `out` that is not contiguous in C order.
    """

def draw_one(
    attribute: str, max_parameters: int, args: tuple[Any, ...], /
) -> float | np.int64 | None:
    """Draws one number as `draw` does, for a method's positional `args`, with the generator first.

    Its `attribute` is None, or a `source` followed by a `_Distribution`. This does nothing, and
    gives None, unless there is a source and the other arguments are valid parameters.
    """

def counter_fill(
    dispatch: Dispatch,
    law: _Law,
    key: int,
    call: int,
    starts: bytes,
    shape: tuple[int, ...],
    out: Operand | None,
    /,
) -> Operand:
    """The result is cut into equal rows, and `starts` has each one's first position as a uint64."""

class _XorwowPosition(TypedDict):
    """The arguments of ``curand_init`` for the first stream, and the steps taken since."""

    seed: int
    first_stream: int
    offset: int
    steps: int

class _XorwowResult(TypedDict):
    values: Operand
    states: Operand  # After the last row.

def xorwow_fill(
    dispatch: Dispatch,
    position: _XorwowPosition,
    states: Operand | None,
    dtype: np.dtype[Any],
    shape: tuple[int, int],
    /,
) -> _XorwowResult:
    """Advances `states` in place. If that is None, it computes them from `position`."""

def xorwow_state_bytes() -> int:
    """Of one stream."""
