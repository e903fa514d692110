"""The references of `gpukit.ising`."""

from gpukit import _public
from gpukit.reference._majority import evolve, settle

# `validate` looks for the tolerance in the module that `scan` reports.
from gpukit.reference._monte_carlo import Model, Simulation, _scan_tolerance, anneal, scan  # noqa: F401

__all__ = ["Model", "Simulation", "anneal", "evolve", "scan", "settle"]

_public.publish(globals())
