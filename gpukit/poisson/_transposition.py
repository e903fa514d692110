"""On the CPU, a grid with a short last axis is solved with a longer axis moved there.

The CPU's loops are vectorised along the last axis, and pay a fixed price for each row, on every
level of multigrid. The equation treats all axes alike, so the core is given the transposed problem,
and its result is transposed back. A GPU deals out points and not rows, and needs none of this.
"""

import math
from typing import NamedTuple

import numpy as np

from gpukit import _core
from gpukit._arrays import view_transposed
from gpukit._places import NO_GPU, Dispatch, Operand, kept_at_work
from gpukit.poisson._copies import dense_copy
from gpukit.poisson._domain import map_properties
from gpukit.poisson._layout import Values
from gpukit.poisson._options import Equation, Limits
from gpukit.poisson._solution import EXTRA_DIGITS

# What a row adds to a solve. The classic iterations have no entry: they keep their order of points.
_ROW_NANOSECONDS = {"multigrid": 2000, "direct": 250}
# What transposing adds. A point's price is doubled, so that a small gain does not cost memory.
_CALL_NANOSECONDS, _POINT_NANOSECONDS = 20_000, 16


class Transposition(NamedTuple):
    """Axis `i` of the core's grid is axis `order[i]` of the user's, which has this `shape`."""

    shape: tuple[int, ...]
    order: tuple[int, ...]

    def grid(self, grid: "_core.poisson.Grid") -> "_core.poisson.Grid":
        return grid | {"axes": tuple(grid["axes"][axis] for axis in self.order)}

    def properties(
        self, dispatch: Dispatch, properties: "_core.poisson.Properties"
    ) -> "_core.poisson.Properties":
        """Copies, so that no solve has to make them."""
        flat, axes = properties["resistivity"], properties["axes"]
        views = properties | {
            "resistivity": flat.reshape(self.shape) if isinstance(flat, np.ndarray) else flat,
            "axes": tuple(
                axes[axis] | {"transfers": self._with_axis_across(axes[axis]["transfers"], axis)}
                for axis in (self.order if axes else ())
            ),
        }

        def copy(values: Values) -> Values:
            if isinstance(values, float):
                return values
            return dense_copy(kept_at_work(dispatch), view_transposed(values, self.order))

        return map_properties(views, copy)

    @staticmethod
    def _with_axis_across(sides: tuple[Values, ...], axis: int) -> tuple[Values, ...]:
        return tuple(np.expand_dims(s, axis) if isinstance(s, np.ndarray) else s for s in sides)

    def solve(
        self,
        dispatch: Dispatch,
        solver: "_core.poisson.Solver",
        inputs: "_core.poisson.Inputs",
        limits: Limits,
    ) -> "_core.poisson.Solved":
        """The core's `solve`, for a solver and properties that are transposed already."""
        sides = inputs["sides"]
        views = inputs | {
            "rhs": _with_last_axes(inputs["rhs"], self.order),
            "fixed_values": self._over_grid(inputs["fixed_values"]),
            "guess": self._over_grid(inputs["guess"]),
            "estimate": self._over_grid(inputs["estimate"]),
            "sides": tuple(
                self._over_side(sides[2 * axis + end], axis)
                for axis in self.order
                for end in (0, 1)
            ),
        }
        solved = _core.poisson.solve(dispatch, solver, views, limits)
        inverse = tuple(self.order.index(axis) for axis in range(len(self.order)))
        solved["u"] = dense_copy(dispatch, _with_last_axes(solved["u"], inverse))
        for name in EXTRA_DIGITS:
            if (values := solved[name]) is not None:
                solved[name] = _with_last_axes(values, inverse)
        return solved

    def _over_grid(self, values: Values) -> Values:
        return values if isinstance(values, float) else _with_last_axes(values, self.order)

    def _over_side(self, values: Values, across: int) -> Values:
        """A side cut from a ring still has the axis across it, so axes of one point are skipped."""
        along = [axis for axis in self.order if axis != across and self.shape[axis] > 1]
        if isinstance(values, float) or along == sorted(along):
            return values
        order = list(range(values.ndim))
        *_, first, second = (axis for axis in order if values.shape[axis] > 1)
        order[first], order[second] = second, first
        return view_transposed(values, order)


def _with_last_axes(operand: Operand, order: tuple[int, ...]) -> Operand:
    """Reorders the axes after those of any batch."""
    batch = operand.ndim - len(order)
    return view_transposed(operand, [*range(batch), *(batch + axis for axis in order)])


def _levels_halving_only(equation: Equation, axis: int) -> float:
    """Multigrid halves the most finely spaced axis alone, until another catches up."""
    shape, spacing = equation.shape, equation.spacing
    others = [h for other, h in enumerate(spacing) if other != axis and shape[other] > 1]
    return math.log2(max(1, min(shape[axis], min(others, default=math.inf) / spacing[axis])))


def choose_transposition(place: int, method: str, equation: Equation) -> Transposition | None:
    """Batches and threads have no say, since they must not change a result's bits."""
    shape, points = equation.shape, math.prod(equation.shape)
    if place != NO_GPU or method not in _ROW_NANOSECONDS or points == 0:
        return None
    rows = [points / length for length in shape]  # With each axis as the last.
    if method == "multigrid":  # A level that halves only the last axis keeps all its rows.
        rows = [n * (1 + _levels_halving_only(equation, axis)) for axis, n in enumerate(rows)]
    saved = (rows[-1] - min(rows)) * _ROW_NANOSECONDS[method]
    if saved < _CALL_NANOSECONDS + points * _POINT_NANOSECONDS:
        return None
    return Transposition(shape, tuple(sorted(range(len(shape)), key=lambda axis: -rows[axis])))
