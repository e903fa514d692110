"""Open sides. A convolution gives the potential on the grid and on the ring around it.

That ring is then the Dirichlet sides of an ordinary solve, so the residual, the verdict and all
fluxes mean what they do with any other side. The direct method has only to check the potential.
"""

from typing import NamedTuple

from gpukit import _core
from gpukit._arrays import view_part
from gpukit._places import NO_GPU, Dispatch, Operand, home_of, kept_at_work, place_of
from gpukit.poisson._copies import dense_copy
from gpukit.poisson._domain import Domain
from gpukit.poisson._green import filter_factors
from gpukit.poisson._layout import Values
from gpukit.poisson._sides import inside_ring, ring_sides


class Potential(NamedTuple):
    """All are where the work is."""

    rhs: Operand
    inside: Operand
    sides: tuple[Values, ...]


class FreeSpace:
    """The convolution for one domain, on one back end."""

    def __init__(self, dispatch: Dispatch, domain: Domain) -> None:
        equation, coefficient = domain.equation, domain.medium.coefficient
        assert isinstance(coefficient, float)
        factors = filter_factors(equation.shape, equation.spacing, coefficient)
        self._convolution = _core.free_space.make_convolution(dispatch, domain.grid, factors)
        self._dimensions = len(equation.shape)

    def potential(self, dispatch: Dispatch, rhs: Operand) -> Potential:
        """`rhs` has its batch first."""
        there = kept_at_work(dispatch)
        if home_of(rhs) == NO_GPU != place_of(dispatch):  # The solve reads it too.
            rhs = dense_copy(there, rhs)
        whole = _core.free_space.convolve(there, self._convolution, rhs)
        sides = tuple(dense_copy(there, side) for side in ring_sides(whole, self._dimensions))
        return Potential(rhs, view_part(whole, inside_ring(whole, self._dimensions)), sides)
