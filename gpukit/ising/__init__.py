"""Ising lattices: under a weighted 5x5 rule, and at a temperature."""

from gpukit.ising._evolve import evolve, settle
from gpukit.ising._results import Scan, Series, ShortRunWarning
from gpukit.ising._rule import DEFAULT_WEIGHTS, Settled
from gpukit.ising._scan import scan
from gpukit.ising._simulation import Simulation

__all__ = [
    "DEFAULT_WEIGHTS",
    "Scan",
    "Series",
    "Settled",
    "ShortRunWarning",
    "Simulation",
    "evolve",
    "scan",
    "settle",
]

# Pickles record where a name lives, and only its public place is promised to last.
for _public in (Scan, Series, Settled, ShortRunWarning, Simulation, evolve, scan, settle):
    _public.__module__ = __name__
