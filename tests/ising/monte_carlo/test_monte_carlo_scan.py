"""`scan`: its averages, its choice of sweeps, and the honesty of its error bars. All are seeded."""

import math
import pickle

import numpy as np
import pytest
from monte_carlo_support import ALGORITHMS, CRITICAL, QUANTITIES, assert_agrees, enumerate_states
from support import ROOT, assert_same, increase

import gpukit
from gpukit.ising import ShortRunWarning, Simulation, scan

quietly = pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")


@quietly
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_scan_is_the_averages_of_a_run(monte_carlo_backend, algorithm):
    temperatures = np.array([[1.5], [3.0]])
    options = {"field": 0.1, "algorithm": algorithm, "seed": 11, "backend": monte_carlo_backend}
    found = scan((4, 6), temperatures, 20, replicas=9, measure_every=2, **options)
    series = Simulation((4, 6), temperatures.repeat(9, axis=1), start="ground", **options).run(24)
    e, m = (
        values[5::2].swapaxes(1, 2).reshape(-1, 2, 1)
        for values in (series.energy, series.magnetization)
    )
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


@quietly
def test_scan_agrees_with_its_reference(backend):
    options = {"burn_in": 3, "replicas": 11, "coupling": 0.7, "field": -0.1, "backend": backend}
    assert gpukit.validate(scan, (4, 4), [0, 2, math.inf], 14, seed=12, **options)
    with pytest.raises(ValueError, match="seed must be given"):
        gpukit.validate(scan, (4, 4), 2, 1)


def test_frozen_lattices_have_no_response_and_no_warning():
    found = scan((4, 4), [0, 1e-200, 0.001], 64, coupling=0.1 + 0.2, field=0.7, seed=0)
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
    with pytest.warns(ShortRunWarning, match=f"T = {named}: use more") as caught:
        found = scan(shape, temperatures, sweeps, seed=13, backend="cpu", **options)
    assert caught[0].filename == __file__
    assert list(found.trusted) == [value == 9.0 and sweeps > 1 for value in temperatures]
    assert np.isfinite(found.energy).all()
    assert np.isnan(found.energy_error).all() == (sweeps == 1)


# ---- algorithm="auto" ----


@quietly
@pytest.mark.parametrize(("shape", "every"), [((4, 6), 1), ((6, 70), 3), ((4, 2, 4), 4)])
def test_every_fourth_sweep_is_of_clusters(monte_carlo_backend, shape, every):
    """Simulations of the two plain algorithms take turns on the same spins and random numbers."""
    options = {"field": 0.1, "seed": 14, "backend": monte_carlo_backend}
    temperatures, energies = [2.0, 4.0], []
    simulation = Simulation(shape, temperatures, start="ground", **options)
    for sweep in range(1, 14):
        algorithm = "metropolis" if sweep % 4 else "swendsen_wang"
        simulation.__setstate__(simulation.__getstate__() | {"algorithm": algorithm})
        energies += list(simulation.run(1, measure_every=every).energy)
    found = scan(shape, temperatures, 13, burn_in=0, replicas=1, measure_every=every, **options)
    np.testing.assert_allclose(found.energy, np.mean(energies, axis=0), rtol=1e-12)


@quietly
@pytest.mark.parametrize(
    ("shape", "temperatures", "options", "has_clusters"),
    [
        ((64, 64), [1.0, 2.2, 5.0], {}, True),
        ((64, 64), [1.0, 5.0], {}, False),
        ((16, 16, 16), [5.0], {}, True),
        ((64, 64), [0.22], {"coupling": -0.1}, True),
        ((4, 64), [1.0], {}, True),
        ((64, 64), [1.0], {"start": "random"}, True),
        ((64, 64), [1.0], {"field": 1e-3}, True),
        ((64, 64), [1.0], {"field": 0.1}, False),
        ((64, 64), [2.2], {"field": 5}, False),
        ((64, 64), [2.2], {"coupling": 0}, False),
    ],
)
def test_clusters_are_used_only_where_they_help(shape, temperatures, options, has_clusters):
    def run():
        scan(shape, temperatures, 4, replicas=16, seed=0, backend="cpu", **options)

    labels = 8 * 16 * len(temperatures) * math.prod(shape)
    assert (increase("scratch_bytes_used", run) > labels) == has_clusters


def test_only_scan_takes_auto():
    with pytest.raises(ValueError, match="algorithm must be one of 'heat_bath'"):
        Simulation((4, 4), 1.0, algorithm="auto")
    with pytest.raises(ValueError, match="algorithm must be one of 'auto', 'heat_bath'"):
        scan((4, 4), 1.0, 100, algorithm="wolff")


# ---- Error bars ----


def sigmas_off(found, name, exact):
    return abs(getattr(found, name) - exact) / getattr(found, f"{name}_error")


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


@quietly
@pytest.mark.large
@pytest.mark.parametrize("sweeps", [500, 4000])
@pytest.mark.parametrize(
    ("shape", "temperatures", "coupling", "field"),
    [
        ((4, 4), [0.6, 0.8, 1.2, 1.6, 2.2], 1.0, 0.0),
        ((4, 4), [0.5, 1.0, 1.6], 1.0, 0.1),
        ((4, 4), [0.6, 1.0, 2.0], -1.0, 1.0),
        ((2, 2, 4), [1.2, 2.5, 4.5], 1.0, 0.02),
        ((2, 8), [0.5, 0.7, 1.0], 1.0, 0.0),
        ((2, 8), [0.05, 0.1, 0.3], -1.0, 3.8),
        ((4, 4), [0.3, 0.4], -1.0, 4.0),
    ],
)
def test_trusted_values_are_seldom_3_sigma_off(
    backend, shape, temperatures, coupling, field, sweeps
):
    options = {"coupling": coupling, "field": field, "seed": 15, "backend": backend}
    found = scan(shape, np.tile(temperatures, (100, 1)), sweeps, **options)
    assert found.trusted.mean() > 0.3
    for name in QUANTITIES:
        exact = [enumerate_states(shape, value, coupling, field)[name] for value in temperatures]
        misses = (sigmas_off(found, name, exact) > 3) & found.trusted
        assert misses.mean(axis=0).max() <= 0.05, name
        assert misses.sum() <= 0.05 * found.trusted.sum(), name


