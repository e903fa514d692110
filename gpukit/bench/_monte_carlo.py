"""`ising.Simulation`, beside the plain programs that users write: a byte and a float for each spin.

A peer's updates all cost the same, so it is timed for one sweep of one lattice, and that is scaled.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gpukit
from gpukit.bench._measure import Row, Yardstick, finished, gpu_library, median_seconds

_CRITICAL = 2 / math.log(1 + math.sqrt(2))
# The energy and specific heat by dimensions and temperature: Onsager's, and in 3D the
# high-temperature series. At the critical point the side adds to both.
_EXACT = {
    (2, 2.0): (-1.7455646, 0.725),
    (2, _CRITICAL): (-1.41421, 5.0),
    (3, 10.0): (-0.3122, 0.04),
}

_PLAIN_KERNEL = """
extern "C" __global__ void update(signed char *spins, const float *uniforms, int side, int colour) {
    int half = blockIdx.x * 128 + threadIdx.x, row = blockIdx.y;
    int column = 2 * half + ((row + colour) & 1), mask = side - 1, site = row * side + column;
    int around = spins[row * side + ((column + 1) & mask)]
               + spins[row * side + ((column - 1) & mask)]
               + spins[((row + 1) & mask) * side + column]
               + spins[((row - 1) & mask) * side + column];
    if (uniforms[row * (side / 2) + half] < __expf(-float(spins[site] * around)))
        spins[site] = -spins[site];
}
"""


class _Case(NamedTuple):
    algorithm: str
    shape: tuple[int, ...]
    temperature: float = 2.0
    sweeps: int = 128
    every: int = 0
    lattices: int = 1

    def __str__(self) -> str:
        batch = f"{self.lattices} of " if self.lattices > 1 else ""
        measured = f", every {self.every}" if self.every else ""
        lattice = f"{self.shape[0]}^{len(self.shape)}"
        return f"{self.algorithm}, {batch}{lattice}, {self.sweeps} sweeps{measured}"


def plain_sweep(cupy: Any, side: int) -> Callable[[], None]:
    """`side` is a power of two from 256."""
    spins, kernel = cupy.ones((side, side), np.int8), cupy.RawKernel(_PLAIN_KERNEL, "update")

    def sweep() -> None:
        for colour in np.arange(2, dtype=np.int32):
            uniforms = cupy.random.random(spins.size // 2, np.float32)
            kernel((side // 256, side), (128,), (spins, uniforms, np.int32(side), colour))

    return sweep


def _plain_kernel_seconds(side: int, quick: bool) -> float | None:
    if (cupy := gpu_library("cupy")) is None:
        return None
    return median_seconds(partial(finished, cupy, plain_sweep(cupy, side)), quick) / side**2


def _numpy_seconds(side: int, quick: bool) -> float:
    spins, rng = np.ones((side, side), np.int8), np.random.default_rng(0)
    odd = np.indices(spins.shape).sum(axis=0) % 2 == 1

    def sweep() -> None:
        uniforms = rng.random(spins.shape, np.float32)
        for colour in (~odd, odd):
            around = sum(np.roll(spins, way, axis) for axis in (0, 1) for way in (1, -1))
            flips = colour & (uniforms < np.exp(-(spins * around).astype(np.float32)))
            spins[...] *= 1 - 2 * flips.view(np.int8)

    return median_seconds(sweep, quick) / side**2


def _is_right(case: _Case, simulation: gpukit.ising.Simulation, options: dict[str, Any]) -> bool:
    """The timed lattices have the known energy, and a small one equals the reference."""
    energy = simulation.run(100, measure_every=100).energy.mean()
    exact, specific_heat = _EXACT[len(case.shape), case.temperature]
    sigma = case.temperature * math.sqrt(specific_heat / (case.lattices * math.prod(case.shape)))
    small = gpukit.ising.Simulation((6, 4, 70)[-len(case.shape) :], case.temperature, **options)
    return bool(abs(energy - exact) < 6 * sigma + 1e-4 and gpukit.validate(small.run, 2))


def _rows_on(backend: str, cases: list[_Case], quick: bool) -> Iterator[Row]:
    peer, spin_seconds = (
        ("one thread per site", _plain_kernel_seconds(256 if quick else 8192, quick))
        if backend == "cuda"
        else ("NumPy checkerboard", _numpy_seconds(64 if quick else 1024, quick))
    )
    first_rate = 0.0
    for case in cases:
        options: Any = {"algorithm": case.algorithm, "seed": 0, "backend": backend}
        temperatures = np.full(case.lattices, case.temperature)
        simulation = gpukit.ising.Simulation(case.shape, temperatures, start="ground", **options)
        run = partial(simulation.run, case.sweeps, measure_every=case.every, progress=False)
        seconds = median_seconds(run, quick)
        updates = case.lattices * math.prod(case.shape) * case.sweeps
        first_rate = first_rate or updates / seconds
        beside = peer, spin_seconds and spin_seconds * updates
        if case.algorithm == "swendsen_wang" or len(case.shape) == 3:
            beside = Yardstick("gpukit's 2D Metropolis"), updates / first_rate
        yield Row(f"{backend}: {case}", seconds, *beside, _is_right(case, simulation, options))


def _cases(side: int, cube: int, clusters: int, lattices: int, sweeps: int) -> list[_Case]:
    return [
        _Case("metropolis", (side, side), sweeps=sweeps),
        _Case("heat_bath", (side, side), sweeps=sweeps),
        _Case("heat_bath", (side, side), sweeps=sweeps, every=1),
        _Case("heat_bath", (side - 2, side - 2), sweeps=sweeps),
        _Case("heat_bath", (cube,) * 3, 10.0, sweeps),
        _Case("heat_bath", (64, 64), sweeps=8 * sweeps, every=10, lattices=lattices),
        _Case("swendsen_wang", (clusters, clusters), _CRITICAL, sweeps // 4),
    ]


def rows(quick: bool) -> Iterator[Row]:
    small = _cases(128, 16, 64, 4, 4)
    if "cuda" in gpukit.backends():
        yield from _rows_on("cuda", small if quick else _cases(32768, 1024, 4096, 4096, 128), quick)
    yield from _rows_on("cpu", small if quick else _cases(4096, 256, 1024, 512, 32), quick)
