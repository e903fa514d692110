"""`ising.anneal` on Max-Cut problems, beside the simulated annealing of dwave-samplers.

The Gset graphs are not shipped. They are read from $GPUKIT_TEST_DATA/maxcut.npz, which has rows of
(i, j, weight) for each. The peer's reads all cost the same, so a few are timed, and that is scaled.
"""

import math
import os
import statistics
import time
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import ising
from gpukit.bench._measure import Row, optional_module


class _Effort(NamedTuple):
    reads: int
    sweeps: int
    calls: int = 1  # Each with a seed of its own.

    def __str__(self) -> str:
        return f"{self.reads} x {self.sweeps} sweeps"


# The nodes, the edges and the best known cut.
_GSET = {
    "G1": (800, 19176, 11624),
    "G22": (2000, 19990, 13359),
    "G43": (1000, 9990, 6660),
    "G55": (5000, 12498, 10299),
}

# An H100 has 132 multiprocessors, and eight reads share a thread.
_THROUGHPUT = {"G1": _Effort(32768, 1000), "G22": _Effort(32768, 1000), "G55": _Effort(32768, 1000)}
_TIME_TO_CUT = {
    "G1": _Effort(1056, 125, calls=10),
    "G43": _Effort(1056, 300, calls=10),
    "G22": _Effort(8448, 1500, calls=5),
}
_ALL_PAIRS, _ON_CPU, _QUICK = _Effort(2112, 1000), _Effort(128, 1000, calls=3), _Effort(16, 30, 2)

_PEER_SWEEPS, _PEER_UPDATES = 1000, 20_000_000  # Under a second.
_PARISI = 0.7632  # A random graph's least energy is near -0.7632 sqrt(mean degree) for each node.


class _Graph:
    """Its energy is sum(weight s_i s_j), so that a cut weighs (sum(weight) - energy) / 2."""

    def __init__(self, name: str, nodes: int, edges: NDArray[Any]) -> None:
        self.name, self.nodes = name, nodes
        self.first, self.second, self.weights = edges.T

    @cached_property
    def model(self) -> ising.Model:
        couplings = np.zeros((self.nodes, self.nodes), np.int8)
        couplings[self.first, self.second] = -self.weights
        return ising.Model(couplings)

    def hits(self, energies: NDArray[Any], cut: int) -> int:
        return int(np.sum(self.weights.sum() - energies >= 2 * cut))


def _random_graph(name: str, nodes: int, edges: int, weights: tuple[int, ...] = (1,)) -> _Graph:
    rng, (first, second) = np.random.default_rng(0), np.triu_indices(nodes, 1)
    chosen = np.sort(rng.choice(len(first), edges, replace=False))
    rows = np.column_stack([first[chosen], second[chosen], rng.choice(weights, edges)])
    return _Graph(name, nodes, rows)


def _stored_graphs() -> dict[str, _Graph]:
    folder = os.environ.get("GPUKIT_TEST_DATA")
    if not folder or not (path := Path(folder, "maxcut.npz")).exists():
        return {}
    with np.load(path) as stored:
        return {name: _Graph(name, _GSET[name][0], stored[name]) for name in _GSET}


def _stored_or_alike(stored: dict[str, _Graph], name: str) -> _Graph:
    """These graphs of Gset are themselves random, so another of the same size is as much work."""
    return stored.get(name) or _random_graph(f"a graph like {name}", *_GSET[name][:2])


def _calls_to_succeed(hit_rate: float, reads: int) -> float:
    """For a hit 99% of the time. Less than a whole call cannot be had."""
    return 1.0 if hit_rate == 1 else max(1.0, math.log(0.01) / (reads * math.log1p(-hit_rate)))


# ---- The peer ----


class _PeerRun(NamedTuple):
    sweep_seconds: float
    energies: NDArray[Any]


def _dwave_run(graph: _Graph, quick: bool) -> _PeerRun | None:
    """On one core. Its set-up, which is all that a run of no sweeps does, is not counted."""
    if (samplers := optional_module("dwave.samplers")) is None:
        return None
    quadratic = graph.first, graph.second, graph.weights.astype(float)
    bqm = optional_module("dimod").BQM.from_numpy_vectors(
        np.zeros(graph.nodes), quadratic, 0, "SPIN"
    )
    sample = partial(samplers.SimulatedAnnealingSampler().sample, bqm, seed=0)
    reads, betas = 1 if quick else _PEER_UPDATES // (_PEER_SWEEPS * graph.nodes), None
    if (degree := 2 * len(graph.weights) / graph.nodes) > 100:
        # Its default range takes seconds to work out here, and starts so hot that it is slow.
        reads, betas = 1, (1 / math.sqrt(degree), 10 / math.sqrt(degree))
    idle = sample(num_sweeps=0, beta_range=(1, 1))
    found = sample(num_reads=reads, num_sweeps=_PEER_SWEEPS, beta_range=betas)
    nanoseconds = found.info["timing"]["sampling_ns"] - idle.info["timing"]["sampling_ns"]
    return _PeerRun(1e-9 * nanoseconds / (reads * _PEER_SWEEPS), found.record.energy)


