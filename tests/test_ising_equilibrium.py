"""Averages against exact values, and the honesty of their error bars. All runs are seeded."""

import functools
import math

import numpy as np
import pytest
from support import assert_same, need_real_gpu

import gpukit
from gpukit.ising import Simulation, scan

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


def test_enumeration_gives_the_published_values():
    assert enumerate_states((4, 4), 2.5, field=0.1)["signed"] == pytest.approx(0.3893408055)
    assert enumerate_states((4, 4), CRITICAL)["binder"] == pytest.approx(0.6172, abs=5e-5)


@pytest.mark.large
@pytest.mark.parametrize("algorithm", ["heat_bath", "swendsen_wang"])
@pytest.mark.parametrize(
    "model",
    [
        ((4, 4), CRITICAL, 1.0, 0.0),
        ((4, 4), 2.5, 1.0, 0.1),
        ((2, 8), 2.0, -1.0, -1.5),
        ((2, 2, 4), 5.0, 1.0, 0.0),
        ((4, 2, 2), 3.0, 0.6, -0.4),
        ((2, 4, 2), 4.0, -0.8, 0.7),
    ],
)
def test_small_lattices_against_enumeration(backend, algorithm, model):
    shape, temperature, coupling, field = model
    options = {"coupling": coupling, "field": field, "algorithm": algorithm, "backend": backend}
    found = scan(shape, temperature, 2000, replicas=64, seed=1, **options)
    for name in QUANTITIES:
        assert_agrees(found, name, enumerate_states(*model)[name], 0.02)


@pytest.mark.large
@pytest.mark.parametrize(
    "model", [((4, 4), 2.5, 1.0, 0.1), ((2, 2, 4), 4.0, 0.7, -0.5), ((4, 4), 2.5, -1.0, 0.9)]
)
def test_metropolis_against_enumeration_where_a_field_breaks_its_cycles(backend, model):
    shape, temperature, coupling, field = model
    options = {"coupling": coupling, "field": field, "algorithm": "metropolis", "backend": backend}
    found = scan(shape, temperature, 4000, replicas=64, seed=2, **options)
    for name in QUANTITIES:
        assert_agrees(found, name, enumerate_states(*model)[name], 0.02)


@pytest.mark.large
@pytest.mark.parametrize("algorithm", ["heat_bath", "swendsen_wang"])
def test_signed_magnetization_in_a_field(backend, algorithm):
    options = {"field": 0.1, "algorithm": algorithm, "seed": 3, "backend": backend}
    simulation = Simulation((4, 4), np.full(256, 2.5), **options)
    means = simulation.run(2500).magnetization[500:].mean(axis=0)
    error = means.std() / 16
    assert abs(means.mean() - 0.3893408055) < SIGMAS * error < 0.03


@pytest.mark.large
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_kaufmans_values_at_side_16(backend, algorithm):
    sweeps = 1000 if algorithm == "swendsen_wang" else 10_000
    options = {"replicas": 32, "algorithm": algorithm, "seed": 4, "backend": backend}
    found = scan((16, 16), [2.5, CRITICAL], sweeps, **options)
    assert_agrees(found, "energy", [-1.1313179844, -1.4530648528], 4e-3)
    assert_agrees(found, "specific_heat", [1.0649768829, 1.4987049594], 0.03)


@pytest.mark.large
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_onsagers_and_yangs_values(backend, algorithm):
    sweeps = 4000 if algorithm == "swendsen_wang" else 40_000
    found = scan((64, 64), 2.0, sweeps, algorithm=algorithm, seed=5, backend=backend)
    assert_agrees(found, "energy", -1.7455645753, 2e-3)
    assert_agrees(found, "magnetization", 0.9113193779, 2e-3)


@pytest.mark.large
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_three_dimensions_order_near_the_published_temperature(backend, algorithm):
    sweeps = 1500 if algorithm == "swendsen_wang" else 10_000
    options = {"replicas": 4, "algorithm": algorithm, "seed": 6, "backend": backend}
    small, large = (scan((side,) * 3, [4.35, 4.67], sweeps, **options).binder for side in (6, 10))
    assert large[0] > small[0]
    assert large[1] < small[1]


