"""A scan's averages and errors from the moments of its blocks, and whether to trust them."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo._design import MIN_BLOCKS, Design
from gpukit.ising._monte_carlo._equilibrium import (
    Observable,
    fails_tests,
    may_be_trapped,
    spread_along_ladders,
)
from gpukit.ising._monte_carlo._excitations import (
    Excitation,
    clean_excitations,
    unknown_excitations,
)
from gpukit.ising._monte_carlo._jackknife import Jackknife, missed_measurements
from gpukit.ising._monte_carlo._results import QUANTITIES, Scan

_MAX_REVERSAL_BIAS, _MAX_REVERSAL_SIGMAS = 2, 4
_MAX_MISSED_SHARE = 0.1
_ROUNDING = 1e-15
_ORDER_ROUNDING = 1e-7  # Those sums are not shifted, so their variance has only half the digits.
_PART_BLOCKS = 2**14  # Samples are estimated a few at a time, with about this many blocks in all.

Moments: TypeAlias = NDArray[np.void]  # Records of the core's gk_mc_moments.


def _rows(moments: Moments) -> Moments:
    """A row for each block of each chain, in order of time."""
    return moments.reshape(len(moments) * moments.shape[1], *moments.shape[2:])


def _means(rows: Moments, name: str) -> Floats:
    """Of the energy or |m|, whose sums are shifted by their first values."""
    means: Floats = rows[f"first_{name}"] + rows[name] / rows["count"]
    return means


def _reverses_wrongly(rows: Moments, energy_error: Floats, rounding: float) -> NDArray[np.bool]:
    """Whether the spins opposed the fields too often or seldom enough to bias the energy."""
    excess = rows["reversal_excess"] / np.maximum(rows["order_count"], 1)
    noise = excess.std(axis=0) / math.sqrt(len(rows))
    limit = np.maximum(_MAX_REVERSAL_BIAS * energy_error, _MAX_REVERSAL_SIGMAS * noise)
    is_wrong: NDArray[np.bool] = abs(excess.mean(axis=0)) > limit + rounding
    return is_wrong


def _per_temperature(variance: Floats, temperature: Floats, power: int) -> Floats:
    """No fluctuation is no response, at T = 0 too."""
    for _ in range(power):
        variance = np.where(variance > 0, variance / temperature, 0 * variance + 0.0)
    return variance


class _ThermalSums:
    """Each block's sums of 1, e, |m|, their squares and m^4, shaped ``(6, blocks, ...)``.

    e and |m| are shifted by the first block's means, which keeps the variances from cancelling.
    """

    def __init__(self, rows: Moments, rounding: float) -> None:
        count = rows["count"]
        means = np.stack([_means(rows, name) for name in ("energy", "abs_m")])
        variances = [
            rows[f"{n}_squared"] / count - (rows[n] / count) ** 2 for n in ("energy", "abs_m")
        ]
        self.firsts = means[:, 0]
        self.shifted = means - means[:, :1]
        squares = np.stack(variances) + self.shifted**2
        # States of one energy may differ by rounding, which is no fluctuation.
        fluctuates = squares[0].max(axis=0) > rounding**2
        self.shifted[0] *= fluctuates
        squares[0] *= fluctuates
        self.blocks: Floats = np.stack(
            [count, *(count * self.shifted), *(count * squares), rows["m_fourth"]]
        )

    def of_one_measurement(self, energy: Floats, abs_m: Floats) -> Floats:
        """What one more measurement would add."""
        shifts = energy - self.firsts[0], abs_m - self.firsts[1]
        return np.stack([np.ones_like(abs_m), *shifts, *np.square(shifts), abs_m**4])

    def quantities(self, totals: Floats) -> Floats:
        """In the order of QUANTITIES, with plain variances for the two responses."""
        energy, abs_m, energy_squared, abs_m_squared, m_fourth = totals[1:] / totals[0]
        variances = np.maximum([energy_squared - energy**2, abs_m_squared - abs_m**2], 0)
        abs_m = abs_m + self.firsts[1]
        binder = 1 - m_fourth / (3 * (variances[1] + abs_m**2) ** 2)
        return np.stack([energy + self.firsts[0], abs_m, *variances, binder])


def _order_quantities(totals: Floats) -> Floats:
    """From the sums of 1, x and x^2: the mean of x, Binder's ratio if x is q^2, the variance."""
    mean, square = totals[1:] / totals[0]
    return np.stack([mean, (3 - square / mean**2) / 2, np.maximum(square - mean**2, 0)])


