"""Aggregation multigrid on every kind of problem, and the choice between the two cycles."""

from functools import partial

import hard_media
import numpy as np
import pytest
from poisson_support import System, assert_close, discs, draw_problem, through_flow
from support import CPU_LEVELS, EMULATED, assert_same, increase

from gpukit import _core
from gpukit.poisson import ConvergenceWarning, Neumann, Solver, solve

pytestmark = pytest.mark.filterwarnings("ignore:the source does not balance")

SIDE = 24 if EMULATED else 64


@pytest.fixture
def deep(tunables):
    """Every medium is aggregated, and a small one has several levels."""
    tunables(poisson_always_aggregates=1, poisson_dense_nodes=3)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def flow(k, backend, **options):
    return solve(0 * k, coefficient=k, **through_flow(k.ndim) | options, backend=backend)


def exact_flow(k):
    return System(0 * k, coefficient=k, **through_flow(k.ndim)).solution()


@pytest.mark.parametrize("rtol", [1e-13, 0])
def test_drawn_problems_agree_with_a_sparse_solve(poisson_backend, deep, rtol):
    for seed in range(6 if EMULATED else 100):
        rhs, options = draw_problem(seed)
        solution = solve(rhs, **options, method="multigrid", rtol=rtol, backend=poisson_backend)
        assert solution.converged, seed
        assert_close(solution.u, System(rhs, **options).solution(), 1e-10)


@pytest.mark.parametrize(("block_nodes", "fused_nodes"), [(20, 2**18), (20, 100), (2**18, 2**18)])
def test_a_gpu_takes_the_cpus_iterations(gpu, deep, tunables, block_nodes, fused_nodes):
    """A wrong step or a missing barrier would still converge, but by another path."""
    tunables(poisson_block_nodes=block_nodes, poisson_fused_nodes=fused_nodes)
    k = 2.0 ** np.random.default_rng(0).integers(0, 12, (20, 130))
    with pytest.warns(ConvergenceWarning):
        on_cpu, on_gpu = (flow(k, backend, maxiter=3) for backend in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu.history, on_cpu.history, 1e-5)
    assert_close(on_gpu.u, on_cpu.u, 1e-6)


@pytest.mark.parametrize("guessed", [False, True])
def test_a_member_of_a_batch_is_solved_as_if_alone(backend, deep, tunables, guessed):
    """They finish at different times, and only some guesses are kept."""
    tunables(poisson_block_nodes=20)
    k = hard_media.blobs((14, 25), 1e8)
    solver = Solver(k.shape, coefficient=k, backend=backend)
    rhs = noise(4, *k.shape) * np.array([1, 0, 1e-3, 1e200])[:, None, None]
    x0 = np.zeros(rhs.shape)
    if guessed:
        x0[0], x0[2] = solver.solve(rhs[0], rtol=1e-4).u, noise(*k.shape)
    solving = partial(solver.solve, rtol=1e-5)
    together = solving(rhs, x0=x0 if guessed else None)
    alone = [solving(b, x0=u if guessed else None) for b, u in zip(rhs, x0, strict=True)]
    assert_same(together.u, np.stack([each.u for each in alone]))
    assert together.iterations == max(each.iterations for each in alone)


def test_results_repeat(backend, tunables, threads):
    """Threads list an aggregate's nodes in any order."""
    tunables(cpu_task_bytes=2000)
    k, results = hard_media.percolation((SIDE, SIDE)), []
    for number, level in enumerate(CPU_LEVELS):
        _core.cap_simd_level(level)
        threads(1 + 2 * number)
        results.append(flow(k, backend, rtol=1e-4).u.tobytes())
    assert results == results[:1] * len(results)


def test_the_report_describes_u(backend, deep):
    """On a vertex grid, where the graph's rows are weighted by volume."""
    k, rhs = hard_media.blobs((17, 19), 1e3), noise(17, 19)
    options = {"boundary": [(Neumann(), Neumann())] * 2, "spacing": (1, 2), "grid": "vertex"}
    system = System(rhs, coefficient=k, shift=0.01, **options)
    solving = partial(solve, rhs, coefficient=k, shift=0.01, **options, backend=backend)
    history = solving().history
    assert history[0] == pytest.approx(np.linalg.norm(rhs))
    with pytest.warns(ConvergenceWarning, match="u may be far from right, so raise maxiter$"):
        stopped = solving(maxiter=3)
    assert stopped.residual == pytest.approx(system.residual(stopped.u))
    assert stopped.history == pytest.approx(history[:4], rel=1e-5)
    loose = solving(atol=10 * history[4])
    assert (loose.converged, loose.iterations <= 4) == (True, True)


