"""Families of small random models, which are hard to sample in different ways."""

import numpy as np
from enumeration import Enumerated


def _signs(rng, *shape):
    return rng.choice([-1.0, 1.0], shape)


def _all_pairs(rng, sites=16):
    return np.triu(rng.normal(size=(sites, sites)), 1) / np.sqrt(sites)


def _heavy_tails(rng):
    """Its strongest bonds freeze while the rest fluctuate."""
    return Enumerated.lattice(
        (4, 4), rng.standard_cauchy((2, 4, 4)) / 2, rng.normal(size=(4, 4)) / 4
    )


def _assignment(rng, penalty):
    """Four jobs for four machines, with a penalty for each row or column whose sum is not 1."""
    lines = np.concatenate([np.kron(np.eye(4), np.ones(4)), np.kron(np.ones(4), np.eye(4))])
    costs = np.diag(rng.normal(size=16))
    return Enumerated.qubo(costs + penalty * (lines.T @ lines - 2 * np.diag(lines.sum(axis=0))))


def _one_choice(rng):
    """A glass, and one of three options, whose penalty is a thousand times any other term."""
    q = np.triu(rng.normal(size=(16, 16)))
    q[:3, :3] += 1000 * (1 - 2 * np.eye(3))
    return Enumerated.qubo(q)


def _knapsack(rng):
    """Twelve items, and four bits of slack that turn the limit on their weight into an equation."""
    weights, values = np.r_[rng.integers(1, 8, 12), 1, 2, 4, 8], np.r_[4 * rng.random(12), [0] * 4]
    return Enumerated.qubo(
        2 * (np.outer(weights, weights) - np.diag(40 * weights)) - np.diag(values)
    )


def _planted(rng):
    """Wishart's ensemble, whose ground state has a narrow basin."""
    patterns, gauge = rng.normal(size=(16, 5)), _signs(rng, 16)
    patterns -= patterns.mean(axis=0)
    return Enumerated(-np.triu(patterns @ patterns.T, 1) * np.outer(gauge, gauge) / 4)


def _domains(rng):
    """Two cliques, each of which reverses only as a whole, though no bond is strong."""
    cliques = np.triu(np.kron(np.eye(2), np.ones((8, 8))), 1)
    return Enumerated(0.6 * cliques + _all_pairs(rng) / 4, rng.normal(size=16) / 8)


def _weak_field(rng, field):
    """A frustrated bond rules out clusters, so the whole lattice seldom reverses."""
    coupling = np.full((2, 4, 4), 0.7)
    coupling[0, 0, 0] = -0.2 * rng.random()
    return Enumerated.lattice((4, 4), coupling, field)


# Each takes a random generator. They freeze at temperatures of about 1.
FAMILIES = {
    "diluted": lambda rng: Enumerated.lattice((4, 4), 1.0 * (rng.random((2, 4, 4)) < 0.6)),
    "random fields": lambda rng: Enumerated.lattice((4, 4), 0.7, rng.normal(size=(4, 4))),
    "weak field": lambda rng: _weak_field(rng, 0.04),
    "weak random fields": lambda rng: _weak_field(rng, rng.normal(size=(4, 4)) / 6),
    "signs": lambda rng: Enumerated.lattice((4, 4), _signs(rng, 2, 4, 4)),
    "gaussian": lambda rng: Enumerated.lattice((4, 4), rng.normal(size=(2, 4, 4))),
    "all pairs": lambda rng: Enumerated(1.5 * _all_pairs(rng), rng.normal(size=16) / 5),
    "heavy tails": _heavy_tails,
    "domains": _domains,
    "planted": _planted,
    "assignment": lambda rng: _assignment(rng, 3),
    "one choice": _one_choice,
    "knapsack": _knapsack,
}
