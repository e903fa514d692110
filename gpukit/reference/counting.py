"""The NumPy references of `gpukit.counting`."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit._arguments import flag, whole_number
from gpukit._arrays import without_long_double
from gpukit._places import on_host
from gpukit.counting._checks import (
    bincount_axis,
    check_one_dimensional,
    check_values,
    check_weights,
    checked_keys,
    checked_sort_keys,
)
from gpukit.counting._levels import quantile_levels, reduced_axes
from gpukit.counting._results import (
    Groups,
    Histogram,
    Histogram2D,
    HistogramDD,
    UniqueCounts,
    UniqueInverse,
)
from gpukit.counting._statistics import output_of

__all__ = [
    "aggregate",
    "argsort",
    "bincount",
    "group",
    "histogram",
    "histogram2d",
    "histogramdd",
    "median",
    "quantile",
    "sort",
    "unique_counts",
    "unique_inverse",
]

_EPS = np.finfo(np.float64).eps


def _native(given: ArrayLike) -> NDArray[Any]:
    array = np.asarray(given)
    if array.dtype == bool:  # NumPy would sort true values by their bytes.
        return np.asarray(array.view(np.uint8) != 0)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy does not put the NaNs of bfloat16 in order."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _read_keys(keys: ArrayLike) -> NDArray[Any]:
    return _native(np.asarray(checked_keys(np.asarray(keys), keys)))


def _read_sort_keys(keys: ArrayLike) -> NDArray[Any]:
    return _native(np.asarray(checked_sort_keys(np.asarray(keys), keys)))


def _spacing(array: NDArray[Any]) -> Any:
    """At least the distance to the next float of the array's dtype."""
    if array.dtype.name == "bfloat16":
        return np.abs(np.spacing(array.astype(np.float32))) * 2.0**16
    return np.abs(np.spacing(array)).astype(np.float64) if array.dtype.kind == "f" else 0


def _without_overflow(
    function: Callable[[Any], Any], floats: NDArray[Any], scale: float = 2.0**64, degree: int = 1
) -> NDArray[Any]:
    """Where a step of a homogeneous function overflows, tries again with smaller values."""
    with np.errstate(over="ignore", invalid="ignore"):
        found = np.asarray(function(floats))
        if np.isfinite(found).all():
            return found
        return np.where(np.isfinite(found), found, function(floats / scale) * scale**degree)


# ---- Sorting, counting and grouping ----


def _choose_bins(keys: NDArray[Any], min_bins: int) -> int:
    if keys.min(initial=0) < 0:
        raise ValueError(f"keys must not be negative, but the least is {keys.min()}")
    return max(min_bins, int(keys.max()) + 1 if keys.size else 0)


def sort(keys: ArrayLike, *, axis: int | None = -1, descending: bool = False) -> NDArray[Any]:
    """See `gpukit.counting.sort`."""
    array = _read_sort_keys(keys)
    return np.take_along_axis(array, argsort(array, axis=axis, descending=descending), axis)


def argsort(
    keys: ArrayLike, *, axis: int | None = -1, descending: bool = False
) -> NDArray[np.int64]:
    """See `gpukit.counting.argsort`."""
    array = _widened(_read_sort_keys(keys))
    if flag("descending", descending):
        array = -array if array.dtype.kind == "f" else ~array
    return np.argsort(array, axis, stable=True)


def bincount(
    keys: ArrayLike,
    weights: ArrayLike | None = None,
    minlength: int = 0,
    *,
    axis: int | None = None,
) -> NDArray[Any]:
    """See `gpukit.counting.bincount`. NumPy adds weights in order, so its last bits may differ."""
    array = _read_keys(keys)
    axis = bincount_axis(array, axis)
    bins = _choose_bins(array, whole_number("minlength", minlength))
    if weights is not None:
        check_weights(weights := np.asarray(weights), array.shape)
        weights = np.moveaxis(weights, axis, -1).astype(np.float64).ravel()
    rows = np.moveaxis(array, axis, -1).astype(np.int64)
    batch = rows.shape[:-1]
    rows += bins * np.arange(math.prod(batch)).reshape(*batch, 1)

    def count(weights: Any) -> Any:
        return np.bincount(rows.ravel(), weights, math.prod(batch) * bins)

    histogram = count(None) if weights is None else _without_overflow(count, weights).astype(float)
    return np.moveaxis(histogram.reshape(*batch, bins), -1, axis).copy()


