"""The temperatures of annealing, given or found from the model.

The default follows the energies that flips cost in the model's local minima, which a short quench
finds. A spin whose flip costs g freezes between about T = g / 2 and g / 10, and sweeps are spent at
each temperature by how many spins freeze there. So weights of any size need no tuning, and nor does
an objective that is hidden beside far larger penalties.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._terms import Floats, Terms
from gpukit.ising._monte_carlo._parameters import check_temperature

PILOT_READS, PILOT_SEED = 2, 0
_LEAST_GAP = 2.0**-28  # Of the largest strength of a site. Less than that may be rounding.
_STEPS_PER_OCTAVE = 8

import os

_PEAK = float(os.environ.get("PEAK", 5))  # g / T
_WIDTH = float(os.environ.get("WIDTH", 0.5))  # In octaves.
_POWER = float(os.environ.get("POWER", 1))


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
    return (np.geomspace if cold > 0 else np.linspace)(cold, hot, sweeps)[::-1].copy()


def pilot_temperatures(strength: float) -> Floats:
    """They halve through every scale that the engine can resolve."""
    return np.append(np.ldexp(strength, -np.arange(30)), np.zeros(2))


def flip_costs(terms: Terms, spins: NDArray[np.int8]) -> Floats:
    """For spins shaped (samples, reads, sites): the sizes of the costs that are not 0."""
    first, second = terms.ends.T
    costs = []
    for couplings, fields, strengths, reads in zip(
        terms.couplings, terms.fields, terms.site_strengths(), spins, strict=True
    ):
        for read in reads:
            sizes = 2 * abs(
                fields + terms.sums_at_sites(couplings * read[second], couplings * read[first])
            )
            costs.append(sizes[sizes > _LEAST_GAP * strengths.max()])
    return np.concatenate(costs)


def default_temperatures(costs: Floats, sweeps: int) -> Floats:
    if costs.size == 0:
        return np.zeros(sweeps)
    largest, reach = costs.max(), round(3 * _WIDTH * _STEPS_PER_OCTAVE)
    counts = np.bincount(np.rint(np.log2(largest / costs) * _STEPS_PER_OCTAVE).astype(int))
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (_WIDTH * _STEPS_PER_OCTAVE)) ** 2)
    spent = np.append(0, np.cumsum(np.convolve(counts, bell) ** _POWER))
    quench = min(1 + sweeps // 100, 8)
    times = (np.arange(sweeps - quench) + 0.5) / max(sweeps - quench, 1) * spent[-1]
    steps = np.interp(times, spent, np.arange(len(spent))) - reach - 0.5
    return np.append(largest / _PEAK * np.exp2(-steps / _STEPS_PER_OCTAVE), np.zeros(quench))
