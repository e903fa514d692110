"""Monte Carlo's estimates for `backend=None`, fitted to an H100 and its host."""

import math
from functools import partial

from gpukit import _core
from gpukit._choice import Cost
from gpukit.ising._model._graph import Graph
from gpukit.ising._monte_carlo._batch import Batch

_SITES_PER_THREAD = 1 << 16
_GPU_CALL_SECONDS = 50e-6
_CPU_READ_SECONDS = 6e-6  # To start one, and to return its best state.
_MULTIPROCESSORS = 132
_LAUNCHES_SECONDS = 16e-6  # The four that an exchange takes, or a graph's cluster sweep.


def _gpu_sweep_seconds(lattices: int, sites: int, is_cluster_sweep: bool) -> float:
    """Lattices that stay in shared memory, whole or in tiles, save each sweep's launches."""
    each = sites // max(lattices, 1)
    if not is_cluster_sweep:
        stays = each <= 1 << 17 or (sites <= 50e6 and lattices <= _MULTIPROCESSORS)
        return (2e-6 if stays else 12e-6) + lattices * 3e-9 + sites * 0.45e-12
    if each <= 1 << 15 or (sites <= 1 << 22 and 2 * lattices <= _MULTIPROCESSORS):
        return min(3e-6 + each * 0.9e-9, 20e-6) + lattices * 2e-9 + sites * 8e-12
    return 80e-6 + sites * 30e-12


def _multispin_seconds(lattices: int, sites: int, is_cluster_sweep: bool) -> tuple[float, float]:
    """Of a sweep, on the CPU and on the GPU."""
    if is_cluster_sweep:
        cpu, tasks = sites * 25e-9, sites // (_SITES_PER_THREAD // 8)
    else:
        cpu = lattices * 0.7e-6 + sites * (0.75e-9 if _core.simd_level() == "baseline" else 0.5e-9)
        tasks = max(lattices, sites // _SITES_PER_THREAD)
    gpu = _gpu_sweep_seconds(lattices, sites, is_cluster_sweep)
    return cpu / max(min(_core.thread_count(), tasks), 1) ** 0.9, gpu


def _graph_seconds(graph: Graph, groups: int, is_cluster_sweep: bool) -> tuple[float, float]:
    """The same, for that many groups of eight lattices."""
    sites, edges = len(graph.places), graph.edges.shape[1]
    visits = groups * (edges + 16 * sites)
    threads = min(_core.thread_count(), max(groups, visits // len(graph.colours) >> 14)) ** 0.9
    if is_cluster_sweep:
        return visits * 15e-9 / threads, _LAUNCHES_SECONDS + visits * 3e-11
    if graph.matrix is not None:
        return visits * 0.45e-9 / threads, sites * 6e-8 + visits * 1e-12
    return visits * 1.5e-9 / threads, len(graph.colours) * 2e-6 + visits * 1e-12


def _groups(lattices: int, sample_lattices: int) -> int:
    return -(-lattices // min(sample_lattices, 8))


def anneal_cost(graph: Graph, reads: int, sweeps: int) -> Cost:
    lattices = reads * len(graph.units)
    cpu, gpu = _graph_seconds(graph, _groups(lattices, reads), False)
    return Cost(
        sweeps * cpu + lattices * _CPU_READ_SECONDS,
        sweeps * gpu + 8 * _GPU_CALL_SECONDS,
        graph.edges.nbytes + lattices * len(graph.places),
    )


def sweeps_cost(batch: Batch, sweeps: int, horizon: int) -> Cost:
    """Of `horizon` sweeps in all, done in calls of `sweeps` each."""
    engine, lattices = batch.engine, len(batch.temperatures)
    if isinstance(engine, Graph):
        seconds = partial(_graph_seconds, engine, _groups(lattices, batch.sample_lattices))
        moved_bytes = engine.edges.nbytes
    else:
        seconds = partial(_multispin_seconds, lattices, lattices * math.prod(engine.shape))
        moved_bytes = lattices * math.prod(engine.shape) // 8
    cpu, gpu = seconds(batch.algorithm == "swendsen_wang")
    if every := batch.cluster_every:
        cpu_clusters, gpu_clusters = seconds(True)
        cpu, gpu = cpu + (cpu_clusters - cpu) / every, gpu + (gpu_clusters - gpu) / every
    if batch.exchange_every:
        gpu += _LAUNCHES_SECONDS / batch.exchange_every
    calls = horizon / max(sweeps, 1)
    return Cost(horizon * cpu, horizon * gpu + (calls - 1) * _GPU_CALL_SECONDS, moved_bytes)
