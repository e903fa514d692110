"""The temperatures of annealing, given or found from the model.

The default follows the energies that flips cost in the model's local minima, which a short quench
finds. A spin whose flip costs g freezes between about T = g / 2 and g / 10, and sweeps are spent at
each temperature by how many spins freeze there. So weights of any size need no tuning, and nor does
an objective that is hidden beside far larger penalties.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._terms import Floats, Terms
from gpukit.ising._monte_carlo._parameters import check_temperature

PILOT_READS, PILOT_SEED = 2, 0
_LEAST_GAP = 2.0**-28  # Of the largest strength of a site. Less than that may be rounding.
_STEPS_PER_OCTAVE = 8
_FREEZING_RATIO = 5.5  # g / T where a spin's share of the sweeps peaks.
_BELL = np.array([math.comb(64, k) for k in range(20, 45)], float)  # Half an octave is its sigma.


def _rounded(temperatures: Floats) -> Floats:
    """To 24 bits, since the last bits of NumPy's powers differ between machines."""
    fractions, exponents = np.frexp(temperatures)
    return np.ldexp(fractions.astype(np.float32).astype(np.float64), exponents)


def given_temperatures(temperatures: Any, sweeps: int) -> Floats:
    given = check_temperature("temperatures", temperatures)
    if given.shape == (sweeps,):
        return given
    if given.shape != (2,):
        raise ValueError(
            f"temperatures must be a (hot, cold) pair, or one for each of the {sweeps} sweeps, not "
            f"have shape {given.shape}"
        )
    hot, cold = given
    if not cold <= hot < np.inf:
        raise ValueError(
            f"temperatures must be (hot, cold), with hot finite and the larger, not ({hot}, {cold})"
        )
    return _rounded((np.geomspace if cold > 0 else np.linspace)(cold, hot, sweeps)[::-1])


def pilot_temperatures(strength: float) -> Floats:
    """They halve through every scale that the engine can resolve."""
    return np.append(np.ldexp(strength, -np.arange(30)), np.zeros(2))


class FlipCosts(NamedTuple):
    """A histogram of the costs' sizes, in steps of a logarithmic scale down from the largest."""

    largest: float
    counts: NDArray[np.intp]


def flip_costs(terms: Terms, spins: NDArray[np.int8]) -> FlipCosts | None:
    """For spins shaped (samples, reads, sites). Costs of 0 are left out, and may be all."""
    first, second = terms.ends.T
    found = []
    for couplings, fields, strengths, reads in zip(
        terms.couplings, terms.fields, terms.site_strengths(), spins, strict=True
    ):
        for read in reads:
            from_bonds = terms.sums_at_sites(couplings * read[second], couplings * read[first])
            sizes = 2 * abs(fields + from_bonds)
            found.append(sizes[sizes > _LEAST_GAP * strengths.max()])
    if (costs := np.concatenate(found)).size == 0:
        return None
    steps = np.rint((np.log2(costs.max()) - np.log2(costs)) * _STEPS_PER_OCTAVE)
    return FlipCosts(costs.max(), np.bincount(steps.astype(np.intp)))


def default_temperatures(costs: FlipCosts | None, sweeps: int) -> Floats:
    """The last few are 0, so that a read ends in a local minimum."""
    if costs is None:
        return np.zeros(sweeps)
    quench = min(1 + sweeps // 100, 8)
    spent = np.append(0, np.cumsum(np.convolve(costs.counts, _BELL)))
    times = (np.arange(sweeps - quench) + 0.5) / max(sweeps - quench, 1) * spent[-1]
    steps = np.interp(times, spent, np.arange(len(spent))) - len(_BELL) / 2
    falling = costs.largest / _FREEZING_RATIO * np.exp2(-steps / _STEPS_PER_OCTAVE)
    return np.append(_rounded(falling), np.zeros(quench))
