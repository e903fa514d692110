"""Plain NumPy twins of gpukit's functions: slow, readable, and independent of the C core."""

from gpukit.reference import counting, ising

__all__ = ["counting", "ising"]
