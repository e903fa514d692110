"""An equation with its medium, in the form that the core takes."""

import math
import threading
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._dispatch import Call
from gpukit._locks import with_lock
from gpukit._places import (
    NO_GPU,
    Dispatch,
    Operand,
    dispatch_to,
    kept_at_work,
    on_host,
    place_of,
)
from gpukit.poisson._copies import dense_copy, moved
from gpukit.poisson._layout import Layout, Values
from gpukit.poisson._medium import (
    MAX_COEFFICIENT,
    Faces,
    Medium,
    PerAxis,
    check_range,
    has_array,
    named_arrays,
    read_medium,
)
from gpukit.poisson._options import Equation, choose_method, read_equation
from gpukit.poisson._sides import Sides, as_boundary, read_sides

_MAX_POINTS = 2**56  # So that the bytes of a dozen grids can be counted.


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


def _grid_of(equation: Equation, medium: Medium, largest_shift: float) -> "_core.poisson.Grid":
    """`medium` has a number in the place of each array, as the core's grid.h says."""
    numbers: Any = medium
    coefficients = numbers.along_axes or (numbers.coefficient,) * len(equation.shape)
    # The potential that free space gives around the grid is a Dirichlet value.
    conditions = (
        ("Dirichlet",) * len(equation.conditions) if equation.is_open else equation.conditions
    )
    axes: list[_core.poisson.Axis] = [
        {
            "length": equation.shape[axis],
            "spacing": equation.spacing[axis],
            "least_width": 1.0 if widths is None else widths.min() / equation.spacing[axis],
            "coefficient": coefficients[axis] or max(coefficients) or 1.0,  # It sets a scale.
            "conditions": conditions[2 * axis : 2 * axis + 2],
            "transfers": numbers.transfers[2 * axis : 2 * axis + 2],
        }
        for axis, widths in enumerate(equation.widths)
    ]
    return {
        "axes": tuple(axes),
        "cell_centred": equation.grid == "cell" and not equation.is_open,
        "is_general": False,
        "coefficients_on_faces": medium.on_faces,
        "shift": numbers.shift,
        "largest_shift": largest_shift,
    }


def _with_values(medium: Medium, coefficient: float, values: list[Any]) -> Medium:
    """`values` are in the order of `named_arrays`."""
    end = 1 + len(medium.along_axes)
    return Medium(
        coefficient, tuple(values[1:end]), medium.on_faces, values[0], tuple(values[end:]), None
    )


def _copy_checked(
    dispatch: Dispatch, name: str, kind: str, values: Values
) -> "_core.poisson.Property":
    if isinstance(values, float):
        return {"values": values, "least": values, "largest": values}
    copied = _core.poisson.copy_property(dispatch, values)
    if copied["largest"] == math.inf:
        check_range(name, kind, values)
        raise ValueError(f"{name} changed while it was read")
    return copied


def map_properties(
    properties: "_core.poisson.Properties", function: Callable[[Values], Values]
) -> "_core.poisson.Properties":
    """Applies `function` to all that lie over the grid, its faces or its sides."""
    return {
        "resistivity": function(properties["resistivity"]),
        "shifts": function(properties["shifts"]),
        "axes": tuple(
            axis
            | {
                "coefficients": function(axis["coefficients"]),
                "transfers": tuple(map(function, axis["transfers"])),
            }
            for axis in properties["axes"]
        ),
    }


