"""The checked description of an equation and of how to solve it, which the references share."""

import itertools
import math
import sys
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import nonnegative_number, one_of, whole_number
from gpukit._arrays import as_operand, host_if_array, real_array
from gpukit._messages import brief
from gpukit._places import on_host
from gpukit.poisson._green import MAX_LENGTH
from gpukit.poisson._layout import Values, check_everywhere, has_axes, number_in
from gpukit.poisson._medium import Medium, has_array

CLASSIC_METHODS = ("jacobi", "gauss_seidel", "red_black", "sor", "block_jacobi")
_METHODS = ("auto", "direct", "multigrid", *CLASSIC_METHODS)

_MAX_SPACING = 1e50  # Between this and its reciprocal, no conductance or ratio of two overflows.
_MAX_STRETCH = 1e8  # Of an axis's widths. Beyond it, multigrid's float32 could not hold a volume.
# Of an axis's widths, and of transfer * spacing / coefficient on a side through the points. Beyond
# it, the fall of u across a thin cell or a film needs digits that only multigrid finds.
_MAX_DIRECT_RATIO = 1e4

Widths = NDArray[np.float64]


class Equation(NamedTuple):
    """The grid and its sides."""

    shape: tuple[int, ...]
    conditions: tuple[str, ...]  # Of the low and then the high side of each axis.
    grid: str
    spacing: tuple[float, ...]  # Where there are widths, the largest.
    widths: tuple[Widths | None, ...]  # Only where they differ.
    general_axes: int  # How many no transform diagonalises, for their widths or Robin sides.

    @property
    def is_open(self) -> bool:
        return self.conditions[0] == "open"

    @property
    def has_equal_volumes(self) -> bool:
        has_half_cells = self.grid == "vertex" and {"Neumann", "Robin"} & set(self.conditions)
        return not has_half_cells and all(widths is None for widths in self.widths)


class Limits(TypedDict):
    rtol: float
    atol: float
    maxiter: int


def _read_widths(given: Any, axis: int, length: int, grid: str) -> Widths:
    name = f"spacing[{axis}]"
    widths = on_host(real_array(name, as_operand(name, given))).astype(np.float64)
    if grid != "cell":
        raise ValueError(
            f'{name} is an array, but only grid="cell" can have uneven cells: pass that, with '
            "their widths, or one number"
        )
    if widths.shape != (length,):
        cure = "np.diff of its edges" if widths.shape == (length + 1,) else "those, or one number"
        raise ValueError(
            f"{name} has shape {widths.shape}, but must hold the widths of that axis's {length} "
            f"cells: pass {cure}"
        )
    rule = f"from {1 / _MAX_SPACING:g} to {_MAX_SPACING:g}"
    check_everywhere(name, widths, rule, lambda h: (h >= 1 / _MAX_SPACING) & (h <= _MAX_SPACING))
    if length and (stretch := widths.max() / widths.min()) > _MAX_STRETCH:
        raise ValueError(
            f"the widths in {name} differ by a factor of {stretch:.3g}, but the limit is "
            f"{_MAX_STRETCH:g}: widen the thinnest cells"
        )
    return widths


def _read_spacing(entry: Any, axis: int, length: int, grid: str) -> tuple[float, Widths | None]:
    if not has_axes(entry):
        return number_in("spacing", entry, 1 / _MAX_SPACING, _MAX_SPACING), None
    widths = _read_widths(entry, axis, length, grid)
    largest = float(widths.max()) if length else 1.0
    return largest, None if (widths == largest).all() else widths


def _read_spacings(
    spacing: Any, shape: tuple[int, ...], grid: str
) -> tuple[tuple[float, ...], tuple[Widths | None, ...]]:
    spacing = host_if_array("spacing", spacing)
    if type(spacing) is float or isinstance(spacing, str) or not np.iterable(spacing):
        h = number_in("spacing", spacing, 1 / _MAX_SPACING, _MAX_SPACING)
        return (h,) * len(shape), (None,) * len(shape)
    if len(each := list(spacing)) != len(shape):
        raise ValueError(
            f"spacing must be one number, or one for each of the {len(shape)} spatial "
            f"axes, not {brief(spacing)}"
        )
    axes = [_read_spacing(entry, axis, shape[axis], grid) for axis, entry in enumerate(each)]
    return tuple(h for h, _ in axes), tuple(widths for _, widths in axes)


def read_equation(
    shape: tuple[int, ...], conditions: tuple[str, ...], grid: Any, spacing: Any
) -> Equation:
    grid = one_of("grid", grid, ("vertex", "cell"))
    spacings, widths = _read_spacings(spacing, shape, grid)
    general_axes = 0
    for axis, each in enumerate(widths):
        general_axes += each is not None or "Robin" in conditions[2 * axis : 2 * axis + 2]
    return Equation(shape, conditions, grid, spacings, widths, general_axes)


