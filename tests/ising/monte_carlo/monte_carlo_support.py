"""Exact averages of small lattices, comparisons with them, and the fixture of the paths."""

import functools
import math

import numpy as np
import pytest
from support import CPU_LEVELS

ALGORITHMS = ["heat_bath", "metropolis", "swendsen_wang"]
QUANTITIES = ["energy", "magnetization", "specific_heat", "susceptibility", "binder"]
CRITICAL = 2 / math.log(1 + math.sqrt(2))
SIGMAS = 4


@functools.cache
def enumerate_states(shape, temperature, coupling=1.0, field=0.0):
    """Exact averages, from every state of the lattice."""
    sites = math.prod(shape)
    spins = (1 - 2 * (np.arange(2**sites)[:, None] >> np.arange(sites) & 1)).astype(np.int8)
    grid = spins.reshape(-1, *shape)
    bonds = sum(grid * np.roll(grid, 1, axis) for axis in range(1, grid.ndim))
    m = spins.mean(1)
    e = -coupling * bonds.reshape(-1, sites).mean(1) - field * m
    mean = functools.partial(np.average, weights=np.exp(-sites * (e - e.min()) / temperature))
    return {
        "signed": mean(m),
        "energy": mean(e),
        "magnetization": mean(abs(m)),
        "specific_heat": sites * (mean(e**2) - mean(e) ** 2) / temperature**2,
        "susceptibility": sites * (mean(m**2) - mean(abs(m)) ** 2) / temperature,
        "binder": 1 - mean(m**4) / (3 * mean(m**2) ** 2),
    }


def assert_agrees(found, name, exact, precision):
    """Within the error bar, which is itself small enough to mean something."""
    value, error = getattr(found, name), getattr(found, f"{name}_error")
    assert np.all(error <= precision), (name, error)
    assert np.all(abs(value - exact) <= SIGMAS * error), (name, value, error, exact)


_GPU_PATHS = ["cuda", "cuda-tall", "cuda-tiles", "cuda-launches"]


@pytest.fixture(params=[*CPU_LEVELS, "cpu-threaded", *_GPU_PATHS])
def monte_carlo_backend(request, tunables, take_path):
    """A back end for simulations, where small lattices may take the paths of large ones."""
    path = request.param
    if path == "cpu-threaded":
        tunables(mc_task_words=3, cpu_task_bytes=64)
    if "-" in path:
        tunables(mc_round_sweeps=3, mc_round_observables=5, output_min_chunk_bytes=52)
        tunables(mc_min_strips=1)
    if path == "cuda-tall":
        tunables(mc_tile_words=0)
    if path == "cuda-tiles":
        tunables(mc_block_strips=0, mc_cluster_join_words=0, mc_exchange_words=16)
    if path == "cuda-launches":
        tunables(mc_block_strips=0, mc_tile_words=0, mc_cluster_tile_words=0, mc_mapped_bytes=0)
    return take_path(path)
