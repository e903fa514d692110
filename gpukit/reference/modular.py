"""Modular products and linear algebra, in Python's integers."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukit._arguments import any_integer
from gpukit._memory import to_numpy
from gpukit.modular import Bits, RowEchelon, _rules
from gpukit.modular._bits import check_modulus_of_bits
from gpukit.modular._entries import as_galois, checked_entries, residues_of_objects
from gpukit.modular._foreign import as_dense

__all__ = [
    "Factors",
    "det",
    "factor",
    "inv",
    "matmul",
    "matrix_power",
    "matrix_rank",
    "null_space",
    "rref",
    "solve",
]

Integers = NDArray[np.object_]

# Products of limbs are below 2**32, so float64 adds this many exactly.
_LIMB_BITS, _EXACT_TERMS = 16, 2**21


class _Input(NamedTuple):
    residues: Integers
    dtype: np.dtype[Any]  # What stands for the input in promotion.
    is_bits: bool
    field: Any


def _read(name: str, given: Any, modulus: int) -> _Input:
    if is_bits := isinstance(given, Bits):
        check_modulus_of_bits(name, modulus)
        given = np.unpackbits(to_numpy(given.data), -1, given.shape[-1], "little")
    given = as_dense(name, given, modulus)
    entries = checked_entries(name, np.asarray(given), given, modulus)
    array = np.asarray(entries.array)
    if array.dtype.kind not in "biu":
        floats = array if array.dtype.kind == "f" else array.astype(np.float32)  # Of bfloat16.
        array = residues_of_objects(name, floats, modulus)
    return _Input(
        np.asarray(array.astype(object) % modulus, object), entries.dtype, is_bits, entries.field
    )


def _result(values: Any, modulus: int, dtype: DTypeLike | None, *inputs: _Input) -> Any:
    residues = np.asarray(values, object).astype(np.uint64)
    if dtype is not None:
        return residues.astype(_rules.checked_dtype("dtype", dtype, modulus))
    if residues.ndim and any(each.is_bits for each in inputs):
        return Bits(np.packbits(residues != 0, -1, "little"), residues.shape[-1])
    plain = _rules.result_dtype(modulus, *(each.dtype for each in inputs))
    return as_galois(residues.astype(plain), *inputs)


def _pack(_: object, a: Any) -> Any:
    """The reference for `Bits.pack`."""
    given = _read("a", a, 2)
    return _result(given.residues, 2, None, given._replace(is_bits=True))


def _unpack(bits: Bits, *, dtype: DTypeLike = np.uint8) -> Any:
    """The reference for `Bits.unpack`."""
    return _result(_read("data", bits, 2).residues, 2, dtype)


def _multiply(a: Integers, b: Integers, modulus: int) -> Any:
    """``a @ b % modulus``. By limbs, since NumPy is slow at products of Python's integers."""
    shifts = range(0, max(modulus - 1, 1).bit_length(), _LIMB_BITS)
    a_limbs, b_limbs = (
        {shift: (matrix.astype(np.uint64) >> shift & 0xFFFF).astype(float) for shift in shifts}
        for matrix in (a, b)
    )
    total: Any = 0
    for start in range(0, max(a.shape[-1], 1), _EXACT_TERMS):
        terms = slice(start, start + _EXACT_TERMS)
        for a_shift, left in a_limbs.items():
            for b_shift, right in b_limbs.items():
                sums = left[..., terms] @ (right[terms] if b.ndim == 1 else right[..., terms, :])
                total += np.asarray(sums).astype(np.int64).astype(object) << a_shift + b_shift
    return total % modulus