def _bincount_tolerance(
    keys: ArrayLike, weights: ArrayLike | None = None, *args: Any, **options: Any
) -> Any:
    if weights is None:
        return 0
    scaled = _EPS * np.abs(np.asarray(weights, np.float64))
    counts = bincount(keys, None, *args, **options)
    return counts * bincount(keys, scaled, *args, **options)


def unique_counts(keys: ArrayLike) -> UniqueCounts:
    """See `gpukit.counting.unique_counts`."""
    array = _read_sort_keys(keys)
    values, counts = np.unique_counts(_widened(array))
    return UniqueCounts(values.astype(array.dtype), counts)


def unique_inverse(keys: ArrayLike) -> UniqueInverse:
    """See `gpukit.counting.unique_inverse`."""
    array = _read_sort_keys(keys)
    found = np.unique_all(_widened(array))  # Its sort is stable, and so numbers NaNs in order.
    return UniqueInverse(
        found.values.astype(array.dtype), found.inverse_indices.reshape(array.shape)
    )


def group(keys: ArrayLike, num_groups: int | None = None) -> Groups:
    """See `gpukit.counting.group`."""
    array = _read_keys(keys)
    check_one_dimensional(array)
    counts = bincount(array, None, whole_number("num_groups", num_groups or 0))
    if num_groups is not None and len(counts) > num_groups:
        raise ValueError(
            f"keys must be below num_groups, which is {num_groups}, "
            f"but the greatest is {len(counts) - 1}"
        )
    return Groups(argsort(array), np.concatenate([[0], np.cumsum(counts)]))


def aggregate(
    keys: ArrayLike,
    values: ArrayLike,
    how: str = "sum",
    *,
    num_groups: int | None = None,
    fill_value: float = 0,
) -> NDArray[Any]:
    """See `gpukit.counting.aggregate`. NumPy rounds as it adds, so its last bits may differ."""
    order, offsets = group(keys, num_groups)
    check_values(array := _native(values), order)
    output = output_of(how, array.dtype.name, fill_value)
    result = np.full((len(offsets) - 1, *array.shape[1:]), output["fill"], output["dtype"])
    function = partial(getattr(np, how), axis=0)
    if "float" in output["dtype"] or "float" in array.dtype.name:
        array = array.astype(np.float64)
        if how in ("sum", "mean", "var"):
            function = partial(_without_overflow, function, degree=2 if how == "var" else 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for key in np.flatnonzero(np.diff(offsets)):
            members = order[offsets[key] : offsets[key + 1]]
            statistic = function(array[members])
            result[key] = members[statistic] if how.startswith("arg") else statistic
    return result


def _aggregate_tolerance(
    keys: ArrayLike, values: ArrayLike, how: str = "sum", **options: Any
) -> Any:
    result = aggregate(keys, values, how, **options)
    if how not in ("sum", "mean", "var") or "float" not in result.dtype.name:
        return 0
    sizes = np.abs(np.asarray(values, np.float64))
    scale = aggregate(keys, _EPS * sizes, "mean", num_groups=len(result))
    counts = bincount(keys, None, len(result)).reshape(-1, *[1] * (sizes.ndim - 1))
    error = scale * counts * (counts if how == "sum" else 1)
    if how == "var":  # The error of the mean adds its square.
        with np.errstate(over="ignore"):
            error = error**2 + (counts + 4) * _EPS * result.astype(np.float64)
    return error + 2 * _spacing(result)


# ---- Histograms ----


def _float64_weights(weights: ArrayLike | None) -> NDArray[Any] | None:
    return None if weights is None else _native(weights).astype(np.float64)


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: ArrayLike | None = None,
) -> Histogram:
    """See `gpukit.counting.histogram`. The last bits of NumPy's weighted sums may differ."""
    values = _widened(_native(a))
    bins = _native(bins) if np.ndim(bins) else bins
    if weights is None:
        return Histogram(*np.histogram(values, bins, range, density))
    weights = on_host(without_long_double(_native(weights)))
    if density or "float" in weights.dtype.name:
        # Given edges, numpy.histogram subtracts running sums, which spreads a NaN to later bins.
        edges = np.histogram_bin_edges(values, bins, range)
        hist = histogramdd([values.ravel()], [edges], None, density, weights.ravel()).hist
    else:
        hist, edges = np.histogram(values, bins, range, weights=weights.astype(np.int64))
    return Histogram(hist if density else hist.astype(weights.dtype), edges)


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: ArrayLike | None = None,
) -> HistogramDD:
    """See `gpukit.counting.histogramdd`."""
    points = _widened(_native(sample))
    points = points if hasattr(sample, "shape") else np.atleast_2d(points).T
    with np.errstate(divide="ignore", invalid="ignore"):  # The density of nothing is NaN.
        hist, edges = np.histogramdd(points, bins, range, density, _float64_weights(weights))
    return HistogramDD(hist, [_native(axis) for axis in edges])


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: ArrayLike | None = None,
) -> Histogram2D:
    """See `gpukit.counting.histogram2d`."""
    x, y = _widened(_native(x)), _widened(_native(y))
    hist, *edges = np.histogram2d(x, y, bins, range, density, _float64_weights(weights))
    return Histogram2D(hist, *map(_native, edges))


