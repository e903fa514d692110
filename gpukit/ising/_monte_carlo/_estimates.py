"""A scan's averages and errors from the moments of its blocks, and whether to trust them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo._design import MIN_BLOCKS, Design
from gpukit.ising._monte_carlo._excitations import (
    Excitation,
    clean_excitations,
    may_keep_walls,
    slows_critically,
    unknown_excitations,
)
from gpukit.ising._monte_carlo._jackknife import Jackknife, missed_measurements, scatters_or_drifts
from gpukit.ising._monte_carlo._results import QUANTITIES, Scan

# The variance of a block's mean over that of one measurement is 2 tau / length. Blocks of 10
# autocorrelation times give error bars about 5% too small. A slow mode of small weight needs more.
_MAX_CORRELATION, _MAX_CRITICAL_CORRELATION = 0.2, 0.1
_MAX_PROBE_CORRELATION = 0.4  # There are few probes, so their own scatter is uncertain.
_MAX_REVERSAL_SIGMAS = 3
_MAX_MISSED_SHARE = 0.1

Moments: TypeAlias = NDArray[np.void]  # Records of the core's gk_mc_moments.


class _Observable(NamedTuple):
    """What the tests of equilibrium need of one measured quantity."""

    means: Floats  # Of each block.
    mean: Floats
    variance: Floats  # Of one measurement.
    error: Floats
    probes: Floats | None  # Their means.


def _rows(design: Design, moments: Moments, pairs: bool = False) -> Moments:
    """A row for each block of each replica, or of each pair of them, in order of time."""
    nested = design.by_replica(moments)[:, slice(0, -1, 2) if pairs else slice(None)]
    return nested.reshape(len(nested) * nested.shape[1], *nested.shape[2:])


def _means(rows: Moments, name: str) -> Floats:
    """Of the energy or |m|, whose sums are shifted by their first values."""
    means: Floats = rows[f"first_{name}"] + rows[name] / rows["count"]
    return means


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
    """From the sums of 1, x and x^2: the mean of x, its variance, and for x = q^2, Binder's ratio."""
    mean, square = totals[1:] / totals[0]
    return np.stack([mean, np.maximum(square - mean**2, 0), (3 - square / mean**2) / 2])


