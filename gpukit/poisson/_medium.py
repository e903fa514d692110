"""The coefficient, shift, transfers and fixed points, and the forms that they take."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from gpukit._places import Operand
from gpukit.poisson._layout import (
    Values,
    check_everywhere,
    check_grid_shape,
    check_mask,
    has_axes,
    number_in,
    real_values,
)

Reader: TypeAlias = Callable[[str, Any], Operand]  # Takes in one of the user's arrays, by name.

# Between this and its reciprocal, no conductance or ratio of two overflows.
MAX_COEFFICIENT = 1e100

_MEANINGS_OF_ZERO = {"coefficient": ", an insulator,", "shift": "", "transfer": ", a closed side,"}


@dataclasses.dataclass(frozen=True, init=False)
class PerAxis:
    """A coefficient that differs between the axes, as the permeability of layered rock does.

    Parameters
    ----------
    *coefficients : float or array_like
        For each spatial axis, a positive number or an array over the grid. Nothing flows along an
        axis at a point where its array is 0.

    Examples
    --------
    >>> import numpy as np
    >>> from gpukit import poisson
    >>> sides = [(poisson.Dirichlet(1), poisson.Dirichlet(0)), poisson.Neumann()]
    >>> k = poisson.PerAxis(0.1, 5.0)
    >>> flow = poisson.solve(np.zeros((8, 8)), coefficient=k, boundary=sides, grid="cell")
    >>> round(flow.side_flux(0, "high"), 12)
    0.1
    """

    coefficients: tuple[Any, ...]

    def __init__(self, *coefficients: Any) -> None:
        object.__setattr__(self, "coefficients", coefficients)


@dataclasses.dataclass(frozen=True, init=False)
class Faces:
    """A coefficient that is given on the faces between points, and so is not averaged.

    Parameters
    ----------
    *coefficients : float or array_like
        For each spatial axis, a positive number, or an array that is one longer than the grid on
        that axis. Face ``i`` lies before point ``i``, so the first and the last lead to the sides.
        On a periodic axis those two are one face, which takes their mean. A face of 0 is closed.
    """

    coefficients: tuple[Any, ...]

    def __init__(self, *coefficients: Any) -> None:
        object.__setattr__(self, "coefficients", coefficients)


class Medium(NamedTuple):
    """Numbers are checked, and of arrays only the shapes."""

    coefficient: Values  # 1 if it is given along the axes.
    along_axes: tuple[Values, ...]  # Those of `PerAxis` or `Faces`, or none.
    on_faces: bool
    shift: Values
    transfers: tuple[Values, ...]  # For each side, and 0 unless it is Robin.
    fixed: Operand | None

    @property
    def coefficient_varies(self) -> bool:
        return has_array((self.coefficient, *self.along_axes))


def has_array(values: tuple[Values, ...]) -> bool:
    return not set(map(type, values)) <= {float}


def check_range(name: str, kind: str, values: Values) -> None:
    """`kind` is "coefficient", "shift" or "transfer"."""
    rule = f"from 0{_MEANINGS_OF_ZERO[kind]} to {MAX_COEFFICIENT:g}"
    check_everywhere(name, values, rule, lambda k: (k >= 0) & (k <= MAX_COEFFICIENT))


def _read_coefficient(name: str, given: Any, read: Reader) -> Values:
    values = real_values(name, read(name, given))
    if isinstance(values, float):
        return number_in(name, values, 1 / MAX_COEFFICIENT, MAX_COEFFICIENT)
    return values


def _read_along_axes(
    given: PerAxis | Faces, shape: tuple[int, ...], read: Reader
) -> tuple[Values, ...]:
    form = type(given).__name__
    if len(given.coefficients) != len(shape):
        raise ValueError(
            f"{form} has {len(given.coefficients)} arguments, but the grid has {len(shape)} "
            f"spatial axes: give one for each, as in {form}({'kx, ky, kz'[: 4 * len(shape) - 2]})"
        )
    along_axes = []
    for axis, entry in enumerate(given.coefficients):
        name = f"coefficient {axis} of {form}"
        along_axes.append(values := _read_coefficient(name, entry, read))
        if isinstance(values, float):
            continue
        faces = tuple(length + (other == axis) for other, length in enumerate(shape))
        if isinstance(given, PerAxis):
            check_grid_shape(name, values, shape)
        elif values.shape != faces:
            raise ValueError(
                f"{name} has shape {values.shape}, but must have {faces}: give all n + 1 faces of "
                "its axis, with the two sides, or use PerAxis for values at the points"
            )
    return tuple(along_axes)


def _read_shift(shift: Any, shape: tuple[int, ...], read: Reader) -> Values:
    if not has_axes(shift):
        return number_in("shift", shift, 0, MAX_COEFFICIENT)
    values = real_values("shift", read("shift", shift))
    assert not isinstance(values, float)
    check_grid_shape("shift", values, shape)
    return values


def read_medium(
    shape: tuple[int, ...],
    read: Reader,
    *,
    coefficient: Any,
    shift: Any,
    transfers: tuple[Values, ...],
    fixed: Any,
) -> Medium:
    at_points: Values = 1.0
    along_axes: tuple[Values, ...] = ()
    if isinstance(coefficient, PerAxis | Faces):
        along_axes = _read_along_axes(coefficient, shape, read)
    elif coefficient is not None:
        at_points = _read_coefficient("coefficient", coefficient, read)
        if not isinstance(at_points, float):
            if at_points.shape in ((len(shape),), (len(shape), *shape)):
                raise ValueError(
                    f"coefficient has shape {at_points.shape}, but must have the grid's, {shape}: "
                    "for one along each axis, pass PerAxis(*coefficient)"
                )
            check_grid_shape("coefficient", at_points, shape)
    mask = None if fixed is None else read("fixed", fixed)
    if mask is not None:
        check_mask("fixed", mask, shape)
    on_faces = isinstance(coefficient, Faces)
    return Medium(at_points, along_axes, on_faces, _read_shift(shift, shape, read), transfers, mask)


def named_arrays(medium: Medium) -> list[tuple[str, str, Values]]:
    """The shift, the coefficients along the axes and the transfers, as `check_range` takes them."""
    form = "Faces" if medium.on_faces else "PerAxis"
    return [
        ("shift", "shift", medium.shift),
        *(
            (f"{form}.coefficients[{axis}]", "coefficient", values)
            for axis, values in enumerate(medium.along_axes)
        ),
        *(("transfer", "transfer", values) for values in medium.transfers),
    ]
