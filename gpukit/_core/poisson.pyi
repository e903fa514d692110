from typing import NewType, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit._places import Dispatch, Operand
from gpukit.poisson._layout import Values
from gpukit.poisson._options import Limits
from gpukit.poisson._report import Report, ReportReader

Solver = NewType("Solver", object)

class Axis(TypedDict):
    length: int
    spacing: float
    low: str  # "Dirichlet", "Neumann" or "periodic".
    high: str

class Grid(TypedDict):
    axes: tuple[Axis, ...]
    cell_centred: bool
    coefficient: float
    shift: float

class Statistics(TypedDict):
    mean_coefficient: float
    insulators: int
    fixed_points: int

class _Resistivity(TypedDict):
    values: Operand
    statistics: Statistics

class Inputs(TypedDict):
    resistivity: Values  # A float stands for none, here and below.
    rhs: Operand
    fixed_values: Values
    guess: Values
    sides: tuple[Values, ...]  # The low and then the high one of each axis.

class Solved(TypedDict):
    u: Operand
    report: Report | ReportReader

def make_resistivity(
    dispatch: Dispatch, grid: Grid, coefficient: Values, fixed: Values, /
) -> _Resistivity: ...
def make_solver(
    dispatch: Dispatch,
    grid: Grid,
    method: str,
    omega: float,
    resistivity: Values,
    statistics: Statistics,
    /,
) -> Solver: ...
def solve(dispatch: Dispatch, solver: Solver, inputs: Inputs, limits: Limits, /) -> Solved: ...
def take_unread_report() -> ReportReader | None: ...
def gradient(
    dispatch: Dispatch, grid: Grid, resistivity: Values, u: Operand, axis: int, /
) -> Operand: ...
def flux(
    dispatch: Dispatch,
    grid: Grid,
    resistivity: Values,
    u: Operand,
    region: Operand,
    sides: tuple[Values, ...],
    /,
) -> NDArray[np.float64]: ...
