from typing import NewType, TypedDict

from gpukit._places import Dispatch, Operand
from gpukit.poisson._layout import Values
from gpukit.poisson._options import Limits
from gpukit.poisson._report import Report, ReportReader

Solver = NewType("Solver", object)

class Axis(TypedDict):
    """Where the medium has an array, its number here is as the core's grid.h says."""

    length: int
    spacing: float
    least_width: float
    coefficient: float
    conditions: tuple[str, ...]  # Two of "Dirichlet", "Neumann", "Robin" and "periodic".
    transfers: tuple[float, ...]

class Grid(TypedDict):
    axes: tuple[Axis, ...]
    cell_centred: bool
    is_general: bool
    coefficients_on_faces: bool
    shift: float
    largest_shift: float

class AxisProperties(TypedDict):
    widths: Values
    coefficients: Values
    transfers: tuple[Values, ...]

class Properties(TypedDict):
    """A grid's float64 arrays. A float stands for none, here and below."""

    resistivity: Values
    shifts: Values
    axes: tuple[AxisProperties, ...]  # Only for a general grid.

class Property(TypedDict):
    values: Values
    least: float
    largest: float  # Infinite if any value is out of range.

class Statistics(TypedDict):
    mean_coefficient: float
    insulators: int
    fixed_points: int
    has_closed_faces: bool

class _Resistivity(TypedDict):
    values: Operand
    mean_coefficient: float
    insulators: int
    fixed_points: int

class Inputs(TypedDict):
    properties: Properties
    rhs: Operand
    fixed_values: Values
    guess: Values
    estimate: Values  # As good as what the direct method would first find.
    sides: tuple[Values, ...]  # The low and then the high one of each axis.
    is_adjoint: bool

class Solved(TypedDict):
    u: Operand
    unrounded: Operand | None  # For a float32 u, its float64 values. No other library owns them.
    remainder: Operand | None  # What the exact solution adds to those, if the fluxes need it.
    report: Report | ReportReader

def copy_property(dispatch: Dispatch, values: Operand, /) -> Property: ...
def make_resistivity(
    dispatch: Dispatch, grid: Grid, properties: Properties, coefficient: Values, fixed: Values, /
) -> _Resistivity: ...
def make_solver(
    dispatch: Dispatch,
    grid: Grid,
    method: str,
    omega: float,
    properties: Properties,
    statistics: Statistics,
    /,
) -> Solver: ...
def solve(dispatch: Dispatch, solver: Solver, inputs: Inputs, limits: Limits, /) -> Solved: ...
def take_unread_report() -> ReportReader | None: ...
