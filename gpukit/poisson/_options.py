"""The checked description of an equation and of how to solve it, which the references share."""

import math
import sys
from typing import Any, NamedTuple, TypedDict

import numpy as np

from gpukit._arguments import nonnegative_number, one_of, whole_number
from gpukit._arrays import host_if_array
from gpukit._messages import brief
from gpukit._places import Operand
from gpukit.poisson._layout import (
    Values,
    check_everywhere,
    check_grid_shape,
    check_mask,
    real_values,
)

CLASSIC_METHODS = ("jacobi", "gauss_seidel", "red_black", "sor", "block_jacobi")
_METHODS = ("auto", "direct", "multigrid", *CLASSIC_METHODS)

# Between these and their reciprocals, no conductance or ratio of two overflows.
_MAX_SPACING = 1e50
MAX_COEFFICIENT = 1e100


class Equation(NamedTuple):
    """All but the arrays. `coefficient` is 1 where there is an array of them."""

    shape: tuple[int, ...]
    conditions: tuple[str, ...]  # Of the low and then the high side of each axis.
    grid: str
    spacing: tuple[float, ...]
    coefficient: float
    shift: float


class Limits(TypedDict):
    rtol: float
    atol: float
    maxiter: int


def _number_in(name: str, value: Any, low: float, high: float) -> float:
    if type(value) is float and low <= value <= high:
        return value
    if shape := getattr(value, "shape", ()):
        raise TypeError(f"{name} must be one number, not an array of shape {tuple(shape)}")
    number = nonnegative_number(name, value)
    if not low <= number <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {brief(value)}")
    return number


def _spacings(spacing: Any, dimensions: int) -> tuple[float, ...]:
    spacing = host_if_array("spacing", spacing)
    is_sequence = np.iterable(spacing) and not isinstance(spacing, str)
    each = list(spacing) if is_sequence else [spacing] * dimensions
    if len(each) != dimensions:
        raise ValueError(
            f"spacing must be one number, or one for each of the {dimensions} spatial axes, "
            f"not {brief(spacing)}"
        )
    return tuple(_number_in("spacing", h, 1 / _MAX_SPACING, _MAX_SPACING) for h in each)


def read_coefficient(coefficient: Operand | None, shape: tuple[int, ...]) -> Values:
    values = 1.0 if coefficient is None else real_values("coefficient", coefficient)
    if isinstance(values, float):
        return _number_in("coefficient", values, 1 / MAX_COEFFICIENT, MAX_COEFFICIENT)
    check_grid_shape("coefficient", values, shape)
    return values


def check_coefficient(coefficient: Values) -> None:
    rule = f"from 0, an insulator, to {MAX_COEFFICIENT:g}"
    check_everywhere("coefficient", coefficient, rule, lambda k: (k >= 0) & (k <= MAX_COEFFICIENT))


def read_equation(
    shape: tuple[int, ...],
    conditions: tuple[str, ...],
    grid: Any,
    spacing: Any,
    coefficient: Values,
    shift: Any,
) -> Equation:
    return Equation(
        shape,
        conditions,
        one_of("grid", grid, ("vertex", "cell")),
        _spacings(spacing, len(shape)),
        coefficient if isinstance(coefficient, float) else 1.0,
        _number_in("shift", shift, 0, MAX_COEFFICIENT),
    )


def choose_method(
    method: Any, equation: Equation, coefficient: Values, fixed: Operand | None
) -> str:
    if fixed is not None:
        check_mask("fixed", fixed, equation.shape)
    name = one_of("method", method, _METHODS)
    varies = not isinstance(coefficient, float)
    if name == "auto":
        return "multigrid" if varies or fixed is not None else "direct"
    obstacles = {}
    if name == "direct":
        obstacles = {"an array of coefficients": varies, "fixed points": fixed is not None}
    elif name in CLASSIC_METHODS:
        obstacles = {
            "a coefficient": varies or equation.coefficient != 1,
            "a shift": equation.shift > 0,
            'grid="cell"': equation.grid == "cell",
            "Neumann or periodic sides": set(equation.conditions) != {"Dirichlet"},
            "a 3D grid": name == "block_jacobi" and len(equation.shape) == 3,
        }
    if found := [obstacle for obstacle, is_present in obstacles.items() if is_present]:
        raise ValueError(
            f'method="{name}" cannot take {" or ".join(found)}: use method="auto" or "multigrid"'
        )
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
        "rtol": _number_in("rtol", rtol, 0.0, sys.float_info.max),
        "atol": _number_in("atol", atol, 0.0, sys.float_info.max),
        "maxiter": default if maxiter is None else whole_number("maxiter", maxiter),
    }


def check_fixed_values(fixed_values: Values, has_fixed: bool) -> None:
    if not has_fixed and not (isinstance(fixed_values, float) and fixed_values == 0):
        raise ValueError("fixed_values are given, but no points are fixed: pass a mask as fixed=")
