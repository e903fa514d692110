"""Averages of models with any couplings, against exact and published values. All are seeded."""

import functools
import itertools
import math

import numpy as np
import pytest
from enumeration import Enumerated
from monte_carlo_support import ALGORITHMS, CRITICAL, SIGMAS, assert_agrees, random_couplings
from support import EMULATED, need_real_gpu

from gpukit.ising import Model, scan

quietly = pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")

# The emulator runs a fraction of the sweeps, and its errors may be larger by the root of that.
SHORTER = 12 if EMULATED else 1
LOOSER = math.sqrt(SHORTER)


def signs(rng, *shape):
    return rng.choice([-1.0, 1.0], shape)


def _with_an_isolated_spin(rng):
    couplings, fields = random_couplings(rng, 9, 0.6) / 2, rng.normal(size=9) / 2
    couplings[4] = couplings[:, 4] = fields[4] = 0
    return Enumerated(couplings, fields)


def _glass(rng, sites, unit=1.0):
    couplings = random_couplings(rng, sites, 1) / math.sqrt(sites)
    return Enumerated(unit * couplings, unit * rng.normal(size=sites) / 4)


def _wide(rng):
    sizes = rng.permutation(np.geomspace(1e-9, 1e9, 100)).reshape(10, 10)
    couplings = np.triu(signs(rng, 10, 10) * sizes, 1)
    couplings[0, 1], couplings[1, 2] = 1e9, -1e-9
    return Enumerated(couplings)


# Each model's maker, and the unit of its temperatures.
SMALL_MODELS = {
    "antiferromagnetic triangles": (lambda rng: Enumerated.lattice((3, 3), -1.0), 1.5),
    "20 spins, all coupled": (lambda rng: _glass(rng, 20), 1),
    "an isolated spin": (_with_an_isolated_spin, 1),
    "no couplings": (lambda rng: Enumerated(np.zeros((7, 7)), rng.normal(size=7)), 1),
    "weights of 1e-9": (lambda rng: _glass(rng, 8, 1e-9), 1e-9),
    "weights of 1e9": (lambda rng: _glass(rng, 8, 1e9), 1e9),
    "weights from 1e-9 to 1e9": (_wide, 1e9),
    "qubo": (lambda rng: Enumerated.qubo(rng.integers(-3, 4, (10, 10))), 2),
    "open chain": (lambda rng: Enumerated.lattice((11,), rng.normal(size=11), 0.2, False), 1),
    "random fields": (lambda rng: Enumerated.lattice((3, 4), 1.0, rng.normal(size=(3, 4))), 2.5),
    # Without clusters, these take the multi-spin engine.
    "signs": (lambda rng: Enumerated.lattice((4, 4), signs(rng, 2, 4, 4)), 1.8),
    "signs in a field": (lambda rng: Enumerated.lattice((2, 2, 4), signs(rng, 3, 2, 2, 4), 0.4), 3),
    "antiferromagnet": (lambda rng: Enumerated.lattice((4, 4), -1.0, 0.5), 2.2),
}


@functools.cache
def small_model(name):
    make, unit = SMALL_MODELS[name]
    system, temperatures = make(np.random.default_rng(1)), unit * np.array([1, 1.3, 1.8, 2.7])
    return system.model, temperatures, system.averages(temperatures)


