"""Matrices that NumPy cannot read as arrays: SciPy's sparse ones, and python-flint's."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit._arrays import check_room
from gpukit._containers import is_sparse
from gpukit._messages import brief

_FLINT_MATRICES = ("nmod_mat", "fmpz_mat", "fmpz_mod_mat")


def check_room_to_expand(name: str, sparse: Any, nbytes: int) -> None:
    try:
        check_room(nbytes, 1)
    except MemoryError:
        raise MemoryError(
            f"{name} is a sparse matrix of shape {sparse.shape}, too large to expand: the dense "
            f"one that gpukit works on would take {nbytes} bytes"
        ) from None


def _flint_entries(name: str, matrix: Any, modulus: int) -> NDArray[Any]:
    own = modulus if type(matrix).__name__ == "fmpz_mat" else int(matrix.modulus())
    if own % modulus:
        raise ValueError(
            f"{name} is a matrix modulo {brief(own)}, but the modulus is {modulus}: pass its own"
        )
    shape = (matrix.nrows(), matrix.ncols())
    # One by one, since `entries()` makes an object of each and cannot be interrupted.
    residues = (int(matrix[index]) % modulus for index in itertools.product(*map(range, shape)))
    dtype = np.int64 if modulus <= 2**63 else np.uint64
    return np.fromiter(residues, dtype, math.prod(shape)).reshape(shape)


def as_dense(name: str, given: Any, modulus: int) -> Any:
    """One of those matrices as a NumPy array, and anything else as it is."""
    kind = type(given)
    if kind.__name__ in _FLINT_MATRICES and kind.__module__.startswith("flint"):
        return _flint_entries(name, given, modulus)
    if is_sparse(given):
        check_room_to_expand(name, given, math.prod(given.shape) * given.dtype.itemsize)
        return given.toarray()
    return given
