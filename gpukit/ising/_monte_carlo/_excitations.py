"""Estimates of a model's rare excitations: flipped spins, and reversed domains.

Their Boltzmann weights bound what a short run can have missed, and say where cluster sweeps help.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._terms import Floats

_CRITICAL_TEMPERATURES = {2: 2 / math.log(1 + math.sqrt(2)), 3: 1 / 0.221654626}

# Outside this range of T / Tc, local updates decorrelate in a few sweeps.
_CRITICAL_REGION = (0.75, 1.3)
# A cluster sweep costs tens of local ones. With fewer than this, 10,000 sweeps are too few to trust
# near the transition.
CLUSTER_EVERY = 4
_NEGLIGIBLE_WEIGHT = 1e-15
_UNKNOWN_DOMAIN = 8  # The spins that an excitation is taken to flip, where nothing is known of it.
_RARE_EVENTS = 30  # How often it is taken to come in a run: too seldom to be sampled well.


class CleanScan(NamedTuple):
    """Of an even periodic lattice with one coupling and one field, whose excitations are known."""

    shape: tuple[int, ...]
    coupling: float
    field: float
    cluster_every: int
    starts_in_ground_state: bool


class Excitation(NamedTuple):
    """Its weight is relative to the usual states. The next three are per spin."""

    weight: Floats
    extra_energy: Floats | float
    abs_m: Floats
    flipped: float
    lifetime: Floats | int = 1  # In sweeps, roughly.


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _boltzmann(energy: Floats | float, temperature: Floats) -> Floats:
    return np.where(temperature > 0, np.exp(-energy / temperature), 0)


def _saturation_field(lattice: CleanScan) -> float:
    """The field that outweighs all of a spin's neighbours. From it on, no state is metastable."""
    return 2 * len(lattice.shape) * abs(lattice.coupling)


def _relative_temperature(lattice: CleanScan, temperature: Floats) -> Floats:
    """T / Tc, below the saturation field. A field lowers an antiferromagnet's Tc about so."""
    critical = abs(lattice.coupling) * _CRITICAL_TEMPERATURES[len(lattice.shape)]
    if lattice.coupling < 0:
        critical *= 1 - (lattice.field / _saturation_field(lattice)) ** 2
    with np.errstate(over="ignore"):
        return temperature / critical


def _wall_energy_and_tension(lattice: CleanScan, temperature: Floats) -> tuple[float, Floats]:
    """The energy and the free energy for each bond of a domain wall, near enough for a bound."""
    energy = 2 * abs(lattice.coupling)
    if lattice.coupling < 0:  # The wall may instead turn one in four of its spins along the field.
        energy = min(energy, (_saturation_field(lattice) - abs(lattice.field)) / 2)
    return energy, energy * (1 - np.minimum(_relative_temperature(lattice, temperature), 1) ** 2)


def _clusters_move_walls(lattice: CleanScan) -> bool:
    """A field pins every cluster of an antiferromagnet."""
    return lattice.cluster_every > 0 and (lattice.coupling > 0 or lattice.field == 0)


def clusters_help(lattice: CleanScan, temperature: Floats) -> bool:
    """At any of the temperatures."""
    field, sites = abs(lattice.field), math.prod(lattice.shape)
    if field >= _saturation_field(lattice):
        return False
    relative, length = _relative_temperature(lattice, temperature), max(lattice.shape)
    # Local updates cannot make a slab across a narrow lattice, or reverse one in a weak field.
    _, tension = _wall_energy_and_tension(lattice, temperature)
    slab = length**2 * _boltzmann(2 * sites / length * tension, temperature)
    reversal = _boltzmann(2 * field * sites, temperature) if field else 0
    helps = (relative >= _CRITICAL_REGION[0]) | (np.maximum(slab, reversal) > _NEGLIGIBLE_WEIGHT)
    helps |= not lattice.starts_in_ground_state  # Any other start may have walls.
    return bool((helps & (relative < _CRITICAL_REGION[1])).any())


def may_keep_walls(lattice: CleanScan, temperature: Floats) -> NDArray[np.bool]:
    """Where the start's domain walls could outlast a run, and so never show in its statistics."""
    is_safe = lattice.starts_in_ground_state or _clusters_move_walls(lattice)
    if is_safe or abs(lattice.field) >= _saturation_field(lattice):
        return np.zeros(temperature.shape, bool)
    return _relative_temperature(lattice, temperature) < _CRITICAL_REGION[0]


