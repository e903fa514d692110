"""One problem, set up on each back end that it is asked to run on."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gpukit import _core
from gpukit._dispatch import Call
from gpukit._locks import with_lock
from gpukit._messages import warn
from gpukit._places import NO_GPU, Dispatch, Operand, place_of
from gpukit._progress import Progress
from gpukit.poisson._cost import solve_cost
from gpukit.poisson._domain import Domain, Replicated, by_axis, with_batch_in_place
from gpukit.poisson._layout import Layout, Values, check_everywhere, real_values
from gpukit.poisson._options import Limits, check_fixed_values, choose_omega
from gpukit.poisson._report import ConvergenceWarning, ImbalanceWarning
from gpukit.poisson._solution import Solution

Result = TypeVar("Result")


class Inputs(NamedTuple):
    """The arrays of one solve, as the user shaped them, but for the sides."""

    layout: Layout
    rhs: Operand
    sides: Replicated
    reuses_sides: bool  # Then they stay on the back end. Otherwise the core stages them.
    fixed_values: Values
    x0: Values


def read_fixed_values_and_x0(
    call: Call, fixed_values: Any, x0: Any, has_fixed: bool
) -> tuple[Values, Values]:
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


def _warn(solution: Solution, imbalance: float, limits: Limits) -> None:
    if imbalance:
        equation = solution._domain.equation
        is_weighted = equation.grid == "vertex" and "Neumann" in equation.conditions
        rule = ' (by the trapezoid rule; grid="cell" takes the plain mean)' if is_weighted else ""
        warn(
            "the source does not balance on a piece of the domain that has no Dirichlet side, "
            f"fixed point or shift: the mean there of rhs and any Neumann inflow{rule}, "
            f"{imbalance:.6g}, was subtracted",
            ImbalanceWarning,
        )
    if not solution.converged:
        cure = "raise maxiter or rtol"
        if not math.isfinite(solution.residual):
            cure = "it overflowed, so leave out an x0 far larger than u, or choose smaller units"
        warn(
            f"{solution.method} did not converge: after {solution.iterations} of at most "
            f"{limits['maxiter']} iterations the residual is {solution.residual:.3g}, from "
            f"{solution.history[0]:.3g}; {cure}",
            ConvergenceWarning,
        )


class Engine:
    """Keeps a solver of the core for each back end, and runs solves on it."""

    def __init__(self, domain: Domain, method: str, omega: Any, backend: str | None) -> None:
        self.domain, self.method, self.backend = domain, method, backend
        self.omega = choose_omega(omega, method, domain.equation)
        # It scales the float32 matrix. A pickle keeps it, so that a copy rounds alike.
        self.mean_coefficient: float | None = None
        self._solvers: dict[int, _core.poisson.Solver] = {}
        self._lock = threading.Lock()  # A solver has one workspace.

    def _solver(self, dispatch: Dispatch) -> "_core.poisson.Solver":
        if place_of(dispatch) != NO_GPU and self.method == "gauss_seidel":
            raise _core.BackendError(
                'method="gauss_seidel" goes row by row, and runs only on the CPU: use '
                'backend="cpu", or method="red_black"'
            )
        place, domain = place_of(dispatch), self.domain
        if place not in self._solvers:
            method = "red_black" if self.method == "sor" else self.method
            resistivity = domain.resistivity(dispatch)
            if self.mean_coefficient is None:
                self.mean_coefficient = domain.statistics["mean_coefficient"]
            statistics = domain.statistics | {"mean_coefficient": self.mean_coefficient}
            self._solvers[place] = _core.poisson.make_solver(
                dispatch, domain.grid, method, self.omega, resistivity, statistics
            )
        return self._solvers[place]

    def _run(
        self,
        call: Call,
        work: Callable[[Dispatch], Result],
        size: int,
        bar: Progress | None = None,
    ) -> Result:
        backend = "cpu" if self.backend is None and self.method == "gauss_seidel" else self.backend
        shape = self.domain.equation.shape
        cost = partial(solve_cost, self.method, shape, size)
        run = partial(call.run, work, (), backend, cost, bar, steady=True)
        return with_lock(self._lock, run, "a solver in the middle of a solve")

    def set_up(self, call: Call) -> None:
        self._run(call, self._solver, math.prod(self.domain.equation.shape))

    def solve(self, call: Call, inputs: Inputs, limits: Limits, progress: bool | None) -> Solution:
        layout = inputs.layout
        rhs = layout.batch_first(inputs.rhs)
        fixed_values = layout.arrange("fixed_values", inputs.fixed_values)
        x0 = layout.arrange("x0", inputs.x0)

        def work(dispatch: Dispatch) -> "_core.poisson.Report":
            solver = self._solver(dispatch)
            place = place_of(dispatch)
            sides = inputs.sides.on(place) if inputs.reuses_sides else inputs.sides.values
            arrays: _core.poisson.Inputs = {
                "resistivity": self.domain.resistivity(dispatch),
                "rhs": rhs,
                "fixed_values": fixed_values,
                "guess": x0,
                "sides": by_axis(sides),
            }
            try:
                return _core.poisson.solve(dispatch, solver, arrays, limits)
            except ValueError:
                _check_finite(inputs)
                raise

        with Progress(progress, None, "iteration") as bar:
            report = self._run(call, work, rhs.size, bar)
            history = report["history"]
            bar(len(history) - 1)
        solution = Solution(
            u=call.result(with_batch_in_place(report["u"], layout)),
            converged=report["converged"],
            iterations=len(history) - 1,
            residual=float(history[-1]),
            history=history,
            method=self.method,
            _domain=self.domain,
            _layout=layout,
            _sides=inputs.sides,
        )
        _warn(solution, report["imbalance"], limits)
        return solution
