"""Solvers and solutions in pickles. test_stored_pickles.py opens those of earlier releases."""

import copy
import dataclasses
import pickle
import pickletools

import numpy as np
import pytest
from support import assert_same

from gpukit.poisson import Dirichlet, Neumann, Solver, solve

RNG = np.random.default_rng(0)
RHS, MASK = RNG.normal(size=(6, 7)), RNG.random((6, 7)) < 0.2
COEFFICIENT = np.exp(RNG.normal(size=(6, 7)))
PROBLEMS = {
    "box": {"boundary": RNG.normal(size=(8, 9)), "coefficient": 3, "shift": 0.5},
    "medium": {
        "boundary": [Neumann(RNG.normal(size=7)), Dirichlet(1)],
        "fixed": MASK,
        "spacing": 2,
        "coefficient": COEFFICIENT,
    },
    "extremes": {"coefficient": np.where(MASK, 0, 1e100), "boundary": ["periodic", Dirichlet(1)]},
    "no fixed point": {"fixed": np.zeros((6, 7), bool), "coefficient": 0.1, "grid": "cell"},
    "sor": {"method": "sor", "omega": 1.3, "fixed": MASK},
}


def copies(stored):
    return pickle.loads(pickle.dumps(stored)), copy.deepcopy(stored)


def assert_same_solution(got, expected):
    assert repr(got) == repr(expected)
    for parts in zip(
        *(
            [s.u, s.history, *s.gradient(), *s.face_fluxes(), s.flux(~MASK)]
            for s in (got, expected)
        ),
        strict=True,
    ):
        np.testing.assert_array_equal(*parts)


@pytest.mark.parametrize("options", PROBLEMS.values(), ids=PROBLEMS)
def test_copies_have_the_same_bits(backend, options):
    solver, values = Solver((6, 7), **options, backend=backend), 3 * ("fixed" in options)
    solution = solver.solve(RHS, fixed_values=values)
    for solver_copy, solution_copy in (
        *copies((solver, solution)),
        copies(copies((solver, solution))[0])[0],
    ):
        assert repr(solver_copy) == repr(solver)
        assert_same_solution(solver_copy.solve(RHS, fixed_values=values), solution)
        assert_same_solution(solution_copy, solution)


@pytest.mark.parametrize(
    "boundary",
    [
        RNG.normal(size=(8, 3, 9)),
        [
            Dirichlet(RNG.normal(size=(3, 7))),
            (Neumann(RNG.normal(size=(6, 3))), Dirichlet(RNG.normal(size=6))),
        ],
    ],
    ids=["ring", "sides"],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_batch_keeps_the_sides_of_each_system(boundary, dtype):
    solution = solve(np.ones((6, 3, 7), dtype), boundary=boundary, axes=(0, 2), backend="cpu")
    for again in copies(solution):
        assert_same_solution(again, solution)


def test_pickles_hold_public_classes_and_arguments(backend):
    options = PROBLEMS["medium"]
    solver = Solver((6, 7), **options, backend=backend)
    solution = solver.solve(RHS)
    texts = [str(text) for _, text, _ in pickletools.genops(pickle.dumps((solver, solution)))]
    assert {text for text in texts if text.startswith("gpukit")} == {"gpukit.poisson"}
    for state in solver.__getstate__(), solution.__getstate__():
        arguments = state["arguments"]
        assert not [key for key in state if key.startswith("_")]
        assert_same(arguments["fixed"], MASK)
        np.testing.assert_allclose(arguments["coefficient"][~MASK], COEFFICIENT[~MASK], rtol=3e-16)
        np.testing.assert_allclose(solve(RHS, **arguments, backend=backend).u, solution.u)


def test_solutions_in_one_pickle_share_their_coefficient():
    solver = Solver((100, 100), coefficient=np.linspace(1, 2, 10**4).reshape(100, 100))
    solutions = [solver.solve(np.full((100, 100), value)) for value in range(10)]
    assert len(pickle.dumps(solutions)) < 12 * solutions[0].u.nbytes
    assert copy.copy(solutions[0])._domain is solutions[0]._domain


def test_a_solution_keeps_whatever_its_fields_hold():
    with np.errstate(all="raise"):
        solution = solve(np.zeros((3, 3)), coefficient=np.full((3, 3), 1e-308), backend="cpu")
        for again in copies(dataclasses.replace(solution, method="mine")):
            assert again.method == "mine"
