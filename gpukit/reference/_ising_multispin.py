"""The reference of the multi-spin engine.

Each spin is an int8 with a whole 64-bit uniform number. The multi-spin layout matters here only
because it decides which of Philox's bits a site gets.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._lattice import Lattice
from gpukit.ising._model._terms import Floats, single_value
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


def _addresses(shape: tuple[int, ...]) -> tuple[Any, Any, NDArray[np.bool]]:
    """Each site's multi-spin word and bit, its packed word and bit, and its colour."""
    _, layers, rows, columns = shape
    lattice, layer, row, column = np.indices(shape, np.uint64)
    half, colour = columns // 2, (layer + row + column) % 2
    bands = max(n for n in range(1, max(32 // half, 1) + 1) if layers // 2 % n == 0)
    slabs = layers // bands
    line = ((2 * lattice + colour) * slabs + layer % slabs) * rows + row
    multispin = line * -(-half // 32) + column // 64, layer // slabs * half + column // 2 % 32
    line = (lattice * layers + layer) * rows + row
    return multispin, (line * -(-columns // 32) + column // 32, column % 32), colour == 1


class MultiSpinEngine:
    """Its methods take spins shaped (lattices, sites), and a temperature for each lattice."""

    def __init__(self, lattice: Lattice, sample_lattices: int, seed: int) -> None:
        shape, couplings = lattice.shape, lattice.all_couplings().repeat(sample_lattices, axis=0)
        # Inside, spins are (lattice, layer, row, column), with one row in 2D.
        self._shape = (len(couplings), shape[0], math.prod(shape[1:-1]), shape[-1])
        self._coupling = single_value(lattice.coupling) or lattice.bond_strength or 0.0
        signs = np.where(couplings == self._coupling, 1, -1).swapaxes(0, 1)
        axes = [1, 2, 3] if len(shape) == 3 else [1, 3]
        self._signs = {
            axis: along.reshape(self._shape) for axis, along in zip(axes, signs, strict=True)
        }
        self._field, self._seed = single_value(lattice.field) or 0.0, seed
        self._multispin_address, self._packed_address, self._colour = _addresses(self._shape)

    def _random_bits(self, sweep: int, purpose: int) -> NDArray[np.bool]:
        position, bit = self._packed_address
        return np.asarray(draw(self._seed, position, sweep, purpose, 0)[0] >> bit & 1, bool)

    def _uniforms(self, address: tuple[Words, Words], sweep: int, purpose: int) -> Words:
        position, bit = address
        low, high, _, _ = draw(self._seed, position, sweep, purpose, 2 + bit)
        uniform: Words = (high << 32 | low) >> 8
        planes = (
            plane for block in (0, 1) for plane in draw(self._seed, position, sweep, purpose, block)
        )
        for shift, plane in enumerate(planes, 56):
            uniform |= (plane >> bit & 1) << shift
        return uniform

    def _alignments(self, spins: NDArray[np.int8], axis: int) -> NDArray[Any]:
        return np.asarray(self._signs[axis] * spins * np.roll(spins, -1, axis))

    def start(self, pattern: int | None) -> NDArray[np.bool]:
        """The spins that are down."""
        if pattern is None:
            return self._random_bits(0, FOR_SPINS)
        return np.asarray(np.where(self._colour, pattern & 2, pattern & 1) != 0)

    def flip_spins(
        self, flat: NDArray[np.int8], temperatures: Floats, sweep: int, algorithm: str
    ) -> None:
        spins, temperature = flat.reshape(self._shape), temperatures.reshape(-1, 1, 1, 1)
        uniforms = self._uniforms(self._multispin_address, sweep, FOR_SPINS)
        for sites in (~self._colour, self._colour):
            neighbour_sum = sum(
                signs * np.roll(spins, -1, axis) + np.roll(signs * spins, 1, axis)
                for axis, signs in self._signs.items()
            )
            field = self._coupling * neighbour_sum + self._field
            favoured, weight = np.where(field < 0, -1, 1), boltzmann_factor(field, temperature)
            if algorithm == "heat_bath":
                against = trial_succeeds(uniforms, weight / (1 + weight))
            else:  # Metropolis, but a spin in a weak field gets a heat-bath update.
                against = np.where(
                    2 * np.abs(field) <= 0.7 * temperature,
                    ~trial_succeeds(uniforms, 1 / (1 + weight)),
                    trial_succeeds(uniforms, weight) & (spins == favoured),
                )
            spins[sites] = np.where(against, -favoured, favoured)[sites]

    def flip_clusters(self, flat: NDArray[np.int8], temperatures: Floats, sweep: int) -> None:
        def active_bonds(purpose: int, strength: float, alignment: NDArray[Any]) -> Any:
            probability = boltzmann_factor(strength, temperatures.reshape(-1, 1, 1, 1))
            inactive = trial_succeeds(
                self._uniforms(self._packed_address, sweep, purpose), probability
            )
            return (strength * alignment > 0) & ~inactive

        spins = flat.reshape(self._shape)
        site = np.arange(1, spins.size + 1).reshape(spins.shape)  # Site 0 is the ghost spin.
        ghost_bonded = site[active_bonds(FOR_GHOST_BONDS, self._field, spins)]
        pairs = [(ghost_bonded, np.zeros_like(ghost_bonded))]
        for axis in self._signs:
            bonds = active_bonds(
                FOR_BONDS + axis - 1, self._coupling, self._alignments(spins, axis)
            )
            pairs.append((site[bonds], np.roll(site, -1, axis)[bonds]))
        first = first_in_cluster(spins.size + 1, *np.concatenate(pairs, axis=1))
        spins[np.append(False, self._random_bits(sweep, FOR_CLUSTER_FLIPS))[first[site]]] *= -1

    def energy(self, flat: NDArray[np.int8]) -> Floats:
        """Per spin."""
        spins, sites = flat.reshape(self._shape), flat.shape[1]
        bonds = sum(self._alignments(spins, axis).sum((1, 2, 3)) for axis in self._signs)
        energy: Floats = -self._coupling * (bonds / sites) - self._field * (flat.sum(1) / sites)
        return energy

    def field_sum(self, flat: NDArray[np.int8]) -> Floats:
        total: Floats = self._field * flat.sum(1)
        return total
