"""Modular products and ranks beside a float64 product, the memory's speed, and FLINT."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import modular
from gpukit.bench._measure import (
    Row,
    Yardstick,
    finished,
    gpu_library,
    median_seconds,
    optional_module,
)

_PRIME = 2**31 - 1
_MODULI = (251, 65521, _PRIME, 2**64 - 59)
_CHECKED_OF_BATCH = 1000


class Case(NamedTuple):
    """A product of random residues, in the smallest dtypes unless others are given."""

    modulus: int
    a_shape: tuple[int, ...]
    b_shape: tuple[int, ...]
    a_dtype: str | None = None
    b_dtype: str | None = None

    def operands(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return (
            _residues(self.a_shape, self.modulus, self.a_dtype, seed=0),
            _residues(self.b_shape, self.modulus, self.b_dtype, seed=1),
        )

    def describe(self, a: NDArray[Any], b: NDArray[Any]) -> str:
        shapes = " @ ".join("x".join(map(str, shape)) for shape in (self.a_shape, self.b_shape))
        if self.a_shape == self.b_shape and len(self.a_shape) == 2:
            shapes = f"n = {self.a_shape[0]}"
        return f"{shapes}, {max(a, b, key=np.size).dtype}, mod {_name_of(self.modulus)}"


def _name_of(modulus: int) -> str:
    bits = (modulus - 1).bit_length()
    return str(modulus) if bits <= 16 else f"2^{bits} - {2**bits - modulus}".removesuffix(" - 0")


def _residues(shape: tuple[int, ...], modulus: int, dtype: str | None, seed: int) -> NDArray[Any]:
    entry_dtype: Any = np.dtype(dtype or np.min_scalar_type(modulus - 1))
    high = min(modulus, np.iinfo(entry_dtype).max + 1)
    rng = gpukit.random.default_rng(seed, backend="cpu")
    values: NDArray[Any] = rng.integers(0, high, shape, entry_dtype)
    return values


def _times_binary_vector(matrix: NDArray[Any], bits: NDArray[np.uint64]) -> Any:
    """The exact product with a vector of 0 and 1, by halves that uint64 can add."""
    sums = [(half @ bits).astype(object) for half in (matrix & 0xFFFFFFFF, matrix >> 32)]
    return sums[0] + (sums[1] << 32)


def _is_product(a: NDArray[Any], b: NDArray[Any], product: Any, modulus: int) -> bool:
    """Skinny products and batches are sampled, and the rest get Freivalds' check."""
    product = gpukit.to_numpy(product)
    if a.ndim != 2 or b.ndim != 2 or min(product.shape) < 32:
        step = -(-len(a) // _CHECKED_OF_BATCH) if a.ndim > 1 else 1
        sample = (a[::step], b[::step] if b.ndim > 2 else b)
        if a.ndim == 1:
            sample, product = (a, b[:, ::97]), product[::97]
        expected = gpukit.reference.modular.matmul(*sample, modulus, dtype=product.dtype)
        return np.array_equal(product[::step], expected)
    bits = np.random.default_rng(2).integers(0, 2, b.shape[1], np.uint64)
    sums, expected = (
        _times_binary_vector(matrix.astype(np.uint64), bits) for matrix in (b, product)
    )
    got = modular.matmul(a, sums, modulus, backend="cpu")
    return bool(np.all(got == expected % modulus) and product.max() <= modulus - 1)


def _matrix_of_rank(side: int, rank: int, modulus: int, backend: str) -> Any:
    """P @ L @ L.T, for a permutation P and a unit lower trapezoid L with `rank` columns."""
    factor = np.tril(_residues((side, rank), modulus, None, seed=3), -1)
    np.fill_diagonal(factor, 1)
    shuffled = factor[np.random.default_rng(4).permutation(side)]
    return modular.matmul(shuffled, factor.T, modulus, backend=backend)


def _cupy_seconds(prepare: Callable[[Any], Callable[[], object]], quick: bool) -> float | None:
    if (cupy := gpu_library("cupy")) is None:
        return None
    seconds = median_seconds(partial(finished, cupy, prepare(cupy)), quick)
    cupy.get_default_memory_pool().free_all_blocks()
    return seconds


def _float_product(side: int, library: Any) -> Callable[[], object]:
    matrix = library.random.default_rng(0).random((side, side))
    return partial(library.matmul, matrix, matrix)


def dgemm_seconds(side: int, quick: bool) -> float | None:
    return _cupy_seconds(partial(_float_product, side), quick)


def _read(size: int, cupy: Any) -> Callable[[], object]:
    read: Callable[[], object] = cupy.ones(size // 4, "float32").sum
    return read


def _copy(size: int, cupy: Any) -> Callable[[], object]:
    """It reads half of `size` bytes, and writes the other half."""
    source = cupy.ones(size // 2, "uint8")
    return partial(cupy.copyto, cupy.empty_like(source), source)  # A memcpy, unlike `copy`.


def _gpu_rows(quick: bool) -> Iterator[Row]:
    side, wide, batch = (128, 256, 1000) if quick else (8192, 32768, 1_000_000)
    dgemm = ("DGEMM", dgemm_seconds(side, quick))
    square, odd = (side, side), (side - 1, side - 1)
    cases = [Case(modulus, square, square) for modulus in (*_MODULI, 2**32, 2**64)]
    cases += [Case(_PRIME, square, square, "int64", "int64"), Case(_PRIME, odd, odd)]
    memory_bound = [
        Case(2**32, (wide, wide), (wide,), "uint8"),
        Case(_PRIME, (wide - 1, wide - 1), (wide - 1,), "uint8"),
        Case(2**32, (wide,), (wide, wide), None, "uint8"),
        Case(_MODULI[3], (side, wide // 2), (wide // 2,)),
        Case(_PRIME, (side, wide), (wide, 8)),
        Case(_PRIME, (batch, 8, 8), (batch, 8, 8)),
        Case(_MODULI[3], (batch, 4, 4), (batch, 4, 4)),
    ]
    for case in cases + memory_bound:
        a, b = case.operands()
        multiply = partial(modular.matmul, gpukit.to_device(a), gpukit.to_device(b), case.modulus)
        product, peer = multiply(), dgemm
        if case in memory_bound:
            name, move = (
                (Yardstick("device copy"), _copy)
                if a.ndim > 2
                else (Yardstick("device read"), _read)
            )
            peer = name, _cupy_seconds(partial(move, a.nbytes + b.nbytes + product.nbytes), quick)
        correct = _is_product(a, b, product, case.modulus)
        yield Row(f"cuda: {case.describe(a, b)}", median_seconds(multiply, quick), *peer, correct)

    dgemm = (Yardstick("DGEMM"), dgemm[1])
    for modulus, rank in [(_PRIME, side), (_PRIME, side // 2), (2, side), (_MODULI[3], side)]:
        matrix = gpukit.to_device(_matrix_of_rank(side, rank, modulus, "cuda"))
        find = partial(modular.matrix_rank, matrix, modulus)
        work = f"cuda: matrix_rank, n = {side}, rank {rank}, mod {_name_of(modulus)}"
        yield Row(work, median_seconds(find, quick), *dgemm, find() == rank)
    matrix = gpukit.to_device(_matrix_of_rank(side, side, _PRIME, "cuda"))
    invert = partial(modular.inv, matrix, _PRIME)
    identity = gpukit.to_numpy(modular.matmul(matrix, invert(), _PRIME))
    correct = np.array_equal(identity, np.eye(side, dtype=bool))
    yield Row(
        f"cuda: inv, n = {side}, mod 2^31 - 1", median_seconds(invert, quick), *dgemm, correct
    )


def _flint_seconds(matrix: NDArray[Any], modulus: int, work: str, quick: bool) -> float | None:
    if (flint := optional_module("flint")) is None:
        return None
    flint_matrix, threads = flint.nmod_mat(matrix.tolist(), modulus), flint.ctx.threads
    flint.ctx.threads = gpukit.get_num_threads()
    seconds = median_seconds(
        flint_matrix.rank if work == "rank" else lambda: flint_matrix * flint_matrix, quick
    )
    flint.ctx.threads = threads
    return seconds


def _cpu_rows(quick: bool) -> Iterator[Row]:
    side = 128 if quick else 2048
    for modulus in _MODULI:
        case = Case(modulus, (side, side), (side, side))
        a, b = case.operands()
        multiply = partial(modular.matmul, a, b, modulus, backend="cpu")
        work, seconds = f"cpu: {case.describe(a, b)}", median_seconds(multiply, quick)
        correct = _is_product(a, b, multiply(), modulus)
        yield Row(work, seconds, "FLINT", _flint_seconds(a, modulus, "product", quick), correct)
        if modulus == 65521:
            floats = median_seconds(_float_product(side, np), quick)
            yield Row(work, seconds, "NumPy float64 product", floats, correct)
    matrix = _matrix_of_rank(side, side, _PRIME, "cpu")
    find = partial(modular.matrix_rank, matrix, _PRIME, backend="cpu")
    work, seconds = f"cpu: matrix_rank, n = {side}, mod 2^31 - 1", median_seconds(find, quick)
    yield Row(work, seconds, "FLINT", _flint_seconds(matrix, _PRIME, "rank", quick), find() == side)
    solve = partial(modular.solve, matrix, matrix[:, 7], _PRIME, backend="cpu")
    work, correct = f"cpu: solve, n = {side}, mod 2^31 - 1", np.flatnonzero(solve()).tolist() == [7]
    yield Row(
        work, median_seconds(solve, quick), Yardstick("gpukit's matrix_rank"), seconds, correct
    )


def _dot_rows(quick: bool) -> Iterator[Row]:
    power = 4 if quick else 7
    for modulus, dtype in [(_PRIME, "int64"), (_MODULI[3], "uint64"), (2**64, "uint64")]:
        x, y = Case(modulus, (10**power,), (10**power,), dtype, dtype).operands()
        dot = partial(modular.matmul, x, y, modulus, backend="cpu")
        correct = int(dot()) == sum(map(operator.mul, x.tolist(), y.tolist())) % modulus
        work = f"cpu: dot product, 10^{power} {dtype}, mod {_name_of(modulus)}"
        wrapping = median_seconds(partial(np.matmul, x, y), quick)
        yield Row(work, median_seconds(dot, quick), "NumPy's, which wraps", wrapping, correct)


def rows(quick: bool) -> Iterator[Row]:
    if "cuda" in gpukit.backends():
        yield from _gpu_rows(quick)
    yield from _cpu_rows(quick)
    yield from _dot_rows(quick)
