"""The five functions that PyTorch and JAX can trace."""

from every_function import PRIME

from gpukit.counting import argsort, sort
from gpukit.ising import evolve
from gpukit.modular import matmul
from gpukit.poisson import solve


def five(keys, spins, rhs):
    """Each operation, between the framework's own."""
    return (
        sort(keys + 1) * 2,
        argsort(keys, axis=None, descending=True) + 1,
        matmul(keys, keys.T, PRIME) + 1,
        -evolve(-spins, 2),
        solve(2 * rhs, boundary="periodic", shift=0.5).u * 2,
    )
