"""`matmul`: products of blocks, summed by a tree."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from gpukit import modular
from gpukit._arguments import any_integer
from gpukit._containers import is_sparse
from gpukit._dispatch import Call, checked_backend
from gpukit.distributed._blocks import as_blocks, in_block, kind_of, merged
from gpukit.modular._entries import checked_entries, read_entries
from gpukit.modular._rules import (
    checked_dtype,
    checked_modulus,
    product_shape,
    residue_dtype,
    result_dtype,
)

_ONE = np.ones((1, 1), np.uint8)


def _read(name: str, given: Any, modulus: int) -> tuple[Any, np.dtype[Any]]:
    """The blocks, and the dtype that stands for the input in promotion."""
    if isinstance(given, da.Array):
        sample = np.empty(0, given.dtype)
        return as_blocks(name, given), checked_entries(name, sample, sample, modulus).dtype
    if isinstance(given, modular.Bits) or is_sparse(given):
        raise TypeError(
            f"{name} must be dense, with an element for each entry, not {type(given).__name__}: "
            "gpukit.modular.matmul takes it as it is"
        )
    entries = read_entries(Call(), name, given, modulus)
    return as_blocks(name, entries.array), entries.dtype


@in_block
def _partial_product(a: Any, b: Any, **options: Any) -> Any:
    return modular.matmul(a, b, **options)[..., None]


@in_block
def _scale(c: Any, **options: Any) -> Any:
    """``beta * c``, as a product with no terms."""
    a, b = np.empty((*c.shape[:-1], 0), np.uint8), np.empty((0, *c.shape[-1:]), np.uint8)
    return modular.matmul(a, b, c=c, **options)


def _add(total: Any, c: Any, **options: Any) -> Any:
    """``total + c``, as a product by 1, which is exact where a plain sum would overflow."""
    return modular.matmul(total.reshape(-1, 1), _ONE, c=c.reshape(-1, 1), **options).reshape(
        total.shape
    )


def _batch_axes(ndim: int) -> list[str]:
    return [f"batch {axis}" for axis in range(2 - ndim, 0)]


def _axes(array: Any, matrix_axes: str) -> tuple[str, ...]:
    """Dask's names for a vector's or a matrix's axes. Those of a batch count from the right."""
    return ("k",) if array.ndim == 1 else (*_batch_axes(array.ndim), *matrix_axes)


def matmul(
    a: Any,
    b: Any,
    modulus: int,
    *,
    alpha: int = 1,
    beta: int = 1,
    c: Any = None,
    dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Any:
    """Compute ``(alpha * a @ b + beta * c) % modulus`` exactly, block by block.

    Parameters
    ----------
    a, b, c : dask.array.Array or array_like
    modulus, alpha, beta, dtype
        As for `gpukit.modular.matmul`.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        For the workers.

    Returns
    -------
    dask.array.Array
        Lazy.

    Examples
    --------
    >>> import dask.array as da
    >>> a = da.full((4, 6), 2**62, chunks=2)
    >>> matmul(a, a[0], 2**61 - 1).compute()
    array([24, 24, 24, 24])
    """
    modulus = checked_modulus(modulus)
    alpha, beta = any_integer("alpha", alpha) % modulus, any_integer("beta", beta) % modulus
    (a, a_dtype), (b, b_dtype) = _read("a", a, modulus), _read("b", b, modulus)
    c = None if c is None else _read("c", c, modulus)[0]
    shape = product_shape(a.shape, b.shape, None if c is None else c.shape)
    if dtype is None:
        dtype = result_dtype(modulus, a_dtype, b_dtype)
    dtype = checked_dtype("dtype", dtype, modulus)
    narrow = residue_dtype(modulus)  # Partial products cross the network.
    options = {"modulus": modulus, "backend": checked_backend(backend)}
    if 0 in shape:
        return da.zeros_like(kind_of(dtype, a, b), shape=shape, chunks=-1)

    left, right = _axes(a, "ik"), _axes(b, "kj")
    batch = _batch_axes(max(a.ndim, b.ndim))
    axes = (*batch, *(axis for axis in "ij" if axis in left + right), "k")
    multiply = partial(_partial_product, alpha=alpha, dtype=narrow, **options)
    partials = da.blockwise(
        multiply, axes, a, left, b, right, adjust_chunks={"k": 1}, meta=kind_of(narrow, a, b)
    )
    total = merged(partials, partial(_add, dtype=narrow, **options))[..., 0]
    if c is None:
        return total.astype(dtype)
    c = c.map_blocks(partial(_scale, beta=beta, dtype=narrow, **options), meta=kind_of(narrow, c))
    terms = total, da.broadcast_to(c, shape).rechunk(total.chunks)
    add = partial(_add, dtype=dtype, **options)
    return da.map_blocks(add, *terms, meta=kind_of(dtype, *terms))
