"""Exact averages of small lattices, comparisons with them, and the fixture of the paths."""

import functools
import math

import numpy as np
import pytest
from support import CPU_LEVELS

from gpukit.ising import Model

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


def random_couplings(rng, sites, density, kind="normal"):
    """An upper triangle, of normal, whole or wildly different values."""
    values = {
        "normal": rng.normal(size=(sites, sites)),
        "whole": rng.integers(-2, 3, (sites, sites)),
        "wide": rng.choice([-1, 1], (sites, sites)) * 10 ** rng.uniform(-9, 9, (sites, sites)),
    }[kind]
    return np.triu(values * (rng.random((sites, sites)) < density), 1)


def _star(rng):
    couplings = random_couplings(rng, 530, 0.002)
    couplings[0, 1:] = rng.normal(size=529)
    return Model(couplings)


def _signs(rng, shape, samples, size=1.0, field=0.0):
    return Model.lattice(shape, rng.choice([-size, size], (*samples, len(shape), *shape)), field)


# Each takes a random generator.
MODELS = {
    "one spin": lambda rng: Model([[0]], 0.3),
    "no couplings": lambda rng: Model(np.zeros((5, 5)), rng.integers(-1, 2, 5)),
    "sparse": lambda rng: Model(random_couplings(rng, 70, 0.08), rng.normal(size=70)),
    "ties": lambda rng: Model(random_couplings(rng, 41, 0.5, "whole")),
    "wide": lambda rng: Model(random_couplings(rng, 30, 0.2, "wide")),
    "star": _star,
    "dense": lambda rng: Model(random_couplings(rng, 67, 0.9) / 5, rng.normal(size=67)),
    "qubo": lambda rng: Model.from_qubo(rng.integers(-3, 4, (12, 12))),
    "chain": lambda rng: Model.lattice((37,), periodic=False),
    "odd": lambda rng: Model.lattice((3, 5), -1.0, 0.5),
    "random fields": lambda rng: Model.lattice(
        (4, 2, 3), 1.0, rng.normal(size=(2, 4, 2, 3)), periodic=(0, 1, 1)
    ),
    "gaussian": lambda rng: Model.lattice((6, 4), rng.normal(size=(3, 2, 6, 4))),
    "signs, in bands": lambda rng: _signs(rng, (8, 8), (2,), 0.7, 0.2),
    "signs, 3D": lambda rng: _signs(rng, (4, 6, 4), (2, 1)),
    "signs, long rows": lambda rng: _signs(rng, (2, 2, 198), ()),
}


@functools.cache
def model_named(name):
    return MODELS[name](np.random.default_rng(0))


_GRAPH_PATHS = {
    "cpu-threaded": {"mc_task_edges": 40, "mc_task_words": 3},
    "cuda-groups": {"mc_team_groups": 4, "mc_team_threads": 96, "mc_dense_lattices": 0},
    "cuda-global": {
        "mc_shared_sites": 0,
        "mc_team_threads": 32,
        "mc_block_strips": 0,
        "mc_wide_lattices": 0,
    },
    "cuda-cooperative": {"mc_thread_sites": 0, "mc_team_threads": 32, "mc_dense_lattices": 0},
}


@pytest.fixture(params=[*CPU_LEVELS, "cuda", *_GRAPH_PATHS])
def model_backend(request, tunables, take_path):
    """A back end for any model, where small ones may take the paths of large ones."""
    if request.param in _GRAPH_PATHS:
        tunables(mc_round_sweeps=3, mc_anneal_round_sweeps=3, **_GRAPH_PATHS[request.param])
    return take_path(request.param)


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
