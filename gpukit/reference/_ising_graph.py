"""The reference of the general engine. Every trial has a whole 64-bit uniform number."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._graph import choose_units
from gpukit.ising._model._terms import Floats, Terms
from gpukit.reference._ising_trials import (
    FOR_BONDS,
    FOR_CLUSTER_FLIPS,
    FOR_GHOST_BONDS,
    FOR_SPINS,
    Words,
    boltzmann_factor,
    draw,
    first_in_cluster,
    trial_succeeds,
)

Integers = NDArray[np.int64]


def _in_whole_units(terms: Terms) -> tuple[Floats, Integers, Integers]:
    units = choose_units(terms)[:, None]
    couplings, fields = (
        np.rint(values / units).astype(np.int64) for values in (terms.couplings, terms.fields)
    )
    return units, couplings, fields


def _colour_classes(terms: Terms) -> list[list[int]]:
    """Greedily, in order of falling degree."""
    neighbours: list[list[int]] = [[] for _ in range(terms.sites)]
    for i, j in terms.ends.tolist():
        neighbours[i].append(j)
        neighbours[j].append(i)
    colours: dict[int, int] = {}
    classes: dict[int, list[int]] = {}
    for site in sorted(range(terms.sites), key=lambda site: -len(neighbours[site])):
        taken = {colours.get(other) for other in neighbours[site]}
        colours[site] = next(colour for colour in itertools.count() if colour not in taken)
        classes.setdefault(colours[site], []).append(site)
    return list(classes.values())


def _places(classes: list[list[int]]) -> Integers:
    return np.argsort(np.concatenate(classes))


def satisfying_spins(terms: Terms, with_fields: bool) -> NDArray[np.int8] | None:
    """Each site has a node for up and one for down, and a bond joins those that satisfy it.

    A piece that no field reaches has its first site of a sweep up.
    """
    places, found = _places(_colour_classes(terms)), []
    up = 2 + 2 * places  # Nodes 0 and 1 are the ghost spin's.
    first, second = up[terms.ends.T]
    for couplings, fields in zip(*_in_whole_units(terms)[1:], strict=True):
        weights = np.append(couplings, fields * with_fields)
        left, right = np.append(first, 0 * up), np.append(second, up) + (weights < 0)
        left, right = left[weights != 0], right[weights != 0]
        roots = first_in_cluster(
            2 + 2 * terms.sites, np.append(left, left ^ 1), np.append(right, right ^ 1)
        )
        if (roots[::2] == roots[1::2]).any():
            return None
        found.append(1 - 2 * (roots[up] % 2))
    return np.array(found, np.int8).reshape(terms.fields.shape)


class GraphEngine:
    """Its methods take spins shaped (lattices, sites), and a temperature for each lattice."""

    def __init__(self, terms: Terms, sample_lattices: int, seed: int) -> None:
        samples = np.arange(terms.samples).repeat(sample_lattices)
        units, couplings, fields = _in_whole_units(terms)
        self._units, self._couplings, self._fields = (
            units[samples],
            couplings[samples],
            fields[samples],
        )
        self._first, self._second = terms.ends.T
        self._classes, self._seed = _colour_classes(terms), seed
        self._places = _places(self._classes)
        # Eight lattices of one sample share a group, in which each has a slot.
        sample, lattice = np.divmod(
            np.arange(len(self._units), dtype=np.uint64)[:, None], max(sample_lattices, 1)
        )
        self._groups, self._slots = sample * -(-sample_lattices // 8) + lattice // 8, lattice % 8
        # A bond is known by its edge in the row of its later site.
        ends = self._places[terms.ends]
        edges = np.argsort(np.argsort(ends, axis=None, kind="stable")).reshape(ends.shape)
        self._edges = edges.max(axis=1, initial=0)

    def _draw(self, index: Integers, sweep: int, purpose: int, block: Any) -> tuple[Words, ...]:
        return draw(self._seed, self._groups << 32 | index.astype(np.uint64), sweep, purpose, block)

    def _uniforms(self, index: Integers, sweep: int, purpose: int) -> Words:
        words = np.choose(self._slots.astype(int) // 2, self._draw(index, sweep, purpose, 0))
        low, high, _, _ = self._draw(index, sweep, purpose, 1 + self._slots)
        uniforms: Words = words >> 16 * (self._slots % 2) << 48 | (high << 32 | low) >> 16
        return uniforms

    def _random_bits(self, index: Integers, sweep: int, purpose: int) -> NDArray[np.bool]:
        return np.asarray(self._draw(index, sweep, purpose, 0)[0] >> self._slots & 1, bool)

    def start(self, pattern: int | None) -> NDArray[np.bool]:
        """The spins that are down."""
        assert pattern is None
        return self._random_bits(self._places, 0, FOR_SPINS)

    def flip_spins(
        self, spins: NDArray[np.int8], temperatures: Floats, sweep: int, algorithm: str
    ) -> None:
        uniforms, temperature = (
            self._uniforms(self._places, sweep, FOR_SPINS),
            temperatures[:, None],
        )
        with np.errstate(over="ignore"):
            weak_limit = np.inf if algorithm == "heat_bath" else 0.35 * (temperature / self._units)
        for sites in self._classes:
            fields = self._fields.copy()
            for own, other in ((self._first, self._second), (self._second, self._first)):
                bonds = np.isin(own, sites)
                np.add.at(
                    fields.T, own[bonds], (self._couplings[:, bonds] * spins[:, other[bonds]]).T
                )
            costs = (spins * fields)[:, sites]
            weight = boltzmann_factor(costs * self._units, temperature)
            probability = np.where(costs > 0, weight, 1) / np.where(
                abs(costs) <= weak_limit, 1 + weight, 1
            )
            spins[:, sites] *= np.where(
                trial_succeeds(uniforms[:, sites], probability), -1, 1
            ).astype(np.int8)

    def flip_clusters(self, spins: NDArray[np.int8], temperatures: Floats, sweep: int) -> None:
        def active_bonds(index: Integers, purpose: int, costs: Integers) -> Any:
            probability = boltzmann_factor(costs * self._units, temperatures[:, None])
            return (costs > 0) & ~trial_succeeds(self._uniforms(index, sweep, purpose), probability)

        lattices, sites = spins.shape
        node = 1 + sites * np.arange(lattices)[:, None] + self._places  # Node 0 is the ghost spin.
        ghost_bonded = node[active_bonds(self._places, FOR_GHOST_BONDS, self._fields * spins)]
        bonds = active_bonds(self._edges, FOR_BONDS, self._bond_terms(spins))
        left = np.append(node[:, self._first][bonds], ghost_bonded)
        right = np.append(node[:, self._second][bonds], 0 * ghost_bonded)
        roots = first_in_cluster(spins.size + 1, left, right)[node]
        spins[(roots > 0) & self._random_bits((roots - 1) % sites, sweep, FOR_CLUSTER_FLIPS)] *= -1

    def _bond_terms(self, spins: NDArray[np.int8]) -> Integers:
        return self._couplings * spins[:, self._first] * spins[:, self._second]

    def whole_energy(self, spins: NDArray[np.int8]) -> Integers:
        """In units, and without the constant."""
        energy: Integers = -self._bond_terms(spins).sum(axis=1) - (self._fields * spins).sum(axis=1)
        return energy

    def energy(self, spins: NDArray[np.int8]) -> Floats:
        """Per spin, and without the constant."""
        energy: Floats = self._units[:, 0] * (self.whole_energy(spins) / spins.shape[1])
        return energy

    def field_sum(self, spins: NDArray[np.int8]) -> Floats:
        total: Floats = self._units[:, 0] * (self._fields * spins).sum(1)
        return total