class _Estimator:
    def __init__(self, design: Design, moments: Moments, probes: Moments | None) -> None:
        model = design.params.model
        self.design, self.moments, self.probes = design, moments, probes
        self.sites, self.rounding = math.prod(model.shape), 4 * np.spacing(model._strength)
        self.temperature = np.broadcast_to(
            design.temperature, (*model.sample_shape, *design.temperature.shape)
        )
        self.parts: dict[str, Any] = {"temperature": design.temperature}
        self.observables: list[_Observable] = []
        self.untrusted = np.zeros(self.temperature.shape, bool)
        self.excitations: list[Excitation] = []

    def _probe_rows(self, pairs: bool = False) -> Moments | None:
        design = self.design.probe()
        return None if design is None or self.probes is None else _rows(design, self.probes, pairs)

    def _find_excitations(self, abs_m: Floats, measurements: Floats) -> Iterator[Excitation]:
        if clean := self.design.clean:
            return clean_excitations(clean, self.temperature, abs_m)
        strength = self.design.params.model._strength
        return unknown_excitations(self.sites, self.temperature, abs_m, measurements, strength)

    def add_thermal_averages(self) -> None:
        rows, probes = _rows(self.design, self.moments), self._probe_rows()
        sums, every = _ThermalSums(rows, self.rounding), self.design.schedule.every
        found = Jackknife(sums.blocks, sums.quantities)
        (energy, abs_m, *variances, _), measurements = found.values, found.measurements
        inflation = measurements * found.standard_errors[0] ** 2 / variances[0]
        self.parts["autocorrelation_time"] = every / 2 * np.fmax(inflation, 1)

        self.excitations = list(self._find_excitations(abs_m, measurements))
        missed = [missed_measurements(each, measurements, every) for each in self.excitations]
        errors = found.errors(
            count * sums.of_one_measurement(energy + each.extra_energy, each.abs_m)
            for count, each in zip(missed, self.excitations, strict=True)
        )
        self.untrusted |= (np.max(missed, axis=0) > _MAX_MISSED_SHARE * measurements) | (
            len(rows) < MIN_BLOCKS
        )
        excess = rows["reversal_excess"].sum(axis=0) / measurements
        self.untrusted |= abs(excess) > _MAX_REVERSAL_SIGMAS * errors[0] + self.rounding
        for row, name in enumerate(("energy", "abs_m")):
            probed = None if probes is None else _means(probes, name)
            error = errors[row] + self.rounding * (name == "energy")
            self.observables.append(
                _Observable(sums.shifted[row], found.values[row], variances[row], error, probed)
            )

        for suffix, table in (("", found.values), ("_error", errors)):
            heat = _per_temperature(self.sites * table[2], self.temperature, 2)
            susceptibility = _per_temperature(self.sites * table[3], self.temperature, 1)
            rows_of_table = table[0], table[1], heat, susceptibility, table[4]
            self.parts |= {
                name + suffix: row for name, row in zip(QUANTITIES, rows_of_table, strict=True)
            }
        model = self.design.params.model
        self.parts["energy"] = energy + (
            0 if model._lattice else model._terms.constant / self.sites
        )

    def add_order_parameter(
        self, terms: tuple[str, str], power: int, names: dict[str, int]
    ) -> None:
        """The moments `terms` sum |m_s| or q^2, which is that `power` of a mean of signs, and its square."""
        pairs = power == 2
        rows, probes = _rows(self.design, self.moments, pairs), self._probe_rows(pairs)
        found = Jackknife(
            np.stack([rows[name] for name in ("order_count", *terms)]), _order_quantities
        )
        mean, variance, _ = found.values

        def missed(excitation: Excitation) -> Floats:
            value = abs(mean ** (1 / power) - 2 * excitation.flipped) ** power
            count = power * missed_measurements(
                excitation, found.measurements, self.design.order_every
            )
            added: Floats = count * np.stack([np.ones_like(value), value, value**2])
            return added

        errors = found.errors(map(missed, self.excitations))
        for name, row in names.items():
            self.parts |= {name: found.values[row], f"{name}_error": errors[row]}
        probed = None if probes is None else probes[terms[0]] / probes["order_count"]
        rounding = (
            1e-7 * mean
        )  # These sums are not shifted, so their variance has only half the digits.
        means = rows[terms[0]] / rows["order_count"]
        means = np.where(np.ptp(means, axis=0) > rounding, means, 0)
        self.observables.append(_Observable(means, mean, variance, errors[0] + rounding, probed))

    def add_exchange_rates(self) -> None:
        accepted = _rows(self.design, self.moments)["exchanges"].sum(axis=0)[..., :-1]
        self.parts["exchange_rate"] = accepted / (
            self.design.replicas * self.design.exchange_attempts()
        )

    def test_equilibrium(self) -> None:
        correlation: Floats | float = _MAX_CORRELATION
        if clean := self.design.clean:
            self.untrusted |= may_keep_walls(clean, self.temperature)
            correlation = np.where(
                slows_critically(clean, self.temperature),
                _MAX_CRITICAL_CORRELATION,
                _MAX_CORRELATION,
            )
        for means, mean, variance, error, probes in self.observables:
            if len(means) > 1:
                self.untrusted |= scatters_or_drifts(means, correlation * variance)
            if probes is not None:
                self.untrusted |= ((probes - mean) ** 2).mean(
                    axis=0
                ) > _MAX_PROBE_CORRELATION * variance + error**2


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def estimate(design: Design, moments: Moments, probes: Moments | None) -> Scan:
    """Both arrays are shaped (blocks, lattices). `probes` are those of the design's `probe`."""
    estimator = _Estimator(design, moments, probes)
    estimator.add_thermal_averages()
    if design.params.model._lattice:
        estimator.add_order_parameter(
            ("staggered", "staggered_squared"), 1, {"staggered_magnetization": 0}
        )
    if design.replicas > 1:
        estimator.add_order_parameter(
            ("q_squared", "q_fourth"), 2, {"overlap_squared": 0, "overlap_binder": 2}
        )
    if design.params.exchange_every:
        estimator.add_exchange_rates()
    estimator.test_equilibrium()
    parts = estimator.parts | {"trusted": ~estimator.untrusted}
    return Scan(**{name: np.array(part) for name, part in parts.items()})
