"""What tracers need to know of the Poisson solver."""

from collections.abc import Mapping
from typing import Any, NoReturn

from gpukit._tracing import UNGUARDED, ArrayType, Operation, Traits
from gpukit.poisson._options import _METHODS
from gpukit.poisson._sides import Dirichlet, Neumann
from gpukit.poisson._solver import solve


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
    is_narrow = dtype in ("bfloat16", "float16", "float32")
    return ArrayType(shape, "float32" if is_narrow else "float64")


_SOLVE = Operation(
    name="poisson.solve",
    function=solve,
    result_type=_solution_type,
    arrays=("rhs",),
    constants=("axes", "progress"),
    words={"boundary": ("periodic",), "grid": ("vertex", "cell"), "method": _METHODS},
    containers=(Dirichlet, Neumann),
    attribute=("u", TracedSolution),
)

TRAITS = {
    "solve": Traits(operation=_SOLVE),
    "Solver.method": UNGUARDED,
    "Solver.shape": UNGUARDED,
}
