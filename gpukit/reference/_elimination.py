"""Gaussian elimination of a network of conductances, with no subtraction.

The matrix is held as the conductances between points and each point's row sum, its conductance to
known values. Eliminating a point only adds to those, and a pivot is their sum (Grassmann, Taksar
and Heyman). So a poor conductor beside a good one keeps its digits at any contrast. The order is
nested dissection: two halves, and then the points that separate them, as one dense block.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_SMALL_BLOCK = 48


def _inverse_factor(conductances: Array, row_sums: Array) -> Array:
    """R, where `R.T @ R` is a dense block's inverse. The diagonal of `conductances` is not read.

    The last point of a floating piece has a pivot of exactly 0, and is held at 0.
    """
    size = len(row_sums)
    if size <= _SMALL_BLOCK:
        rows, pivots = np.column_stack([conductances, row_sums, np.eye(size)]), np.zeros(size)
        for at, row in enumerate(rows):
            pivots[at] = row[at + 1 : size + 1].sum() or np.inf
            rows[at + 1 :] += row[at + 1 : size, None] / pivots[at] * row
        return np.asarray(rows[:, size + 1 :] / np.sqrt(pivots)[:, None])
    first, rest = slice(size // 2), slice(size // 2, size)
    between, factor = conductances[first, rest], np.zeros((size, size))
    top = _inverse_factor(conductances[first, first], row_sums[first] + between.sum(1))
    coupling = top @ between
    bottom = _inverse_factor(
        conductances[rest, rest] + coupling.T @ coupling,
        row_sums[rest] + top @ row_sums[first] @ coupling,
    )
    factor[first, first], factor[rest, rest] = top, bottom
    factor[rest, first] = bottom @ coupling.T @ top
    return factor


class _Block(NamedTuple):
    points: Array
    border: Array  # The points, eliminated later, that these are joined to.
    factor: Array
    coupling: Array  # `factor` times the conductances to the border.


class Elimination:
    """The factors for the `free` points of a grid, whose points are numbered in C order.

    `neighbours` and `conductances` have a row for each point, and a column for each of its faces.
    """

    def __init__(
        self, free: Array, neighbours: Array, conductances: Array, row_sums: Array
    ) -> None:
        self._coordinates = np.indices(free.shape).reshape(free.ndim, -1)
        self._neighbours, self._conductances = neighbours, conductances
        self._row_sums, self._remains = row_sums.flatten(), free.flatten()
        self._places = np.zeros(free.size, int)
        self._blocks: list[_Block] = []
        self._dissect(np.flatnonzero(free))

    def _dissect(self, points: Array) -> tuple[Array, Array]:
        """Eliminates points. Returns their border, and the conductances that it gains."""
        if len(points) <= _SMALL_BLOCK:
            return self._eliminate(points, [])
        along = self._coordinates[np.ptp(self._coordinates[:, points], axis=1).argmax()]
        middle = (along[points].min() + along[points].max()) // 2
        low, high = points[along[points] <= middle], points[along[points] > middle]
        separates = ((along[self._neighbours[low]] > middle) & (self._conductances[low] > 0)).any(1)
        halves = [self._dissect(low[~separates]), self._dissect(high)]
        return self._eliminate(low[separates], halves)

    def _eliminate(self, points: Array, halves: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        neighbours, own = self._neighbours[points], self._conductances[points]
        joined = (own > 0) & self._remains[neighbours]
        self._remains[points] = False
        near = np.unique(np.concatenate([neighbours[joined], *(border for border, _ in halves)]))
        border, size = near[self._remains[near]], len(points)

        places = self._places
        places[np.append(points, border)] = np.arange(size + len(border))
        front = np.zeros((size + len(border),) * 2)
        np.add.at(front, (joined.nonzero()[0], places[neighbours[joined]]), own[joined])
        for its_border, added in halves:
            front[np.ix_(places[its_border], places[its_border])] += added

        outward, row_sums = front[:size, size:], self._row_sums[points]
        factor = _inverse_factor(front[:size, :size], row_sums + outward.sum(1))
        coupling = factor @ outward
        self._row_sums[border] += factor @ row_sums @ coupling
        self._blocks.append(_Block(points, border, factor, coupling))
        return border, front[size:, size:] + coupling.T @ coupling

    def solve(self, source: Array) -> Array:
        reduced, u = source.flatten(), np.zeros(source.size)
        for points, border, factor, coupling in self._blocks:
            reduced[points] = factor @ reduced[points]
            reduced[border] += reduced[points] @ coupling
        for points, border, factor, coupling in reversed(self._blocks):
            u[points] = (reduced[points] + coupling @ u[border]) @ factor
        return u.reshape(source.shape)
