"""Packed matrices modulo 2, and stacks of small ones, beside M4RI, FLINT and PyTorch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import modular
from gpukit.bench import _m4ri
from gpukit.bench._measure import (
    Row,
    Yardstick,
    finished,
    gpu_library,
    median_seconds,
    optional_module,
)
from gpukit.bench._modular import dgemm_seconds
from gpukit.modular import Bits

_COPIED_BYTES = 8  # Of each row, which leaves a square matrix 64 short of full rank.
_CHECKED_OF_STACK = 10

Peer = tuple[str, float | None]


def _random(shape: tuple[int, ...], high: int, dtype: Any, seed: int = 0) -> NDArray[Any]:
    rng = gpukit.random.default_rng(seed, backend="cpu")
    values: NDArray[Any] = rng.integers(0, high, shape, dtype)
    return values


def _random_bytes(side: int, seed: int = 0) -> NDArray[np.uint8]:
    return _random((side, side // 64), 2**64, np.uint64, seed).view(np.uint8)


def _placed(array: NDArray[Any], backend: str) -> Any:
    return array if backend == "cpu" else gpukit.to_device(array)


def _times_vector(matrix: NDArray[np.uint8], vector: NDArray[np.uint8]) -> NDArray[np.uint8]:
    sums = np.bitwise_xor.reduce(matrix.view(np.uint64) & vector.view(np.uint64), axis=1)
    return np.packbits(np.bitwise_count(sums) & 1, bitorder="little")


def _product_row(backend: str, side: int, peer: Peer, quick: bool) -> Row:
    """It gets Freivalds' check."""
    a, b = _random_bytes(side), _random_bytes(side, 1)
    left, right = (Bits(_placed(each, backend)) for each in (a, b))
    multiply = partial(modular.matmul, left, right, 2, backend=backend)
    product = gpukit.to_numpy(multiply().data)
    correct = all(
        np.array_equal(_times_vector(product, vector), _times_vector(a, _times_vector(b, vector)))
        for vector in a[:4]
    )
    return Row(
        f"{backend}: Bits product, {side}^2", median_seconds(multiply, quick), *peer, correct
    )


def _echelon_row(backend: str, side: int, name: str, peer: Peer, quick: bool) -> Row:
    """The last columns repeat the first, so that the reduced form is known."""
    a, rank = _random_bytes(side), side - 8 * _COPIED_BYTES
    a[:, -_COPIED_BYTES:] = a[:, :_COPIED_BYTES]
    eliminate = partial(getattr(modular, name), Bits(_placed(a, backend)), 2, backend=backend)
    result = eliminate()
    if name == "rref":
        expected, pivots = np.zeros_like(a), np.arange(rank)
        expected[pivots, pivots // 8] = 1 << pivots % 8
        expected[:, -_COPIED_BYTES:] = expected[:, :_COPIED_BYTES]
        correct = np.array_equal(gpukit.to_numpy(result.reduced.data), expected)
    else:
        correct = result == rank
    return Row(
        f"{backend}: Bits {name}, {side}^2", median_seconds(eliminate, quick), *peer, correct
    )


def _bits_rows(backend: str, quick: bool) -> Iterator[Row]:
    side = 512 if quick else 8192
    yield _product_row(backend, side, ("M4RI", _m4ri.product_seconds(side)), quick)
    for name in ("matrix_rank", "rref"):
        seconds = _m4ri.echelon_seconds((side, side), reduced=name == "rref")
        yield _echelon_row(backend, side, name, ("M4RI", seconds), quick)
    if backend == "cuda":
        dgemm = (Yardstick("DGEMM"), dgemm_seconds(128 if quick else 8192, quick))
        yield _product_row(backend, 2 * side if quick else 32768, dgemm, quick)
        yield _echelon_row(backend, 2 * side if quick else 65536, "rref", dgemm, quick)


def _binary_stack_rows(backend: str, quick: bool) -> Iterator[Row]:
    count, shape = 100 if quick else 100_000, (72, 144)
    data = _random((count, shape[0], shape[1] // 8), 256, np.uint8)
    plain = np.unpackbits(data, axis=-1, bitorder="little")
    sample = slice(None, None, count // _CHECKED_OF_STACK)
    expected = gpukit.reference.modular.rref(plain[sample], 2).reduced
    each = _m4ri.echelon_seconds(shape, reduced=True, count=100)
    for kind, a in [("Bits", Bits(_placed(data, backend))), ("uint8", _placed(plain, backend))]:
        reduce = partial(modular.rref, a, 2, backend=backend)
        correct = np.array_equal(gpukit.to_numpy(reduce().reduced)[sample], expected)
        work = f"{backend}: rref mod 2, {count} of 72 x 144, {kind}"
        yield Row(work, median_seconds(reduce, quick), "M4RI", each and each * count, correct)


def _torch_solve_seconds(a: NDArray[Any], b: NDArray[Any], quick: bool) -> float | None:
    if (torch := gpu_library("torch")) is None:
        return None
    floats = (torch.from_numpy(each.astype(float)).cuda() for each in (a, b))
    return median_seconds(partial(finished, torch, torch.linalg.solve, *floats), quick)


def _flint_solve_seconds(a: NDArray[Any], b: NDArray[Any], prime: int, quick: bool) -> float | None:
    """From a loop over some members, which are converted beforehand."""
    if (flint := optional_module("flint")) is None:
        return None
    systems = [
        [flint.nmod_mat(each[i].tolist(), prime) for each in (a, b)] for i in range(len(a))[:50]
    ]
    seconds = median_seconds(lambda: [left.solve(right) for left, right in systems], quick)
    return seconds * len(a) / len(systems)


def _solve_row(
    work: str,
    backend: str,
    shape: tuple[int, int],
    prime: int,
    peer: Callable[..., Peer],
    quick: bool,
) -> Row:
    count, side = shape
    a, b = (_random((count, side, columns), prime, np.int64, columns) for columns in (side, 1))
    solve = partial(modular.solve, _placed(a, backend), _placed(b, backend), prime, backend=backend)
    sample = slice(None, None, -(-count // _CHECKED_OF_STACK))
    x = gpukit.to_numpy(solve())[sample]
    correct = np.array_equal(a[sample].astype(object) @ x.astype(object) % prime, b[sample])
    return Row(f"{backend}: {work}", median_seconds(solve, quick), *peer(a, b), correct)


def _solve_rows(backend: str, quick: bool) -> Iterator[Row]:
    count, prime = 20 if quick else 10_000, 2**63 - 25
    if backend == "cuda":
        yield _solve_row(
            f"solve mod 2^31 - 1, {count} of 64^2",
            backend,
            (count, 64),
            2**31 - 1,
            lambda a, b: ("torch.linalg.solve", _torch_solve_seconds(a, b, quick)),
            quick,
        )

    def flint(a: NDArray[Any], b: NDArray[Any]) -> Peer:
        return "FLINT", _flint_solve_seconds(a, b, prime, quick)

    for members in [count] if backend == "cuda" else [count, 1]:
        work = f"solve mod 2^63 - 25, {members} of 32^2"
        yield _solve_row(work, backend, (members, 32), prime, flint, quick)


def rows(quick: bool) -> Iterator[Row]:
    for backend in reversed(gpukit.backends()):
        yield from _bits_rows(backend, quick)
        yield from _binary_stack_rows(backend, quick)
        yield from _solve_rows(backend, quick)