class Domain:
    """Its first use checks the medium's arrays, and makes float64 copies of its own.

    An array `coefficient` and `fixed` become one, the resistivity. That is 1 / coefficient, and 0
    at a fixed point. Where a method needs none, it is just 1.0.
    """

    def __init__(self, equation: Equation, medium: Medium, method: str) -> None:
        self.equation, self.medium, self.has_fixed = equation, medium, medium.fixed is not None
        self.statistics: _core.poisson.Statistics = {
            "mean_coefficient": 1.0,
            "insulators": 0,
            "fixed_points": 0,
            "has_closed_faces": False,
        }
        self.grid: _core.poisson.Grid
        self._needs_resistivity = method == "multigrid" or self.has_fixed
        self._properties: dict[int, _core.poisson.Properties] = {}  # For each place.
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Domain":
        """It never changes, and `dataclasses.asdict` of a solution could not copy its lock."""
        return self

    def _copy_general_arrays(self, dispatch: Dispatch) -> tuple[Medium, "_core.poisson.Properties"]:
        """Also makes `grid`."""
        equation, given = self.equation, self.medium
        constant = given.coefficient if isinstance(given.coefficient, float) else 1.0
        copies = [_copy_checked(dispatch, *named) for named in named_arrays(given)]
        own = _with_values(given, constant, [each["values"] for each in copies])
        numbers = [copies[0]["least"], *(each["largest"] for each in copies[1:])]
        self.grid = _grid_of(equation, _with_values(given, constant, numbers), copies[0]["largest"])
        self.grid["is_general"] = True
        self.statistics["has_closed_faces"] = any(
            each["least"] == 0 for each in copies[1 : 1 + len(own.along_axes)]
        )
        axes: list[_core.poisson.AxisProperties] = [
            {
                "widths": dense_copy(
                    dispatch,
                    np.ones(equation.shape[axis]) if widths is None else widths / widths.max(),
                ),
                "coefficients": own.along_axes[axis] if own.along_axes else 1.0,
                "transfers": own.transfers[2 * axis : 2 * axis + 2],
            }
            for axis, widths in enumerate(equation.widths)
        ]
        return own, {"resistivity": 1.0, "shifts": own.shift, "axes": tuple(axes)}

    def _make_resistivity(
        self, dispatch: Dispatch, properties: "_core.poisson.Properties"
    ) -> Operand:
        grid, medium = self.grid, self.medium
        if not has_array(medium.along_axes):
            # Each point is read alone, so they go as one row: short rows are slow on the CPU.
            axis, points = grid["axes"][0], math.prod(self.equation.shape)
            row = axis | {"length": 1}, axis | {"length": points}
            grid = grid | {"axes": row, "is_general": False}
        try:
            made = _core.poisson.make_resistivity(
                dispatch,
                grid,
                properties,
                1.0 if isinstance(medium.coefficient, float) else medium.coefficient,
                0.0 if medium.fixed is None else medium.fixed,
            )
        except ValueError:
            check_range("coefficient", "coefficient", medium.coefficient)
            raise
        for name in ("mean_coefficient", "insulators", "fixed_points"):
            self.statistics[name] = made[name]
        return made["values"]

    def _read(self, dispatch: Dispatch) -> "_core.poisson.Properties":
        given = self.medium
        if self.equation.general_axes or has_array((given.shift, *given.along_axes)):
            own, properties = self._copy_general_arrays(dispatch)
        else:
            constant = given.coefficient if isinstance(given.coefficient, float) else 1.0
            own = given._replace(coefficient=constant, fixed=None)
            self.grid = _grid_of(self.equation, own, cast(float, own.shift))
            properties = {"resistivity": 1.0, "shifts": 0.0, "axes": ()}
        if self._needs_resistivity:
            properties["resistivity"] = self._make_resistivity(dispatch, properties)
        self._properties[place_of(dispatch)], self.medium = properties, own
        return properties

    def _properties_at(self, dispatch: Dispatch) -> "_core.poisson.Properties":
        if not self._properties:
            return self._read(kept_at_work(dispatch))
        place = place_of(dispatch)
        copies = map_properties(next(iter(self._properties.values())), partial(moved, place=place))
        for axis in copies["axes"]:
            axis["widths"] = moved(axis["widths"], place)
        return self._properties.setdefault(place, copies)

    def properties(self, dispatch: Dispatch) -> "_core.poisson.Properties":
        """On the back end that does the work. `grid` and `statistics` are valid after this."""
        return self._properties.get(place_of(dispatch)) or with_lock(
            self._lock, partial(self._properties_at, dispatch), "a medium that is being read"
        )

    def resistivity_on_host(self) -> NDArray[np.float64]:
        values, shape = self.properties(dispatch_to(NO_GPU))["resistivity"], self.equation.shape
        if isinstance(values, float):
            return np.broadcast_to(values, shape)
        return on_host(values).reshape(shape)

    @cached_property
    def _arrays_in_use(self) -> WeakValueDictionary[str, NDArray[Any]]:
        """So that a pickle of many solutions holds each array once."""
        return WeakValueDictionary()

    def _shared(self, name: str, values: Any) -> Any:
        if values is None or isinstance(values, float):
            return values
        return self._arrays_in_use.setdefault(name, on_host(values))

    def arguments(self, side_values: tuple[Values, ...], layout: Layout) -> dict[str, Any]:
        """Those of `solve` that make this domain. Arrays are on the host."""
        equation, medium = self.equation, self.medium
        arrays = {"coefficient": medium.coefficient, "fixed": medium.fixed}
        if self._properties and self._needs_resistivity:
            constant = cast(float, self.medium.coefficient)
            arrays = split_resistivity(self.resistivity_on_host(), constant, self.has_fixed)
        if medium.along_axes:
            along = (
                self._shared(f"axis {i}", values) for i, values in enumerate(medium.along_axes)
            )
            coefficient = (Faces if medium.on_faces else PerAxis)(*along)
        else:
            coefficient = self._shared("coefficient", arrays["coefficient"])
        return {
            "boundary": as_boundary(
                Sides(equation.conditions, side_values, medium.transfers), layout
            ),
            "spacing": tuple(
                h if widths is None else widths
                for h, widths in zip(equation.spacing, equation.widths, strict=True)
            ),
            "grid": equation.grid,
            "shift": self._shared("shift", medium.shift),
            "coefficient": coefficient,
            "fixed": self._shared("fixed", arrays["fixed"]),
        }


def read_domain(
    call: Call, layout: Layout, arguments: Mapping[str, Any], method: Any
) -> tuple[Domain, str, tuple[Values, ...]]:
    """The inverse of `Domain.arguments`. It also gives the method, and the sides' values."""
    shape = layout.grid_shape
    sides = read_sides(arguments["boundary"], layout, call.input)
    if (points := math.prod(max(length, 1) for length in shape)) > _MAX_POINTS:
        raise MemoryError(f"a grid of shape {shape} needs at least {8 * points} bytes")
    medium = read_medium(
        shape,
        call.input,
        coefficient=arguments["coefficient"],
        shift=arguments["shift"],
        transfers=sides.transfers,
        fixed=arguments["fixed"],
    )
    equation = read_equation(shape, sides.conditions, arguments["grid"], arguments["spacing"])
    method = choose_method(method, equation, medium)
    return Domain(equation, medium, method), method, sides.values
