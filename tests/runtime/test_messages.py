"""A bad argument's message is a few lines at most, however large the argument."""

import inspect

import numpy as np
import pytest
from support import need_module

import gpukit
from gpukit import counting, ising, modular, poisson, random

LONGEST = 400
GRID, KEYS = np.ones((4, 4)), [1, 0]
JUNK = [
    "x" * 10**4,
    list(range(10**4)),
    [[["x" * 99] * 9] * 9] * 9,
    dict.fromkeys(range(10**4)),
    np.zeros(2, [(f"field {number}", "u1") for number in range(999)]),
    np.full((9, 9, 9), "x" * 99),
    -(10**5000),
    [-(10**5000)],
]


def calls():
    """Each function with good values for what it requires."""
    distributed = need_module("gpukit.distributed")
    simulation = ising.Simulation((2, 2), 1.0)
    for name in ("sort", "argsort", "bincount", "group", "unique_counts", "unique_inverse"):
        yield getattr(counting, name), KEYS
    for name in ("det", "inv", "matrix_rank", "null_space", "rref"):
        yield getattr(modular, name), np.eye(2), 7
    yield from [
        (modular.matmul, GRID, GRID, 7),
        (modular.matrix_power, GRID, 2, 7),
        (modular.solve, GRID, GRID, 7),
        (ising.evolve, GRID),
        (ising.settle, GRID),
        (ising.Simulation, (2, 2), 1.0),
        (ising.scan, (2, 2), 0.0, 200),
        (simulation.run, 1),
        (ising.Model, [[0]]),
        (ising.Model.lattice, (2, 2)),
        (ising.Model.from_qubo, GRID),
        (simulation.model.energy, np.ones((2, 2))),
        (ising.anneal, simulation.model, 1),
        (poisson.solve, GRID),
        (poisson.Solver, (4, 4)),
        (poisson.Solver((4, 4)).solve, GRID),
        (poisson.solve(GRID).flux, GRID > 0),
        (random.default_rng,),
        (random.Xorwow, 1, 1),
        (random.Xorwow(1, 1).raw, 1),
        (gpukit.to_numpy, GRID),
        (gpukit.pinned_empty, 1),
        (gpukit.validate, counting.sort),
        (distributed.sort, KEYS),
        (distributed.bincount, KEYS),
        (distributed.evolve, GRID),
        (distributed.matmul, GRID, GRID, 7),
    ]


@pytest.mark.filterwarnings("ignore")
def test_every_parameter_of_every_function():
    too_long, refusals = set(), 0
    for function, *required in calls():
        signature = inspect.signature(function)
        for name, parameter in signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            for junk in JUNK:
                call = signature.bind(*required)
                call.arguments[name] = junk
                try:
                    function(*call.args, **call.kwargs)
                except (TypeError, ValueError, MemoryError, OSError) as error:
                    refusals += 1
                    if len(str(error)) > LONGEST or str(error).count("\n") > 2:
                        too_long.add(f"{function.__name__}, {name}: {str(error)[:80]}")
    assert not too_long, "\n".join(too_long)
    assert refusals > 1000