def matmul(
    a: Any,
    b: Any,
    modulus: int,
    *,
    alpha: int = 1,
    beta: int = 1,
    c: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """The reference for `gpukit.modular.matmul`."""
    modulus = _rules.checked_modulus(modulus)
    left, right = _read("a", a, modulus), _read("b", b, modulus)
    addend = _read("c", 0 if c is None else c, modulus)
    _rules.product_shape(left.residues.shape, right.residues.shape, addend.residues.shape)
    alpha, beta = any_integer("alpha", alpha), any_integer("beta", beta)
    product = _multiply(left.residues, right.residues, modulus)
    values = (alpha * product + beta * addend.residues) % modulus
    left = left._replace(
        is_bits=left.is_bits or addend.is_bits or isinstance(out, Bits),
        field=left.field or addend.field,
    )
    if isinstance(out, Bits):
        out.data[...] = _result(values, modulus, None, left).data
    elif out is not None:
        out[...] = _result(values, modulus, out.dtype if dtype is None else dtype)
    return _result(values, modulus, dtype, left, right) if out is None else out


def _eliminate(work: Integers, columns: int, modulus: int) -> tuple[list[int], int]:
    """Gauss-Jordan elimination of the first `columns`, in place.

    They end in row echelon form, which is reduced where the pivots are units.
    Returns the pivot columns, and the product of the pivots, signed by the swaps.
    """
    pivots: list[int] = []
    determinant = 1
    for column in range(columns):
        top = len(pivots)
        for row in range(top + 1, len(work)):
            while work[row, column]:  # Euclid's algorithm, on whole rows.
                if math.gcd(work[top, column], modulus) == 1:
                    break
                quotient = work[top, column] // work[row, column]
                work[top], work[row] = (
                    work[row].copy(),
                    (work[top] - quotient * work[row]) % modulus,
                )
                determinant = -determinant
        if top == len(work) or (work[top, column] == 0 and modulus > 1):
            continue
        pivots.append(column)
        determinant *= work[top, column]
        if math.gcd(work[top, column], modulus) == 1:
            scaled = work[top] * pow(work[top, column], -1, modulus) % modulus
            work[:] = (work - np.outer(work[:, column], scaled)) % modulus
            work[top] = scaled
    return pivots, determinant % modulus


def _read_matrices(a: Any, modulus: int, *, square: bool = False) -> _Input:
    given = _read("a", a, modulus)
    _rules.check_matrices(given.residues.shape, square=square)
    return given


def _each_member(
    function: Callable[..., Any], stack: tuple[int, ...], shape: tuple[int, ...], *arrays: Integers
) -> Integers:
    """`function` takes a member's flat index and a copy of its matrices, and gives `shape`."""
    results = np.zeros((*stack, *shape), object)
    stacks = [np.broadcast_to(array, (*stack, *array.shape[-2:])) for array in arrays]
    for member, index in enumerate(np.ndindex(stack)):
        results[index] = function(member, *(each[index].copy() for each in stacks))
    return results


def det(a: Any, modulus: int) -> Any:
    """The reference for `gpukit.modular.det`."""
    modulus = _rules.checked_modulus(modulus)
    given = _read_matrices(a, modulus, square=True)

    def determinant(_: int, work: Integers) -> int:
        pivots, product = _eliminate(work, len(work), modulus)
        return product if len(pivots) == len(work) else 0

    found = _each_member(determinant, given.residues.shape[:-2], (), given.residues)
    return _result(found, modulus, None, given._replace(is_bits=False)) if found.ndim else found[()]


def matrix_power(a: Any, exponent: int, modulus: int, *, dtype: DTypeLike | None = None) -> Any:
    """The reference for `gpukit.modular.matrix_power`."""
    modulus, exponent = _rules.checked_modulus(modulus), any_integer("exponent", exponent)
    given = _read_matrices(a, modulus, square=True)
    base = given.residues
    stack, side = base.shape[:-2], base.shape[-1]
    identity = np.eye(side, dtype=object) % modulus

    def invert(member: int, matrix: Integers) -> Integers:
        work = np.hstack([matrix, identity])
        _eliminate(work, side, modulus)
        if not np.array_equal(work[:, :side], identity):
            raise _rules.singular_error(modulus, member, stack)
        return work[:, side:]

    if exponent < 0:
        base = _each_member(invert, stack, (side, side), base)
    power = np.broadcast_to(identity, base.shape)
    for bit in f"{abs(exponent):b}":
        power = _multiply(power, power, modulus)
        power = _multiply(power, base, modulus) if bit == "1" else power
    return _result(power, modulus, dtype, given)


def inv(a: Any, modulus: int, *, dtype: DTypeLike | None = None) -> Any:
    """The reference for `gpukit.modular.inv`."""
    return matrix_power(a, -1, modulus, dtype=dtype)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Factors:
    """The reference for `gpukit.modular.Factors`. It eliminates again for each solve."""

    rank: Any
    pivot_columns: NDArray[np.int64]
    _given: _Input = dataclasses.field(compare=False)
    _reduced: Integers = dataclasses.field(compare=False)
    _modulus: int = dataclasses.field(compare=False)

    def solve(self, b: Any, *, dtype: DTypeLike | None = None) -> Any:
        """The reference for `gpukit.modular.Factors.solve`."""
        return _solve(self._given, b, self._modulus, dtype)

    def null_space(self, *, dtype: DTypeLike | None = None) -> Any:
        """The reference for `gpukit.modular.Factors.null_space`."""
        *stack, _, columns = self._reduced.shape
        nullity = columns - int(np.min(self.rank, initial=columns))
        basis = np.zeros((*stack, columns, nullity), object)
        for index in np.ndindex(*stack):
            pivots = self.pivot_columns[index][self.pivot_columns[index] >= 0]
            free = np.setdiff1d(np.arange(columns), pivots)
            basis[index][free, np.arange(len(free))] = 1
            basis[index][pivots, : len(free)] = -self._reduced[index][: len(pivots), free]
        return _result(basis % self._modulus, self._modulus, dtype, self._given)


def _factor(given: _Input, modulus: int) -> Factors:
    reduced = given.residues.copy()
    *stack, rows, columns = reduced.shape
    pivot_columns = np.full((*stack, min(rows, columns)), -1, np.int64)
    for index in np.ndindex(*stack):
        pivots, _ = _eliminate(reduced[index], columns, modulus)
        pivot_columns[index][: len(pivots)] = pivots
    rank = np.count_nonzero(pivot_columns >= 0, axis=-1)
    if stack:
        return Factors(rank.astype(np.int64), pivot_columns, given, reduced, modulus)
    return Factors(int(rank), pivot_columns[:rank], given, reduced, modulus)


def factor(a: Any, modulus: int) -> Factors:
    """The reference for `gpukit.modular.factor`."""
    modulus = _rules.checked_prime("factor", modulus)
    return _factor(_read_matrices(a, modulus), modulus)


def rref(a: Any, modulus: int, *, dtype: DTypeLike | None = None) -> RowEchelon:
    """The reference for `gpukit.modular.rref`."""
    found = factor(a, _rules.checked_prime("rref", modulus))
    reduced = _result(found._reduced, found._modulus, dtype, found._given)
    return RowEchelon(reduced, found.pivot_columns)


def matrix_rank(a: Any, modulus: int) -> Any:
    """The reference for `gpukit.modular.matrix_rank`."""
    return factor(a, _rules.checked_prime("matrix_rank", modulus)).rank


def null_space(a: Any, modulus: int, *, dtype: DTypeLike | None = None) -> Any:
    """The reference for `gpukit.modular.null_space`."""
    return factor(a, _rules.checked_prime("null_space", modulus)).null_space(dtype=dtype)


def _solve(given: _Input, b: Any, modulus: int, dtype: DTypeLike | None) -> Any:
    rhs = _read("b", b, modulus)
    stack = _rules.stack_of_system(given.residues.shape, rhs.residues.shape)
    is_vector, columns = rhs.residues.ndim == 1, given.residues.shape[-1]
    right = rhs.residues[:, None] if is_vector else rhs.residues

    def solve_member(member: int, matrix: Integers, vectors: Integers) -> Integers:
        work = np.hstack([matrix, vectors])
        pivots, _ = _eliminate(work, columns, modulus)
        if np.any(work[len(pivots) :, columns:]):
            raise _rules.inconsistent_error(modulus, member, stack)
        solution = np.zeros((columns, vectors.shape[1]), object)
        solution[pivots] = work[: len(pivots), columns:]
        return solution

    x = _each_member(solve_member, stack, (columns, right.shape[-1]), given.residues, right)
    return _result(x[..., 0] if is_vector else x, modulus, dtype, given, rhs)


def solve(a: Any, b: Any, modulus: int, *, dtype: DTypeLike | None = None) -> Any:
    """The reference for `gpukit.modular.solve`."""
    modulus = _rules.checked_prime("solve", modulus)
    return _solve(_read_matrices(a, modulus), b, modulus, dtype)
