"""One problem, set up on each back end that it is asked to run on."""

import math
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gpukit import _core
from gpukit._asynchronous import asynchronous
from gpukit._dispatch import Call
from gpukit._locks import with_lock
from gpukit._places import NO_GPU, Dispatch, Operand, place_of
from gpukit._progress import Progress
from gpukit.poisson._copies import Replicated, dense_copy, with_batch_in_place
from gpukit.poisson._cost import solve_cost
from gpukit.poisson._domain import Domain
from gpukit.poisson._free_space import FreeSpace
from gpukit.poisson._layout import Layout, Values, check_everywhere, real_values
from gpukit.poisson._options import Limits, check_fixed_values, choose_omega
from gpukit.poisson._solution import Solution
from gpukit.poisson._transposition import Transposition, choose_transposition

Result = TypeVar("Result")


class _SetUp(NamedTuple):
    solver: "_core.poisson.Solver"
    properties: "_core.poisson.Properties"
    transposition: Transposition | None
    free_space: FreeSpace | None


class Inputs(NamedTuple):
    """The arrays of one solve, as the user shaped them, but for the sides."""

    layout: Layout
    rhs: Operand
    sides: Replicated
    reuses_sides: bool  # Then they stay on the back end. Otherwise the core stages them.
    fixed_values: Values
    x0: Values
    is_adjoint: bool = False  # Then `rhs` is a loss's gradient in u.


class Problem(NamedTuple):
    """One solve, with its arguments checked."""

    engine: "Engine"
    inputs: Inputs
    limits: Limits


def read_fixed_values_and_x0(
    call: Call, arguments: Mapping[str, Any], has_fixed: bool
) -> tuple[Values, Values]:
    fixed_values, x0 = arguments["fixed_values"], arguments["x0"]
    if x0 is None and type(fixed_values) is float and fixed_values == 0:  # The defaults.
        return fixed_values, 0.0
    values = real_values("fixed_values", call.input("fixed_values", fixed_values))
    check_fixed_values(values, has_fixed)
    return values, 0.0 if x0 is None else real_values("x0", call.input("x0", x0))


def _check_finite(inputs: Inputs) -> None:
    for name in ("rhs", "fixed_values", "x0"):
        check_everywhere(name, getattr(inputs, name))
    for number, side in enumerate(inputs.sides.values):
        axis, end = inputs.layout.axes[number // 2], ("low", "high")[number % 2]
        try:
            check_everywhere("side", side)
        except ValueError:
            raise ValueError(
                f"boundary must be finite, but its {end} side on axis {axis} holds NaN or "
                "infinity: replace such values"
            ) from None


class Engine:
    """Keeps a solver of the core for each back end, and runs solves on it."""

    def __init__(self, domain: Domain, method: str, omega: Any, backend: str | None) -> None:
        self.domain, self.method, self.backend = domain, method, backend
        self._runs_on = "cpu" if backend is None and method == "gauss_seidel" else backend
        self.omega = choose_omega(omega, method, domain.equation)
        # It scales the float32 matrix. A pickle keeps it, so that a copy rounds alike.
        self.mean_coefficient: float | None = None
        self._solvers: dict[int, _SetUp] = {}
        self._lock = threading.Lock()  # A solver has one workspace.

    def _set_up_on(self, dispatch: Dispatch) -> _SetUp:
        place, domain = place_of(dispatch), self.domain
        if place != NO_GPU and self.method == "gauss_seidel":
            raise _core.BackendError(
                'method="gauss_seidel" goes row by row, and runs only on the CPU: use '
                'backend="cpu", or method="red_black"'
            )
        method = "red_black" if self.method == "sor" else self.method
        properties = domain.properties(dispatch)
        if self.mean_coefficient is None:
            self.mean_coefficient = domain.statistics["mean_coefficient"]
        statistics = domain.statistics | {"mean_coefficient": self.mean_coefficient}
        grid = domain.grid
        if transposition := choose_transposition(place, method, domain.equation):
            grid = transposition.grid(grid)
            properties = transposition.properties(dispatch, properties)
        solver = _core.poisson.make_solver(
            dispatch, grid, method, self.omega, properties, statistics
        )
        convolves = domain.equation.is_open and all(domain.equation.shape)
        free_space = FreeSpace(dispatch, domain) if convolves else None
        self._solvers[place] = _SetUp(solver, properties, transposition, free_space)
        return self._solvers[place]

    def _run(
        self,
        call: Call,
        work: Callable[[Dispatch], Result],
        size: int,
        bar: Progress | None = None,
    ) -> Result:
        equation = self.domain.equation
        cost = partial(solve_cost, self.method, equation.shape, size, equation.is_open)
        run = partial(call.run, work, (), self._runs_on, cost, bar, steady=True)
        return with_lock(self._lock, run, "a solver in the middle of a solve")

    def set_up(self, call: Call) -> None:
        self._run(call, self._set_up_on, math.prod(self.domain.equation.shape))

    def solve(self, call: Call, inputs: Inputs, limits: Limits, progress: bool | None) -> Solution:
        layout, rhs, sides, reuses_sides, fixed_values, x0, is_adjoint = inputs
        if not (is_batch_first := layout.is_batch_first):
            rhs = layout.batch_first(rhs)
        if not isinstance(fixed_values, float):
            fixed_values = layout.arrange("fixed_values", fixed_values)
        if not isinstance(x0, float):
            x0 = layout.arrange("x0", x0)

        def work(dispatch: Dispatch) -> "_core.poisson.Solved":
            nonlocal sides
            place = place_of(dispatch)
            set_up = self._solvers.get(place) or self._set_up_on(dispatch)
            solver, properties, transposition, free_space = set_up
            solve = transposition.solve if transposition else _core.poisson.solve
            arrays: _core.poisson.Inputs = {
                "properties": properties,
                "rhs": rhs,
                "fixed_values": fixed_values,
                "guess": x0,
                "estimate": 0.0,
                "sides": sides.on(place) if reuses_sides else sides.values,
                "is_adjoint": is_adjoint,
            }
            try:
                if free_space is None:
                    solved = solve(dispatch, solver, arrays, limits)
                else:
                    with asynchronous():  # The calls wait once, together.
                        arrays["rhs"], inside, arrays["sides"] = free_space.potential(dispatch, rhs)
                        arrays["estimate"] = inside if self.method == "direct" else 0.0
                        solved = solve(dispatch, solver, arrays, limits)
                    sides = Replicated(arrays["sides"])
            except ValueError:
                _check_finite(inputs)
                raise
            if solved["remainder"] is not None and solved["unrounded"] is None:
                solved["unrounded"] = dense_copy(dispatch | {"allocate": None}, solved["u"])
            if not is_batch_first:
                solved["u"] = with_batch_in_place(dispatch, solved["u"], layout)
            return solved

        if progress is None and self.method == "direct" and isinstance(rhs, _core.DeviceArray):
            solved = self._run(call, work, rhs.size)  # It would end before a bar was due.
        else:
            with Progress(progress, None, "iteration") as bar:
                solved = self._run(call, work, rhs.size, bar)
                if isinstance(report := solved["report"], dict):
                    bar(len(report["history"]) - 1)
        u = call.result(solved["u"])
        method = f"the backward pass's {self.method}" if is_adjoint else self.method  # In warnings.
        return Solution._of_solve(solved, u, method, self.domain, layout, sides)
