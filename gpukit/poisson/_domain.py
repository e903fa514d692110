"""An equation with its coefficient and fixed points, in the form that the core takes."""

import math
from copy import copy
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._core import DeviceArray
from gpukit._dispatch import Call
from gpukit._places import (
    NO_GPU,
    Dispatch,
    Operand,
    copy_to,
    dispatch_to,
    home_of,
    on_host,
    place_of,
)
from gpukit.poisson._layout import Layout, Values
from gpukit.poisson._options import (
    MAX_COEFFICIENT,
    Equation,
    check_coefficient,
    choose_method,
    read_coefficient,
    read_equation,
)

_MAX_POINTS = 2**56  # So that the bytes of a dozen grids can be counted.


class Replicated:
    """Values that the user cannot change, and their copies on each back end that has used them."""

    def __init__(self, values: tuple[Values, ...]) -> None:
        self.values = values
        self._copies: dict[int, tuple[Values, ...]] = {}

    @staticmethod
    def copy_of(values: tuple[Values, ...]) -> "Replicated":
        return Replicated(
            tuple(copy_to(home_of(v), v) if isinstance(v, DeviceArray) else copy(v) for v in values)
        )

    def on(self, place: int) -> tuple[Values, ...]:
        if place not in self._copies:
            self._copies[place] = tuple(
                v if isinstance(v, float) or home_of(v) == place else copy_to(place, v)
                for v in self.values
            )
        return self._copies[place]


def dense_copy(dispatch: Dispatch, view: Operand) -> Operand:
    """Of a view of the result of a call that had this `dispatch`."""
    there = dispatch | {"work_on_gpu": dispatch["result_on_gpu"], "progress": None}
    dense: Operand = _core.copy(there, view, None)
    return dense


def with_batch_in_place(dispatch: Dispatch, result: Operand, layout: Layout) -> Operand:
    """For the result of a call that had this `dispatch`."""
    return result if layout.is_batch_first else dense_copy(dispatch, layout.batch_in_place(result))


def split_resistivity(
    resistivity: NDArray[np.float64], constant: float, has_fixed: bool
) -> dict[str, Any]:
    """`coefficient` and `fixed` arguments that give this resistivity, for a `constant` coefficient.

    1 / (1 / k) may differ from k in its last bit, but has the same reciprocal.
    """
    fixed = resistivity == 0
    with np.errstate(under="ignore"):
        inverse = np.minimum(1 / np.where(fixed, 1, resistivity), MAX_COEFFICIENT)
    return {
        "coefficient": constant if (inverse == 1).all() else inverse,
        "fixed": fixed if has_fixed else None,
    }


class Domain:
    """Its first use turns `coefficient` and `fixed` into one array of its own, the resistivity.

    That is 1 / coefficient, and 0 at a fixed point. Where a method needs none, it is just 1.0.
    """

    def __init__(
        self, equation: Equation, coefficient: Values, fixed: Operand | None, method: str
    ) -> None:
        self.equation, self.has_fixed = equation, fixed is not None
        self.statistics: _core.poisson.Statistics = {
            "mean_coefficient": 1.0,
            "insulators": 0,
            "fixed_points": 0,
        }
        self._resistivity = Replicated((1.0,))
        self._unread = (coefficient, fixed) if method == "multigrid" or self.has_fixed else None
        lows, highs = equation.conditions[::2], equation.conditions[1::2]
        axes = zip(equation.shape, equation.spacing, lows, highs, strict=True)
        self.grid: _core.poisson.Grid = {
            "axes": tuple(
                [{"length": n, "spacing": h, "low": low, "high": high} for n, h, low, high in axes]
            ),
            "cell_centred": equation.grid == "cell",
            "coefficient": equation.coefficient,
            "shift": equation.shift,
        }

    def _read(self, dispatch: Dispatch, coefficient: Values, fixed: Operand | None) -> None:
        # Each point is read alone, so they are given as one row: short rows are slow on the CPU.
        axis, points = self.grid["axes"][0], math.prod(self.equation.shape)
        try:
            made = _core.poisson.make_resistivity(
                dispatch
                | {"result_on_gpu": dispatch["work_on_gpu"], "allocate": None, "progress": None},
                self.grid | {"axes": (axis | {"length": 1}, axis | {"length": points})},
                1.0 if isinstance(coefficient, float) else coefficient,
                0.0 if fixed is None else fixed,
            )
        except ValueError:
            check_coefficient(coefficient)
            raise
        self._resistivity, self.statistics = Replicated((made["values"],)), made["statistics"]
        self._unread = None

    def resistivity(self, dispatch: Dispatch) -> Values:
        """On the back end that does the work. `statistics` are valid after this."""
        if unread := self._unread:
            self._read(dispatch, *unread)
        return self._resistivity.on(place_of(dispatch))[0]

    def resistivity_on_host(self) -> NDArray[np.float64]:
        values, shape = self.resistivity(dispatch_to(NO_GPU)), self.equation.shape
        if isinstance(values, float):
            return np.broadcast_to(values, shape)
        return on_host(values).reshape(shape)

    @cached_property
    def _arrays_in_use(self) -> WeakValueDictionary[str, NDArray[Any]]:
        """So that a pickle of many solutions holds each array once."""
        return WeakValueDictionary()

    def arguments(self) -> dict[str, Any]:
        """Those of `solve` that make this domain, but for `boundary`. Arrays are on the host."""
        equation = self.equation
        if unread := self._unread:
            arrays = {"coefficient": unread[0], "fixed": unread[1]}
        elif isinstance(self._resistivity.values[0], float):
            arrays = {"coefficient": equation.coefficient, "fixed": None}
        else:
            arrays = split_resistivity(
                self.resistivity_on_host(), equation.coefficient, self.has_fixed
            )
            for name, array in arrays.items():
                if isinstance(array, np.ndarray):
                    arrays[name] = self._arrays_in_use.setdefault(name, array)
        return {
            "spacing": equation.spacing,
            "grid": equation.grid,
            "shift": equation.shift,
            **arrays,
        }


def read_domain(
    call: Call,
    shape: tuple[int, ...],
    conditions: tuple[str, ...],
    *,
    spacing: Any,
    grid: str,
    coefficient: Any,
    shift: float,
    fixed: Any,
    method: str,
) -> tuple[Domain, str]:
    """Checks the user's arguments, and also gives the method that they choose."""
    if (points := math.prod(max(length, 1) for length in shape)) > _MAX_POINTS:
        raise MemoryError(f"a grid of shape {shape} needs at least {8 * points} bytes")
    given = None if coefficient is None else call.input("coefficient", coefficient)
    values = read_coefficient(given, shape)
    mask = None if fixed is None else call.input("fixed", fixed)
    equation = read_equation(shape, conditions, grid, spacing, values, shift)
    method = choose_method(method, equation, values, mask)
    return Domain(equation, values, mask, method), method
