"""`scan` trusts a disordered model only where its values are right. All tests are seeded."""

import numpy as np
import pytest
from enumeration import Enumerated
from model_families import FAMILIES
from support import increase

from gpukit.ising import Model, ShortRunWarning, scan

quietly = pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")

TEMPERATURES = np.array([0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5, 2.5, 4])
HAVE_HUGE_BONDS = ("heavy tails", "one choice", "knapsack")


def glass(kind, samples, side):
    couplings = np.random.default_rng(0).normal(size=(samples, 3, side, side, side))
    return Model.lattice((side,) * 3, np.sign(couplings) if kind == "signs" else couplings)


@quietly
@pytest.mark.large
@pytest.mark.parametrize(("replicas", "exchange_every"), [(1, 0), (8, 0), (2, 5)])
@pytest.mark.parametrize("family", FAMILIES)
def test_trusted_values_are_seldom_3_sigma_off(family, replicas, exchange_every):
    options = {"replicas": replicas, "exchange_every": exchange_every}
    trusted, sigmas = [], []
    for seed in range(4):
        system = FAMILIES[family](np.random.default_rng(seed))
        ladders = np.tile(TEMPERATURES, (8, 1))
        found = scan(system.model, ladders, 4000 // replicas, seed=seed, **options)
        trusted.append(found.trusted)
        for name, exact in system.averages(TEMPERATURES).items():
            if (errors := getattr(found, f"{name}_error", None)) is not None:
                sigmas += list((abs(getattr(found, name) - exact) / (errors + 1e-9))[found.trusted])
    assert np.sum(np.greater(sigmas, 3)) <= 0.05 * len(sigmas)
    assert np.mean(trusted, axis=(0, 1))[-1] > 0.9 or family in HAVE_HUGE_BONDS


@pytest.mark.large
@pytest.mark.parametrize("replicas", [1, 2, 8])
@pytest.mark.parametrize("kind", ["signs", "gaussian"])
def test_a_frozen_glass_is_not_trusted(kind, replicas):
    with pytest.warns(ShortRunWarning, match=r"T = 0, 0.3, 0.8, in 6 of 6 samples: .* tempering"):
        found = scan(glass(kind, 6, 8), [0, 0.3, 0.8, 5], 2000, replicas=replicas, seed=1)
    assert (found.trusted == [False, False, False, True]).all()


@quietly
@pytest.mark.large
@pytest.mark.parametrize("kind", ["signs", "gaussian"])
def test_tempering_is_trusted_only_once_it_has_mixed(kind):
    ladder, options = np.geomspace(0.8, 2.5, 10), {"replicas": 2, "exchange_every": 5, "seed": 1}
    assert not scan(glass(kind, 4, 10), ladder, 2000, **options).trusted[:, :3].any()
    assert scan(glass(kind, 4, 4), ladder, 20_000, **options).trusted.all()


@pytest.mark.parametrize(
    ("ladder", "cure"),
    [([0.3, 5], "closer temperatures"), ([0.1, 0.1001], "a top temperature above 0.668")],
)
def test_the_warning_says_what_a_ladder_lacks(ladder, cure):
    with pytest.warns(ShortRunWarning, match=cure):
        scan(glass("signs", 1, 4), ladder, 640, exchange_every=2, seed=1)


@quietly
@pytest.mark.large
@pytest.mark.parametrize("is_lattice", [False, True])
@pytest.mark.parametrize("field", [0.05, np.random.default_rng(0).normal(size=(4, 5)) / 4])
def test_a_model_that_too_seldom_reverses_is_not_trusted(backend, field, is_lattice):
    coupling, temperatures = np.ones((2, 4, 5)), [1.35, 1.5, 1.65, 2.5]
    coupling[0, 0, 0] = -0.2
    system = Enumerated.lattice((4, 5), coupling, field)
    model = system.model if is_lattice else Model(system.couplings, system.fields)
    found = scan(model, np.tile(temperatures, (104, 1)), 4000, seed=2, backend=backend)
    is_off = abs(found.energy - system.averages(temperatures)["energy"]) > 3 * found.energy_error
    assert is_off.sum() > 80
    assert (is_off & found.trusted).sum(axis=0).max() <= 5
    assert found.trusted[:, -1].mean() > 0.9


def test_a_start_that_every_replica_shares_does_not_hide_other_valleys():
    """The replicas agree with each other, since none leaves the state that it was given."""
    cliques = np.triu(np.kron(np.eye(2), np.ones((12, 12))), 1)
    cliques[0, 12] = -0.1
    options = {"replicas": 8, "start": np.ones(24), "algorithm": "heat_bath", "seed": 1}
    with pytest.warns(ShortRunWarning, match="T = 2.5:"):
        scan(Model(cliques), [2.5, 30], 1000, **options)


@quietly
@pytest.mark.parametrize(
    ("first_sign", "field_size", "temperature", "has_clusters"),
    [(1, 0, 2, True), (-1, 0, 2, False), (1, 0.01, 2, True), (1, 1, 2, False), (1, 0, 5, False)],
)
def test_auto_flips_clusters_only_where_they_help(
    first_sign, field_size, temperature, has_clusters
):
    rng = np.random.default_rng(0)
    couplings = rng.uniform(0.5, 1, (2, 64, 64))
    couplings[0, 0, 0] *= first_sign
    model = Model.lattice((64, 64), couplings, field_size * rng.normal(size=(64, 64)))

    def run():
        scan(model, temperature, 4, replicas=64, seed=0, backend="cpu")

    assert (increase("scratch_bytes_used", run) > 8 * 64 * 64**2) == has_clusters


def test_an_unknown_option_names_scan():
    with pytest.raises(TypeError, match=r"scan\(\) got .* 'periodic': pass it to Model.lattice"):
        scan((4, 4), 2, 100, periodic=False)
