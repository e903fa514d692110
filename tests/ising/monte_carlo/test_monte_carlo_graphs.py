"""With any model, every path follows the reference's trajectory, spin for spin."""

import functools
import hashlib
import math

import numpy as np
import pytest
from monte_carlo_support import ALGORITHMS, MODELS, model_named, random_couplings
from scipy import sparse
from support import EMULATED, assert_same, increase, need_real_gpu

import gpukit
from gpukit import reference
from gpukit.ising import Model, Simulation, anneal, scan

LADDERS = ((0, 0.4, 1, 1.1, 2.5), (1e-7, 3, 1e8, math.inf, math.inf))


def history(make, name, algorithm, **options):
    simulation = make(
        model_named(name), LADDERS, algorithm=algorithm, exchange_every=2, seed=1, **options
    )
    start, series = (
        simulation.spins,
        [simulation.run(sweeps, measure_every=3) for sweeps in (1, 6)][1],
    )
    return start, simulation.spins, series.energy, series.magnetization


expected_history = functools.cache(functools.partial(history, reference.ising.Simulation))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_simulations(model_backend, algorithm):
    for name in MODELS:
        got = history(Simulation, name, algorithm, backend=model_backend)
        for part, expected in zip(got, expected_history(name, algorithm), strict=True):
            assert_same(part, expected)


@functools.cache
def expected_minima(name, temperatures):
    return reference.ising.anneal(model_named(name), 5, reads=11, temperatures=temperatures, seed=2)


@pytest.mark.parametrize("temperatures", [None, (0.1, 3, 1, 9, 2)])
def test_annealing(model_backend, temperatures):
    """The given temperatures end hot, so the best state is not the last."""
    for name in ["sparse", "dense", "gaussian"] if EMULATED and temperatures is None else MODELS:
        found = anneal(
            model_named(name), 5, reads=11, temperatures=temperatures, seed=2, backend=model_backend
        )
        assert_same(found.spins, expected_minima(name, temperatures).spins)
        assert_same(found.energy, expected_minima(name, temperatures).energy)
        assert_same(found.energy, model_named(name).energy(found.spins))


@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
@pytest.mark.parametrize("name", ["ties", "qubo", "chain", "odd", "random fields", "signs, 3D"])
@pytest.mark.parametrize(("replicas", "exchange_every"), [(1, 0), (3, 2)])
def test_scans(backend, name, replicas, exchange_every):
    options = {
        "replicas": replicas,
        "exchange_every": exchange_every,
        "seed": 3,
        "backend": backend,
    }
    report = gpukit.validate(scan, model_named(name), [[1.0, 1.5, 3.0]], 12, **options)
    assert report, report.difference


@pytest.mark.parametrize("algorithm", ["heat_bath", "metropolis"])
def test_trials_that_the_top_bits_leave_open(model_backend, algorithm):
    """There are some tens among so many. The costs cover every scale of probability."""
    rng, sites = np.random.default_rng(4), 2**11 if EMULATED else 2**14
    model = Model(
        sparse.coo_array((sites, sites)),
        rng.choice([-1, 1], sites) * 2 ** rng.uniform(-6, 4, sites),
    )
    simulation = Simulation(
        model, np.geomspace(0.5, 2, 16), algorithm=algorithm, seed=5, backend=model_backend
    )
    assert gpukit.validate(simulation.run, 4)


def test_the_largest_whole_couplings_are_exact(model_backend):
    big = 2**29 - 1
    model = Model([[0, big, -big], [0, 0, 1], [0, 0, 0]], [1, -2, 0])
    simulation = Simulation(model, [0, 1, big, math.inf], seed=6, backend=model_backend)
    for _ in range(4):
        assert_same(np.rint(3 * simulation.run(1).energy[0]), model.energy(simulation.spins))


@pytest.mark.parametrize(
    ("name", "changes", "counter", "wanted"),
    [
        ("dense", {}, "mc_dense_calls", "cuda"),
        ("sparse", {"mc_thread_sites": 0}, "mc_cooperative_calls", "cuda"),
        ("gaussian", {"mc_task_edges": 40}, "mc_by_class_calls", "cpu"),
        ("signs, 3D", {}, "mc_by_lattice_calls", None),
    ],
)
def test_the_paths_are_taken(backend, tunables, name, changes, counter, wanted):
    tunables(**changes)
    simulation = Simulation(model_named(name), 1.0, backend=backend)
    assert increase(counter, lambda: simulation.run(2)) == (wanted in (backend, None))


