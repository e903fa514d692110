"""Parallel tempering of 3D spin glasses, beside peapods on all cores.

The peer's sweeps all cost the same, so a few are timed on two samples, and that is scaled.
"""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import ising
from gpukit.bench._measure import Row, median_seconds, optional_module

_REPLICAS, _EXCHANGE_EVERY = 2, 10
_COLD, _HOT = 1.0, 1.6  # Near enough for 24 lattices of 32^3 to swap.


class _Case(NamedTuple):
    couplings: str
    sweeps: int
    samples: int = 64
    side: int = 32
    temperatures: int = 24

    def draw(self) -> NDArray[np.float64]:
        rng, shape = np.random.default_rng(0), (self.samples, 3, *[self.side] * 3)
        return rng.choice([-1.0, 1.0], shape) if self.couplings == "+-1" else rng.normal(size=shape)


_CASES = [_Case("+-1", 1000), _Case("Gaussian", 100)]
_QUICK_CASES = [_Case(case.couplings, 10, 2, 8, 4) for case in _CASES]


def _peapods_seconds(couplings: NDArray[Any], ladder: NDArray[Any]) -> float | None:
    """Of one update."""
    if (peapods := optional_module("peapods")) is None:
        return None
    few = np.ascontiguousarray(np.moveaxis(couplings[:2], 1, -1))
    glass = peapods.Ising(few.shape[1:-1], few, ladder, n_replicas=_REPLICAS, n_disorder=len(few))
    # It measures after every sweep but those of its warm-up, so this is once in ten, as ours is.
    run = partial(glass.sample, _EXCHANGE_EVERY, pt_interval=_EXCHANGE_EVERY, warmup_ratio=0.9)
    run()
    start = time.perf_counter()
    run()
    updates = _EXCHANGE_EVERY * _REPLICAS * len(ladder) * math.prod(few.shape[:-1])
    return (time.perf_counter() - start) / updates


def _is_right(simulation: ising.Simulation, couplings: NDArray[Any]) -> bool:
    """The last sample has the energies that were measured, and is at its temperatures.

    With h the local field, that is Callen's identity <s h> = <h tanh(h / T)>. Unlike the energy, it
    holds long before a glass is in equilibrium.
    """
    energy = simulation.run(_EXCHANGE_EVERY, measure_every=_EXCHANGE_EVERY).energy[-1, -1]
    spins, sites = simulation.spins[-1], (-3, -2, -1)
    fields = sum(
        bonds * np.roll(spins, -1, axis) + np.roll(bonds * spins, 1, axis)
        for axis, bonds in zip(sites, couplings[-1], strict=True)
    )
    gaps = fields * (spins - np.tanh(fields / simulation.temperature[..., None, None, None]))
    sigma = gaps.std() / math.sqrt(spins[0, 0].size)
    is_thermal = abs(gaps.mean(axis=sites)).max() < 6 * sigma
    return bool(is_thermal and np.allclose(energy, -(spins * fields).mean(axis=sites) / 2))


def _row(backend: str, case: _Case, quick: bool) -> Row:
    couplings, ladder = case.draw(), np.geomspace(_COLD, _HOT, case.temperatures)
    simulation = ising.Simulation(
        ising.Model.lattice(couplings.shape[2:], couplings),
        np.tile(ladder, (_REPLICAS, 1)),
        algorithm="metropolis",
        exchange_every=_EXCHANGE_EVERY,
        seed=0,
        backend=backend,
    )
    run = partial(simulation.run, case.sweeps, measure_every=_EXCHANGE_EVERY, progress=False)
    seconds, peer_seconds = median_seconds(run, quick), _peapods_seconds(couplings, ladder)
    updates = case.samples * _REPLICAS * case.temperatures * case.side**3 * case.sweeps
    lattices = f"{case.samples} x {_REPLICAS} x {case.temperatures} of {case.side}^3"
    work = f"{backend}: tempering, {case.couplings}, {lattices}, {case.sweeps} sweeps"
    correct = _is_right(simulation, couplings)
    return Row(
        work, seconds, "peapods", peer_seconds and peer_seconds * updates, correct, updates=updates
    )


def rows(quick: bool) -> Iterator[Row]:
    if "cuda" in gpukit.backends():
        for case in _QUICK_CASES if quick else _CASES:
            yield _row("cuda", case, quick)
