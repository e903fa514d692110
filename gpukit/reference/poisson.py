"""The references of `gpukit.poisson`.

The exact solution stands in for both fast methods, with the error that `converged` promises as its
tolerance. The classic iterations are repeated sweep for sweep.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from gpukit._arrays import as_operand, dtype_kind, real_array
from gpukit._places import on_host
from gpukit.poisson._green import filter_factors
from gpukit.poisson._layout import (
    Layout,
    Values,
    check_everywhere,
    layout_after_batch,
    layout_of,
    real_values,
)
from gpukit.poisson._medium import check_range, named_arrays, read_medium
from gpukit.poisson._options import (
    CLASSIC_METHODS,
    Equation,
    Limits,
    choose_method,
    choose_omega,
    read_equation,
    read_limits,
)
from gpukit.poisson._sides import read_sides
from gpukit.reference._poisson_system import EPSILON, Given, Grid, System, norm

__all__ = ["Solver", "solve"]

# What `converged` promises at the default rtol: shares of u's range, and of its change from x0.
_DEFAULT_RTOL, _OF_RANGE, _OF_CHANGE = 1e-8, 1e-6, 1e-3
_ROUNDING = 64 * EPSILON
_LOOSEST_CLASSIC = 1e-4


@dataclasses.dataclass(frozen=True)
class Answer:
    """`tolerance` is how far from `u` a converged solution may lie, at each point."""

    u: Grid
    converged: bool
    tolerance: Grid = dataclasses.field(compare=False)


def _noises(system: System, count: int) -> Grid:
    """The root mean square of a point's response to these is its row's 2-norm in the inverse."""
    rng = np.random.Generator(np.random.PCG64(0))
    noises: Grid = rng.standard_normal((count, *system.free.shape)) * system.free
    return noises


def _solve_exactly(system: System, given: Given, x0: Grid | None, limits: Limits) -> Answer:
    u = system.completed(system.solution(given), given)
    promised = _OF_RANGE * system.range(u)
    if x0 is not None:
        promised = min(promised, _OF_CHANGE * abs(u - x0)[system.free].max(initial=0))
    allowed = float(promised) * limits["rtol"] / _DEFAULT_RTOL
    if limits["atol"]:
        # A residual moves a point by at most its row's norm. Nine responses give about thrice that.
        gains = np.hypot.reduce([system.response(noise) for noise in _noises(system, 9)])
        allowed = max(allowed, limits["atol"] * float(gains.max(initial=0)))
    size = np.maximum(abs(u), abs(u[system.free | system.fixed]).max(initial=0))
    return Answer(u, True, np.maximum(allowed * system.free, _ROUNDING * size))


def _iterate(
    system: System, given: Given, x0: Grid | None, limits: Limits, method: str, omega: float
) -> Answer:
    """A classic iteration, which stops by its residual."""
    u = np.zeros(system.free.shape)
    source = system.residual(u, given)
    target = max(limits["rtol"] * norm(source), limits["atol"])
    u = u if x0 is None else x0 * system.free
    for iteration in range(limits["maxiter"] + 1):
        threshold = max(target, system.floor(u, source))
        converged = norm(source - system.apply(u)) <= threshold
        if converged or iteration == limits["maxiter"]:
            break
        u = system.sweep(u, source, method, omega)
    u = system.completed(u, given)
    size, reduction = abs(u).max(initial=0), threshold / (norm(source) or math.inf)
    gain = abs(system.conjugate_gradients(_noises(system, 1)[0], 1e-3)).max(initial=0)
    allowed = min(100 * threshold * gain, max(_LOOSEST_CLASSIC, 100 * reduction) * size)
    return Answer(u, converged, np.full(u.shape, allowed + 4 * EPSILON * size))


def _free_space_filter(equation: Equation, coefficient: float) -> Grid:
    """The DFT of the Green's function, as `rfftn` lays it out."""
    *leading, last = filter_factors(equation.shape, equation.spacing, coefficient)
    mirrored = [np.hstack([factors, factors[:, -2:0:-1]]) for factors in leading]
    products = np.einsum("qi,qj->ijq", *mirrored) if len(leading) == 2 else mirrored[0].T
    return np.asarray(products @ last)


def _potential_around(rhs: Grid, dft: Grid) -> list[Grid]:
    """On each side's plane of points beyond the grid, by a cyclic convolution."""
    periods, axes = (*dft.shape[:-1], 2 * dft.shape[-1] - 2), range(rhs.ndim)
    potential = np.fft.irfftn(np.fft.rfftn(rhs, periods, axes) * dft, periods, axes)
    inside = [np.arange(length) for length in rhs.shape]
    return [
        potential[np.ix_(*inside[:axis], np.array([at]), *inside[axis + 1 :])]
        for axis, length in enumerate(rhs.shape)
        for at in (-1, length)
    ]


def _in_float32(answer: Answer) -> Answer:
    info = np.finfo(np.float32)
    if (largest := abs(answer.u).max(initial=0)) > info.max:
        raise ValueError(f"u reaches {largest:.3g}, which float32 cannot hold: pass a float64 rhs")
    rounding = 2 * float(info.eps) * np.maximum(abs(answer.u), float(info.tiny))
    return Answer(answer.u.astype(np.float32), answer.converged, answer.tolerance + rounding)