def test_a_gauge_changes_no_energy(backend):
    rng = np.random.default_rng(7)
    couplings, fields, gauge = (
        random_couplings(rng, 40, 0.2),
        rng.normal(size=40),
        rng.choice([-1, 1], 40),
    )
    plain = Simulation(
        Model(couplings, fields), [0.5, 2], start=np.ones(40), seed=8, backend=backend
    )
    gauged = Model(couplings * np.outer(gauge, gauge), fields * gauge)
    turned = Simulation(gauged, [0.5, 2], start=gauge, seed=8, backend=backend)
    assert_same(turned.run(20).energy, plain.run(20).energy)
    assert (turned.spins == gauge * plain.spins).all()


@pytest.mark.parametrize(
    ("name", "digest"), [("ties", "5835aad5a74d25e6"), ("signs, 3D", "2c44888ba0e45b28")]
)
def test_a_seed_means_the_same_on_every_machine(backend, name, digest):
    simulation = Simulation(
        model_named(name), [1.0, 1.2, 3.0], exchange_every=3, seed=9, backend=backend
    )
    simulation.run(20, measure_every=0)
    assert hashlib.sha256(simulation.spins.tobytes()).hexdigest()[:16] == digest


def _sparse_graph(rng, sites, degree):
    ends = np.sort(rng.integers(sites, size=(2, sites * degree // 2)), axis=0)
    ends = ends[:, ends[0] < ends[1]]
    return Model(sparse.coo_array((rng.normal(size=ends.shape[1]), tuple(ends)), (sites, sites)))


def _hubs(rng, sites):
    """The first sites have a good share of all the edges."""
    first = (sites / 2 * rng.random(2 * sites) ** 12).astype(int)
    ends = first, rng.integers(sites // 2, sites, 2 * sites)
    return Model(sparse.coo_array((rng.normal(size=2 * sites) / 100, ends), (sites, sites)))


BUSY = {
    "hubs": (lambda rng: _hubs(rng, 200_000), 9),
    "many reads": (lambda rng: _sparse_graph(rng, 1000, 20), 9000),
    "a million spins": (lambda rng: _sparse_graph(rng, 10**6, 5), 9),
    "beyond shared memory": (lambda rng: _sparse_graph(rng, 240_000, 3), 600),
    "dense": (lambda rng: Model(random_couplings(rng, 1101, 1) / 10), 300),
    "gaussian": (lambda rng: Model.lattice((16,) * 3, rng.normal(size=(40, 3, 16, 16, 16))), 48),
    "signs": (lambda rng: Model.lattice((32,) * 3, rng.choice([-1, 1], (12, 3, 32, 32, 32))), 48),
    "large signs": (
        lambda rng: Model.lattice((1026, 1030), rng.choice([-1, 1], (2, 1026, 1030))),
        4,
    ),
}


@pytest.mark.large
@pytest.mark.parametrize("name", BUSY)
def test_a_busy_gpu_follows_the_cpu(name):
    need_real_gpu()
    make, lattices = BUSY[name]
    model = make(np.random.default_rng(10))
    for algorithm, sweeps in (("metropolis", 6), ("swendsen_wang", 1)):
        temperatures, options = (
            np.linspace(2, 2.1, lattices),
            {"algorithm": algorithm, "exchange_every": 3, "seed": 11},
        )
        on_cpu, on_gpu = (
            Simulation(model, temperatures, **options, backend=b) for b in ("cpu", "cuda")
        )
        assert_same(on_gpu.run(sweeps).energy, on_cpu.run(sweeps).energy)
        assert np.array_equal(on_gpu.spins, on_cpu.spins)
    on_cpu, on_gpu = (
        anneal(model, 4, reads=lattices, temperatures=(3, 2), seed=12, backend=b)
        for b in ("cpu", "cuda")
    )
    assert_same(on_gpu.energy, on_cpu.energy)
    assert np.array_equal(on_gpu.spins, on_cpu.spins)
