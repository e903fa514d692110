"""`solve` and `Solver`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import gpukit
from gpukit._arguments import whole_number
from gpukit._arrays import real_array
from gpukit._dispatch import Call
from gpukit._frameworks._torch import RequiresGradientsError
from gpukit._messages import brief
from gpukit._places import on_host
from gpukit.poisson._copies import Replicated
from gpukit.poisson._domain import read_domain
from gpukit.poisson._engine import Engine, Inputs, Problem, read_fixed_values_and_x0
from gpukit.poisson._layout import Layout, Values, layout_after_batch, layout_of
from gpukit.poisson._options import Limits, read_limits
from gpukit.poisson._pickles import VERSION, current_solver_state
from gpukit.poisson._sides import read_sides
from gpukit.poisson._solution import Solution


def solve(
    rhs: Any,
    *,
    boundary: Any = 0.0,
    spacing: Any = 1.0,
    grid: str = "vertex",
    coefficient: Any = None,
    shift: Any = 0.0,
    fixed: Any = None,
    fixed_values: Any = 0.0,
    axes: Sequence[int] | None = None,
    x0: Any = None,
    method: str = "auto",
    omega: float | None = None,
    rtol: float = 1e-8,
    atol: float = 0.0,
    maxiter: int | None = None,
    progress: bool | None = None,
    backend: str | None = None,
) -> Solution:
    """Solve ``shift * u - div(coefficient * grad u) = rhs`` on a 2D or 3D grid.

    By default, in 2D, that is ``4 u[i, j] - (its four neighbours) = rhs[i, j]``, with 0 outside.
    A piece of the domain with no Dirichlet or Robin side, fixed point or shift gets zero mean; if
    its source does not balance, a constant is subtracted from that, with a warning.

    In PyTorch and JAX, `u` is differentiable in `rhs`, `boundary`, `coefficient`, `shift` and
    `fixed_values`.

    Parameters
    ----------
    rhs : array_like
        Real and finite, with a value for each unknown.
    boundary : float, array_like, Dirichlet, Neumann, Robin, "periodic", "open" or list
        A Dirichlet value for all sides; an array two larger than `rhs` on each spatial axis, whose
        outer ring holds such values; one condition for all sides; or a list with an entry for
        each axis, which is a condition or a ``(low, high)`` pair. "open" is free space all around,
        for a constant coefficient and spacing, with no shift or fixed points.
    spacing : float or sequence
        One for all axes, or an entry for each. On a cell grid, an entry may be the widths of that
        axis's cells.
    grid : {"vertex", "cell"}
        On a vertex grid a Dirichlet side lies one spacing beyond the outermost unknowns, and a
        Neumann or Robin side passes through them. On a cell grid each lies half a cell beyond them.
    coefficient : float, array_like, PerAxis or Faces, optional
        A positive number, or an array over the grid in which 0 is an insulator. There `u` is 0,
        or with a shift ``rhs / shift``.
    shift : float or array_like
        At least 0. An array lies over the grid.
    fixed : array_like of bool, optional
        The points that are held at `fixed_values`.
    fixed_values, x0 : float or array_like
        With the spatial shape, or that of `rhs`. `x0` is a first guess.
    axes : sequence of int, optional
        The spatial axes, in increasing order. The others are a batch.
    method : str
        "multigrid" takes every problem. "direct" takes those with no fixed points and no array of
        coefficients, shifts or transfers, if at most one axis has uneven cells or Robin sides.
        "auto" is the faster of the two. "jacobi", "gauss_seidel" (on the CPU), "red_black", "sor"
        and "block_jacobi" (in 2D) take a vertex grid with Dirichlet sides.
    omega : float, optional
        For "sor"; by default the best for the box.
    rtol, atol : float
        The error in `u` is within 100 `rtol` of its range, and with `x0` within 1e5 `rtol` of the
        largest change, or else at float64's rounding. The classic iterations instead reduce the
        residual's norm to `rtol` times that for ``u = 0``. A norm of at most `atol` ends any solve.
    maxiter : int, optional
        By default 100,000 for the classic iterations, and otherwise 200.
    progress : bool, optional
        Whether to show a bar. By default one appears after two seconds on a terminal or in a
        notebook.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        By default where the data is, or for host data whichever is expected to be faster.

    Returns
    -------
    Solution

    Warns
    -----
    ConvergenceWarning
        If `maxiter` runs out.
    ImbalanceWarning
        If a source that does not balance was changed.

    Examples
    --------
    >>> import numpy as np, gpukit
    >>> solution = gpukit.poisson.solve(np.ones((63, 63)), spacing=1 / 64)
    >>> round(float(solution.u[31, 31]), 10)
    0.0736571855
    """
    arguments, call = locals(), Call()
    engine, inputs, limits = pose(call, arguments)
    return engine.solve(call, inputs, limits, progress)


def _read_limits(arguments: Mapping[str, Any], method: str) -> Limits:
    return read_limits(arguments["rtol"], arguments["atol"], arguments["maxiter"], method)


def pose(call: Call, arguments: Mapping[str, Any]) -> Problem:
    """Reads all the arguments of `solve`, as the backward pass does too."""
    source = real_array("rhs", call.input("rhs", arguments["rhs"]))
    layout = layout_of(source.shape, arguments["axes"])
    domain, method, sides = read_domain(call, layout, arguments, arguments["method"])
    engine = Engine(domain, method, arguments["omega"], arguments["backend"])
    values = read_fixed_values_and_x0(call, arguments, domain.has_fixed)
    inputs = Inputs(layout, source, Replicated.copy_of(sides), False, *values)
    return Problem(engine, inputs, _read_limits(arguments, method))


def _are_equal(one: Values, other: Values) -> bool:
    if isinstance(one, float) or isinstance(other, float):
        return type(one) is type(other) and bool(one == other)
    return np.array_equal(on_host(one), on_host(other))


class Solver:
    """Solves one equation for many right-hand sides, and pays for its set-up once.

    It keeps its own copy of every array, and a workspace until it is dropped. Threads that share
    it take turns.

    Parameters
    ----------
    shape : sequence of int
        Of the 2D or 3D grid.
    boundary, spacing, grid, coefficient, shift, fixed, method, omega, backend
        As for `solve`.

    Examples
    --------
    Implicit steps of diffusion, which keep the total:

    >>> import numpy as np, gpukit
    >>> solver = gpukit.poisson.Solver((32, 48), boundary="periodic", shift=10.0)
    >>> u = np.eye(32, 48)
    >>> for _ in range(5):
    ...     u = solver.solve(10.0 * u).u
    >>> round(float(u.sum()), 8)
    32.0
    """

    _VALIDATED_METHODS = ("solve",)

    def __init__(
        self,
        shape: Sequence[int],
        *,
        boundary: Any = 0.0,
        spacing: Any = 1.0,
        grid: str = "vertex",
        coefficient: Any = None,
        shift: Any = 0.0,
        fixed: Any = None,
        method: str = "auto",
        omega: float | None = None,
        backend: str | None = None,
    ) -> None:
        arguments = locals()
        if not np.iterable(shape):
            raise TypeError(f"shape must be a tuple of 2 or 3 lengths, not {brief(shape)}")
        lengths = tuple(whole_number("shape", length) for length in shape)
        if len(lengths) not in (2, 3):
            raise ValueError(f"shape must have 2 or 3 lengths, not {brief(lengths)}")
        call = Call()
        try:
            domain, method, sides = read_domain(call, layout_of(lengths, None), arguments, method)
        except RequiresGradientsError as error:
            raise ValueError(
                f"{error}. A Solver keeps copies, so for gradients in them use poisson.solve"
            ) from None
        self._engine = Engine(domain, method, omega, backend)
        self._engine.set_up(call)
        self._sides = Replicated.copy_of(sides)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the grid."""
        return self._engine.domain.equation.shape

    @property
    def method(self) -> str:
        """The one in use, which is never "auto"."""
        return self._engine.method

    def __repr__(self) -> str:
        return f"<Solver {self.shape}: {self.method}, backend={self._engine.backend!r}>"

    def __getstate__(self) -> dict[str, Any]:
        engine, domain = self._engine, self._engine.domain
        return {
            "version": VERSION,
            "shape": self.shape,
            "method": engine.method,
            "omega": engine.omega if engine.method == "sor" else None,
            "backend": engine.backend,
            "mean_coefficient": engine.mean_coefficient,
            "arguments": domain.arguments(self._sides.values, layout_of(self.shape, None)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Set-up waits for the first solve, so that a pickle opens where there is no GPU."""
        state = current_solver_state(state)
        layout = layout_of(state["shape"], None)
        domain, method, sides = read_domain(Call(), layout, state["arguments"], state["method"])
        self._engine = Engine(domain, method, state["omega"], state["backend"])
        self._engine.mean_coefficient = state["mean_coefficient"]
        self._sides = Replicated(sides)

    def _reference(self) -> "gpukit.reference.poisson.Solver":
        state = self.__getstate__()
        return gpukit.reference.poisson.Solver(
            self.shape, method=self.method, omega=state["omega"], **state["arguments"]
        )

    def _read_sides(self, boundary: Any, layout: Layout, call: Call) -> Replicated:
        conditions = self._engine.domain.equation.conditions
        sides = read_sides(boundary, layout, call.input)
        if sides.conditions != conditions:
            raise ValueError(
                f"boundary has the sides {sides.conditions}, but the solver was made for "
                f"{conditions}: change only their values, or make a new Solver"
            )
        if not all(map(_are_equal, sides.transfers, self._engine.domain.medium.transfers)):
            raise ValueError(
                "boundary has another transfer than the solver was made for: change only the "
                "ambient values, or make a new Solver"
            )
        return Replicated.copy_of(sides.values)

    def _pose(self, call: Call, arguments: Mapping[str, Any]) -> Problem:
        engine, boundary = self._engine, arguments["boundary"]
        source = real_array("rhs", call.input("rhs", arguments["rhs"]))
        layout = layout_after_batch(source.shape, engine.domain.equation.shape)
        sides = self._sides if boundary is None else self._read_sides(boundary, layout, call)
        values = read_fixed_values_and_x0(call, arguments, engine.domain.has_fixed)
        inputs = Inputs(layout, source, sides, boundary is None, *values)
        return Problem(engine, inputs, _read_limits(arguments, engine.method))

    def solve(
        self,
        rhs: Any,
        *,
        boundary: Any = None,
        fixed_values: Any = 0.0,
        x0: Any = None,
        rtol: float = 1e-8,
        atol: float = 0.0,
        maxiter: int | None = None,
        progress: bool | None = None,
    ) -> Solution:
        """Solve for one right-hand side, or for a batch.

        In PyTorch and JAX, `u` is differentiable in `rhs`, `boundary` and `fixed_values`.

        Parameters
        ----------
        rhs : array_like
            Its shape ends with the solver's, and any axes before those are a batch.
        boundary : optional
            Values for this solve alone, on sides of the same kinds and transfers. By default
            the solver's.
        fixed_values, x0, rtol, atol, maxiter, progress
            As for `gpukit.poisson.solve`.

        Returns
        -------
        Solution
            With the direct method on a GPU, it may be made inside `gpukit.asynchronous` with no
            wait, or captured in a CUDA graph.
        """
        arguments, call = locals(), Call()
        engine, inputs, limits = self._pose(call, arguments)
        return engine.solve(call, inputs, limits, progress)
