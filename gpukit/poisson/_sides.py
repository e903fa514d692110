"""Boundary conditions, and the forms that `boundary=` takes."""

import dataclasses
import math
import numbers
from typing import Any, NamedTuple

from gpukit._arrays import Cut, view_part
from gpukit._messages import brief
from gpukit._places import Operand, on_host
from gpukit.poisson._layout import Layout, Values, real_values
from gpukit.poisson._medium import MAX_COEFFICIENT, Reader


@dataclasses.dataclass(frozen=True)
class Dirichlet:
    """A side on which u is given.

    Parameters
    ----------
    value : float or array_like
        A number, or an array shaped like the grid or like `rhs`, without the axis across the side.
    """

    value: Any = 0.0


@dataclasses.dataclass(frozen=True)
class Neumann:
    """A side on which the outward derivative of u is given.

    Parameters
    ----------
    value : float or array_like
        A number, or an array shaped like the grid or like `rhs`, without the axis across the side.
    """

    value: Any = 0.0


@dataclasses.dataclass(frozen=True)
class Robin:
    """A side that gives off ``transfer * (u - ambient)`` for each unit of area, as by convection.

    That is ``-coefficient * du/dn``. The side lies where a Neumann side would.

    Parameters
    ----------
    transfer : float or array_like
        At least 0, which closes the side. A number, or an array shaped like the grid without the
        axis across the side.
    ambient : float or array_like
        A number, or an array shaped like the grid or like `rhs`, without that axis.

    Examples
    --------
    A wall of unit resistance, and a film of as much:

    >>> import numpy as np
    >>> from gpukit import poisson
    >>> sides = [(poisson.Dirichlet(30), poisson.Robin(1, ambient=10)), poisson.Neumann()]
    >>> wall = poisson.solve(np.zeros((8, 8)), boundary=sides, spacing=1 / 8, grid="cell")
    >>> round(wall.side_flux(0, "high"), 10)
    10.0
    """

    transfer: Any
    ambient: Any = 0.0


class Sides(NamedTuple):
    """The low and then the high side of each axis in turn."""

    conditions: tuple[str, ...]
    values: tuple[Values, ...]
    transfers: tuple[Values, ...]  # 0 but on a Robin side.


_CONDITIONS = (Dirichlet, Neumann, Robin)
_FORMS = "Dirichlet(value), Neumann(value) or Robin(transfer, ambient)"


def _is_condition(entry: object) -> bool:
    return entry is None or isinstance(entry, (*_CONDITIONS, str, type, dict))


def _is_side_value(side: object, dimensions: int) -> bool:
    """A 3D ring of three planes can be a list of 2D arrays, so only 2D sides are told from it."""
    return isinstance(side, numbers.Number) or (dimensions == 2 and hasattr(side, "shape"))


def _lists_conditions(boundary: object, dimensions: int) -> bool:
    """Nested lists of numbers are a ring, unless they look like an entry for each axis."""
    if not isinstance(boundary, list | tuple):
        return False
    entries = [entry if isinstance(entry, list | tuple) else [entry] for entry in boundary]
    if any(_is_condition(side) for entry in entries for side in entry):
        return True
    return len(entries) == dimensions and all(
        len(entry) <= 2 and all(_is_side_value(side, dimensions) for side in entry)
        for entry in entries
    )


def _check_side(side: object, allowed: str) -> None:
    if isinstance(side, _CONDITIONS):
        return
    if isinstance(side, str) and side == "open":
        raise ValueError('"open" is for all sides at once: pass boundary="open", and no list')
    if isinstance(side, numbers.Number):
        raise TypeError(
            f"boundary lists the bare number {brief(side)}, which is ambiguous: "
            f"write Dirichlet({brief(side)}) or Neumann({brief(side)})"
        )
    if hasattr(side, "shape"):
        raise TypeError("boundary lists a bare array: write Dirichlet(array) or Neumann(array)")
    error = ValueError if isinstance(side, str) else TypeError
    raise error(f"boundary has {brief(side)} where it needs {allowed}")


def _pair(entry: Any) -> tuple[Any, Any]:
    if isinstance(entry, list | tuple) and len(entry) == 2:
        for side in entry:
            _check_side(side, f'{_FORMS}; "periodic" is for a whole axis')
        return entry[0], entry[1]
    if not (isinstance(entry, str) and entry == "periodic"):
        _check_side(entry, f'{_FORMS}, a (low, high) pair of those, "periodic" or "open"')
    return entry, entry


def inside_ring(ring: Operand, dimensions: int) -> tuple[Cut, ...]:
    """For an array whose batch is first."""
    first = ring.ndim - dimensions
    return tuple(
        Cut(axis=axis, start=0, length=length)
        if axis < first
        else Cut(axis=axis, start=1, length=length - 2)
        for axis, length in enumerate(ring.shape)
    )


