"""Ising models: Monte Carlo at a temperature, annealing, and a weighted majority rule."""

import importlib as _importlib
import typing as _typing

from gpukit import _public, _tracing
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

# `Sampler` needs dimod, so it loads on first use, and is not among all names.
if _typing.TYPE_CHECKING:
    from gpukit.ising._dimod._sampler import Sampler as Sampler
else:
    _import = _tracing.guard(_importlib.import_module, _tracing.NO_ARRAYS)

    def __getattr__(name: str) -> object:
        if name == "Sampler":
            return _import("gpukit.ising._dimod._sampler").Sampler
        raise AttributeError(f"module 'gpukit.ising' has no attribute {name!r}")
