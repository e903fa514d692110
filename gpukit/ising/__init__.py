"""Ising lattices under a weighted 5x5 rule."""

from gpukit.ising._evolve import evolve, settle
from gpukit.ising._rule import DEFAULT_WEIGHTS, Settled

__all__ = ["DEFAULT_WEIGHTS", "Settled", "evolve", "settle"]

# Pickles record where a name lives, and only its public place is promised to last.
for _public in (Settled, evolve, settle):
    _public.__module__ = __name__