def slows_critically(lattice: CleanScan, temperature: Floats) -> NDArray[np.bool]:
    """Where local updates alone face a transition, and so have modes far slower than the rest."""
    if _clusters_move_walls(lattice) or abs(lattice.field) >= _saturation_field(lattice):
        return np.zeros(temperature.shape, bool)
    relative = _relative_temperature(lattice, temperature)
    return (relative >= _CRITICAL_REGION[0]) & (relative < _CRITICAL_REGION[1])


def _slab_lifetime(lattice: CleanScan, temperature: Floats, width: Floats) -> Floats:
    """In sweeps. Walls that are close together soon meet."""
    lifetime: Floats | int = 2 * max(lattice.cluster_every, 1)
    if lattice.coupling < 0 and lattice.field != 0:
        # A wall diffuses, and moves only where a spin has turned along the field.
        turning = _boltzmann(2 * (_saturation_field(lattice) - abs(lattice.field)), temperature)
        lifetime = width**2 / np.maximum(turning, _NEGLIGIBLE_WEIGHT)
    return np.where(2 * width > min(lattice.shape), lifetime, 1)


def _reversed_domains(
    lattice: CleanScan, temperature: Floats, abs_m: Floats
) -> Iterator[Excitation]:
    """Reversed domains, whose sizes double. Each is a cube or, if that has less surface, a slab."""
    sites, dimensions = math.prod(lattice.shape), len(lattice.shape)
    section = sites // max(lattice.shape)  # The smallest cross-section.
    field = abs(lattice.field)
    wall_energy, tension = _wall_energy_and_tension(lattice, temperature)
    flip_energy = 2 * (_saturation_field(lattice) - field)
    wall_spacing = 1 / np.maximum(_boltzmann(tension * section, temperature), _NEGLIGIBLE_WEIGHT)
    for volume in (2**power for power in range(1, sites.bit_length() - 1)):
        surface = 2 * dimensions * volume ** (1 - 1 / dimensions)
        is_slab = volume >= section and surface >= 2 * section
        surface = 2 * section if is_slab else surface
        positions = sites * volume / section**2 if is_slab else sites / volume
        if lattice.coupling > 0:
            field_energy, new_abs_m = 2 * field * volume * abs_m, abs_m * (1 - 2 * volume / sites)
        else:
            field_energy = 0 * abs_m
            new_abs_m = abs_m + 2 * wall_energy * surface / flip_energy / sites
        weight = positions * _boltzmann(tension * surface + field_energy, temperature)
        energy = (wall_energy * surface + field_energy) / sites
        lifetime = _slab_lifetime(lattice, temperature, np.minimum(volume / section, wall_spacing))
        yield Excitation(weight, energy, new_abs_m, volume / sites, lifetime)


def clean_excitations(
    lattice: CleanScan, temperature: Floats, abs_m: Floats
) -> Iterator[Excitation]:
    """The excitations that a run may miss, in a lattice whose mean |m| is `abs_m`."""
    sites, dimensions = math.prod(lattice.shape), len(lattice.shape)
    coupling, field = lattice.coupling, abs(lattice.field)
    one_spin = 2 * abs(2 * dimensions * coupling + field)
    yield Excitation(
        sites * _boltzmann(one_spin, temperature),
        one_spin / sites,
        abs(abs_m - 2 / sites),
        1 / sites,
    )
    # At the saturation field one spin is free to turn, but two neighbours are not.
    if coupling < 0:
        pair = 2 * one_spin - 4 * coupling
        weight = dimensions * sites * _boltzmann(pair, temperature)
        yield Excitation(weight, pair / sites, abs(abs_m - 4 / sites), 2 / sites)
    if coupling > 0 and field > 0:  # The whole lattice reverses.
        weight = _boltzmann(2 * field * sites * abs_m, temperature)
        yield Excitation(weight, 2 * field * abs_m, abs_m, 0, 2 * max(lattice.cluster_every, 1))
    if field < _saturation_field(lattice):
        yield from _reversed_domains(lattice, temperature, abs_m)


def unknown_excitations(
    temperature: Floats,
    abs_m: Floats,
    sweeps: Floats,
    lifetime: Floats,
    sites: int,
    strength: float,
) -> Iterator[Excitation]:
    """For any model: the costliest excitation that could be just too rare for the run to see.

    It is taken to last for `lifetime`, as the fluctuations that were seen do.
    """
    rarest = temperature * np.log(sites * sweeps)
    energy = np.minimum(rarest, 4 * strength * _UNKNOWN_DOMAIN) / sites
    weight = np.where(temperature > 0, _RARE_EVENTS * lifetime / sweeps, 0)
    flipped = min(_UNKNOWN_DOMAIN, -(-sites // 2)) / sites
    for change in (-2 * flipped, 2 * flipped):
        yield Excitation(weight, energy, np.clip(abs_m + change, 0, 1), flipped, lifetime)
