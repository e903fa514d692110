"""Ising models: Monte Carlo at a temperature, annealing, and a weighted majority rule."""

from gpukit import _public
from gpukit.ising._majority._evolve import evolve, settle
from gpukit.ising._majority._results import Settled
from gpukit.ising._majority._rule import DEFAULT_WEIGHTS
from gpukit.ising._model._model import Model
from gpukit.ising._monte_carlo._anneal import anneal
from gpukit.ising._monte_carlo._results import Annealed, Scan, Series, ShortRunWarning
from gpukit.ising._monte_carlo._scan import scan
from gpukit.ising._monte_carlo._simulation import Simulation
from gpukit.ising._traits import TRAITS as _TRAITS

__all__ = [
    "DEFAULT_WEIGHTS",
    "Annealed",
    "Model",
    "Scan",
    "Series",
    "Settled",
    "ShortRunWarning",
    "Simulation",
    "anneal",
    "evolve",
    "scan",
    "settle",
]

_public.publish(globals(), _TRAITS)