@pytest.mark.large
@pytest.mark.parametrize("replicas", [1, 40])
def test_error_bars_cover_as_often_as_they_claim(backend, replicas):
    options = {"replicas": replicas, "seed": 7, "backend": backend}
    found = scan((4, 4), np.full(200, 3.0), 12_000 // replicas, **options)
    for name in QUANTITIES:
        misses = abs(getattr(found, name) - enumerate_states((4, 4), 3.0)[name])
        sigmas = misses / getattr(found, f"{name}_error")
        assert 0.57 < np.mean(sigmas < 1) < 0.78, name
        assert np.mean(sigmas < 2) > 0.9, name


@pytest.mark.large
@pytest.mark.parametrize("field", [-0.003, 0.8, 3.2])
def test_free_spins_are_independent_and_have_the_exact_odds(backend, field):
    """These odds differ from a multiple of 1/256 only through the ties."""
    options = {"coupling": 0, "field": field, "seed": 8, "backend": backend}
    simulation = Simulation((256, 256), np.ones(4), **options)
    m = simulation.run(500).magnetization
    variance = (1 - math.tanh(field) ** 2) / 256**2
    assert abs(m.mean() - math.tanh(field)) < SIGMAS * math.sqrt(variance / m.size)
    assert m.var() == pytest.approx(variance, rel=0.15)
    assert abs(np.corrcoef(m.T) - np.eye(4)).max() < SIGMAS / math.sqrt(500)


@pytest.mark.large
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_side_1024_to_five_digits(algorithm):
    need_real_gpu()
    sweeps, precision = (200, 1e-4) if algorithm == "swendsen_wang" else (30_000, 1e-5)
    options = {"burn_in": sweeps // 4 + 100, "replicas": 64, "algorithm": algorithm, "seed": 9}
    found = scan((1024, 1024), 2.5, sweeps, **options, backend="cuda")
    assert_agrees(found, "energy", -1.1060792037, precision)
    assert_agrees(found, "specific_heat", 0.8616983568, 0.03)


@pytest.mark.large
def test_critical_values_at_side_1024():
    need_real_gpu()
    options = {"replicas": 16, "algorithm": "swendsen_wang", "seed": 10, "backend": "cuda"}
    found = scan((1024, 1024), CRITICAL, 2000, **options)
    assert_agrees(found, "energy", -1.4148214132, 3e-4)
    assert_agrees(found, "specific_heat", 3.5658628737, 0.2)
    assert_agrees(found, "binder", 0.6107, 5e-3)


# ---- Limits ----


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("shape", [(4, 36), (2, 4, 6)])
@pytest.mark.parametrize(("coupling", "field"), [(1, 0.5), (1, -0.5), (-1, 3), (-1, -7)])
def test_ground_states_stay_at_zero_temperature(backend, algorithm, shape, coupling, field):
    options = {"coupling": coupling, "field": field, "algorithm": algorithm, "backend": backend}
    energy = Simulation(shape, -0.0, start="ground", seed=0, **options).run(2).energy
    lowest = min(-len(shape) * coupling - abs(field), len(shape) * coupling)
    assert_same(energy, np.full(2, lowest, float))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_infinite_temperature(backend, algorithm):
    options = {"field": 1e9, "algorithm": algorithm, "start": "ground", "backend": backend}
    m = Simulation((64, 64), math.inf, seed=0, **options).run(3).magnetization
    if algorithm == "metropolis":
        assert list(m) == [-1, 1, -1]
    else:
        assert abs(m).max() < SIGMAS / 64


# ---- scan ----


@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_scan_is_the_averages_of_a_run(sweeper, algorithm):
    temperatures = np.array([[1.5], [3.0]])
    options = {"field": 0.1, "algorithm": algorithm, "seed": 11, "backend": sweeper}
    found = scan((4, 6), temperatures, 20, replicas=9, measure_every=2, **options)
    series = Simulation((4, 6), [temperatures] * 9, start="ground", **options).run(24)
    e, m = (values[5::2].reshape(-1, 2, 1) for values in (series.energy, series.magnetization))
    expected = {
        "temperature": temperatures,
        "energy": e.mean(0),
        "magnetization": abs(m).mean(0),
        "specific_heat": 24 * e.var(0) / temperatures**2,
        "susceptibility": 24 * abs(m).var(0) / temperatures,
        "binder": 1 - (m**4).mean(0) / (3 * (m**2).mean(0) ** 2),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(found, name), values, rtol=1e-11, strict=True)


@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
def test_scan_agrees_with_its_twin(backend):
    options = {"burn_in": 3, "replicas": 11, "coupling": 0.7, "field": -0.1, "backend": backend}
    assert gpukit.validate(scan, (4, 4), [0, 2, math.inf], 14, seed=12, **options)
    with pytest.raises(ValueError, match="seed must be given"):
        gpukit.validate(scan, (4, 4), 2, 1)


def test_frozen_lattices_have_no_response_and_no_warning():
    found = scan((4, 4), [0, 1e-200, 0.01], 64, coupling=0.1 + 0.2, field=0.7, seed=0)
    assert list(found.magnetization) == [1, 1, 1]
    for name in QUANTITIES:
        assert not getattr(found, f"{name}_error").any()
    assert not found.specific_heat.any()
    assert not found.susceptibility.any()


@pytest.mark.parametrize(
    ("shape", "temperatures", "sweeps", "options", "named"),
    [
        ((8, 8), [5.0], 20, {}, "5"),
        ((64, 64), [CRITICAL, 9.0], 1000, {}, "2.269"),
        ((32, 32), [3.0], 100, {"replicas": 400, "burn_in": 0}, "3"),
        ((4, 4), np.arange(1, 10), 1, {}, "1, 2, 3, 4, 5, 6 and 3 more"),
    ],
    ids=["few measurements", "long correlations", "drift", "one measurement"],
)
def test_a_short_run_warns(shape, temperatures, sweeps, options, named):
    with pytest.warns(gpukit.ising.ShortRunWarning, match=f"T = {named}: use more") as caught:
        found = scan(shape, temperatures, sweeps, seed=13, backend="cpu", **options)
    assert caught[0].filename == __file__
    assert np.isfinite(found.energy).all()
    assert np.isnan(found.energy_error).all() == (sweeps == 1)
