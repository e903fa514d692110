"""The calls that never wait in an asynchronous block."""

import functools

import numpy as np
import pytest
from every_function import (
    CASES,
    FLAT,
    KEYS,
    PRIME,
    SOURCE,
    SPINS,
    SQUARE,
    STRETCHED,
    WEIGHTS,
    Case,
    plain,
)

import gpukit

_SOLVERS = {
    "periodic": {"boundary": "periodic", "shift": 0.5},
    "Dirichlet": {"boundary": 1.0, "shift": 0.5},
    "Robin": {"boundary": [gpukit.poisson.Robin(2.0, 1.0), "periodic"]},
    "stretched": {"boundary": 1.0, "spacing": (1.0, STRETCHED), "grid": "cell"},
    "open": {"boundary": "open"},
}


@functools.cache
def solver(kit, name, backend=None):
    options = {} if kit is gpukit.reference else {"backend": backend}
    return kit.poisson.Solver(SOURCE.shape, **_SOLVERS[name], **options)


def solve(name, kit, on, rhs):
    return solver(kit, name, **on).solve(rhs).u


_LARGE = np.random.default_rng(1).integers(0, PRIME, (160, 160), np.int32)

# Each can be captured too. Flipping their arrays gives other valid inputs.
NEVER_WAITING = {
    "matmul": plain("modular.matmul", [FLAT, SQUARE], PRIME),
    "matmul by slices": plain("modular.matmul", [_LARGE, _LARGE], PRIME, alpha=3),
    "matmul of bits": CASES["modular.Bits product"],
    "histogram": plain("counting.histogram", [WEIGHTS], 9, (-5, 5), True),
    "histogram2d": plain("counting.histogram2d", [KEYS, WEIGHTS], [-3, 0, 1, 30]),
    "aggregate": plain("counting.aggregate", [KEYS, WEIGHTS], "mean", num_groups=60),
    "evolve": plain("ising.evolve", [SPINS], 63),
    **{
        f"{name} solve": Case(functools.partial(solve, name), SOURCE, is_exact=False)
        for name in _SOLVERS
    },
    "float32 solve": Case(
        functools.partial(solve, "periodic"), SOURCE.astype(np.float32), is_exact=False
    ),
}
each_never_waiting = pytest.mark.parametrize("case", NEVER_WAITING.values(), ids=NEVER_WAITING)