def _weighted_tolerance(function: Callable[..., Any], *args: Any, **kwargs: Any) -> dict[str, Any]:
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    if given.get("weights") is None:
        return {}
    weights = np.asarray(given["weights"], np.float64 if given.get("density") else None)
    hist, *edges = function(**{**given, "density": False, "weights": weights})
    scaled = _EPS * np.abs(weights.astype(np.float64))
    sizes = function(**{**given, "density": False, "weights": scaled})[0]
    error = weights.size * sizes + 2 * _spacing(hist)
    if not given.get("density"):
        return {"hist": error}
    edges = edges[0] if isinstance(edges[0], list) else edges
    volumes = math.prod(np.ix_(*(np.diff(axis).astype(np.float64) for axis in edges)))
    total = abs(hist.sum(dtype=np.float64))
    with np.errstate(divide="ignore", invalid="ignore"):
        return {"hist": (error + np.abs(hist) * np.sum(error) / total) / total / volumes}


_histogram_tolerance = partial(_weighted_tolerance, histogram)
_histogram2d_tolerance = partial(_weighted_tolerance, histogram2d)
_histogramdd_tolerance = partial(_weighted_tolerance, histogramdd)


# ---- Quantiles ----


def _without_wrapping(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy subtracts neighbours in their own dtype."""
    wraps = array.dtype.kind == "b" or (
        array.dtype.kind == "i" and int(array.max()) - int(array.min()) > np.iinfo(array.dtype).max
    )
    return (
        array.astype(object if array.itemsize == 8 else f"i{2 * array.itemsize}")
        if wraps
        else array
    )


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    *,
    axis: int | tuple[int, ...] | None = None,
    method: Any = "linear",
    keepdims: bool = False,
) -> Any:
    """See `gpukit.counting.quantile`."""
    array = _native(a)
    reduced_axes(array, axis)
    levels: Any = q if type(q) in (int, float) else np.asarray(q)
    dtype = quantile_levels(q, method, 1, array.dtype.name).dtype
    with np.errstate(over="ignore", invalid="ignore"):
        values = _without_wrapping(_widened(array))
        find = partial(np.quantile, q=levels, axis=axis, method=method, keepdims=keepdims)
        found = _without_overflow(find, values, 2) if values.dtype.kind == "f" else find(values)
        return np.asarray(found).astype(dtype)[()]


def _quantile_tolerance(a: ArrayLike, q: ArrayLike, **options: Any) -> Any:
    """Only NumPy's own floats are rounded by NumPy at each step."""
    array = _native(a)
    if array.dtype.name != "bfloat16":
        return 0
    return 4 * np.nanmax(_spacing(array), initial=0)


def median(
    a: ArrayLike, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> Any:
    """See `gpukit.counting.median`."""
    array = _native(a)
    reduced_axes(array, axis)
    find = partial(np.median, axis=axis, keepdims=keepdims)
    found = _without_overflow(find, array.astype(np.float64), 2)[()]
    return found.astype(array.dtype) if "float" in array.dtype.name else found
