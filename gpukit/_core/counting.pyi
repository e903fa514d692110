from typing import Any, Literal, NotRequired, TypedDict

from numpy.typing import NDArray

from gpukit._places import Dispatch, Operand
from gpukit.counting._bins import Axis
from gpukit.counting._statistics import Output

class _Order(TypedDict):
    order: Operand

class _Histogram(TypedDict):
    histogram: Operand  # Counts, or sums of weights.

class _Groups(TypedDict):
    order: Operand
    offsets: Operand

class _Unique(TypedDict):
    values: Operand
    counts: NotRequired[Operand]  # Unless `inverse`.
    inverse_indices: NotRequired[Operand]  # If `inverse`.

# An axis counts from 0, and None flattens the keys.
def sort(
    dispatch: Dispatch, keys: Operand, axis: int | None, descending: bool, out: Operand | None, /
) -> Operand: ...
def argsort(dispatch: Dispatch, keys: Operand, axis: int | None, descending: bool, /) -> _Order: ...
def bincount(
    dispatch: Dispatch, keys: Operand, weights: Operand | None, minlength: int, axis: int, /
) -> _Histogram: ...
def group(dispatch: Dispatch, keys: Operand, num_groups: int | None, /) -> _Groups: ...
def unique(dispatch: Dispatch, keys: Operand, inverse: bool, /) -> _Unique: ...

# Gives "edges0" and so on, and "histogram" or the results of `partial_sums`.
def histogram(
    dispatch: Dispatch,
    coordinates: tuple[Operand, ...],
    axes: tuple[Axis, ...],
    weights: Operand | None,
    dtype: str,
    form: Literal["totals", "density", "partial_sums"],
    /,
) -> dict[str, Operand]: ...
def extremes(dispatch: Dispatch, array: Operand, /) -> tuple[float, float]: ...

class _Statistics(TypedDict):
    statistics: Operand

def aggregate(
    dispatch: Dispatch,
    keys: Operand,
    values: Operand,
    how: str,
    num_groups: int | None,
    output: Output,
    /,
) -> _Statistics: ...

# `levels` has a row of three words for each gk_counting_level.
def quantile(
    dispatch: Dispatch,
    rows: Operand,
    row_length: int,
    levels: NDArray[Any],
    rule: Literal["take_lower", "lerp", "average"],
    shape: tuple[int, ...],
    dtype: str,
    /,
) -> Operand: ...

# Gives "accumulators" and "first_range": see csrc/core/counting/reduction.h.
def partial_sums(
    dispatch: Dispatch,
    keys: Operand,
    values: Operand,
    num_groups: int | None,
    means: Operand | None,
    /,
) -> dict[str, Operand]: ...

class _Sums(TypedDict):
    sums: Operand

def round_sums(
    dispatch: Dispatch,
    accumulators: Operand,
    first_range: int,
    summed_dtype: str,
    counts: Operand | None,
    divides: bool,
    output: Output,
    /,
) -> _Sums: ...
