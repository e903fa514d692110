"""The terms of a model that is given as a matrix: of couplings, or of a QUBO problem."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._arrays import as_operand, check_room, check_room_to_convert
from gpukit._containers import is_sparse
from gpukit._messages import brief
from gpukit._places import on_host
from gpukit.ising._model._terms import (
    MAX_ENERGY,
    Floats,
    Terms,
    are_energies,
    check_energies,
    check_size,
    read_reals,
    sum_by_index,
)

# At the height of the folding, for each row and each entry that is not 0.
_DENSE_BYTES, _SPARSE_BYTES = 48, 64
_MAX_ASYMMETRY = 1e-5  # Of the largest entry, however coarse the dtype.


class _Folded(NamedTuple):
    """A square matrix, folded along its diagonal."""

    ends: NDArray[np.int32]  # Each pair i < j that has an entry, in order.
    upper: Floats  # matrix[i, j]
    lower: Floats  # matrix[j, i]
    diagonal: Floats
    dtype: np.dtype[Any]  # That they came in.


def _check_square(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] == 0:
        raise ValueError(
            f"{name} must be a square matrix, with a row for each of one or more spins, not have "
            f"shape {shape}: for a grid, use Model.lattice, and for a list of bonds, "
            "scipy.sparse.coo_array((values, (i, j)), (n, n))"
        )


def _check_entries(size: int, entries: int, bytes_each: int) -> None:
    check_size(size, (entries - size) // 2)
    check_room(size + entries, bytes_each)


def _as_ends(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.int32]:
    return np.stack([first, second], axis=1, dtype=np.int32)


def _fold_dense(name: str, given: Any) -> _Folded:
    check_room_to_convert(given, 4)
    operand = as_operand(name, given)
    if not operand.shape and on_host(operand).dtype == object:
        raise TypeError(
            f"{name} must be a square matrix, not {brief(given)}: pass an array, or one of "
            "scipy.sparse, such as coo_array((values, (i, j)), (n, n)); for dimod's dicts and "
            "models, use Sampler"
        )
    _check_square(name, operand.shape)
    matrix = read_reals(name, operand)
    present = matrix != 0
    _check_entries(len(matrix), int(np.count_nonzero(present)), _DENSE_BYTES)
    present = np.triu(present | present.T, 1)
    upper, lower, diagonal = (
        part.astype(np.float64) for part in (matrix[present], matrix.T[present], matrix.diagonal())
    )
    return _Folded(_as_ends(*np.nonzero(present)), upper, lower, diagonal, matrix.dtype)


def _summed(
    size: int, rows: NDArray[Any], columns: NDArray[Any], values: NDArray[Any]
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """The cells that have entries, as flat indices in order, and their sums."""
    matrix = sys.modules["scipy.sparse"].csr_array((values, (rows, columns)), (size, size))
    matrix.sum_duplicates()
    return (np.arange(size) * size).repeat(np.diff(matrix.indptr)) + matrix.indices, matrix.data


def _fold_sparse(name: str, matrix: Any) -> _Folded:
    """Entries in one place add up, but bools to no more than True, as in SciPy."""
    _check_square(name, matrix.shape)
    size = matrix.shape[0]
    _check_entries(size, matrix.nnz, _SPARSE_BYTES)
    listed = matrix.tocoo()
    rows, columns, given = listed.row, listed.col, read_reals(name, listed.data)
    if not all(0 <= ends.min(initial=0) <= ends.max(initial=0) < size for ends in (rows, columns)):
        raise ValueError(f"{name} has an entry outside its shape: use indices from 0 to {size - 1}")
    values = given if given.dtype == bool else given.astype(np.float64, copy=False)
    sides = [
        _summed(size, *(part.compress(chosen) for part in (first, second, values)))
        for chosen, first, second in (
            (rows < columns, rows, columns),
            (rows > columns, columns, rows),
        )
    ]
    pairs = np.sort(np.concatenate([cells for cells, _ in sides]), kind="stable")  # A merge.
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    upper, lower = both = np.zeros((2, len(pairs)))
    for side, (cells, sums) in zip(both, sides, strict=True):
        side[slice(None) if len(cells) == len(pairs) else pairs.searchsorted(cells)] = sums
    diagonal, on_diagonal = np.zeros(size), rows == columns
    cells, sums = _summed(size, rows[on_diagonal], rows[on_diagonal], values[on_diagonal])
    diagonal[cells // size] = sums
    return _Folded(_as_ends(*np.divmod(pairs, size)), upper, lower, diagonal, given.dtype)


def _fold(name: str, matrix: Any) -> _Folded:
    folded = (_fold_sparse if is_sparse(matrix) else _fold_dense)(name, matrix)
    (first, second), sites = folded.ends.T, range(len(folded.diagonal))
    for values, rows, columns in (
        (folded.upper, first, second),
        (folded.lower, second, first),
        (folded.diagonal, sites, sites),
    ):
        if not are_energies(values):
            at = int((abs(values) <= MAX_ENERGY).argmin())
            raise ValueError(
                f"{name} must be finite and at most 1e100 in size, but {name}[{rows[at]}, "
                f"{columns[at]}] is {values[at]}: replace such values, with 0 for no bond"
            )
    return folded


def _terms(
    ends: NDArray[np.int32], couplings: Floats, fields: Floats, constant: float = 0.0
) -> Terms:
    if not (kept := couplings != 0).all():
        ends, couplings = ends.compress(kept, axis=0), couplings[kept]
    check_size(len(fields), len(ends))
    return Terms(ends, couplings[None], fields[None], constant)


def check_fields(name: str, fields: Any, sites: int) -> Floats:
    values = check_energies(name, fields)
    if values.shape not in ((), (1,), (sites,)):
        raise ValueError(
            f"{name} must be one number, or {sites} of them, one for each spin, not have shape "
            f"{values.shape}"
        )
    return np.broadcast_to(values, sites)


def _check_symmetric(folded: _Folded) -> None:
    """The two sides of a product or an inverse may differ by the rounding of its largest entry."""
    ends, upper, lower, _, dtype = folded
    differing = np.flatnonzero(upper != lower)
    above, below = upper[differing], lower[differing]
    epsilon = float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0
    of_largest = min(64 * epsilon, _MAX_ASYMMETRY) * max(upper.max(), -upper.min())
    if (is_wrong := abs(above - below) > 2 * epsilon * abs(above + below) + of_largest).any():
        at = differing[is_wrong.argmax()]
        i, j = ends[at]
        raise ValueError(
            f"couplings must be symmetric or have one triangle empty, but couplings[{i}, {j}] "
            f"is {upper[at]} and couplings[{j}, {i}] is {lower[at]}: pass couplings + "
            "couplings.T if both count, or half of that for their mean"
        )


def terms_of_couplings(couplings: Any, fields: Any) -> Terms:
    ends, upper, lower, diagonal, _ = folded = _fold("couplings", couplings)
    if diagonal.any():
        at = np.flatnonzero(diagonal)[0]
        raise ValueError(
            f"couplings must have a zero diagonal, but couplings[{at}, {at}] is {diagonal[at]}: "
            "set it to 0, and pass what acts on one spin as fields; or use Model.from_qubo for "
            "x @ q @ x"
        )
    values = upper + lower
    if upper.any() and lower.any():
        _check_symmetric(folded)
        values /= 2
    return _terms(ends, values, check_fields("fields", fields, len(diagonal)))


def terms_of_qubo(q: Any) -> Terms:
    """x_i x_j = (1 + s_i + s_j + s_i s_j) / 4, and x_i x_i = (1 + s_i) / 2."""
    ends, upper, lower, diagonal, _ = _fold("q", q)
    quarters = (upper + lower) / 4
    linear = diagonal / 2 + sum_by_index(ends.ravel(), quarters.repeat(2), len(diagonal))
    if not are_energies(linear):
        raise ValueError(
            "q has a row and column whose sum is over 4e100 in size: use smaller units"
        )
    return _terms(ends, -quarters, 0 - linear, float(diagonal.sum() / 2 + quarters.sum()))