@quietly
@pytest.mark.large
def test_the_susceptibility_just_below_the_transition(backend):
    found = scan((32, 32), np.full(60, 2.15), 10_000, seed=0, backend=backend)
    errors = np.hypot(found.susceptibility_error, 0.02)
    assert (abs(found.susceptibility - 1.82) > 3 * errors).sum() <= 3
    assert found.trusted.sum() >= 50
    assert np.median(errors) < 2 * found.susceptibility.std()


@pytest.mark.large
def test_a_weak_field_needs_clusters(backend):
    options = {"field": 0.05, "seed": 1, "backend": backend}
    exact = enumerate_states((4, 4), 1.0, field=0.05)["energy"]
    assert_agrees(scan((4, 4), 1.0, 100_000, **options), "energy", exact, 1e-3)
    with pytest.warns(ShortRunWarning, match='algorithm="auto"'):
        assert not scan((4, 4), 1.0, 10_000, algorithm="heat_bath", **options).trusted


@pytest.mark.large
def test_a_strip_has_walls_in_equilibrium(backend):
    """Against the transfer matrix of its rings of four spins."""
    rings = 1 - 2 * (np.arange(16)[:, None] >> np.arange(4) & 1)
    bonds = rings @ rings.T + (rings * np.roll(rings, 1, axis=1)).sum(axis=1)
    transfer = np.exp((bonds - 8) / 1.2)
    rest = np.linalg.matrix_power(transfer, 255)
    exact = -np.trace((bonds * transfer) @ rest) / np.trace(transfer @ rest) / 4
    assert_agrees(scan((4, 256), 1.2, 10_000, seed=1, backend=backend), "energy", exact, 5e-4)


@pytest.mark.parametrize("options", [{"coupling": -1, "field": 3}, {"algorithm": "heat_bath"}])
def test_a_start_whose_walls_nothing_can_move_is_not_trusted(options):
    with pytest.warns(ShortRunWarning, match='T = 0.2: .* start="ground"'):
        found = scan((8, 8), [0.2, 20], 1000, start="random", seed=1, **options)
    assert list(found.trusted) == [False, True]
    assert scan((8, 8), 0.2, 1000, start="random", seed=1).energy == -2


@pytest.mark.parametrize("unit", [2.0**-300, 2.0**300])
def test_the_unit_of_energy_does_not_matter(unit):
    plain, scaled = (
        scan((4, 4), np.array([0.4, 3]) * j, 3000, coupling=j, seed=1) for j in (1, unit)
    )
    np.testing.assert_allclose(scaled.specific_heat_error, plain.specific_heat_error, rtol=1e-9)
    np.testing.assert_allclose(scaled.energy_error / unit, plain.energy_error, rtol=1e-9)
    with pytest.raises(ValueError, match="at least 1e-100"):
        scan((4, 4), 1e-170, 100, coupling=1e-170)


def test_rounding_is_no_fluctuation():
    found = scan((8, 8), 0, 1000, coupling=-0.1, field=0.4, seed=1)
    assert (found.specific_heat, found.specific_heat_error) == (0, 0)


def test_a_value_always_has_an_error():
    found = scan((4, 4), np.full(30, 0.8), 2000, coupling=-1, seed=1)
    assert_same(np.isnan(found.binder_error), np.isnan(found.binder))
    assert np.isinf(found.binder_error).any()


def test_a_cold_lattice_has_the_errors_that_unseen_flips_allow():
    found = scan((8, 8), 0.7, 1000, seed=1)
    assert_agrees(found, "specific_heat", 0.00144246, 0.01)
    frozen = scan((8, 8), 0.5, 200, seed=1)
    flips = 64 * math.exp(-8 / 0.5)
    assert (frozen.energy, frozen.trusted) == (-2, True)
    assert frozen.energy_error == pytest.approx(flips * 8 / 64, rel=0.01)


@pytest.mark.large
@pytest.mark.parametrize("every", [1, 3])
def test_the_autocorrelation_time(backend, every):
    options = {"algorithm": "heat_bath", "seed": 16, "backend": backend}
    energy = Simulation((8, 8), np.full(50, 2.5), **options).run(4000).energy[400:]
    energy = energy - energy.mean()
    lags = [np.mean(energy[lag:] * energy[:-lag]) / energy.var() for lag in range(every, 60, every)]
    found = scan((8, 8), np.full(20, 2.5), 20_000, measure_every=every, **options)
    assert found.autocorrelation_time.mean() == pytest.approx(every * (0.5 + sum(lags)), rel=0.15)
    assert found.autocorrelation_time.min() > 1.5


def test_a_scan_of_the_first_release_is_not_trusted():
    found = pickle.loads((ROOT / "tests/data/thermal_v1.pickle").read_bytes())[2]
    assert_same(found.trusted, np.array(False))
    assert np.isnan(found.autocorrelation_time)
    assert pickle.loads(pickle.dumps(scan((2, 2), 0, 32))).trusted