def _read(name: str, value: Any) -> Grid:
    return on_host(as_operand(name, value))


def _broadcast(values: Values, shape: tuple[int, ...], axis: int | None = None) -> Grid:
    """Values over a batch of grids, or over its sides across `axis`, counted from the end."""
    if isinstance(values, float):
        return np.full(shape, values)
    array = on_host(values).astype(float)
    if axis is not None:
        side = list(shape)
        side[axis] = 1
        shared = next(n for n in range(len(side), 1, -1) if math.prod(side[-n:]) == array.size)
        array = array.reshape(side[-shared:])
    return np.broadcast_to(array, shape)


class Solver:
    """The reference of `gpukit.poisson.Solver`."""

    def __init__(
        self,
        shape: Sequence[int],
        *,
        boundary: Any = 0.0,
        spacing: Any = 1.0,
        grid: str = "vertex",
        coefficient: Any = None,
        shift: ArrayLike = 0.0,
        fixed: ArrayLike | None = None,
        method: str = "auto",
        omega: float | None = None,
        _layout: Layout | None = None,
    ) -> None:
        shape = tuple(shape)
        sides = read_sides(boundary, _layout or layout_of(shape, None), _read)
        medium = read_medium(
            shape,
            _read,
            coefficient=coefficient,
            shift=shift,
            transfers=sides.transfers,
            fixed=fixed,
        )
        for named in ("coefficient", "coefficient", medium.coefficient), *named_arrays(medium):
            check_range(*named)
        equation = read_equation(shape, sides.conditions, grid, spacing)
        self._method = choose_method(method, equation, medium)
        self._omega = choose_omega(omega, self._method, equation)
        self._filter = None
        if equation.is_open:
            self._filter = _free_space_filter(equation, cast(float, medium.coefficient))
            equation = equation._replace(conditions=("Dirichlet",) * 2 * len(shape), grid="vertex")
        self._system = System(equation, medium)
        self._sides = sides.values

    def _solve_one(self, given: Given, x0: Grid | None, limits: Limits) -> Answer:
        if self._method in CLASSIC_METHODS:
            return _iterate(self._system, given, x0, limits, self._method, self._omega)
        if self._filter is not None:
            given = given._replace(sides=_potential_around(given.rhs, self._filter))
        return _solve_exactly(self._system, given, x0, limits)

    def _solve(
        self,
        rhs: Grid,
        layout: Layout,
        sides: Sequence[Values],
        fixed_values: ArrayLike,
        x0: ArrayLike | None,
        limits: Limits,
    ) -> Answer:
        arranged = rhs.transpose(layout.order).astype(float)
        shape, dimensions = arranged.shape, len(layout.axes)
        check_everywhere("rhs", rhs)

        def spread(name: str, value: ArrayLike) -> Grid:
            return _broadcast(layout.arrange(name, real_values(name, _read(name, value))), shape)

        held, guess = spread("fixed_values", fixed_values), None if x0 is None else spread("x0", x0)
        side_values = [_broadcast(side, shape, i // 2 - dimensions) for i, side in enumerate(sides)]
        u, converged, tolerance = np.zeros(shape), True, np.zeros(shape)
        for index in np.ndindex(shape[:-dimensions]):
            given = Given(arranged[index], held[index], [side[index] for side in side_values])
            member = self._solve_one(given, None if guess is None else guess[index], limits)
            u[index], tolerance[index] = member.u, member.tolerance
            converged = converged and member.converged
        order = np.argsort(layout.order)
        answer = Answer(u.transpose(order), converged, tolerance.transpose(order))
        return _in_float32(answer) if dtype_kind(rhs) == "f" and rhs.itemsize < 8 else answer

    def solve(
        self,
        rhs: ArrayLike,
        *,
        boundary: Any = None,
        fixed_values: ArrayLike = 0.0,
        x0: ArrayLike | None = None,
        rtol: float = 1e-8,
        atol: float = 0.0,
        maxiter: int | None = None,
    ) -> Answer:
        source = on_host(real_array("rhs", np.asarray(rhs)))
        layout = layout_after_batch(source.shape, self._system.free.shape)
        sides = self._sides if boundary is None else read_sides(boundary, layout, _read).values
        limits = read_limits(rtol, atol, maxiter, self._method)
        return self._solve(source, layout, sides, fixed_values, x0, limits)


def solve(
    rhs: ArrayLike,
    *,
    fixed_values: ArrayLike = 0.0,
    axes: Sequence[int] | None = None,
    x0: ArrayLike | None = None,
    rtol: float = 1e-8,
    atol: float = 0.0,
    maxiter: int | None = None,
    **options: Any,
) -> Answer:
    """The reference of `gpukit.poisson.solve`. The options are those of `Solver`."""
    source = on_host(real_array("rhs", np.asarray(rhs)))
    layout = layout_of(source.shape, axes)
    solver = Solver(layout.grid_shape, _layout=layout, **options)
    limits = read_limits(rtol, atol, maxiter, solver._method)
    return solver._solve(source, layout, solver._sides, fixed_values, x0, limits)
