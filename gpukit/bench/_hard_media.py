"""Flows through rocks and through blobs of high contrast, beside TauFactor and PyAMG."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import poisson
from gpukit.bench._measure import (
    Row,
    Yardstick,
    finished,
    gpu_library,
    median_seconds,
    optional_module,
)

Medium: TypeAlias = NDArray[np.float64]

_SIGMA, _RADIUS = 2, 8


def smooth_noise(shape: tuple[int, ...]) -> Medium:
    """Normal noise, blurred by a Gaussian that wraps around."""
    spectrum = np.fft.rfftn(np.random.default_rng(0).standard_normal(shape))
    offsets = np.arange(-_RADIUS, _RADIUS + 1)
    weights = np.exp(-0.5 * (offsets / _SIGMA) ** 2)
    for length, waves in zip(shape, np.ix_(*map(range, spectrum.shape)), strict=True):
        spectrum *= np.cos(2 * np.pi / length * waves[..., None] * offsets) @ weights
    return np.fft.irfftn(spectrum, shape, range(len(shape)))


def two_phases(noise: Medium, fraction: float, inside: float, outside: float) -> Medium:
    return np.where(noise > np.quantile(noise, 1 - fraction), inside, outside)


# ---- Peers, which take seconds and so are timed once ----


def _taufactor_seconds(pores: Medium) -> float | None:
    if (torch := gpu_library("torch")) is None or not (taufactor := optional_module("taufactor")):
        return None

    def solve(image: Medium) -> None:
        solver = taufactor.Solver(image, device="cuda")
        finished(torch, solver.solve, iter_limit=30_000, verbose=False, conv_crit=1e-3)

    solve(np.ones((8, 8, 8)))  # Loads its kernels.
    start = time.perf_counter()
    solve(pores)
    seconds = time.perf_counter() - start
    torch.cuda.empty_cache()
    return seconds


def _matrix_and_source(k: Medium) -> tuple[Any, Medium]:
    """The equations of a flow along axis 0 of a 2D medium with no insulators."""
    sparse, width = optional_module("scipy.sparse"), k.shape[1]
    down = 2 / (1 / k[:-1] + 1 / k[1:])
    right = np.pad(2 / (1 / k[:, :-1] + 1 / k[:, 1:]), ((0, 0), (0, 1)))
    links = sparse.diags([right.ravel()[:-1], down.ravel()], [1, width], (k.size, k.size))
    links += links.T
    inlet, outlet = np.zeros((2, k.size))
    inlet[:width], outlet[-width:] = 2 * k[0], 2 * k[-1]
    return (sparse.diags(links @ np.ones(k.size) + inlet + outlet) - links).tocsr(), inlet


def _pyamg_seconds(k: Medium) -> float | None:
    if (pyamg := optional_module("pyamg")) is None:
        return None
    matrix, source = _matrix_and_source(k)
    start = time.perf_counter()
    levels = pyamg.ruge_stuben_solver(matrix, CF=("RS", {"second_pass": True}))
    levels.solve(source, tol=1e-8, accel="cg")
    return time.perf_counter() - start


# ---- Rows ----


def _is_right(solution: Any, k: Medium) -> bool:
    """What flows in flows out, by NumPy."""
    u = gpukit.to_numpy(solution.u)
    inflow, outflow = np.sum(2 * k[0] * (1 - u[0])), np.sum(2 * k[-1] * u[-1])
    return bool(solution.converged) and math.isclose(inflow, outflow, rel_tol=1e-3)


def _flow_row(
    backend: str, name: str, k: Medium, peer: str, peer_seconds: float | None, quick: bool
) -> Row:
    """A solve with its set-up, for u = 1 and 0 on the sides of axis 0 and the others closed."""
    place = gpukit.to_device if backend == "cuda" else np.asarray
    sides = [(poisson.Dirichlet(1), poisson.Dirichlet(0)), *[poisson.Neumann()] * (k.ndim - 1)]
    options: Any = {"boundary": sides, "grid": "cell", "coefficient": place(k), "backend": backend}
    call = partial(poisson.solve, place(np.zeros(k.shape)), **options)
    seconds, solution = median_seconds(call, quick), call()
    work = f"{backend}: {name}, {len(k)}^{k.ndim}, {solution.iterations} iterations"
    return Row(work, seconds, peer, peer_seconds, _is_right(solution, k))


def _blobs_row(backend: str, side: int, quick: bool) -> Row:
    k = two_phases(smooth_noise((side, side)), 0.4, 1e6, 1.0)
    if backend == "cuda":
        box = partial(poisson.solve, gpukit.to_device(k))
        peer: tuple[str, float | None] = (
            Yardstick("direct, with set-up"),
            median_seconds(box, quick),
        )
    else:
        peer = "PyAMG, second pass", _pyamg_seconds(k)
    return _flow_row(backend, "blobs of contrast 1e6", k, *peer, quick)


def gpu_rows(quick: bool) -> Iterator[Row]:
    noise = smooth_noise((48 if quick else 256,) * 3)
    for porosity in 0.17, 0.35:
        pores, name = two_phases(noise, porosity, 1.0, 0.0), f"rock with {porosity:.0%} pores"
        yield _flow_row("cuda", name, pores, "TauFactor to 1e-3", _taufactor_seconds(pores), quick)
    yield _blobs_row("cuda", 128 if quick else 2048, quick)


def cpu_rows(quick: bool) -> Iterator[Row]:
    yield _blobs_row("cpu", 64 if quick else 1024, quick)
