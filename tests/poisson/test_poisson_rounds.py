"""Multigrid in rounds, which a GPU runs and tests by itself, against one kernel at a time."""

from functools import partial

import numpy as np
import pytest
from poisson_support import assert_close
from stream_support import Array, waits_of
from support import assert_same, increase

from gpukit.poisson import ConvergenceWarning, Dirichlet, Neumann, Solver, _transposition

WALLS = (Dirichlet(), Neumann())


@pytest.fixture(autouse=True)
def geometric(tunables):
    tunables(poisson_always_geometric=1)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def solver_for(shape, backend="cuda", **options):
    coefficient = np.exp(noise(*shape, seed=1) / 2) * (noise(*shape, seed=2) < 2)
    return Solver(shape, coefficient=coefficient, shift=1e-3, backend=backend, **options)


@pytest.mark.parametrize(
    ("shape", "boundary", "spacing"),
    [
        ((1, 1), [WALLS, WALLS], 1),
        ((32, 32), ["periodic", WALLS], 1),  # The largest window with no halo.
        ((53, 79), [WALLS, WALLS], 1),  # The last tiles have one row or column.
        ((69, 37), ["periodic"] * 2, 1),  # Halos wrap, and either end may lack a child.
        ((5, 431), ["periodic"] * 2, 1),
        ((431, 5), [WALLS, "periodic"], 1),
        ((45, 50), [WALLS, "periodic"], (1, 5)),  # Some levels halve one axis only.
        ((13, 9, 21), ["periodic"] * 3, 1),
        ((12, 11, 10), [WALLS] * 3, (1, 4, 1)),
    ],
)
@pytest.mark.parametrize("tiled_points", [500, 2**18])
def test_every_iteration_is_the_cpus(
    gpu, tunables, monkeypatch, shape, boundary, spacing, tiled_points
):
    """A wrong halo or transfer would still converge, but by another path."""
    tunables(poisson_tiled_points=tiled_points)
    monkeypatch.setattr(_transposition, "_ROW_NANOSECONDS", {})
    on_cpu, on_gpu = (
        solver_for(shape, backend, boundary=boundary, spacing=spacing).solve(
            noise(*shape), rtol=1e-4
        )
        for backend in ("cpu", "cuda")
    )
    assert on_gpu.iterations == on_cpu.iterations
    floor = 1e-7 * on_cpu.history[0]
    np.testing.assert_allclose(on_gpu.history, on_cpu.history, rtol=5e-3, atol=floor)
    assert_close(on_gpu.u, on_cpu.u, 1e-5)


@pytest.mark.parametrize("length", [1, 2, 3])
def test_the_length_of_a_round_changes_no_bit(gpu, tunables, length):
    solver, rhs = solver_for((9, 14)), noise(3, 9, 14) * np.array([1, 0, 1e-4])[:, None, None]
    solve = partial(solver.solve, rhs, atol=1e-8)
    whole = solve()
    assert increase("poisson_rounds", solve) == 1
    tunables(poisson_round_iterations=length)
    assert increase("poisson_rounds", solve) == -(-whole.iterations // length)
    assert_same(solve().u, whole.u)
    assert_same(solve().history, whole.history)


@pytest.mark.parametrize(
    ("shape", "count"), [((3, 5), 43), ((35, 34), 2), ((35, 34), 33), ((4, 5, 6), 19)]
)
def test_a_batch_has_the_bits_of_its_members(gpu, shape, count):
    """Every block copies the scalars of a few systems, but not of many."""
    solver, rhs = solver_for(shape), noise(count, *shape)
    together = solver.solve(rhs, rtol=1e-2).u
    for member in {0, count // 2, count - 1}:
        assert_same(together[member], solver.solve(rhs[member], rtol=1e-2).u)


def test_maxiter_ends_a_round(gpu, tunables):
    tunables(poisson_round_iterations=2)
    solver, rhs = solver_for((9, 14)), noise(9, 14)
    with pytest.warns(ConvergenceWarning, match="after 3 of at most 3"):
        stopped = solver.solve(rhs, maxiter=3)
    assert_same(stopped.history, solver.solve(rhs).history[:4])


def test_iterations_add_no_waits(gpu):
    solver, rhs = solver_for((9, 14)), Array(noise(9, 14))
    assert solver.solve(rhs, rtol=1e-12).iterations > solver.solve(rhs, rtol=0.1).iterations + 5
    few, many = (waits_of(partial(solver.solve, rhs, rtol=rtol)) for rtol in (0.1, 1e-12))
    assert few == many


def test_a_grid_too_large_for_rounds_takes_launches(gpu, tunables):
    rhs = noise(9, 14)
    expected = solver_for(rhs.shape).solve(rhs)
    tunables(poisson_fused_points=rhs.size - 1)
    solve = partial(solver_for(rhs.shape).solve, rhs)
    assert increase("poisson_rounds", solve) == 0
    assert_close(solve().u, expected.u)
