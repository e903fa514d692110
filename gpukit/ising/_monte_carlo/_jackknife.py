"""The jackknife over blocks of successive measurements.

If q_i is a quantity without block i of n, its variance is (n - 1) / n * sum((q_i - mean)^2).
The error is then widened for skewness, and for excitations that the run may have missed.
"""

from collections.abc import Callable, Iterable

import numpy as np

from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo._excitations import Excitation

# The rule of three: what was not seen in n trials may have a chance of up to 3 / n.
_UNSEEN_EVENTS = 3
_WELL_SAMPLED_EVENTS = 100


def missed_measurements(excitation: Excitation, measurements: Floats, every: float) -> Floats:
    """How many more of the measurements could rightly have shown the excitation.

    If it came often, the jackknife has allowed for how long it lasts.
    """
    expected = np.minimum(excitation.weight, 1) * measurements
    lasts = np.maximum(excitation.lifetime / every, 1)
    is_rare = expected < _WELL_SAMPLED_EVENTS * lasts
    missed: Floats = np.minimum(expected, _UNSEEN_EVENTS * np.where(is_rare, lasts, 1))
    return missed


class Jackknife:
    """`sums` is shaped (terms, blocks, ...), and its first term counts the measurements.

    `quantities` takes totals of the terms, and gives a row for each quantity.
    """

    def __init__(self, sums: Floats, quantities: Callable[[Floats], Floats]) -> None:
        self._totals, self._quantities, self._blocks = sums.sum(axis=1), quantities, sums.shape[1]
        self.measurements: Floats = self._totals[0]
        self.values = quantities(self._totals)
        left_out = quantities(self._totals[:, None] - sums)
        deviations = left_out - left_out[:, :1]
        deviations -= deviations.mean(axis=1, keepdims=True)
        largest = abs(deviations).max(axis=1)
        deviations /= np.where(largest > 0, largest, 1)[:, None]  # Their cubes could overflow.
        squares = deviations**2
        total = squares.sum(axis=1)
        self._skewness = np.nan_to_num((squares * deviations).sum(axis=1) / total**1.5)
        self.standard_errors: Floats = largest * np.sqrt(total * (1 - 1 / self._blocks))

    def largest_change(self, missed: Iterable[Floats]) -> Floats:
        """Each of `missed` is what one kind of excitation could have added to the totals."""
        change = np.zeros_like(self.values)
        for terms in missed:
            change = np.fmax(change, abs(self._quantities(self._totals + terms) - self.values))
        return change

    def errors(self, unseen: Floats) -> Floats:
        """`unseen` is the `largest_change`."""
        # A run that saw too few rare events has too low a value and too small an error at once. To
        # first order in the skewness, the factor moves the 3-sigma point back to where it belongs.
        errors: Floats = np.hypot(self.standard_errors * (1 + abs(self._skewness)), unseen)
        if self._blocks > 1:  # Binder's ratio may rest on one block alone.
            errors[np.isnan(errors) & ~np.isnan(self.values)] = np.inf
        return errors