@pytest.mark.parametrize("x0", [None, 0.5, "rough"])
def test_fluxes_through_good_conductors(backend, x0):
    """An error of 1e-8 in a grain that touches a side would be as large as the whole flux."""
    k = hard_media.grains((SIDE, SIDE), 1e9, SIDE // 3)
    solution = flow(k, backend, x0=noise(*k.shape) if x0 == "rough" else x0)
    expected = 2 * k[-1] @ exact_flow(k)[-1]
    assert solution.side_flux(0, "high") == pytest.approx(expected, rel=1e-5)
    assert solution.side_flux(0, "low") == pytest.approx(-expected, rel=1e-5)


def test_fluxes_through_good_layers_by_the_geometric_cycle(backend):
    k = np.where(np.indices((SIDE, SIDE))[0] // 3 % 2, 1.0, 1e6)
    assert increase("poisson_aggregations", partial(flow, k, backend)) == 0
    expected = SIDE / (1 / k[:, 0]).sum()
    assert flow(k, backend).side_flux(0, "low") == pytest.approx(-expected, rel=1e-5)


def test_a_good_guess_saves_iterations(backend):
    k = hard_media.blobs((SIDE, SIDE), 1e8)
    cold = flow(k, backend)
    warm = flow(k, backend, x0=cold.u, **through_flow(2, 1 + 1e-10, 0.0))
    assert warm.iterations < cold.iterations
    assert abs(warm.u - (1 + 1e-10) * exact_flow(k)).max() <= 1e-3 * abs(warm.u - cold.u).max()


@pytest.mark.parametrize(
    ("medium", "trials", "aggregations"),
    [
        (lambda: 1 + np.random.default_rng(0).random((SIDE, SIDE)), 0, 0),
        (lambda: np.where(discs(SIDE, 3)[2], 0.0, 1.0), 1, 0),
        (lambda: hard_media.binary_noise((SIDE, SIDE), 1e6), 0, 1),
        (lambda: hard_media.binary_noise((2 * SIDE,) * 2, 100), 1, 1),
        (lambda: hard_media.sandwich((SIDE, SIDE), 1e8), 0, 1),
        (lambda: np.zeros((SIDE, SIDE)), 0, 0),
    ],
)
def test_the_choice_of_cycle(backend, medium, trials, aggregations):
    k = medium()
    set_up = partial(Solver, k.shape, coefficient=k, backend=backend)
    assert increase("poisson_trials", set_up) == trials
    assert increase("poisson_aggregations", set_up) == aggregations


@pytest.mark.parametrize("shift", [1e-13, 1e-16])
def test_a_tiny_shift_alone_anchors_a_mild_medium(backend, shift):
    """As in a very long step of diffusion in a closed box."""
    k, before = 1 + np.random.default_rng(0).random((2, SIDE, SIDE))
    options = {"boundary": [(Neumann(), Neumann())] * 2, "grid": "cell", "shift": shift}
    exact = System(shift * before, coefficient=k, **options).solution()
    solution = solve(shift * before, coefficient=k, **options, backend=backend)
    assert solution.converged
    assert abs(solution.u - exact).max() <= 1e-6 * np.ptp(exact) + 1e-14


def test_a_small_shift_alone_anchors_good_conductors(backend):
    k, before = hard_media.blobs((SIDE, SIDE), 1e12, 0.3, seed=1), noise(SIDE, SIDE)
    options = {"boundary": [(Neumann(), Neumann())] * 2, "grid": "cell", "shift": 1e-8}
    exact = System(1e-8 * before, coefficient=k, **options).solution()
    solution = solve(1e-8 * before, coefficient=k, **options, backend=backend)
    assert (solution.converged, solution.iterations <= 30) == (True, True)
    assert abs(solution.u - exact).max() <= 1e-6 * np.ptp(exact) + 1e-14


def test_a_contrast_far_beyond_the_promise(backend):
    k = hard_media.sandwich((12, 9), 1e40)
    expected = np.r_[np.ones(4), 1 - (np.arange(4) + 0.5) / 4, np.zeros(4)]
    assert_close(flow(k, backend).u, np.tile(expected[:, None], 9), 1e-6)
    with pytest.raises(ValueError, match=r"differ by a factor of 1e\+80, but the limit is 1e\+50"):
        flow(k * k, backend)


@pytest.mark.large
@pytest.mark.parametrize(("shape", "grids"), [((700, 700), 24), ((80, 80, 80), 28)])
def test_memory_follows_the_free_points(backend, shape, grids):
    def kept(k):
        before = _core.counter("poisson_kept_bytes")
        solver = Solver(shape, coefficient=k, backend=backend)
        solver.solve(k, rtol=0.01)
        return (_core.counter("poisson_kept_bytes") - before) / k.nbytes + 2  # The medium, and u.

    k = hard_media.blobs(shape, 1e8)
    assert kept(k) <= grids
    assert kept(k * hard_media.porous(shape, 0.2, seed=1)) <= 5 + 0.2 * grids
