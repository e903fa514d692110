"""Poisson's equation in 2D and 3D, on a grid of any size, with masks and coefficients."""

from gpukit import _public
from gpukit.poisson._medium import Faces, PerAxis
from gpukit.poisson._report import ConvergenceWarning, ImbalanceWarning
from gpukit.poisson._sides import Dirichlet, Neumann, Robin
from gpukit.poisson._solution import Solution
from gpukit.poisson._solver import Solver, solve
from gpukit.poisson._traits import TRAITS as _TRAITS

__all__ = [
    "ConvergenceWarning",
    "Dirichlet",
    "Faces",
    "ImbalanceWarning",
    "Neumann",
    "PerAxis",
    "Robin",
    "Solution",
    "Solver",
    "solve",
]

_public.publish(globals(), _TRAITS)
