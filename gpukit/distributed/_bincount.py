"""`bincount`: a histogram of each block, and a tree reduction of those.

Weighted sums are merged as exact accumulators, and rounded last, so no chunking can change a bit.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from gpukit import counting
from gpukit._arguments import whole_number
from gpukit._arrays import check_room, without_long_double
from gpukit._dispatch import checked_backend
from gpukit.counting import _partial_sums
from gpukit.counting._checks import bincount_axis, check_weights, checked_keys, native_name
from gpukit.distributed._blocks import as_blocks, kind_of, merged, outline, with_declared_dtype


def read_keys(keys: Any) -> Any:
    blocks = as_blocks("keys", keys, partial(checked_keys, given=keys))
    checked_keys(outline(blocks), blocks)
    return blocks


def read_weights(given: Any, shape: tuple[int, ...]) -> Any:
    weights = as_blocks("weights", given)
    check_weights(outline(weights), shape)
    return with_declared_dtype("weights", weights)


def _pad_bins(histogram: Any, bins: int) -> Any:
    *rows, own_bins = histogram.shape
    check_room(math.prod(rows) * bins, histogram.itemsize)
    return np.pad(histogram, [(0, 0)] * len(rows) + [(0, bins - own_bins)])


def _add_histograms(a: Any, b: Any) -> Any:
    bins = max(a.shape[-1], b.shape[-1])
    return _pad_bins(a, bins) + _pad_bins(b, bins)


def _bins_of(histogram: Any) -> Any:
    return np.full((1,) * histogram.ndim, histogram.shape[-1])


def _with_known_bins(histograms: Any, minlength: int) -> Any:
    """Computes them at once, to learn the number of bins. The workers keep the result."""
    kept, ones = histograms.persist(), (1,) * histograms.ndim
    bins = int(kept.map_blocks(_bins_of, chunks=ones, meta=np.empty(0, int)).max().compute())
    bins = max(bins, minlength)
    chunks = (*kept.chunks[:-1], bins)
    return kept.map_blocks(_pad_bins, bins, chunks=chunks, meta=kind_of(kept.dtype, kept))


class _RowSums(NamedTuple):
    sums: _partial_sums.PartialSums  # [bin][row], so that more bins come at the end.
    rows: tuple[int, ...]


def _sum_block(keys: Any, weights: Any, backend: str | None) -> _RowSums:
    rows, weights = keys.shape[:-1], without_long_double(weights)
    if (count := math.prod(rows)) > 1:
        bins = counting.bincount(keys, axis=-1, backend=backend).shape[-1]
        row_numbers = np.arange(count, like=keys).reshape(*rows, 1)
        numbers = keys.astype(np.int64) * count + row_numbers
        sums = _partial_sums.sum_by_key(
            numbers.ravel(), weights.ravel(), bins * count, None, backend
        )
    else:
        sums = _partial_sums.sum_by_key(keys.ravel(), weights.ravel(), None, None, backend)
    return _RowSums(sums, rows)


def _add_row_sums(a: _RowSums, b: _RowSums) -> _RowSums:
    return _RowSums(_partial_sums.add(a.sums, b.sums), a.rows)


def _round_rows(total: _RowSums, summed: str, like: Any) -> Any:
    sums = _partial_sums.rounded(total.sums, summed, {"dtype": "float64", "fill": 0})
    by_bin = sums.reshape(sums.size // max(math.prod(total.rows), 1), *total.rows)
    return np.asarray(np.moveaxis(by_bin, 0, -1), order="C", like=like)


def _sum_weights(keys: Any, weights: Any, backend: str | None) -> Any:
    """Along the last axis. The keys and weights have the same chunks."""
    meta = kind_of(np.float64, keys, weights)
    sums = da.map_blocks(partial(_sum_block, backend=backend), keys, weights, meta=meta)
    rounding = partial(_round_rows, summed=summed_dtype(weights), like=meta)
    return merged(sums, _add_row_sums).map_blocks(rounding, meta=meta)


def summed_dtype(weights: Any) -> str:
    return native_name(without_long_double(np.empty(0, weights.dtype)))


def bincount(
    keys: Any,
    weights: Any = None,
    minlength: int = 0,
    *,
    axis: int | None = None,
    backend: str | None = None,
) -> Any:
    """Count how often each number occurs as a key, or sum the weights that go with it.

    The greatest key sets the result's shape, so the histogram is computed at once.

    Parameters
    ----------
    keys, weights : dask.array.Array or array_like
    minlength, axis
        As for `gpukit.counting.bincount`.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        For the workers.

    Returns
    -------
    dask.array.Array
        With the bins in one chunk.

    Examples
    --------
    >>> import dask.array as da
    >>> bincount(da.arange(10, chunks=4) % 3).compute()
    array([4, 3, 3])
    """
    keys, backend = read_keys(keys), checked_backend(backend)
    axis, minlength = bincount_axis(outline(keys), axis), whole_number("minlength", minlength)
    rows = da.moveaxis(keys, axis, -1)
    if weights is None:
        count = partial(counting.bincount, axis=-1, backend=backend)
        histograms = rows.map_blocks(count, meta=kind_of(np.int64, keys))
        return da.moveaxis(
            _with_known_bins(merged(histograms, _add_histograms), minlength), -1, axis
        )

    weight_rows = da.moveaxis(read_weights(weights, keys.shape).rechunk(keys.chunks), axis, -1)
    return da.moveaxis(
        _with_known_bins(_sum_weights(rows, weight_rows, backend), minlength), -1, axis
    )
