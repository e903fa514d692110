"""Pickles from the first release, which every later one must open.

data/objects_v1.pickle is `pickle.dumps(made(), 4)` as that release gave it. It must never be made
again.
"""

import dataclasses
import pickle

import numpy as np
import pytest
from every_function import HELD, MEDIUM, SIDE, SOURCE, parts
from support import ROOT, assert_same

import gpukit
from gpukit import counting, ising, modular, poisson, random


def made():
    sides = [(poisson.Dirichlet(SIDE), poisson.Neumann(0.5)), "periodic"]
    options = {"boundary": sides, "spacing": (1, 2), "backend": "cpu"}
    medium = np.where(SOURCE < 0.05, 0, MEDIUM)
    solver = poisson.Solver(SOURCE.shape, coefficient=medium, fixed=HELD, shift=0.1, **options)
    rng, table = random.default_rng(1), random.Xorwow(1, 3, offset=5)
    rng.random(3, np.float32)
    table.raw(2)
    return {
        "sides": sides,
        "solvers": [solver, poisson.Solver(SOURCE.shape, **options)],
        "solution": solver.solve(np.stack([SOURCE, MEDIUM]), fixed_values=2),
        "generator": rng,
        "table": table,
        "results": [
            counting.unique_counts([5, 1, 5]),
            counting.unique_inverse([5, 1, 5]),
            counting.group([1, 0, 1]),
            modular.rref([[2, 4], [1, 2]], 7),
            ising.settle(np.ones((2, 3, 3))),
        ],
        "report": gpukit.validate(counting.sort, [1]),
    }


@pytest.fixture
def both():
    return pickle.loads((ROOT / "tests/data/objects_v1.pickle").read_bytes()), made()


def test_poisson(both):
    for old, new in zip(*(objects["solvers"] for objects in both), strict=True):
        np.testing.assert_allclose(old.solve(SOURCE).u, new.solve(SOURCE).u, atol=1e-6)
    conducts = SOURCE >= 0.05  # Elsewhere the first release stored 0, and not rhs / shift.
    solutions = (each["solution"] for each in both)
    old, new = ((s.u[:, conducts], *s.gradient(), s.flux(HELD)) for s in solutions)
    for stored, fresh in zip(old, new, strict=True):
        np.testing.assert_allclose(stored, fresh, atol=1e-6)
    assert_same(both[0]["sides"][0][0].value, SIDE)


def test_streams_continue(both):
    assert_same(*(objects["generator"].random(5, np.float32) for objects in both))
    assert_same(*(objects["table"].raw(4) for objects in both))


def test_results(both):
    for old, new in zip(*(objects["results"] for objects in both), strict=True):
        assert type(old) is type(new)
        for stored, fresh in zip(parts(old), parts(new), strict=True):
            assert_same(stored, fresh)
    assert both[0]["report"].ok


def test_poisson_objects_are_stored_again_in_the_present_format(both):
    stored = both[0]
    solver, solution = pickle.loads(pickle.dumps((stored["solvers"][0], stored["solution"])))
    assert_same(solver.solve(SOURCE).u, stored["solvers"][0].solve(SOURCE).u)
    assert_same(solution.flux(HELD), stored["solution"].flux(HELD))
    arguments = solver.__getstate__()["arguments"]
    assert_same(arguments["fixed"], HELD)
    expected = np.where(SOURCE < 0.05, 0, MEDIUM)
    np.testing.assert_allclose(arguments["coefficient"][~HELD], expected[~HELD], rtol=3e-16)


def test_a_solver_beyond_the_limit_on_contrast_still_solves():
    """That release stored a `Solver` whose coefficient was 1e-60 where this one's is 0."""
    coefficient = np.ones((6, 5))
    coefficient[2:4, 1:3] = 0
    with pytest.warns(RuntimeWarning, match="over 1e50"):
        solver = pickle.loads((ROOT / "tests/data/contrast_v1.pickle").read_bytes())
    expected = gpukit.reference.poisson.solve(coefficient, coefficient=coefficient).u
    conducts = coefficient > 0
    np.testing.assert_allclose(solver.solve(coefficient).u[conducts], expected[conducts], 1e-6)


def test_a_solution_is_still_a_plain_dataclass(both):
    for objects in both:
        assert_same(dataclasses.asdict(objects["solution"])["u"], objects["solution"].u)


def test_newer_poisson_objects_are_refused():
    solver = poisson.Solver((2, 2))
    for stored in solver, solver.solve(np.ones((2, 2))):
        with pytest.raises(ValueError, match="upgrade gpukit"):
            stored.__setstate__(stored.__getstate__() | {"version": 99})
