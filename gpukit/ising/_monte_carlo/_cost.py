"""Monte Carlo's estimates for `backend=None`, fitted to an H100 and its host."""

import math

from gpukit import _core
from gpukit._choice import Cost
from gpukit.ising._monte_carlo._parameters import Parameters

_SITES_PER_THREAD = 1 << 16
_GPU_CALL_SECONDS = 50e-6
_MULTIPROCESSORS = 132


def _gpu_sweep_seconds(lattices: int, sites: int, is_cluster_sweep: bool) -> float:
    """Lattices that stay in shared memory, whole or in tiles, save each sweep's launches."""
    each = sites // max(lattices, 1)
    if not is_cluster_sweep:
        stays = each <= 1 << 17 or (sites <= 50e6 and lattices <= _MULTIPROCESSORS)
        return (2e-6 if stays else 12e-6) + lattices * 3e-9 + sites * 0.45e-12
    if each <= 1 << 15 or (sites <= 1 << 22 and 2 * lattices <= _MULTIPROCESSORS):
        return min(3e-6 + each * 0.9e-9, 20e-6) + lattices * 2e-9 + sites * 8e-12
    return 80e-6 + sites * 30e-12


def _sweep_seconds(params: Parameters, is_cluster_sweep: bool) -> tuple[float, float]:
    """On the CPU and on the GPU."""
    lattices, sites = params.temperature.size, math.prod(params.spins_shape)
    if is_cluster_sweep:
        cpu, tasks = sites * 25e-9, sites // (_SITES_PER_THREAD // 8)
    else:
        cpu = lattices * 0.7e-6 + sites * (0.75e-9 if _core.simd_level() == "baseline" else 0.5e-9)
        tasks = max(lattices, sites // _SITES_PER_THREAD)
    gpu = _gpu_sweep_seconds(lattices, sites, is_cluster_sweep)
    return cpu / max(min(_core.thread_count(), tasks), 1) ** 0.9, gpu


def sweeps_cost(params: Parameters, sweeps: int, horizon: int) -> Cost:
    """Of `horizon` sweeps in all, done in calls of `sweeps` each."""
    cpu, gpu = _sweep_seconds(params, params.algorithm == "swendsen_wang")
    if every := params.cluster_every:
        cpu_clusters, gpu_clusters = _sweep_seconds(params, True)
        cpu, gpu = cpu + (cpu_clusters - cpu) / every, gpu + (gpu_clusters - gpu) / every
    calls = horizon / max(sweeps, 1)
    gpu_seconds = horizon * gpu + (calls - 1) * _GPU_CALL_SECONDS
    return Cost(horizon * cpu, gpu_seconds, math.prod(params.spins_shape) // 8)
