from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit._core.poisson import Grid, Properties
from gpukit._places import Dispatch, Operand
from gpukit.poisson._layout import Values

class Solution(TypedDict):
    grid: Grid
    properties: Properties
    u: Operand
    unrounded: Values
    remainder: Values

class Adjoint(TypedDict):
    """The core's adjoint/kernels.h explains the symbols."""

    grid: Grid
    properties: Properties
    u: Operand
    g: Operand
    z: Operand
    sides: tuple[Values, ...]

class Parameter(TypedDict):
    kind: str  # "rhs", "shift", "fixed_values", "coefficient", "faces", "side_value" or "transfer".
    axis: int  # For "coefficient", -1 stands for all.
    side: str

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
def derivative(
    dispatch: Dispatch, adjoint: Adjoint, parameter: Parameter, like: Operand, /
) -> Operand: ...
