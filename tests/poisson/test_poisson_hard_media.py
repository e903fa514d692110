"""`converged` means that `u` is right, at any contrast, offset and first guess."""

import functools
from fractions import Fraction

import hard_media
import numpy as np
import pytest
from hard_problems import MAX_ITERATIONS, check_hard_problem, draw_hard_problem
from poisson_support import EPSILON, System, through_flow
from support import EMULATED, data_file

from gpukit.poisson import Neumann, Solver, solve

SIDE = 32 if EMULATED else 128
SQUARE = (SIDE, SIDE)

FLOWS = {
    "grains": (lambda: hard_media.grains(SQUARE, 1e8, 100 * SIDE**2 // 128**2), 0),
    "blobs": (lambda: hard_media.blobs(SQUARE, 1e10), 0),
    "binary noise": (lambda: hard_media.binary_noise(SQUARE), 0),
    "fibres": (lambda: hard_media.fibres((2 * SIDE,) * 2, count=250 * SIDE**2 // 128**2), 0),
    "diagonal layers": (lambda: hard_media.diagonal_layers(SQUARE), 0),
    "percolation": (lambda: hard_media.percolation((SIDE // 4,) * 3, 0.34), 0),
    "a pascal above the atmosphere": (lambda: hard_media.blobs((SIDE // 2,) * 2, 100), 1e5),
}

drawn = functools.cache(draw_hard_problem)


def rational(value):
    return Fraction(*value.as_integer_ratio())


def rational_solution(system):
    """Gaussian elimination with no rounding. Each floating piece's last point is held at 0."""
    rows = np.full((system.size, system.size + 1), Fraction(0))
    rows[:, -1] = [rational(value) for value in system.inflow]
    for a, b, conductance in zip(*system.links, strict=True):
        rows[np.ix_([a, b], [a, b])] += rational(conductance) * np.array([[1, -1], [-1, 1]])
    for a, conductance, value in zip(*system.anchors, strict=True):
        rows[a, [a, -1]] += rational(conductance) * np.array([1, rational(value)])
    pivots, x = [], np.full(system.size, Fraction(0))
    for at in range(system.size):
        if rows[at, at]:
            pivots.append(at)
            below, used = at + 1 + np.flatnonzero(rows[at + 1 :, at]), np.flatnonzero(rows[at])
            rows[np.ix_(below, used)] -= np.outer(rows[below, at] / rows[at, at], rows[at, used])
    for at in reversed(pivots):
        x[at] = (rows[at, -1] - rows[at, :-1] @ x) / rows[at, at]
    for piece in system.floating:
        x[system.labels == piece] -= x[system.labels == piece].mean()
    return x.astype(float)


@pytest.mark.skipif(EMULATED, reason="runs no kernel")
def test_the_sparse_solve_agrees_with_rational_arithmetic():
    for seed in range(36):
        problem = drawn(seed, 30)
        system, u = problem.system, problem.exact[problem.system.free]
        allowed = 1e-13 * system.range(problem.exact) + EPSILON * abs(u)
        assert (abs(u - rational_solution(system)) <= allowed).all(), problem


def solve_flow(k, backend, offset=0.0):
    options = through_flow(k.ndim, offset + 1.0, offset)
    solution = solve(np.zeros(k.shape), coefficient=k, **options, backend=backend)
    assert solution.converged
    assert solution.iterations <= MAX_ITERATIONS
    return solution


@pytest.mark.parametrize("name", FLOWS)
def test_converged_means_right(backend, name):
    medium, offset = FLOWS[name]
    k = medium()
    exact = System(0 * k, coefficient=k, **through_flow(k.ndim)).solution()
    assert abs(solve_flow(k, backend, offset).u - offset - exact).max() <= 1e-6


def test_a_warm_started_time_loop_moves(backend):
    side, steps = (12, 10) if EMULATED else (48, 1000)
    k = 1 + np.random.default_rng(0).random((side, side))
    options = {"boundary": Neumann(), "grid": "cell", "coefficient": k, "shift": 1000.0}
    solver, u = Solver(k.shape, **options, backend=backend), np.full(k.shape, 300.0)
    for _ in range(steps):
        u = solver.solve(1000 * u + 0.002, x0=u).u
    assert u.mean() - 300 == pytest.approx(2e-6 * steps, rel=1e-3)


def test_an_insulator_keeps_its_heat(backend):
    k = np.ones((8, 8))
    k[3, 3] = 0
    options = {"shift": 1.0, "coefficient": k, "boundary": "periodic", "backend": backend}
    np.testing.assert_allclose(solve(np.full(k.shape, 300.0), **options).u, 300, 1e-12)


def test_drawn_problems(poisson_backend):
    count, points = (9, 300) if EMULATED else (90, 2000)
    for seed in range(count):
        check_hard_problem(drawn(seed, points), backend=poisson_backend)


@pytest.mark.large
def test_larger_drawn_problems(backend):
    for seed in range(100, 118):
        check_hard_problem(drawn(seed, 20_000), backend=backend)


@pytest.mark.large
def test_what_flows_into_grains_flows_out(backend):
    k = hard_media.grains((256, 256), 1e8)
    exact = System(0 * k, coefficient=k, **through_flow(2)).solution()
    flow, solution = 2 * k[-1] @ exact[-1], solve_flow(k, backend)
    assert solution.side_flux(0, "high") == pytest.approx(flow, rel=1e-4)
    assert solution.side_flux(0, "low") == pytest.approx(-flow, rel=1e-4)


def tortuosity(pores, backend):
    return pores.mean() * len(pores) / solve_flow(pores, backend).side_flux(0, "high")


@pytest.mark.large
@pytest.mark.parametrize(
    ("porosity", "expected"),
    [(0.35, pytest.approx(3.5241, abs=1e-4)), (0.17, pytest.approx(25.03, rel=2e-3))],
)
def test_tortuosity_of_a_generated_rock(backend, porosity, expected):
    """The second value is TauFactor's, to its own tolerance."""
    assert tortuosity(hard_media.porous((256,) * 3, porosity, 2.0), backend) == expected


@pytest.fixture
def electrode():
    """0 is a pore, 85 a particle and 170 the binder."""
    with np.load(data_file("electrode.npz")) as arrays:
        return arrays["labels"]


@pytest.mark.large
@pytest.mark.outside_data
def test_tortuosity_of_an_electrode(backend, electrode):
    assert tortuosity(1.0 * (electrode == 0), backend) == pytest.approx(2.0772, abs=1e-4)


@pytest.mark.large
@pytest.mark.outside_data
def test_current_through_the_solids_of_an_electrode(backend, electrode):
    solution = solve_flow(1e-5 * (electrode == 85) + (electrode == 170), backend)
    assert solution.side_flux(0, "high") == pytest.approx(-solution.side_flux(0, "low"), rel=1e-4)
