"""Which order statistics make each quantile, by NumPy's arithmetic."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import axis_number, one_of
from gpukit._arrays import as_operand, real_array
from gpukit._places import Operand, on_host

METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


class Levels(NamedTuple):
    table: NDArray[np.int64]  # A gk_counting_level in each row.
    rule: Literal["take_lower", "lerp", "average"]
    shape: tuple[int, ...]
    dtype: str  # Of the quantiles.


def reduced_axes(array: Operand, axis: object) -> list[int]:
    if axis is None:
        axes = list(range(array.ndim))
    else:
        given = axis if isinstance(axis, tuple | list) else [axis]
        axes = sorted(axis_number(each, array.ndim) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis must not repeat, but is {axis}")
    if any(array.shape[each] == 0 for each in axes):
        raise ValueError(f"a has no values to take a quantile of: its shape is {array.shape}")
    return axes


def read_levels(q: Any) -> NDArray[Any]:
    levels = on_host(real_array("q", as_operand("q", q)))
    if not (is_valid := (levels >= 0) & (levels <= 1)).all():
        raise ValueError(
            f"q must be in the range [0, 1], but has {levels.flat[is_valid.argmin()]}; a "
            "percentile is q / 100"
        )
    return levels


def _table(lower: Any, upper: Any, weights: Any) -> NDArray[np.int64]:
    table = np.empty((np.size(lower), 3), np.int64)
    table[:, 0], table[:, 1], table.view(np.float64)[:, 2] = lower, upper, weights
    return table


def _interpolated_dtype(dtype: str, q: Any, levels: NDArray[Any]) -> str:
    """A Python number leaves a float dtype as it is."""
    if type(q) in (int, float):
        return dtype if "float" in dtype else "float64"
    weights = levels.dtype if levels.dtype.kind == "f" else np.float64
    return np.promote_types("float32" if dtype == "bfloat16" else dtype, weights).name


def quantile_levels(q: Any, method: object, count: int, dtype: str) -> Levels:
    """For rows of `count` values of `dtype`."""
    method, levels = one_of("method", method, METHODS), read_levels(q)
    precision = np.float32 if levels.dtype.kind == "f" and levels.itemsize <= 4 else np.float64
    positions = (count - 1) * levels.astype(precision).ravel()
    if method in _ROUNDINGS or (method == "linear" and levels.dtype.kind in "biu"):
        ranks = np.minimum(_ROUNDINGS.get(method, np.floor)(positions).astype(np.int64), count - 1)
        return Levels(_table(ranks, ranks, 0), "take_lower", levels.shape, dtype)
    if method == "midpoint":
        positions = 0.5 * (np.floor(positions) + np.ceil(positions))
    whole = np.floor(positions)
    fractions = positions - whole
    lower = np.minimum(whole.astype(np.int64), count - 1)
    # Going from the nearer value keeps the quantiles monotonic.
    weights = np.where(fractions < 0.5, fractions, fractions - 1)
    table = _table(lower, np.minimum(lower + 1, count - 1), weights)
    return Levels(table, "lerp", levels.shape, _interpolated_dtype(dtype, q, levels))


def median_levels(count: int, dtype: str) -> Levels:
    table = _table((count - 1) // 2, count // 2, 0)
    return Levels(table, "average", (), dtype if "float" in dtype else "float64")
