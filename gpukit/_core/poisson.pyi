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
    unrounded: Operand | None  # For a float32 u, its float64 values. No other library owns them.
    remainder: Operand | None  # What the exact solution adds to those, if the fluxes need it.
    report: Report | ReportReader

class Solution(TypedDict):
    grid: Grid
    resistivity: Values
    u: Operand
    unrounded: Values
    remainder: Values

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
def gradient(dispatch: Dispatch, solution: Solution, axis: int, /) -> Operand: ...
def face_fluxes(
    dispatch: Dispatch, solution: Solution, sides: tuple[Values, ...], axis: int, /
) -> Operand: ...
def flux(
    dispatch: Dispatch, solution: Solution, sides: tuple[Values, ...], region: Operand, /
) -> NDArray[np.float64]: ...
def side_flux(
    dispatch: Dispatch, solution: Solution, sides: tuple[Values, ...], axis: int, side: str, /
) -> NDArray[np.float64]: ...
