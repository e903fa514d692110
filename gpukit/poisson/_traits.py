"""What tracers need to know of the Poisson solver."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

from gpukit._dispatch import Call
from gpukit._tracing import UNGUARDED, ArrayType, Derivative, Operation, Traits
from gpukit.poisson._adjoint import Pose, backward, forward
from gpukit.poisson._engine import Problem
from gpukit.poisson._layout import is_narrow
from gpukit.poisson._medium import Faces, PerAxis
from gpukit.poisson._options import _METHODS
from gpukit.poisson._sides import Dirichlet, Neumann, Robin
from gpukit.poisson._solver import Solver, pose, solve


class TracedSolution:
    """What `solve` gives in a graph, where there is no report."""

    def __init__(self, u: Any) -> None:
        self.u = u

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a traced solve gives only u, not {name}: for the rest, call gpukit.poisson.solve "
            "outside the traced function, or use torch.compile without fullgraph"
        )


def _solution_type(arguments: Mapping[str, Any]) -> ArrayType:
    shape, dtype = arguments["rhs"]
    return ArrayType(shape, "float32" if is_narrow(dtype) else "float64")


def _pose_on_solver(call: Call, arguments: Mapping[str, Any]) -> Problem:
    solver: Solver = arguments["self"]
    return solver._pose(call, arguments)


def _derivative(read: Pose) -> Derivative:
    return Derivative(
        parameters=("rhs", "boundary", "coefficient", "shift", "fixed_values"),
        ignored=("x0",),
        unread=("rhs", "fixed_values", "x0"),
        forward=partial(forward, read),
        backward=partial(backward, read),
    )


_SOLVE = Operation(
    name="poisson.solve",
    function=solve,
    result_type=_solution_type,
    arrays=("rhs",),
    constants=("axes", "progress"),
    words={"boundary": ("periodic", "open"), "grid": ("vertex", "cell"), "method": _METHODS},
    containers=(Dirichlet, Neumann, Robin),
    variadic_containers=(PerAxis, Faces),
    attribute=("u", TracedSolution),
    derivative=_derivative(pose),
)

_SOLVE_ON_SOLVER = dataclasses.replace(
    _SOLVE,
    name="poisson.Solver.solve",
    function=Solver.solve,
    is_method=True,
    derivative=_derivative(_pose_on_solver),
)

TRAITS = {
    "solve": Traits(operation=_SOLVE),
    "Solver.solve": Traits(operation=_SOLVE_ON_SOLVER),
    "Solver.method": UNGUARDED,
    "Solver.shape": UNGUARDED,
}
