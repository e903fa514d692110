"""The terms of a model that is given as a matrix: of couplings, or of a QUBO problem."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._arrays import check_room
from gpukit.ising._model._terms import (
    MAX_ENERGY,
    Floats,
    Terms,
    check_energies,
    check_size,
    real_array,
    sum_by_index,
)

_BYTES_PER_ENTRY = 80  # While they are sorted and paired.


class _Entries(NamedTuple):
    """Those of a square matrix that are not 0. Several in one place add up."""

    size: int
    rows: NDArray[np.integer[Any]]
    columns: NDArray[np.integer[Any]]
    values: Floats
    epsilon: float  # Of the dtype that they came in.


def _read(name: str, matrix: Any) -> _Entries:
    sparse = sys.modules.get("scipy.sparse")
    is_sparse = sparse is not None and sparse.issparse(matrix)
    matrix = matrix if is_sparse else real_array(name, matrix)
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise ValueError(
            f"{name} must be a square matrix, with a row for each of one or more spins, not have "
            f"shape {matrix.shape}: for a grid, use Model.lattice"
        )
    size, count = matrix.shape[0], matrix.nnz if is_sparse else int(np.count_nonzero(matrix))
    check_size(size, count // 2)
    check_room(size + count, _BYTES_PER_ENTRY)
    if is_sparse:
        listed = matrix.tocoo()
        rows, columns, given = listed.row, listed.col, real_array(name, listed.data)
    else:
        rows, columns = np.nonzero(matrix)
        given = matrix[rows, columns]
    values = given.astype(np.float64)
    if not (valid := abs(values) <= MAX_ENERGY).all():
        at = valid.argmin()
        raise ValueError(
            f"{name} must be finite and at most 1e100 in size, but {name}[{rows[at]}, "
            f"{columns[at]}] is {values[at]}: replace such values"
        )
    epsilon = float(np.finfo(given.dtype).eps) if given.dtype.kind == "f" else 0.0
    return _Entries(size, rows, columns, values, epsilon)


def _fold(entries: _Entries) -> tuple[NDArray[np.int32], Floats, Floats, Floats]:
    """Each pair i < j that has an entry, in order; its entries above and below; and the diagonal."""
    size, rows, columns, values, _ = entries
    on_diagonal = rows == columns
    diagonal = sum_by_index(rows[on_diagonal], values[on_diagonal], size)
    rows, columns, values = rows[~on_diagonal], columns[~on_diagonal], values[~on_diagonal]
    keys = np.minimum(rows, columns).astype(np.int64) * size + np.maximum(rows, columns)
    pairs, index = np.unique(keys, return_inverse=True)
    upper = sum_by_index(index, values * (rows < columns), len(pairs))
    lower = sum_by_index(index, values * (rows > columns), len(pairs))
    return np.stack(np.divmod(pairs, size), axis=1).astype(np.int32), upper, lower, diagonal


def _terms(
    ends: NDArray[np.int32], couplings: Floats, fields: Floats, constant: float = 0.0
) -> Terms:
    kept = couplings != 0
    check_size(len(fields), int(kept.sum()))
    return Terms(ends[kept], couplings[kept][None], fields[None], constant)


def check_fields(name: str, fields: Any, sites: int) -> Floats:
    values = check_energies(name, fields)
    if values.shape not in ((), (1,), (sites,)):
        raise ValueError(
            f"{name} must be one number, or {sites} of them, one for each spin, not have shape "
            f"{values.shape}"
        )
    return np.broadcast_to(values, sites)


def terms_of_couplings(couplings: Any, fields: Any) -> Terms:
    entries = _read("couplings", couplings)
    ends, upper, lower, diagonal = _fold(entries)
    if diagonal.any():
        at = np.flatnonzero(diagonal)[0]
        raise ValueError(
            f"couplings must have a zero diagonal, but couplings[{at}, {at}] is {diagonal[at]}: "
            "pass what acts on one spin as fields, or use Model.from_qubo for x @ q @ x"
        )
    values = upper + lower
    if upper.any() and lower.any():  # A product of matrices may differ by rounding.
        agrees = abs(upper - lower) <= 2 * entries.epsilon * abs(values)
        if not agrees.all():
            at = agrees.argmin()
            i, j = ends[at]
            raise ValueError(
                f"couplings must be symmetric or have one triangle empty, but couplings[{i}, {j}] "
                f"is {upper[at]} and couplings[{j}, {i}] is {lower[at]}: pass couplings + "
                "couplings.T if both count, or half of that for their mean"
            )
        values /= 2
    return _terms(ends, values, check_fields("fields", fields, entries.size))


def terms_of_qubo(q: Any) -> Terms:
    """x_i x_j = (1 + s_i + s_j + s_i s_j) / 4, and x_i x_i = (1 + s_i) / 2."""
    entries = _read("q", q)
    ends, upper, lower, diagonal = _fold(entries)
    quarters = (upper + lower) / 4
    linear = diagonal / 2 + sum_by_index(ends.ravel(), quarters.repeat(2), entries.size)
    return _terms(ends, -quarters, 0 - linear, float(diagonal.sum() / 2 + quarters.sum()))