def ring_sides(ring: Operand, dimensions: int) -> tuple[Operand, ...]:
    """Views, which keep the axis across the side."""
    inside = inside_ring(ring, dimensions)
    return tuple(
        view_part(
            ring, (*inside[:axis], Cut(axis=axis, start=start, length=1), *inside[axis + 1 :])
        )
        for axis in range(ring.ndim - dimensions, ring.ndim)
        for start in (0, ring.shape[axis] - 1)
    )


def listed_sides(boundary: Any, dimensions: int) -> list[Any] | None:
    """The user's condition for each side, or None for a number or a ring."""
    if isinstance(boundary, str) and boundary == "open":
        return [boundary] * 2 * dimensions
    if _is_condition(boundary):
        boundary = [boundary] * dimensions
    if not _lists_conditions(boundary, dimensions):
        return None
    if len(boundary) != dimensions:
        raise ValueError(
            f"boundary has {len(boundary)} entries, but needs one for each of the {dimensions} "
            "spatial axes: give an axis's two sides as a (low, high) pair"
        )
    is_pair = isinstance(boundary, tuple) and dimensions == 2
    if is_pair and all(type(side) in _CONDITIONS for side in boundary):
        raise TypeError(
            "boundary is a (low, high) pair, but needs a list with an entry for each axis: write "
            "[(low, high), (low, high)], or [first axis, second axis]"
        )
    return [side for entry in boundary for side in _pair(entry)]


def _read_transfer(where: str, transfer: Any, side: Layout, read: Reader) -> Values:
    name = f"the transfer {where}"
    values = real_values(name, read(name, transfer))
    if isinstance(values, float) and not 0 <= values <= MAX_COEFFICIENT:
        raise ValueError(
            f"{name} must be from 0, a closed side, to {MAX_COEFFICIENT:g}, not {values}: what "
            "leaves is transfer * (u - ambient), so it is positive on low and high sides alike"
        )
    if not isinstance(values, float) and values.shape != side.grid_shape:
        raise ValueError(
            f"{name} has shape {values.shape}, but must be a number or have shape "
            f"{side.grid_shape}, which all members of a batch share"
        )
    return values


def _read_side(side: Any, number: int, layout: Layout, read: Reader) -> tuple[str, Values, Values]:
    if isinstance(side, str):
        return side, 0.0, 0.0
    where = f"on the {('low', 'high')[number % 2]} side of axis {layout.axes[number // 2]}"
    name, across = f"the boundary value {where}", layout.side_across(number // 2)
    is_robin = isinstance(side, Robin)
    value = real_values(name, read(name, side.ambient if is_robin else side.value))
    return (
        next(kind.__name__ for kind in _CONDITIONS if isinstance(side, kind)),
        across.arrange(name, value),
        _read_transfer(where, side.transfer, across, read) if is_robin else 0.0,
    )


def read_sides(boundary: Any, layout: Layout, read: Reader) -> Sides:
    """What is returned views the user's arrays."""
    dimensions = len(layout.axes)
    if (listed := listed_sides(boundary, dimensions)) is not None:
        each = [_read_side(side, number, layout, read) for number, side in enumerate(listed)]
        return Sides(*zip(*each, strict=True))
    ring = real_values("boundary", read("boundary", boundary))
    ring = layout.with_ring().arrange("boundary", ring, ", two larger on each spatial axis")
    values = (ring,) * 2 * dimensions if isinstance(ring, float) else ring_sides(ring, dimensions)
    return Sides(("Dirichlet",) * 2 * dimensions, values, (0.0,) * 2 * dimensions)


def _as_given(values: Values, side: Layout) -> Any:
    if isinstance(values, float):
        return values
    array = on_host(values)
    if array.size == math.prod(side.grid_shape):
        return array.reshape(side.grid_shape)
    return side.batch_in_place(array.reshape([side.shape[axis] for axis in side.order]))


def as_boundary(sides: Sides, layout: Layout) -> list[Any] | str:
    """The inverse of `read_sides`: an entry for each axis, with any arrays on the host."""
    if sides.conditions[0] == "open":
        return "open"

    def condition(number: int) -> Any:
        side, name = layout.side_across(number // 2), sides.conditions[number]
        value = _as_given(sides.values[number], side)
        if name == "Robin":
            return Robin(_as_given(sides.transfers[number], side), value)
        return {"Dirichlet": Dirichlet, "Neumann": Neumann}[name](value)

    return [
        "periodic" if sides.conditions[low] == "periodic" else (condition(low), condition(low + 1))
        for low in range(0, len(sides.conditions), 2)
    ]
