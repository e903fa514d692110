from typing import NewType

from gpukit._core.poisson import Grid
from gpukit._places import Dispatch, Operand

Convolution = NewType("Convolution", object)

def make_convolution(
    dispatch: Dispatch, grid: Grid, factors: tuple[Operand, ...], /
) -> Convolution: ...
def convolve(dispatch: Dispatch, convolution: Convolution, rhs: Operand, /) -> Operand: ...
