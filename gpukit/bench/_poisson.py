"""Poisson solves, beside CuPy's direct solves and conjugate gradients, SciPy and PyAMG."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import poisson
from gpukit.bench import _hard_media, _physics
from gpukit.bench._measure import (
    Row,
    Yardstick,
    finished,
    gpu_library,
    median_seconds,
    optional_module,
)

Shape = tuple[int, ...]

_SWEEPS = 200
_CHECKED_SIDE = 64

_PLAIN_KERNEL = """
extern "C" __global__ void sweep(const double *u, const double *b, double *next, int side) {
    int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
    int at = (row + 1) * (side + 2) + column + 1;
    next[at] = (b[row * side + column] + u[at - 1] + u[at + 1] + u[at - side - 2] +
                u[at + side + 2]) / 4;
}
"""


def _uniform(shape: Shape) -> NDArray[np.float64]:
    return np.asarray(gpukit.random.default_rng(0, backend="cpu").random(shape))


def _name(shape: Shape) -> str:
    return f"{shape[0]}^{len(shape)}"


def electrodes_and_discs(side: int) -> dict[str, NDArray[Any]]:
    """The arrays for two round electrodes among 20 random discs of coefficient 100."""
    rng = np.random.default_rng(0)
    y, x = np.ix_(*[(np.arange(side) + 0.5) / side] * 2)

    def disc(centre_x: float, centre_y: float, radius: float) -> NDArray[np.bool]:
        return np.asarray((x - centre_x) ** 2 + (y - centre_y) ** 2 < radius**2)

    coefficient = np.ones((side, side))
    for _ in range(20):
        coefficient[disc(rng.random(), rng.random(), rng.uniform(0.02, 0.08))] = 100
    fixed = disc(0.3, 0.5, 0.05) | disc(0.7, 0.5, 0.05)
    return {"coefficient": coefficient, "fixed": fixed, "fixed_values": np.sign(x - 0.5) * fixed}


def _is_right(solution: Any, rhs: NDArray[Any], **medium: Any) -> bool:
    """The equations hold in a patch, by NumPy, as well as the reported residual says."""
    starts = (max(length // 3 - _CHECKED_SIDE // 2, 0) for length in rhs.shape)
    patch = tuple(slice(start, start + _CHECKED_SIDE) for start in starts)
    u = gpukit.to_numpy(solution.u)[patch]
    k = medium["coefficient"][patch] if medium else np.ones(u.shape)
    fixed = medium["fixed"][patch] if medium else np.zeros(u.shape, bool)
    residual = rhs[patch].astype(float)
    for axis in range(u.ndim):
        for step in (-1, 1):
            beyond = np.where(np.roll(fixed, step, axis), k, np.roll(k, step, axis))
            residual -= 2 / (1 / k + 1 / beyond) * (u - np.roll(u, step, axis))
    inner = (residual * ~fixed)[(slice(1, -1),) * u.ndim]
    return bool(solution.converged and np.linalg.norm(inner) <= 2 * solution.residual)


# ---- Peers ----


def _cupy_direct_seconds(rhs: NDArray[Any], quick: bool) -> float | None:
    """The faster of sine transforms by FFT of the odd extension, and by matrix product."""
    if (cupy := gpu_library("cupy")) is None:
        return None
    side, source = len(rhs), cupy.asarray(rhs)
    angles = cupy.arange(1, side + 1) * (math.pi / (side + 1))
    spectrum = sum(cupy.ix_(*[2 - 2 * cupy.cos(angles)] * rhs.ndim)) * ((side + 1) / 2) ** rhs.ndim
    sines, gap = (
        cupy.sin(cupy.outer(cupy.arange(1, side + 1), angles)),
        cupy.zeros_like(source[..., :1]),
    )

    def by_fft(values: Any) -> Any:
        odd = cupy.concatenate([gap, values, gap, -values[..., ::-1]], -1)
        return cupy.moveaxis(cupy.fft.rfft(odd).imag[..., 1:-1] * -0.5, -1, 0)

    def by_product(values: Any) -> Any:
        return (values.reshape(side, -1).T @ sines).reshape(rhs.shape)

    def solve(transform: Callable[[Any], Any]) -> Any:
        values = source
        for done in range(2 * rhs.ndim):
            values = transform(values / spectrum if done == rhs.ndim else values)
        return values

    ways = (partial(finished, cupy, solve, transform) for transform in (by_fft, by_product))
    seconds = min(median_seconds(way, quick) for way in ways)
    cupy.fft.config.get_plan_cache().clear()
    cupy.get_default_memory_pool().free_all_blocks()
    return seconds


def _cupy_cg_seconds(rhs: NDArray[Any], quick: bool) -> float | None:
    if (cupy := gpu_library("cupy")) is None:
        return None
    sparse, linalg = map(optional_module, ("cupyx.scipy.sparse", "cupyx.scipy.sparse.linalg"))
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=rhs.shape)
    arguments = (sparse.kronsum(line, line).tocsr(), cupy.asarray(rhs).ravel())
    return median_seconds(partial(finished, cupy, linalg.cg, *arguments, rtol=1e-8), quick)


def _plain_sweeps_seconds(side: int, quick: bool) -> float | None:
    if (cupy := gpu_library("cupy")) is None:
        return None
    kernel, source = cupy.RawKernel(_PLAIN_KERNEL, "sweep"), cupy.ones((side, side))
    grids = cupy.zeros((2, side + 2, side + 2))

    def sweeps() -> None:
        for done in range(_SWEEPS):
            arguments = (grids[done % 2], source, grids[1 - done % 2], np.int32(side))
            kernel((side // 32, side // 8), (32, 8), arguments)

    return median_seconds(partial(finished, cupy, sweeps), quick)


def _scipy_seconds(rhs: NDArray[Any], quick: bool) -> float | None:
    if (fft := optional_module("scipy.fft")) is None:
        return None
    workers = gpukit.get_num_threads()
    return median_seconds(
        lambda: fft.idstn(fft.dstn(rhs, 1, workers=workers), 1, workers=workers), quick
    )


def _pyamg_seconds(rhs: NDArray[Any]) -> float | None:
    """It takes seconds, so it is timed once."""
    if (pyamg := optional_module("pyamg")) is None:
        return None
    matrix, start = pyamg.gallery.poisson(rhs.shape, format="csr"), time.perf_counter()
    pyamg.ruge_stuben_solver(matrix).solve(rhs.ravel(), tol=1e-8, accel="cg")
    return time.perf_counter() - start


# ---- Rows ----


def _direct_row(backend: str, shape: Shape, quick: bool) -> Row:
    rhs = _uniform(shape)
    given = gpukit.to_device(rhs) if backend == "cuda" else rhs
    call = partial(poisson.Solver(shape, backend=backend).solve, given)
    peer, time_peer = {
        "cuda": ("CuPy's best direct", _cupy_direct_seconds),
        "cpu": ("SciPy DST and back", _scipy_seconds),
    }[backend]
    seconds, correct = median_seconds(call, quick), _is_right(call(), rhs)
    return Row(f"{backend}: direct, {_name(shape)}", seconds, peer, time_peer(rhs, quick), correct)


def _beside_direct(
    backend: str, work: str, rhs: NDArray[Any], quick: bool, medium: Any = None, **options: Any
) -> Row:
    """A solve with its set-up, beside that of a Dirichlet box of the same shape."""
    place = gpukit.to_device if backend == "cuda" else np.asarray
    arrays = {name: place(array) for name, array in (medium or {}).items()}
    box = partial(poisson.solve, place(rhs), backend=backend)
    call = partial(box, **arrays, **options)
    seconds, solution = median_seconds(call, quick), call()
    if solution.method == "multigrid":
        work += f", {solution.iterations} iterations"
    correct = _is_right(solution, rhs, **medium or {})
    return Row(
        f"{backend}: {work}",
        seconds,
        Yardstick("direct, with set-up"),
        median_seconds(box, quick),
        correct,
    )


def _multigrid_rows(backend: str, side: int, cube: int, quick: bool) -> Iterator[Row]:
    rhs = _uniform((127, 127) if quick else (1023, 1023))
    given = gpukit.to_device(rhs) if backend == "cuda" else rhs
    call = partial(poisson.solve, given, method="multigrid", backend=backend)
    seconds, solution = median_seconds(call, quick), call()
    work = f"{backend}: multigrid, {_name(rhs.shape)}, {solution.iterations} iterations"
    if backend == "cuda":
        yield Row(work, seconds, "cupyx CG", _cupy_cg_seconds(rhs, quick), _is_right(solution, rhs))
    else:
        yield Row(work, seconds, "PyAMG", _pyamg_seconds(rhs), _is_right(solution, rhs))
    work, medium = f"multigrid, {side}^2 with discs", electrodes_and_discs(side)
    yield _beside_direct(backend, work, _uniform((side, side)) / side**2, quick, medium)
    rhs = _uniform((cube,) * 3)
    yield _beside_direct(backend, f"multigrid, {cube}^3", rhs, quick, method="multigrid")


def _thin_row(length: int, quick: bool) -> Row:
    """Rows of two points, beside rows that are long."""
    rhs, solve = _uniform((length, 2, 2)), partial(poisson.solve, method="multigrid", backend="cpu")
    seconds, transposed = (median_seconds(partial(solve, b), quick) for b in (rhs, rhs.T.copy()))
    solution, direct = solve(rhs), poisson.solve(rhs, backend="cpu").u
    work = f"cpu: multigrid, {length} x 2 x 2, {solution.iterations} iterations"
    correct = solution.converged and np.allclose(solution.u, direct, 0, 1e-6)
    return Row(work, seconds, Yardstick("its transpose"), transposed, correct)


def _classic_rows(side: int, quick: bool) -> Iterator[Row]:
    rhs, peer = _uniform((side, side)), _plain_sweeps_seconds(side, quick)
    for method, iterations in ("jacobi", _SWEEPS), ("sor", _SWEEPS // 2), ("block_jacobi", 12):
        options: Any = {"method": method, "maxiter": iterations}
        options |= {"omega": 1.5} if method == "sor" else {}
        call = partial(poisson.solve, gpukit.to_device(rhs), **options)
        corner = slice(_SWEEPS + _CHECKED_SIDE)  # Nothing travels further in these sweeps.
        expected = gpukit.reference.poisson.solve(rhs[corner, corner], **options).u
        checked = (slice(_CHECKED_SIDE // 2),) * 2
        with warnings.catch_warnings(action="ignore", category=poisson.ConvergenceWarning):
            seconds, u = median_seconds(call, quick), gpukit.to_numpy(call().u)
        correct = np.allclose(u[checked], expected[checked], 1e-12, 0)
        work = f"cuda: {method}, {side}^2, {iterations} iterations"
        yield Row(work, seconds, f"{_SWEEPS} plain sweeps", peer, correct)


def _small_row(quick: bool) -> Row:
    i, j = np.indices((130, 130)) - 1
    rhs = (100.0 * i + j)[1:-1, 1:-1].copy()
    call = partial(poisson.solve, rhs, boundary=i * i + j * j)
    work, seconds = "small call: 128^2 with a ring, NumPy in and out", median_seconds(call, quick)
    return Row(
        work, seconds, "SciPy DST and back", _scipy_seconds(rhs, quick), _is_right(call(), rhs)
    )


def _rows_on(backend: str, side: int, cube: int, quick: bool) -> Iterator[Row]:
    for shape in (side - 1,) * 2, (side,) * 2, (cube,) * 3, (cube - 4,) * 3:
        yield _direct_row(backend, shape, quick)
    rhs = _uniform((side, side))
    options: Any = {"boundary": poisson.Neumann(), "grid": "cell"}
    yield _beside_direct(backend, f"direct, {side}^2, Neumann", rhs - rhs.mean(), quick, **options)
    yield from _multigrid_rows(backend, side, cube // 2, quick)


def rows(quick: bool) -> Iterator[Row]:
    if "cuda" in gpukit.backends():
        yield from _rows_on("cuda", 256 if quick else 4096, 32 if quick else 512, quick)
        yield from _hard_media.gpu_rows(quick)
        yield from _physics.gpu_rows(quick)
        yield from _classic_rows(128 if quick else 8192, quick)
    yield from _rows_on("cpu", 128 if quick else 2048, 32 if quick else 256, quick)
    yield from _hard_media.cpu_rows(quick)
    yield from _physics.cpu_rows(quick)
    yield _thin_row(1000 if quick else 100_000, quick)
    yield _small_row(quick)