def _present(obstacles: dict[str, bool]) -> str:
    return " or ".join(itertools.compress(obstacles, obstacles.values()))


def _check_free_space(equation: Equation, medium: Medium) -> None:
    obstacles = {
        "a varying coefficient": medium.coefficient_varies,
        "PerAxis or Faces": bool(medium.along_axes),
        "uneven cells": equation.general_axes > 0,
        "a shift": not isinstance(medium.shift, float) or medium.shift > 0,
        "fixed points": medium.fixed is not None,
    }
    if found := _present(obstacles):
        raise ValueError(
            f'boundary="open" is empty space, and cannot take {found}: use Dirichlet or Robin '
            'sides far away instead, which cells that widen outward (grid="cell") make cheap'
        )
    if max(equation.shape) > MAX_LENGTH:
        raise ValueError(f'boundary="open" takes at most {MAX_LENGTH} points on an axis')


def _has_thin_film(equation: Equation, medium: Medium) -> bool:
    if equation.grid == "cell" or "Robin" not in equation.conditions:
        return False
    coefficients: Any = medium.along_axes or (medium.coefficient,) * len(equation.shape)
    return any(
        transfer * equation.spacing[side // 2] > _MAX_DIRECT_RATIO * coefficients[side // 2]
        for side, transfer in enumerate(medium.transfers)
        if isinstance(transfer, float) and isinstance(coefficients[side // 2], float)
    )


def _obstacles_to_direct(equation: Equation, medium: Medium) -> str:
    return _present(
        {
            "an array of coefficients": medium.coefficient_varies,
            "fixed points": medium.fixed is not None,
            "an array of shifts": not isinstance(medium.shift, float),
            "an array of transfers": has_array(medium.transfers),
            "uneven cells or Robin sides on more than one axis": equation.general_axes > 1,
            "widths that differ by over 1e4": equation.general_axes > 0
            and any(
                w is not None and w.max() > _MAX_DIRECT_RATIO * w.min() for w in equation.widths
            ),
            "a transfer over 1e4 times coefficient / spacing on a vertex grid": _has_thin_film(
                equation, medium
            ),
        }
    )


def choose_method(method: Any, equation: Equation, medium: Medium) -> str:
    name = one_of("method", method, _METHODS)
    if equation.is_open:
        _check_free_space(equation, medium)
    if name == "auto":
        return "multigrid" if _obstacles_to_direct(equation, medium) else "direct"
    found = _obstacles_to_direct(equation, medium) if name == "direct" else ""
    if name in CLASSIC_METHODS:
        obstacles = {
            "a coefficient": bool(
                medium.coefficient_varies or medium.along_axes or medium.coefficient != 1
            ),
            "a shift": not isinstance(medium.shift, float) or medium.shift > 0,
            'grid="cell"': equation.grid == "cell",
            "Neumann or periodic sides": bool({"Neumann", "periodic"} & set(equation.conditions)),
            "Robin or open sides": bool({"Robin", "open"} & set(equation.conditions)),
            "a 3D grid": name == "block_jacobi" and len(equation.shape) == 3,
        }
        found = _present(obstacles)
    if found:
        raise ValueError(f'method="{name}" cannot take {found}: use method="auto" or "multigrid"')
    return name


def choose_omega(omega: Any, method: str, equation: Equation) -> float:
    if method != "sor":
        if omega is not None:
            raise ValueError(f'omega is only for method="sor", not "{method}": leave it out')
        return 1.0
    if omega is None:  # Young's optimum, from the spectral radius of Jacobi's iteration.
        conductances = [h**-2 for h in equation.spacing]
        gaps = [2 * math.sin(math.pi / (2 * length + 2)) ** 2 for length in equation.shape]
        gap = math.fsum(g * c for g, c in zip(gaps, conductances, strict=True)) / sum(conductances)
        return 2 / (1 + math.sqrt(max(gap * (2 - gap), 0)))
    number = nonnegative_number("omega", omega)
    if not 0 < number < 2:
        raise ValueError(f"omega must lie between 0 and 2, where SOR converges, not {brief(omega)}")
    return number


def read_limits(rtol: Any, atol: Any, maxiter: Any, method: str) -> Limits:
    default = 100_000 if method in CLASSIC_METHODS else 200
    return {
        "rtol": number_in("rtol", rtol, 0.0, sys.float_info.max),
        "atol": number_in("atol", atol, 0.0, sys.float_info.max),
        "maxiter": default if maxiter is None else whole_number("maxiter", maxiter),
    }


def check_fixed_values(fixed_values: Values, has_fixed: bool) -> None:
    if not has_fixed and not (isinstance(fixed_values, float) and fixed_values == 0):
        raise ValueError("fixed_values are given, but no points are fixed: pass a mask as fixed=")
