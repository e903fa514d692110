"""What the jobs share: reading their arrays, and merging what their blocks give."""

import functools
import math
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.core import flatten

from gpukit._arrays import as_operand, check_room
from gpukit._messages import unreadable
from gpukit._places import Operand, on_host

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Chunks: TypeAlias = tuple[tuple[int, ...], ...]

_MERGED_AT_ONCE = 4  # A worker holds this many parts, which may each be as large as a block.


def as_blocks(
    name: str, given: Any, convert: Callable[[Operand], Operand] = lambda array: array
) -> Any:
    """A Dask array whose chunks are known, and empty only if it is."""
    if not isinstance(given, da.Array):
        array = on_host(convert(as_operand(name, given)))
        try:
            check_room(array.size, array.itemsize)  # Dask copies it.
        except MemoryError as error:
            raise MemoryError(f"{error}: pass {name} as a lazy Dask array") from None
        # Dask cannot size chunks of objects, which the caller is about to refuse.
        return da.from_array(array, -1 if array.dtype.hasobject else "auto")
    if math.isnan(given.size):
        raise ValueError(
            f"{name} has chunks of unknown size: pass {name}.compute_chunk_sizes() instead"
        )
    if given.size == 0:
        return da.empty_like(given, chunks=-1)
    return given.rechunk(without_empty(given.chunks))


def _checked_block(block: Any, name: str, declared: np.dtype[Any]) -> Any:
    if not np.can_cast(block.dtype, declared):
        raise TypeError(
            f"{name} is declared as {declared}, but a block of it is {block.dtype}: give Dask the "
            "right dtype, as with map_blocks(..., dtype=)"
        )
    return block.astype(declared, copy=False)


def with_declared_dtype(name: str, blocks: Any) -> Any:
    """Dask only guesses the dtype of a user's function, and exact sums of two dtypes do not add."""
    check = functools.partial(_checked_block, name=name, declared=blocks.dtype)
    return blocks.map_blocks(check, meta=meta_from_array(blocks))


def without_empty(chunks: Chunks) -> Chunks:
    """Filtering leaves empty chunks, which Dask cannot always broadcast or overlap."""
    return tuple(tuple(filter(None, lengths)) or (0,) for lengths in chunks)


def chunks_of(given: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Chunks:
    """For a result that is made from nothing."""
    try:
        return without_empty(da.core.normalize_chunks(given, shape, dtype=dtype))
    except (TypeError, ValueError) as error:
        raise unreadable("chunks", "Dask's chunks", error) from None


def outline(array: Any) -> Operand:
    """Has the array's shape and dtype but no memory, for the one-machine functions' checks."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def kind_of(dtype: Any, *arrays: Any) -> Any:
    """Dask's `meta` for a result, whose blocks are CuPy's if any input's are."""
    metas = [np.empty((0,) * array.ndim, dtype, like=meta_from_array(array)) for array in arrays]
    return next((meta for meta in metas if not isinstance(meta, np.ndarray)), metas[0])


def in_block(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a task whose errors may give the position of a bad element."""

    @functools.wraps(function)
    def noting(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            error.add_note("Positions count from the start of one block, with any halo.")
            raise

    return noting


def _merge_all(merge: Callable[[Any, Any], Any], parts: Any, **_: Any) -> Any:
    return functools.reduce(merge, flatten([parts]))


def merged(parts: Any, merge: Callable[[Any, Any], Any], axis: int | None = -1) -> Any:
    """Leaves one block along `axis`, by a tree. Blocks may be any objects that `merge` takes."""
    task = functools.partial(_merge_all, merge)
    options = {"keepdims": True, "concatenate": False, "split_every": _MERGED_AT_ONCE}
    meta = meta_from_array(parts)
    return da.reduction(
        parts, task, task, axis, dtype=meta.dtype, meta=meta, name="merge", **options
    )