def test_the_enumeration_against_plain_sums():
    rng = np.random.default_rng(0)
    q, temperatures = rng.integers(-2, 3, (5, 5)), np.array([1.0, 3.0])
    bits = np.array(list(itertools.product([0, 1], repeat=5)))
    energies, overlaps = ((bits @ q) * bits).sum(axis=1), (2 * bits - 1) @ (2 * bits.T - 1) / 5
    cold, hot = (weights / weights.sum() for weights in np.exp(-energies / temperatures[:, None]))
    accepts = np.minimum(1, np.exp((1 - 1 / 3) * (energies[:, None] - energies)))
    exact = Enumerated.qubo(q).averages(temperatures)
    assert exact["energy"][0] == pytest.approx(cold @ energies / 5)
    assert exact["overlap_squared"][1] == pytest.approx(hot @ overlaps**2 @ hot)
    assert exact["exchange_rate"][0] == pytest.approx(cold @ accepts @ hot)


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "auto"])
@pytest.mark.parametrize(
    ("shape", "periodic", "energy", "specific_heat"),
    [((3, 3), True, -1.6112463815, 0.6287361056), ((4, 4), False, -0.7982223216, 0.4408498357)],
)
def test_odd_sides_and_open_edges(backend, algorithm, shape, periodic, energy, specific_heat):
    exact = Enumerated.lattice(shape, periodic=periodic).averages([CRITICAL])
    assert (exact["energy"], exact["specific_heat"]) == pytest.approx((energy, specific_heat))
    options = {"replicas": 32, "algorithm": algorithm, "seed": 1, "backend": backend}
    found = scan(Model.lattice(shape, periodic=periodic), CRITICAL, 3200 // SHORTER, **options)
    assert_agrees(found, "energy", energy, 5e-3 * LOOSER)
    assert_agrees(found, "specific_heat", specific_heat, 0.01 * LOOSER)


@quietly
@pytest.mark.parametrize("exchange_every", [0, 3])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("name", SMALL_MODELS)
def test_small_models_against_enumeration(backend, name, algorithm, exchange_every):
    model, temperatures, exact = small_model(name)
    options = {"algorithm": algorithm, "exchange_every": exchange_every, "backend": backend}
    found = scan(model, temperatures, 2400 // SHORTER, replicas=8, seed=12, **options)
    precisions = {
        "energy": 0.015 * temperatures[0],
        "susceptibility": 0.04 / temperatures[0],
        "specific_heat": 0.04,
        "overlap_binder": 0.15,
        "binder": np.array([0.6, 0.25, 0.12, 0.05]),  # Where m is small, one unseen flip matters.
    }
    slower = 4 if algorithm == "swendsen_wang" else 1  # Most of these models are frustrated.
    too_noisy = {"binder", "overlap_binder"} if EMULATED else set()
    for quantity in sorted(exact.keys() - {"exchange_rate"} - too_noisy):
        assert_agrees(
            found, quantity, exact[quantity], precisions.get(quantity, 0.03) * slower * LOOSER
        )
    if exchange_every:
        np.testing.assert_allclose(found.exchange_rate, exact["exchange_rate"], atol=0.04 * LOOSER)
    assert (found.exchange_rate is None) == (exchange_every == 0)
    assert (found.staggered_magnetization is None) == ("staggered_magnetization" not in exact)


@quietly
@pytest.mark.parametrize("values", [signs, lambda rng, *shape: rng.normal(size=shape)])
def test_each_sample_and_ladder_has_its_own_averages(backend, values):
    couplings = values(np.random.default_rng(3), 3, 2, 2, 4)
    ladders = np.array([[1.2, 2, 3], [1.6, 2.5, 6]])
    options = {"replicas": 5, "exchange_every": 2, "seed": 4, "backend": backend}
    found = scan(Model.lattice((2, 4), couplings), ladders, 4800 // SHORTER, **options)
    exact = [[Enumerated.lattice((2, 4), j).averages(t) for t in ladders] for j in couplings]
    for name in ("energy", "staggered_magnetization", "overlap_squared", "exchange_rate"):
        expected = [[each[name] for each in sample] for sample in exact]
        if name == "exchange_rate":
            np.testing.assert_allclose(found.exchange_rate, expected, atol=0.03 * LOOSER)
        else:
            assert_agrees(found, name, expected, 0.025 * LOOSER)


# ---- Gauges, and the Nishimori line ----


def gauged(coupling, gauge):
    """A lattice's couplings, with both ends of each bond multiplied by the gauge."""
    return coupling * np.stack([gauge * np.roll(gauge, -1, axis) for axis in range(gauge.ndim)])


@quietly
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("shape", [(6, 8), (4, 4, 4), (5, 3)])
def test_a_gauge_changes_no_energy_or_overlap_of_a_lattice(backend, algorithm, shape):
    rng = np.random.default_rng(5)
    coupling, gauge, spins = signs(rng, len(shape), *shape), signs(rng, *shape), signs(rng, *shape)
    model = Model.lattice(shape, [coupling, gauged(coupling, gauge)])
    assert np.ptp(model.energy([spins, gauge * spins], backend=backend)) == 0
    options = {"replicas": 8, "algorithm": algorithm, "seed": 11, "backend": backend}
    found = scan(model, len(shape), 2000 // SHORTER, **options)
    for name in ("energy", "overlap_squared"):
        error = np.hypot(*getattr(found, f"{name}_error"))
        assert np.ptp(getattr(found, name)) < SIGMAS * error < 0.06 * LOOSER


@quietly
@pytest.mark.large
@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "auto"])
def test_a_gauged_ferromagnet_has_kaufmans_values(backend, algorithm):
    model = Model.lattice((16, 16), gauged(1, signs(np.random.default_rng(7), 16, 16)))
    sweeps = 400 if algorithm in ("auto", "swendsen_wang") else 10_000
    found = scan(model, CRITICAL, sweeps, replicas=32, algorithm=algorithm, seed=8, backend=backend)
    assert_agrees(found, "energy", -1.4530648528, 8e-3)
    assert_agrees(found, "specific_heat", 1.4987049594, 0.05)


@quietly
@pytest.mark.parametrize("exchange_every", [0, 5])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("shape", [(8, 8), (4, 4, 4), (5, 7)])
def test_the_energy_on_the_nishimori_line(backend, algorithm, shape, exchange_every):
    """The noise of the disorder would hide a bias, but the couplings' own mean is known."""
    temperature, samples, axes = len(shape), 48 if EMULATED else 128, len(shape)
    per_bond = math.tanh(1 / temperature)
    chances = np.random.default_rng(9).random((samples, axes, *shape))
    coupling = np.where(chances < (1 + per_bond) / 2, 1, -1)
    options = {"algorithm": algorithm, "exchange_every": exchange_every, "backend": backend}
    model = Model.lattice(shape, coupling)
    found = scan(model, [temperature, axes + 0.5], 40, burn_in=30, seed=10, **options)
    energy, excess = found.energy[:, 0] / axes, coupling.reshape(samples, -1).mean(1) - per_bond
    energy -= np.polyfit(excess, energy, 1)[0] * excess
    error = energy.std(ddof=2) / math.sqrt(samples)
    assert abs(energy.mean() + per_bond) < SIGMAS * error < 0.25 / math.sqrt(samples)


# ---- The transition of the three-dimensional spin glass ----

GLASS_CRITICAL = 1.102
GLASS_LADDER = GLASS_CRITICAL + 0.15 * np.arange(-2, 5)


def averaged_overlap_binder(side, samples, sweeps, backend):
    """A ratio of averages over the disorder, on that ladder."""
    model = Model.lattice((side,) * 3, signs(np.random.default_rng(side), samples, 3, *[side] * 3))
    options = {"replicas": 2, "exchange_every": 10, "measure_every": 10, "backend": backend}
    found = scan(model, GLASS_LADDER, sweeps, burn_in=sweeps, seed=side, **options)
    q_fourth = (3 - 2 * found.overlap_binder) * found.overlap_squared**2
    return (3 - q_fourth.mean(axis=0) / found.overlap_squared.mean(axis=0) ** 2) / 2


@quietly
@pytest.mark.large
def test_the_overlap_binder_curves_of_the_cubic_glass_cross():
    """Each value is good to about 0.002. Below the transition, such small sizes barely part."""
    need_real_gpu()
    runs = [(4, 16_384, 500), (6, 12_288, 2000), (8, 8192, 6000)]
    curves = np.array([averaged_overlap_binder(*run, "cuda") for run in runs])
    gaps = curves[1:] - curves[0]
    assert (gaps[:, GLASS_LADDER <= GLASS_CRITICAL].max(axis=1) > 0).all(), curves
    assert (np.diff(curves[:, GLASS_LADDER > 1.3], axis=0) < -0.005).all(), curves
    at_transition = curves[:, GLASS_LADDER == GLASS_CRITICAL]
    assert np.ptp(at_transition) < 0.015, curves
    assert abs(at_transition.mean() - 0.75) < 0.015, curves
