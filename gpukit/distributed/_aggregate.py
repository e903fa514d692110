"""`aggregate`: a partial result for each block, and a tree reduction of those.

Sums are merged as exact accumulators. Extremes are merged by aggregating the blocks' own, in the
blocks' order, so that the first of a tie stays first.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from gpukit import counting, to_numpy
from gpukit._arguments import whole_number
from gpukit._dispatch import checked_backend
from gpukit.counting import _partial_sums
from gpukit.counting._checks import check_one_dimensional, check_values, native_name
from gpukit.counting._statistics import Output, output_of
from gpukit.distributed._bincount import read_keys
from gpukit.distributed._blocks import as_blocks, kind_of, merged, outline, with_declared_dtype

# ---- Sums, means and variances ----


class _Sums(NamedTuple):
    sums: _partial_sums.PartialSums
    counts: NDArray[np.int64]
    shape: tuple[int, ...]  # Of the statistics.


def _sum_block(
    keys: Any, values: Any, means: Any = None, *, groups: int, backend: str | None
) -> _Sums:
    keys = keys.ravel()
    sums = _partial_sums.sum_by_key(keys, values, groups, means, backend)
    counts = to_numpy(counting.bincount(keys, minlength=groups, backend=backend))
    return _Sums(sums, counts, (groups, *values.shape[1:]))


def _add_sums(a: _Sums, b: _Sums) -> _Sums:
    return _Sums(_partial_sums.add(a.sums, b.sums), a.counts + b.counts, a.shape)


def _round_sums(total: _Sums, summed: str, output: Output, divides: bool, like: Any) -> Any:
    flat = _partial_sums.rounded(total.sums, summed, output, total.counts, divides)
    return np.asarray(flat.reshape(total.shape), like=like)


# ---- Extremes ----


class _Extremes(NamedTuple):
    """Of the groups that have members."""

    groups: NDArray[np.int64]
    values: NDArray[Any]
    indices: NDArray[np.int64] | None  # Into all the keys, if they are wanted.


def _extremes_of(keys: Any, values: Any, how: str, groups: int, backend: str | None) -> _Extremes:
    find = partial(counting.aggregate, keys, values, num_groups=groups, backend=backend)
    extremes = to_numpy(find(how.removeprefix("arg")))
    present = np.flatnonzero(to_numpy(counting.bincount(keys, backend=backend)))
    indices = to_numpy(find(how))[present] if how.startswith("arg") else None
    return _Extremes(present, extremes[present], indices)


def _block_extremes(keys: Any, values: Any, start: Any, **options: Any) -> _Extremes:
    found = _extremes_of(keys.ravel(), values, **options)
    return found if found.indices is None else found._replace(indices=found.indices + start.item())


def _merge_extremes(a: _Extremes, b: _Extremes, **options: Any) -> _Extremes:
    keys, values = np.concatenate([a.groups, b.groups]), np.concatenate([a.values, b.values])
    found = _extremes_of(keys, values, **options)
    if a.indices is None or b.indices is None or found.indices is None:
        return found
    indices = np.take_along_axis(np.concatenate([a.indices, b.indices]), found.indices, 0)
    return found._replace(indices=indices)


def _fill_groups(found: _Extremes, groups: int, output: Output, like: Any) -> Any:
    result = np.full((groups, *found.values.shape[1:]), output["fill"], output["dtype"])
    result[found.groups] = found.values if found.indices is None else found.indices
    return np.asarray(result, like=like)


# ---- The graph ----


class _Graph(NamedTuple):
    keys: Any  # With the chunks of the values' first axis, and their other axes of length 1.
    values: Any
    groups: int
    backend: str | None

    def _reduce(self, each: Any, more: Any, merge: Any, finish: Any, output: Output) -> Any:
        meta = kind_of(output["dtype"], self.keys, self.values)
        each = partial(each, groups=self.groups, backend=self.backend)
        parts = da.map_blocks(
            each, self.keys, self.values, *more, chunks=self.values.chunks, meta=meta
        )
        chunks = (self.groups, *self.values.chunks[1:])
        finish = partial(finish, output=output, like=meta)
        return merged(parts, merge, 0).map_blocks(finish, chunks=chunks, meta=meta)

    def sums(self, output: Output, divides: bool, *means: Any) -> Any:
        summed = "float64" if means else native_name(outline(self.values))
        finish = partial(_round_sums, summed=summed, divides=divides)
        return self._reduce(_sum_block, means, _add_sums, finish, output)

    def extremes(self, how: str, output: Output) -> Any:
        starts = np.cumsum((0, *self.keys.chunks[0][:-1])).reshape(-1, *self.keys.shape[1:])
        each = partial(_block_extremes, how=how)
        merge = partial(_merge_extremes, how=how, groups=self.groups, backend=self.backend)
        finish = partial(_fill_groups, groups=self.groups)
        return self._reduce(each, [da.from_array(starts, 1)], merge, finish, output)


def aggregate(
    keys: Any,
    values: Any,
    how: str = "sum",
    *,
    num_groups: int | None = None,
    fill_value: float = 0,
    backend: str | None = None,
) -> Any:
    """A statistic of the values in each group.

    Parameters
    ----------
    keys, values : dask.array.Array or array_like
    how, fill_value
        As for `gpukit.counting.aggregate`.
    num_groups : int, optional
        Without it the keys are computed at once, to find the greatest.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        For the workers.

    Returns
    -------
    dask.array.Array
        Lazy, with the groups in one chunk.

    Examples
    --------
    >>> import dask.array as da
    >>> values = da.arange(10, chunks=4)
    >>> aggregate(values % 3, values, "max").compute()
    array([9, 7, 8])
    """
    keys, values, backend = read_keys(keys), as_blocks("values", values), checked_backend(backend)
    check_one_dimensional(outline(keys))
    check_values(outline(values), outline(keys))
    output = output_of(how, native_name(outline(values)), fill_value)
    if num_groups is None:
        num_groups = max(int(keys.max().compute()) + 1, 1) if keys.size else 0
    groups = whole_number("num_groups", num_groups)
    if math.prod(values.shape[1:]) == 0:
        return da.empty((groups, *values.shape[1:]), dtype=output["dtype"], chunks=-1)
    column = keys.rechunk(values.chunks[:1])[(..., *[None] * (values.ndim - 1))]
    graph = _Graph(column, with_declared_dtype("values", values), groups, backend)
    if how == "var":
        return graph.sums(output, True, graph.sums({"dtype": "float64", "fill": 0}, True))
    return (
        graph.sums(output, how == "mean") if how in ("sum", "mean") else graph.extremes(how, output)
    )
