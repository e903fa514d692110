"""Plain NumPy references of gpukit's functions: slow, readable, and independent of the C core."""

# The references share the jobs' checks. Importing a job's file before the job itself would take
# Python's locks in the other order than a thread that imports the job, and the two could deadlock.
import gpukit.counting
import gpukit.ising
import gpukit.modular
import gpukit.poisson
import gpukit.random  # noqa: F401
from gpukit import _public
from gpukit.reference import counting, ising, modular, poisson, random

__all__ = ["counting", "ising", "modular", "poisson", "random"]

for _module in (counting, modular, poisson, random):  # `ising` publishes its own names.
    _public.publish(vars(_module))
