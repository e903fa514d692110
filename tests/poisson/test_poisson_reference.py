"""The reference is exact on hard media, and `validate` holds `u` to what `converged` promises."""

import functools
import types

import hard_media
import numpy as np
import pytest
from hard_problems import ROUNDING, draw_hard_problem
from poisson_support import System, through_flow
from support import EMULATED

import gpukit
from gpukit import reference
from gpukit.poisson import Neumann, solve

pytestmark = pytest.mark.skipif(EMULATED, reason="runs no kernel")

SHAPE = (24, 24)
ZERO = np.zeros(SHAPE)


def accepts(u, rhs, converged=True, **options):
    """The verdict of `validate` on a solve that gave `u`."""

    @functools.wraps(solve)
    def pretend(*_, **__):
        return types.SimpleNamespace(u=u, converged=converged)

    return gpukit.validate(pretend, rhs, **options).ok


def flow(k, offset=0.0):
    """The options of a flow through a medium, and its solution, whose range is about 1."""
    options = through_flow(k.ndim, offset + 1, offset) | {"coefficient": k}
    return options, System(0 * k, **options).solution()


def moved(u, error):
    u = u.copy()
    u.flat[u.size // 2 + 5] += error
    return u


def assert_exact(rhs, **options):
    system = System(rhs, **options)
    exact = system.solution()
    error = abs(reference.poisson.solve(rhs, **options).u - exact)
    assert (error <= 1e-12 * system.range(exact) + ROUNDING / 8 * abs(exact)).all()


@pytest.mark.parametrize("seed", range(36))
def test_the_reference_is_exact_on_hard_media(seed):
    problem = draw_hard_problem(seed, 1500)
    assert problem.error(reference.poisson.solve(problem.rhs, **problem.options).u) <= 0.25
    assert_exact(problem.rhs, **problem.options)


@pytest.mark.parametrize("floats", [False, True])
def test_a_current_that_enters_and_leaves_one_good_conductor(floats):
    k, rhs = np.pad(np.full((12, 12), 1e12), 6, constant_values=1), ZERO.copy()
    rhs[8, 8], rhs[15, 14] = 0.3, -0.3
    assert_exact(
        rhs, coefficient=k, **{"boundary": ["periodic"] * 2} if floats else through_flow(2)
    )


@pytest.mark.parametrize("contrast", [100, 1e12])
def test_a_thick_grid_of_mild_and_of_high_contrast(contrast):
    k = hard_media.blobs((25,) * 3, contrast, 0.1) * hard_media.percolation((25,) * 3, 0.5)
    assert_exact(0 * k, coefficient=k, **through_flow(3, 301.0, 300.0))


@pytest.mark.parametrize("offset", [0, 1e5, -1e7])
@pytest.mark.parametrize(
    "k",
    [
        hard_media.blobs(SHAPE, 100),
        hard_media.grains(SHAPE, 1e12, 12),
        hard_media.percolation(SHAPE, 0.65),
    ],
    ids=["blobs", "grains", "percolation"],
)
def test_validate_allows_a_millionth_of_the_range(k, offset):
    options, exact = flow(k, offset)
    point = np.arange(k.size).reshape(SHAPE) == np.flatnonzero(k)[100]
    assert accepts(exact + 0.8e-6 * point, ZERO, **options)
    assert not accepts(exact + 1.2e-6 * point, ZERO, **options)


def test_rtol_scales_what_validate_allows():
    options, exact = flow(hard_media.blobs(SHAPE, 1e10))
    for rtol in 1e-4, 1e-12:
        assert accepts(moved(exact, 80 * rtol), ZERO, rtol=rtol, **options)
        assert not accepts(moved(exact, 120 * rtol), ZERO, rtol=rtol, **options)
    assert accepts(moved(exact, 1e-15), ZERO, rtol=0, **options)
    assert not accepts(moved(exact, 1e-13), ZERO, rtol=0, **options)


def test_validate_sees_a_first_guess_that_was_not_improved():
    options, exact = flow(hard_media.blobs(SHAPE, 1e10))
    assert accepts(moved(exact, 0.8e-11), ZERO, x0=exact + 1e-8, **options)
    assert not accepts(moved(exact, 1.2e-11), ZERO, x0=exact + 1e-8, **options)
    assert accepts(exact, ZERO, x0=exact, **options)


def test_validate_allows_what_a_residual_of_atol_can_do():
    options, exact = flow(hard_media.blobs(SHAPE, 1e4))
    inverse = np.linalg.inv(System(ZERO, **options).matrix.toarray())
    row = inverse[np.linalg.norm(inverse, axis=1).argmax()]
    worst = (inverse @ row / np.linalg.norm(row)).reshape(SHAPE)
    assert accepts(exact + 1e-3 * worst, ZERO, atol=1e-3, **options)
    assert not accepts(exact + 1e-2 * worst, ZERO, atol=1e-3, **options)


def test_validate_allows_for_the_rounding_of_float32():
    options, exact = flow(hard_media.blobs(SHAPE, 1e8), 300)
    u, rhs = np.float32(exact), np.float32(ZERO)
    assert accepts(np.nextafter(u, np.float32(0)), rhs, **options)
    assert not accepts(moved(u, 2e-4), rhs, **options)
    with pytest.raises(ValueError, match="float32 cannot hold"):
        reference.poisson.solve(rhs + 1e38)


def test_validate_judges_each_member_of_a_batch_by_its_own_range():
    rhs = np.random.default_rng(0).random((*SHAPE, 2)) * [1e9, 1]
    exact = reference.poisson.solve(rhs, axes=(0, 1)).u
    assert accepts(exact + np.array([1, 1e-9]), rhs, axes=(0, 1))
    assert not accepts(exact + np.array([0, 1e-3]), rhs, axes=(0, 1))
    assert not accepts(exact, rhs, converged=False, axes=(0, 1))


def test_validate_wants_an_insulator_to_keep_its_heat():
    k, rhs = hard_media.percolation(SHAPE), np.full(SHAPE, 600.0)
    options = {"coefficient": k, "shift": 2, "boundary": Neumann()}
    assert accepts(rhs / 2, rhs, **options)
    assert not accepts(k * rhs / 2, rhs, **options)
