"""`histogram` and `histogramdd`: the same bins for every block, and a tree reduction.

Weighted sums are merged as exact accumulators, and rounded last, so no chunking can change a bit.
"""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask import delayed
from numpy.typing import NDArray

from gpukit import counting, to_numpy
from gpukit._arrays import as_operand, without_long_double
from gpukit._dispatch import Call, checked_backend
from gpukit._places import Operand, on_host
from gpukit.counting import _partial_sums
from gpukit.counting._bins import Bins, flat_bins, grid_bins, numpy_dtype
from gpukit.counting._checks import checked_real, native_name
from gpukit.counting._histograms import fill_bins, form_of
from gpukit.counting._results import Histogram, HistogramDD
from gpukit.counting._samples import read_sample
from gpukit.distributed._bincount import read_weights, summed_dtype
from gpukit.distributed._blocks import as_blocks, kind_of, merged, outline


def _read_real(name: str, given: Any) -> Any:
    blocks = as_blocks(name, given)
    checked_real(name, outline(blocks))
    return blocks


def _read_edges(name: str, given: Any) -> Operand:
    return on_host(as_operand(name, given)).copy()  # They are used later.


def _extremes(array: Any) -> tuple[Any, Any] | None:
    if array.size == 0:
        return None
    low, high = da.compute(array.min(), array.max())
    return to_numpy(low)[()], to_numpy(high)[()]


def _fill_block(*blocks: Any, bins: Sequence[Bins], backend: str | None) -> Any:
    """The blocks are those of each axis, and then any of weights."""
    call = Call()
    arrays = [call.input("a block", block) for block in blocks]
    if len(arrays) == len(bins):
        return on_host(fill_bins(call, arrays, bins, None, "int64", "totals", backend)["histogram"])
    weights = without_long_double(arrays.pop())
    results = fill_bins(call, arrays, bins, weights, "float64", "partial_sums", backend)
    return _partial_sums.partial_sums_in(results)


def _density(hist: NDArray[Any], bins: Sequence[Bins]) -> NDArray[np.float64]:
    """With the roundings of csrc/core/counting/pointwise.h."""
    density = hist.astype(np.float64)
    total = counting.bincount(np.zeros(hist.size, np.uint8), hist.ravel(), backend="cpu")
    with np.errstate(all="ignore"):
        for axis, each in enumerate(bins):
            edges = on_host(each.edges)
            widths = np.diff(
                edges.astype(f"u{edges.itemsize}") if edges.dtype.kind in "biu" else edges
            )
            density /= widths.astype(np.float64).reshape(-1, *[1] * (hist.ndim - axis - 1))
        density /= total
    return np.where(np.isnan(density), np.nan, density)  # The core's NaN has no sign.


def _finish(
    total: Any, bins: Sequence[Bins], summed: str | None, dtype: str, is_density: bool, like: Any
) -> Any:
    if summed is not None:
        total = _partial_sums.rounded(total, summed, {"dtype": dtype, "fill": 0})
    hist = total.astype(dtype).reshape([each.edges.size - 1 for each in bins])
    return np.asarray(_density(hist, bins) if is_density else hist, like=like)


def _reduce(
    columns: list[Any],
    bins: list[Bins],
    weights: Any,
    dtype: str,
    is_density: bool,
    backend: str | None,
) -> Any:
    """`columns` and `weights` have one shape."""
    arrays = [each.rechunk(columns[0].chunks) for each in (*columns, weights) if each is not None]
    meta = kind_of(np.float64 if is_density else dtype, *arrays)
    parts = da.map_blocks(partial(_fill_block, bins=bins, backend=backend), *arrays, meta=meta)
    total = merged(parts, operator.add if weights is None else _partial_sums.add, None)
    summed = None if weights is None else summed_dtype(weights)
    finish = partial(
        _finish, bins=bins, summed=summed, dtype=dtype, is_density=is_density, like=meta
    )
    shape = tuple(each.edges.size - 1 for each in bins)
    meta = np.empty_like(meta, shape=(0,) * len(shape))
    return da.from_delayed(delayed(finish, pure=True)(total.to_delayed().item()), shape, meta=meta)


def _read_weights(weights: Any, shape: tuple[int, ...]) -> Any:
    return None if weights is None else read_weights(weights, shape)


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    backend: str | None = None,
) -> Histogram:
    """Count values in bins, exactly as `numpy.histogram` does.

    With neither `range` nor edges, the values are computed at once, to find their range.

    Parameters
    ----------
    a, weights : dask.array.Array or array_like
    bins, range, density
        As for `gpukit.counting.histogram`.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        For the workers.

    Returns
    -------
    gpukit.counting.Histogram
        A lazy `hist` in one chunk, and NumPy's `bin_edges`.

    Examples
    --------
    >>> import dask.array as da
    >>> histogram(da.arange(10, chunks=4), 2, (0, 8)).hist.compute()
    array([4, 5])
    """
    values, backend = _read_real("a", a), checked_backend(backend)
    weights, is_density = _read_weights(weights, values.shape), form_of(density) == "density"
    dtype = numpy_dtype(native_name(outline(values)))
    edges = flat_bins(_read_edges, bins, range, partial(_extremes, values), dtype)
    totals = "int64" if weights is None else "float64" if is_density else summed_dtype(weights)
    hist = _reduce([values], [edges], weights, totals, is_density, backend)
    return Histogram(hist, np.array(edges.edges))


def _histogram_of_points(
    sample: Any, bins: Any, limits: Any, density: object, weights: Any, backend: str | None
) -> HistogramDD:
    columns = read_sample(_read_real, sample)
    if columns[0].ndim == 2:
        columns = [columns[0][:, axis] for axis in range(columns[0].shape[1])]
    weights, is_density = _read_weights(weights, columns[0].shape), form_of(density) == "density"
    dtype = np.result_type(*(numpy_dtype(native_name(outline(column))) for column in columns))
    extremes = [partial(_extremes, column) for column in columns]
    edges = grid_bins(_read_edges, bins, limits, extremes, dtype)
    hist = _reduce(columns, edges, weights, "float64", is_density, backend)
    return HistogramDD(hist, [np.array(each.edges) for each in edges])


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    backend: str | None = None,
) -> HistogramDD:
    """Count points in a grid of bins, exactly as `numpy.histogramdd` does.

    The coordinates of an axis with neither a range nor edges are computed at once.

    Parameters
    ----------
    sample : dask.array.Array, or a sequence of those
        With a row for each point, or with the coordinates of each axis.
    bins, range, density, weights, backend
        As for `gpukit.counting.histogramdd`, with `weights` and `backend` as for `histogram`.

    Returns
    -------
    gpukit.counting.HistogramDD
        A lazy `hist` in one chunk, and a list of NumPy's `edges`.

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.arange(10, chunks=4)
    >>> histogramdd([x, x % 2], 2).hist.compute()
    array([[3., 2.],
           [2., 3.]])
    """
    return _histogram_of_points(sample, bins, range, density, weights, checked_backend(backend))