# ---- Rows ----


def _is_right(graph: _Graph, found: ising.Annealed) -> bool:
    """The first and last reads have the energies that they claim, and the first is low."""
    spins, energy = found.spins[[0, -1]], found.energy[[0, -1]]
    expected = (spins[:, graph.first] * spins[:, graph.second]) @ graph.weights
    least = -_PARISI * math.sqrt(2 * len(graph.weights) * graph.nodes)
    return bool(np.array_equal(energy, expected) and energy[0] < 0.85 * least)


def _anneal(backend: str, graph: _Graph, effort: _Effort) -> tuple[float, NDArray[Any], bool]:
    """The median time of a whole call, the energies of all calls, and whether they are right."""
    call = partial(ising.anneal, graph.model, reads=effort.reads, progress=False, backend=backend)
    call(2)  # Colours the graph, loads kernels and maps memory.
    times, energies, correct = [], [], True
    for seed in range(effort.calls):
        start = time.perf_counter()
        found = call(effort.sweeps, seed=seed)
        times.append(time.perf_counter() - start)
        energies.append(found.energy)
        correct &= _is_right(graph, found)
        del found  # Freeing it is not part of the next call.
    return statistics.median(times), np.concatenate(energies), correct


def _throughput_row(backend: str, graph: _Graph, effort: _Effort, quick: bool) -> Row:
    effort = _QUICK if quick else effort
    seconds, _, correct = _anneal(backend, graph, effort)
    sweeps, peer = effort.reads * effort.sweeps, _dwave_run(graph, quick)
    work = f"{backend}: anneal {graph.name}, {effort}"
    peer_seconds = None if peer is None else peer.sweep_seconds * sweeps
    return Row(work, seconds, "dwave-samplers", peer_seconds, correct, updates=sweeps * graph.nodes)


def _time_to_cut_row(backend: str, graph: _Graph, cut: int, effort: _Effort, quick: bool) -> Row:
    """The time to that cut 99% of the time. With the seeds fixed, to miss it is to be wrong."""
    call_seconds, energies, correct = _anneal(backend, graph, effort)
    hits = graph.hits(energies, cut)
    calls = _calls_to_succeed(max(hits, 1) / len(energies), effort.reads)
    peer: tuple[str, float | None] = "dwave-samplers", None
    if run := _dwave_run(graph, quick):
        if peer_hits := graph.hits(run.energies, cut):
            reads = _calls_to_succeed(peer_hits / len(run.energies), 1)
            peer = "dwave-samplers", run.sweep_seconds * _PEER_SWEEPS * reads
        else:  # Its own rate of hits would take minutes to measure.
            peer = "dwave, as many sweeps", run.sweep_seconds * effort.sweeps * effort.reads * calls
    work = f"{backend}: cut {cut} of {graph.name}, {effort}, {hits / len(energies):.2%} hit"
    return Row(work, call_seconds * calls, *peer, correct and hits > 0)


def _gpu_rows(stored: dict[str, _Graph], quick: bool) -> Iterator[Row]:
    for name, effort in _THROUGHPUT.items():
        yield _throughput_row("cuda", _stored_or_alike(stored, name), effort, quick)
    if stored:
        for name, effort in _TIME_TO_CUT.items():
            best = _GSET[name][2]
            cut, effort = (best * 98 // 100, _QUICK) if quick else (best, effort)
            yield _time_to_cut_row("cuda", stored[name], cut, effort, quick)
    else:
        print("cuda: the times to the best known cuts are skipped: no $GPUKIT_TEST_DATA/maxcut.npz")
    nodes = 200 if quick else 2000
    all_pairs = _random_graph(f"all pairs of {nodes}", nodes, math.comb(nodes, 2), (-1, 1))
    yield _throughput_row("cuda", all_pairs, _ALL_PAIRS, quick)


def rows(quick: bool) -> Iterator[Row]:
    stored = _stored_graphs()
    if "cuda" in gpukit.backends():
        yield from _gpu_rows(stored, quick)
    yield _throughput_row("cpu", _stored_or_alike(stored, "G22"), _ON_CPU, quick)
