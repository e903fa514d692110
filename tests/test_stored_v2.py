"""Pickles and checkpoints from release 0.2.0, which every later one must open.

They must never be made again. That release wrote them from the tables below, so those must keep
their values too. Each data/*_v2.pickle maps a name to a pair: an object, and what its attributes or
methods gave then, as plain values.
"""

import itertools
import pickle
import pickletools

import numpy as np
import pytest
from support import ROOT, assert_same, need_module

from gpukit import counting, ising, modular, poisson, random, reference
from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin

DATA = ROOT / "tests/data"


def numbers(*shape, start=0):
    """From 1 to 23, and from no generator, whose stream could change."""
    return (np.arange(start, start + np.prod(shape)) ** 3 % 101 % 23 + 1).reshape(shape)


def assert_equal(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_equal(*pair)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


def load(job, name):
    return pickle.loads((DATA / f"{job}_v2.pickle").read_bytes())[name]


def opened(job, name):
    """The object, after a check of the attributes that were stored beside it."""
    stored, attributes = load(job, name)
    for attribute, value in attributes.items():
        assert_equal(getattr(stored, attribute), value)
    assert repr(stored)
    return stored


@pytest.mark.parametrize("path", sorted(DATA.glob("*_v2.pickle")), ids=lambda path: path.stem)
def test_no_private_module_is_named(path):
    words = [word for _, word, _ in pickletools.genops(path.read_bytes()) if isinstance(word, str)]
    modules = [word for word in words if word.startswith("gpukit")]
    assert modules
    assert not [module for module in modules if "._" in module]


# ---- Poisson ----

GRID = numbers(4, 5)
THROUGH = [(Dirichlet(1), Dirichlet(0)), Neumann()]
PROBLEMS = {
    "robin": (GRID, {"boundary": [(Robin(2, numbers(5)), Neumann(0.5)), "periodic"]}),
    "transfers": (GRID, {"boundary": [Robin(numbers(5), 3), Robin(0.5)], "coefficient": GRID}),
    "open": (GRID, {"boundary": "open", "spacing": (0.5, 1), "coefficient": 2}),
    "open 3D": (numbers(2, 3, 4), {"boundary": "open"}),
    "per axis": (GRID, {"coefficient": PerAxis(GRID, 3), "fixed": GRID > 20, "boundary": 1}),
    "faces": (GRID, {"coefficient": Faces(numbers(5, 5) - 1, numbers(4, 6)), "grid": "cell"}),
    "uneven": (GRID, {"spacing": (numbers(4), 2), "grid": "cell", "boundary": THROUGH}),
    "shifts": (GRID, {"shift": numbers(4, 5, start=3), "coefficient": GRID - 1}),
    "contrast": (GRID, {"coefficient": np.where(GRID > 6, 1e12, 1), "boundary": 1e6}),
    "float32": (GRID.astype(np.float32), {"boundary": 1e6}),
    "sor": (GRID, {"method": "sor", "omega": 1.25, "fixed": GRID > 20}),
}
BATCH = numbers(4, 2, 5), {"axes": (0, 2), "boundary": [Robin(2, numbers(2, 5)), Neumann()]}


@pytest.mark.parametrize("name", ["robin", "per axis", "faces"])
def test_sides_and_coefficients(name):
    kind = {"robin": Robin, "per axis": PerAxis, "faces": Faces}[name]
    assert type(opened("poisson", name)) is kind


@pytest.mark.parametrize("name", PROBLEMS)
def test_solvers(name):
    rhs, options = PROBLEMS[name]
    solver = opened("poisson", f"{name} solver")
    solution, expected = solver.solve(rhs), reference.poisson.solve(rhs, **options).u
    assert solution.converged
    np.testing.assert_allclose(solution.u, expected, rtol=1e-7, atol=1e-6 * np.ptp(expected))


@pytest.mark.parametrize("name", [*PROBLEMS, "batch"])
def test_solutions(name):
    """With the offset of 1e6, fluxes are right only if the digits that u lacks were kept."""
    rhs, options = PROBLEMS.get(name, BATCH)
    stored, fresh = opened("poisson", f"{name} solution"), poisson.solve(rhs, **options)
    expected = reference.poisson.solve(rhs, **options).u
    np.testing.assert_allclose(stored.u, expected, rtol=1e-7, atol=1e-6 * np.ptp(expected))
    region = (GRID if name == "batch" else rhs) % 2 == 0
    old, new = (
        (*s.gradient(), *s.face_fluxes(), s.side_flux(0, "low"), s.flux(region))
        for s in (stored, fresh)
    )
    for got, wanted in zip(old, new, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())
    if name in ("contrast", "float32", "open 3D"):  # Gauss's law.
        assert stored.flux(region) == pytest.approx(rhs[region].sum(), rel=1e-5)


# ---- Modular ----

MATRICES = {
    "square": (numbers(4, 4), 2**64 - 59),
    "deficient": (numbers(2, 5)[[0, 1, 0]].astype(np.uint8), 251),
    "stack": (numbers(3, 3, 4).astype(np.float32), 3),
    "modulo 2": (numbers(18, 21) % 2, 2),
    "bits": (numbers(5, 11) % 2, 2),
}


@pytest.mark.parametrize("shape", [(11,), (5, 11), (2, 3, 8)], ids=str)
def test_bits(shape):
    bits, entries = opened("modular", shape), (numbers(*shape) % 2).astype(np.uint8)
    assert_same(bits.unpack(), entries)
    assert bits == modular.Bits.pack(entries)


@pytest.mark.parametrize("name", MATRICES)
def test_factors(name):
    (a, prime), factors = MATRICES[name], opened("modular", name)
    b = a[..., :2] + a[..., 2:4]
    assert_equal(factors.pivot_columns, reference.modular.rref(a, prime).pivot_columns)
    assert_equal(factors.rank, reference.modular.matrix_rank(a, prime))
    x, basis = factors.solve(b), factors.null_space()
    expected = [reference.modular.solve(a, b, prime), reference.modular.null_space(a, prime)]
    if name == "bits":
        assert [x, basis] == list(map(modular.Bits.pack, expected))
    else:
        assert_equal([x, basis], expected)


# ---- Random numbers ----


def draws(rng):
    values = (
        rng.poisson([0.5, 3000], 2),
        rng.normal(size=3),
        rng.spawn(1)[0].integers(2**60, size=2),
    )
    return list(map(np.asarray, values))


@pytest.mark.parametrize("name", ["used", "spawned", "unseeded"])
def test_counter_generators_continue(name):
    rng, then = load("random", name)
    assert_equal(draws(rng), then["draws"])
    assert_equal(random.CounterGenerator(rng.seed).random(3), then["first"])


def test_pcg64dxsm_continues():
    rng, numpys = opened("random", "dxsm"), np.random.Generator(np.random.PCG64DXSM(1))
    assert type(rng) is random.Generator
    assert_same(rng.random(4, np.float32), numpys.random(7, np.float32)[3:])


def test_distributed_generators_continue():
    need_module("dask.array")
    assert_equal(draws(load("distributed", "counter")[0]), load("random", "used")[1]["draws"])
    for kind in np.random.PCG64, np.random.PCG64DXSM:
        rng = opened("distributed", kind.__name__)
        assert "backend='cpu'" in repr(rng)
        assert_same(rng.random(4).compute(), np.random.Generator(kind(1)).random(7)[3:])


# ---- Counting ----


def test_histograms():
    x, y = numbers(2, 20)
    for kind, expected in [
        (counting.Histogram, np.histogram(x, 4)),
        (counting.Histogram2D, np.histogram2d(x, y, 3)),
        (counting.HistogramDD, np.histogramdd((x, y), (2, 3))),
    ]:
        stored = opened("counting", kind.__name__)
        assert type(stored) is kind
        np.testing.assert_equal(tuple(stored), expected)


# ---- Ising ----

COUPLINGS, FIELDS = np.triu(numbers(6, 6) % 5 - 2, 1) / 4, numbers(6) / 8 - 1
QUBO = numbers(5, 5) - 12
LATTICES = {
    "clean": ((4, 6), -0.5, 0.25, True),
    "glass": ((4, 2, 4), 1 - 2 * (numbers(2, 3, 4, 2, 4) % 2), 0.0, True),
    "open": ((3, 35), numbers(2, 1, 1) / 2, numbers(3, 35) / 16 - 1, (False, True)),
    "chain": ((7,), 1.0, np.broadcast_to(0.5, (3, 7)), False),
}
SEED, SWEEPS = 2**64 - 1, 5
SIMULATIONS = {  # The model, the temperatures, the algorithm and exchange_every.
    "clean": ("clean", 2.0, "metropolis", 0),
    "tempering": ("clean", [[1.0, 1.5, 2.0]] * 2, "swendsen_wang", 2),
    "glass": ("glass", [1.5, 2.0, 3.0], "metropolis", 3),
    "open": ("open", [9.0, np.inf], "heat_bath", 0),
    "chain": ("chain", 1.5, "swendsen_wang", 0),
    "graph": ("graph", [0.5, 1.0], "metropolis", 1),
    "qubo": ("qubo", 8.0, "heat_bath", 0),
}


def model_named(name):
    if name in LATTICES:
        shape, coupling, field, periodic = LATTICES[name]
        return ising.Model.lattice(shape, coupling, field, periodic=periodic)
    return ising.Model(COUPLINGS, FIELDS) if name == "graph" else ising.Model.from_qubo(QUBO)


def energy_of(name, spins):
    """Of one state for each sample, from the manual's definitions."""
    if name == "graph":
        return -spins @ COUPLINGS @ spins - FIELDS @ spins
    if name == "qubo":
        return (1 + spins) @ QUBO @ (1 + spins) / 4
    shape, coupling, field, periodic = LATTICES[name]
    axes = tuple(range(-len(shape), 0))
    pairs = [spins * np.roll(spins, -1, axis) for axis in axes]
    for axis in itertools.compress(axes, ~np.broadcast_to(periodic, len(shape))):
        np.moveaxis(pairs[axis], axis, 0)[-1] = 0
    bonds = (coupling * np.stack(pairs, axes[0] - 1)).sum(axes[0] - 1)
    return -(bonds + field * spins).sum(axes)


def check_model(model, name):
    for start in range(0, 40, 5):
        spins = 1 - 2 * (numbers(*model.sample_shape, *model.shape, start=start) % 2)
        assert_same(np.asarray(model.energy(spins)), np.asarray(energy_of(name, spins)))


@pytest.mark.parametrize("name", [*LATTICES, "graph", "qubo"])
def test_models(name):
    check_model(opened("ising", f"{name} model"), name)


@pytest.mark.parametrize("source", ["pickle", "checkpoint"])
@pytest.mark.parametrize("name", SIMULATIONS)
def test_simulations_continue(name, source):
    model, temperature, algorithm, exchange_every = SIMULATIONS[name]
    simulation, attributes = load("ising", f"{name} simulation")
    if source == "checkpoint":
        simulation = ising.Simulation.load(DATA / f"simulation_{name}_v2.npz")
    for attribute, value in attributes.items():
        assert_equal(getattr(simulation, attribute), value)
    check_model(simulation.model, model)

    options = {"algorithm": algorithm, "exchange_every": exchange_every, "seed": SEED}
    plain = reference.ising.Simulation(
        model_named(model), temperature, start=attributes["spins"], **options
    )
    plain.sweeps = SWEEPS
    assert_same(simulation.run(4).energy, plain.run(4).energy)
    assert_same(simulation.spins, plain.spins)


def test_results_of_ising():
    states = np.array(list(itertools.product([-1, 1], repeat=6)))
    energies = np.array([energy_of("graph", spins) for spins in states])

    annealed = opened("ising", "annealed")
    assert list(annealed.energy) == [energy_of("graph", spins) for spins in annealed.spins]
    assert annealed.energy[0] == energies.min()

    found = opened("ising", "graph scan")
    weights = np.exp(-energies / found.temperature[:, None])
    exact = weights @ energies / weights.sum(axis=1) / 6
    assert (np.abs(found.energy - exact) < 4 * found.energy_error).all()

    assert opened("ising", "glass scan").exchange_rate.shape == (2, 2)
    assert opened("ising", "series").energy.shape == (SWEEPS, 2, 3)


def test_sampler():
    need_module("dimod")
    sampler = opened("dimod", "sampler")
    assert type(sampler) is ising.Sampler
    assert sampler.sample_qubo({(0, 0): -1, (1, 1): -2, (0, 1): 5}, seed=1).first.energy == -2
