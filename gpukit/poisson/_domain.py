"""An equation with its medium, in the form that the core takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arrays import Operand, gpu_of, on_host
from gpukit._core import DeviceArray
from gpukit._dispatch import NO_GPU, Plan
from gpukit.poisson._layout import Layout, Values
from gpukit.poisson._options import Equation, check_coefficient
from gpukit.poisson._sides import CONDITIONS


def place_of(plan: Plan) -> int:
    """The GPU that does the work, or NO_GPU."""
    return plan[0] if plan[1] else NO_GPU


def plan_on(place: int) -> Plan:
    return place, place != NO_GPU, place != NO_GPU, None


def _home(array: Operand) -> int:
    return gpu_of(array) if isinstance(array, DeviceArray) else NO_GPU


def copied(values: Values, place: int) -> Values:
    if isinstance(values, float):
        return values
    if _home(values) not in (NO_GPU, place):
        values = on_host(values)
    array: Operand = _core.copy(plan_on(place), values, None)
    return array


def moved(values: Values, place: int) -> Values:
    return values if isinstance(values, float) or _home(values) == place else copied(values, place)


def with_batch_in_place(result: Operand, layout: Layout) -> Operand:
    view = layout.batch_in_place(result)
    dense: Operand = result if view is result else _core.copy(plan_on(_home(result)), view, None)
    return dense


class Domain:
    """The medium is the core's own copy of `coefficient` and `fixed`, or 1.0 for a plain box."""

    def __init__(self, equation: Equation, medium: Values = 1.0, census: Any = (1.0, 0, 0)) -> None:
        self.equation, self.census = equation, census
        self._medium = medium
        self._copies: dict[int, Values] = {}
        missing = 3 - len(equation.shape)
        numbers = (0, 0) * missing + tuple(map(CONDITIONS.index, equation.conditions))
        self.grid = (
            missing,
            (1,) * missing + equation.shape,
            (numbers[:2], numbers[2:4], numbers[4:]),
            equation.grid == "cell",
            (1.0,) * missing + equation.spacing,
            equation.coefficient,
            equation.shift,
        )

    def filled(self, plan: Plan, coefficient: Values, fixed: Operand | None) -> "Domain":
        given = (
            1.0 if isinstance(coefficient, float) else coefficient,
            0.0 if fixed is None else fixed,
        )
        try:
            medium, census = _core.poisson_medium((*plan[:2], plan[1], None), self.grid, *given)
        except ValueError:
            check_coefficient(coefficient)
            raise
        return Domain(self.equation, medium, census)

    def medium(self, place: int) -> Values:
        if place not in self._copies:
            self._copies[place] = moved(self._medium, place)
        return self._copies[place]

    def medium_on_host(self) -> NDArray[np.float64]:
        """1 / coefficient over the grid, and 0 where a point is fixed."""
        medium, shape = self.medium(NO_GPU), self.equation.shape
        if isinstance(medium, float):
            return np.broadcast_to(medium, shape)
        return on_host(medium).reshape(shape)

    def arrays(
        self, plan: Plan, values: Operand, fixed: Values, sides: tuple[Values, ...] = ()
    ) -> "_core._PoissonArrays":
        place = place_of(plan)
        padded = (0.0,) * (6 - len(sides)) + tuple(moved(side, place) for side in sides)
        return self.medium(place), values, fixed, padded

    def state(self) -> dict[str, Any]:
        """For pickles, which must name no private class and need no GPU."""
        medium = moved(self._medium, NO_GPU)
        return {**self.equation._asdict(), "medium": medium, "census": self.census}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Domain":
        equation = Equation(*(state[name] for name in Equation._fields))
        return Domain(equation, state["medium"], state["census"])
