"""`anneal` finds known minima with no tuning."""

import itertools
import math

import numpy as np
import pytest
from monte_carlo_support import model_named, random_couplings
from scipy import optimize, sparse
from support import assert_same, data_file

from gpukit.ising import Model, anneal


def least_energy(couplings, fields):
    """Of all states, for an upper triangle."""
    spins = np.array(list(itertools.product([-1.0, 1.0], repeat=len(fields))))
    return np.min(-((spins @ couplings) * spins).sum(axis=1) - spins @ fields)


@pytest.mark.parametrize("kind", ["normal", "whole", "wide"])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_small_models_at_any_scale(backend, kind, scale):
    rng = np.random.default_rng(0)
    couplings, fields = scale * random_couplings(rng, 14, 0.4, kind), scale * rng.normal(size=14)
    found = anneal(Model(couplings, fields), 60, reads=16, seed=1, backend=backend)
    assert found.energy[0] == pytest.approx(least_energy(couplings, fields), rel=1e-7, abs=0)


def test_a_power_of_two_changes_no_spin(backend):
    couplings = random_couplings(np.random.default_rng(1), 40, 0.2)
    plain, tiny, huge = (
        anneal(Model(couplings * scale), 10, reads=8, seed=2, backend=backend).spins
        for scale in (1, 2.0**-300, 2.0**300)
    )
    assert_same(tiny, plain)
    assert_same(huge, plain)


@pytest.mark.parametrize("sweeps", [1, 2, 3, 20])
def test_models_with_nothing_to_anneal(backend, sweeps):
    options = {"sweeps": sweeps, "reads": 3, "seed": 3, "backend": backend}
    assert_same(anneal(Model(np.zeros((4, 4))), **options).energy, np.zeros(3))
    found = anneal(Model(np.zeros((4, 4)), [1, -1e-3, 0, 5]), **options)
    assert (found.spins[:, [0, 1, 3]] == [1, -1, 1]).all()


@pytest.mark.large
@pytest.mark.parametrize("penalty", [2, 1000])
def test_an_assignment_under_penalties(backend, penalty):
    """One in each row and each column of a matrix of costs."""
    costs, eye, ones = np.random.default_rng(2).random((5, 5)), np.eye(5), np.ones((5, 5))
    constraints = np.kron(eye, ones) + np.kron(ones, eye) - 4 * np.eye(25)
    model = Model.from_qubo(penalty * constraints + np.diag(costs.ravel()))
    chosen = anneal(model, reads=1024, seed=4, backend=backend).spins.reshape(-1, 5, 5) > 0
    assert (chosen.sum(axis=1) == 1).all()
    assert (chosen.sum(axis=2) == 1).all()
    assert_same(chosen[0].argmax(axis=1), optimize.linear_sum_assignment(costs)[1])


@pytest.mark.large
def test_an_objective_beside_far_larger_penalties(backend):
    """Half of the spins are held by penalties, and the rest are a glass with a planted minimum."""
    rng = np.random.default_rng(3)
    planted = rng.choice([-1, 1], 400)
    couplings = abs(random_couplings(rng, 400, 0.02))
    couplings[:200, :200] *= 1000
    model = Model(couplings * np.outer(planted, planted))
    found = anneal(model, seed=5, backend=backend)
    assert found.energy[0] == pytest.approx(-couplings.sum(), rel=1e-12)


@pytest.fixture(scope="module")
def graphs():
    with np.load(data_file("maxcut.npz")) as arrays:
        return {name: arrays[name].T.astype(np.int64) for name in arrays}


@pytest.mark.large
@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("name", "best_known", "share"),
    [
        ("G1", 11624, 1),
        ("G6", 2178, 1),
        ("G43", 6660, 1),
        ("G11", 564, 0.995),
        ("G14", 3064, 0.995),
        ("G22", 13359, 0.995),
        ("G27", 3341, 0.995),
        ("G55", 10299, 0.995),
        ("G70", 9591, 0.99),
    ],
)
def test_best_known_cuts(backend, graphs, name, best_known, share):
    first, second, weights = graphs[name]
    sites = max(first.max(), second.max()) + 1
    matrix = sparse.coo_array((-weights, (first, second)), (sites, sites))
    found = anneal(Model(matrix + matrix.T), seed=6, backend=backend)
    cut = weights[found.spins[0, first] != found.spins[0, second]].sum()
    assert cut == (weights.sum() - found.energy[0]) / 2
    assert share * best_known <= cut <= best_known


@pytest.mark.large
@pytest.mark.outside_data
def test_a_published_qubo(backend, graphs):
    first, second, weights = graphs["be100.1"]
    q = np.zeros((100, 100))
    q[first, second] = q[second, first] = weights
    found = anneal(Model.from_qubo(q), seed=7, backend=backend)
    bits = (1 + found.spins[0]) // 2
    assert found.energy[0] == bits @ q @ bits == -19412


def test_each_sample_has_its_own_reads(backend):
    model = model_named("gaussian")
    found = anneal(model, 3, reads=5, seed=8, backend=backend)
    assert (found.spins.shape, found.spins.dtype) == ((3, 5, 6, 4), np.int8)
    assert_same(found.energy, np.sort(model.energy(found.spins), axis=1))


@pytest.mark.parametrize(
    ("pair", "each"), [((8, 1), [8, 4, 2, 1]), ((3, 0), [3, 2, 1, 0]), ((2, 2), [2] * 4)]
)
def test_a_pair_of_temperatures(pair, each):
    from_pair, from_each = (
        anneal(model_named("sparse"), 4, temperatures=given, seed=9) for given in (pair, each)
    )
    assert_same(from_pair.spins, from_each.spins)


def test_seeds_differ_by_default():
    first, second = (anneal(model_named("sparse"), 1, reads=1).spins for _ in range(2))
    assert (first != second).any()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": np.zeros((2, 2))}, TypeError, r"use Model\(couplings\)"),
        ({"sweeps": 0}, ValueError, "sweeps"),
        ({"reads": 0}, ValueError, "reads"),
        ({"reads": 1.5}, TypeError, "reads"),
        ({"reads": 10**11}, MemoryError, None),
        ({"temperatures": 1.0}, ValueError, r"\(hot, cold\) pair"),
        ({"temperatures": [3, 2, 1]}, ValueError, "each of the 1000 sweeps"),
        ({"temperatures": (1, 2)}, ValueError, "the larger"),
        ({"temperatures": (math.inf, 2)}, ValueError, "hot finite"),
        ({"temperatures": (1, -1)}, ValueError, "temperatures"),
        ({"temperatures": (math.nan, 1)}, ValueError, "temperatures"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        anneal(**{"model": model_named("sparse")} | options)