class _Estimator:
    """Of some samples, whose `moments` and `probes` are shaped as `Design.by_replica` gives."""

    def __init__(self, design: Design, moments: Moments, probes: Moments) -> None:
        self.design, self.moments, self.probes = design, moments, probes
        self.model = design.params.model
        self.sites = math.prod(self.model.shape)
        self.temperature = np.broadcast_to(design.temperature, moments.shape[2:])
        self.untrusted = np.zeros(self.temperature.shape, bool)
        self.results: dict[str, NDArray[Any]] = {}
        self.observables: list[Observable] = []
        self.excitations: list[Excitation] = []

    def _find_excitations(
        self, abs_m: Floats, sweeps: Floats, lifetime: Floats
    ) -> Iterator[Excitation]:
        if clean := self.design.clean:
            return clean_excitations(clean, self.temperature, abs_m)
        return unknown_excitations(
            self.temperature, abs_m, sweeps, lifetime, self.sites, self.model._strength
        )

    def add_thermal_averages(self) -> None:
        rows, every = _rows(self.moments), self.design.schedule.every
        rounding = 4 * np.spacing(self.model._strength)
        sums = _ThermalSums(rows, rounding)
        found = Jackknife(sums.blocks, sums.quantities)
        (energy, abs_m, *variances, _), measurements = found.values, found.measurements
        inflation = measurements * found.standard_errors[:2] ** 2 / variances
        times = every / 2 * np.fmax(inflation, 1)
        self.results["autocorrelation_time"] = times[0]

        lifetime = 2 * times.max(axis=0)
        self.excitations = list(self._find_excitations(abs_m, every * measurements, lifetime))
        missed = [missed_measurements(each, measurements, every) for each in self.excitations]
        unseen = found.largest_change(
            count * sums.of_one_measurement(energy + each.extra_energy, each.abs_m)
            for count, each in zip(missed, self.excitations, strict=True)
        )
        errors = found.errors(unseen)
        self.untrusted |= _reverses_wrongly(rows, errors[0], rounding)
        self.untrusted |= np.max(missed, axis=0) > _MAX_MISSED_SHARE * measurements
        self.untrusted |= len(rows) < MIN_BLOCKS
        for row, (name, noise) in enumerate({"energy": rounding, "abs_m": _ROUNDING}.items()):
            blocks = sums.shifted[row].reshape(self.moments.shape)
            probes = _means(_rows(self.probes), name) - sums.firsts[row]
            self.observables.append(Observable(blocks, probes, variances[row], unseen[row] + noise))

        for suffix, table in (("", found.values), ("_error", errors)):
            heat = _per_temperature(self.sites * table[2], self.temperature, 2)
            susceptibility = _per_temperature(self.sites * table[3], self.temperature, 1)
            names = [name + suffix for name in QUANTITIES]
            self.results.update(
                zip(names, [*table[:2], heat, susceptibility, table[4]], strict=True)
            )
        if self.model._lattice is None:
            self.results["energy"] = energy + self.model._terms.constant / self.sites

    def add_order_parameter(
        self, terms: tuple[str, str], names: tuple[str, ...], replicas: int
    ) -> None:
        """|m_s| takes one replica, and q^2 two. `terms` are the sums of it and of its square."""
        moments, probes = (
            each[:, : each.shape[1] - replicas + 1 : replicas]
            for each in (self.moments, self.probes)
        )
        sums = np.stack([_rows(moments)[name] for name in ("order_count", *terms)])
        found = Jackknife(sums, _order_quantities)
        mean, _, variance = found.values

        def missed(excitation: Excitation) -> Floats:
            value = abs(mean ** (1 / replicas) - 2 * excitation.flipped) ** replicas
            count = missed_measurements(excitation, found.measurements, self.design.order_every)
            added: Floats = replicas * count * np.stack([np.ones_like(value), value, value**2])
            return added

        unseen = found.largest_change(map(missed, self.excitations))
        for name, value, error in zip(names, found.values, found.errors(unseen), strict=False):
            self.results |= {name: value, f"{name}_error": error}
        blocks, probed = (
            each[terms[0]] / each["order_count"] - mean for each in (moments, _rows(probes))
        )
        rounding = _ORDER_ROUNDING * mean
        blocks *= abs(blocks).max(axis=(0, 1)) > rounding
        self.observables.append(Observable(blocks, probed, variance, unseen[0] + rounding))

    def add_exchange_rates(self) -> None:
        accepted = self.moments["exchanges"].sum(axis=(0, 1))[..., :-1]
        attempts = self.design.replicas * self.design.exchange_attempts()
        self.results["exchange_rate"] = accepted / attempts

    def estimate(self) -> dict[str, NDArray[Any]]:
        self.add_thermal_averages()
        if self.model._lattice:
            terms = "staggered", "staggered_squared"
            self.add_order_parameter(terms, ("staggered_magnetization",), replicas=1)
        if self.design.replicas > 1:
            terms = "q_squared", "q_fourth"
            self.add_order_parameter(terms, ("overlap_squared", "overlap_binder"), replicas=2)
        untrusted = self.untrusted | fails_tests(self.design, self.observables)
        if self.design.params.exchange_every:
            self.add_exchange_rates()
            untrusted = spread_along_ladders(untrusted, self.design.temperature)
        return self.results | {"trusted": ~untrusted}


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def estimate(design: Design, moments: Moments, probes: Moments | None) -> Scan:
    """Both arrays are shaped (blocks, lattices). `probes` are those of the design's `probe`."""
    moments, probe = design.by_replica(moments), design.probe()
    probes = moments[:0] if probe is None or probes is None else probe.by_replica(probes)
    step = max(_PART_BLOCKS * design.samples // max(moments.size, 1), 1)
    parts = [
        _Estimator(
            design, *(each[:, :, first : first + step] for each in (moments, probes))
        ).estimate()
        for first in range(0, max(design.samples, 1), step)
    ]
    results = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    results["trusted"] &= ~may_be_trapped(design, results.get("exchange_rate"))
    samples = design.params.model.sample_shape
    shaped = {name: each.reshape(samples + each.shape[1:]) for name, each in results.items()}
    return Scan(temperature=np.array(design.temperature), **shaped)
