"""Plain NumPy twins of gpukit's functions: slow, readable, and independent of the C core."""

from gpukit.reference import counting, ising, modular, poisson, random

__all__ = ["counting", "ising", "modular", "poisson", "random"]
