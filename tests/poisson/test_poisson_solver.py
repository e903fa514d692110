"""`Solver`, batches, and results that repeat."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from general_problems import placed
from poisson_support import assert_close, draw_problem
from support import CPU_LEVELS, EMULATED, assert_same, increase

import gpukit
from gpukit import _core
from gpukit.poisson import ConvergenceWarning, Dirichlet, ImbalanceWarning, Neumann, Solver, solve

METHODS = ["direct", "multigrid", "sor"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("chunk_points", [512, 2**30])
def test_a_member_of_a_batch_is_solved_as_if_alone(poisson_backend, tunables, method, chunk_points):
    tunables(poisson_chunk_points=chunk_points)
    rhs, ring = noise(7, 5, 9), noise(9, 5, 11)
    for array in rhs, ring:
        array *= np.array([1, 1e200, 0, 1e-9, 1])[:, None]
    options = {"method": method, "atol": 1e-12, "backend": poisson_backend}
    together = solve(rhs, boundary=ring, axes=(0, -1), **options)
    alone = [solve(rhs[:, at], boundary=ring[:, at], **options) for at in range(5)]
    assert_same(together.u, np.stack([each.u for each in alone], 1))
    assert together.u.flags.c_contiguous
    longest = max(each.iterations for each in alone)
    histories = [np.pad(each.history, (0, longest - each.iterations), "edge") for each in alone]
    assert_same(together.history, np.max(histories, 0))


def test_arrays_may_be_shared_by_a_batch_or_not(backend, tunables):
    tunables(poisson_chunk_points=1024)
    rhs, values, side = noise(2, 3, 6, 7), noise(2, 3, 6, 7, seed=1), noise(2, 3, 7)
    fixed = noise(6, 7) > 1

    def sides(low):
        return [(Neumann(low), Dirichlet(side[0, 0])), "periodic"]

    solver = Solver((6, 7), boundary=sides(0.0), fixed=fixed, backend=backend)
    together = solver.solve(rhs, boundary=sides(side), fixed_values=values, x0=values[0, 0])
    assert together.flux(fixed).shape == (2, 3)
    for at in np.ndindex(2, 3):
        alone = solver.solve(
            rhs[at], boundary=sides(side[at]), fixed_values=values[at], x0=values[0, 0]
        )
        assert_same(together.u[at], alone.u)
        assert together.flux(fixed)[at] == alone.flux(fixed)
        assert_same(together.gradient()[1][at], alone.gradient()[1])


def test_floating_members_finish_at_different_times(backend):
    k = np.exp(noise(12, 13))
    k[5] = 0
    rhs = noise(3, 12, 13) * np.array([1, 0, 1e-4])[:, None, None]
    solver = Solver(k.shape, boundary=Neumann(), coefficient=k, backend=backend)
    with pytest.warns(ImbalanceWarning, match="does not balance"):
        together, *alone = (solver.solve(each, atol=1e-7).u for each in (rhs, *rhs))
    assert_close(together, np.stack(alone), 1e-14)


def test_a_finished_member_stays_as_it_is(backend):
    """Its residual is so small that scaling it up for the cycle would overflow."""
    u, rhs = np.zeros((2, 2, 9, 9))
    u[0, 2, 2], rhs[0, 2, 1:4], rhs[0, 1:4, 2], rhs[0, 2, 2] = 1, -1, -1, 4
    rhs[0, 7, 7], rhs[1] = 1e-200, noise(9, 9)
    assert_same(solve(rhs, x0=u, axes=(1, 2), method="multigrid", backend=backend).u[0], u[0])


def test_one_member_that_fails_fails_the_batch(backend):
    rhs = np.stack([np.zeros((9, 9)), np.ones((9, 9)), np.zeros((9, 9))])
    with pytest.warns(ConvergenceWarning, match="after 2 of at most 2 iterations"):
        solution = solve(rhs, axes=(1, 2), method="multigrid", maxiter=2, backend=backend)
    assert (solution.converged, len(solution.history)) == (False, 3)


@pytest.mark.parametrize("method", METHODS)
def test_stalling_and_overflow_are_not_convergence(backend, method):
    options = {"method": method, "backend": backend}
    with pytest.warns(ConvergenceWarning, match="after 0 of"):
        assert not solve(np.ones((4, 5)), maxiter=0, **options).converged
    with pytest.warns(ConvergenceWarning, match="overflowed"):
        assert not solve(np.full((4, 5), 1e300), spacing=1e10, **options).converged


@pytest.mark.parametrize("method", METHODS)
def test_a_first_guess_changes_only_the_work(backend, method):
    rhs, options = noise(10, 11), {"method": method, "rtol": 1e-11, "backend": backend}
    cold = solve(rhs, **options)
    assert solve(rhs, x0=cold.u, atol=1e-9, **options).iterations == 0
    far = solve(rhs, x0=1e25 * noise(10, 11, seed=1), **options)
    assert_close(far.u, cold.u)
    assert far.history[0] > 1e25


@pytest.mark.parametrize("method", METHODS)
def test_a_time_loop_allocates_only_its_result(backend, method):
    place, side = placed(backend), 24 if method == "sor" else 60
    solver = Solver(
        (side, side), boundary=noise(side + 2, side + 2), method=method, backend=backend
    )
    rhs = place(noise(side, side))
    first = gpukit.to_numpy(solver.solve(rhs, rtol=0.01).u)
    kept = _core.counter("poisson_kept_bytes")
    if (backend, method) != ("cuda", "direct"):  # That keeps only tables, and works in scratch.
        assert increase("scratch_bytes_used", partial(solver.solve, rhs, rtol=0.01)) < 256
    assert _core.counter("poisson_kept_bytes") == kept
    assert_same(solver.solve(rhs, rtol=0.01).u, first)
    del solver
    assert _core.counter("poisson_kept_bytes") < kept


def test_solvers_and_solutions_keep_their_own_arrays(backend):
    k, ring, fixed = np.exp(noise(6, 7)), noise(8, 9), noise(6, 7) > 1
    options = {"boundary": ring, "coefficient": k, "fixed": fixed, "backend": backend}
    solver, solution = Solver(k.shape, **options), solve(np.ones(k.shape), **options)
    flux = solution.flux(np.ones(k.shape, bool))
    k[...], ring[...], fixed[...] = 0, np.nan, True
    assert_same(solver.solve(np.ones(k.shape)).u, solution.u)
    assert solution.flux(fixed) == flux


def test_new_boundary_values_last_for_one_solve(backend):
    solver, rhs = Solver((4, 5), boundary=2.0, backend=backend), np.zeros((4, 5))
    assert_close(solver.solve(rhs, boundary=np.full((6, 7), 3)).u, rhs + 3)
    assert_close(solver.solve(rhs).u, rhs + 2)
    with pytest.raises(ValueError, match="change only their values"):
        solver.solve(rhs, boundary=Neumann())


def test_a_solver_follows_its_data(gpu):
    solver, rhs = Solver((6, 7), boundary=noise(8, 9), coefficient=np.exp(noise(6, 7))), noise(6, 7)
    on_host, on_gpu = solver.solve(rhs), solver.solve(gpukit.to_device(rhs))
    assert (type(on_host.u), type(on_gpu.u)) == (np.ndarray, gpukit.DeviceArray)
    assert isinstance(on_gpu.gradient()[0], gpukit.DeviceArray)
    assert_close(gpukit.to_numpy(on_gpu.u), on_host.u)
    assert on_gpu.flux(rhs > 0) == pytest.approx(on_host.flux(gpukit.to_device(rhs > 0)))


def test_threads_share_a_solver(backend):
    solver, batch = Solver((9, 20), method="multigrid", backend=backend), noise(8, 9, 20)
    with ThreadPoolExecutor(4) as pool:
        results = [solution.u for solution in pool.map(solver.solve, batch)]
    assert_same(np.stack(results), solver.solve(batch).u)


@pytest.mark.filterwarnings("ignore:the source does not balance")
def test_the_cpu_repeats_on_every_level_and_thread_count(tunables, threads):
    tunables(cpu_task_bytes=2000)
    problems = [draw_problem(seed, seed % 2) for seed in range(6 if EMULATED else 30)]
    problems += [(noise(37, 530), {"method": name, "rtol": 0.2}) for name in METHODS]
    results = []
    for number, level in enumerate(CPU_LEVELS):
        _core.cap_simd_level(level)
        threads(1 + 2 * number)
        solutions = [solve(rhs, **options, backend="cpu") for rhs, options in problems]
        results.append([(each.u.tobytes(), each.history.tobytes()) for each in solutions])
    assert results == results[:1] * len(results)


@pytest.mark.filterwarnings("ignore:the source does not balance")
def test_validate(backend, monkeypatch):
    for seed in range(4):
        rhs, options = draw_problem(seed, seed % 2)
        assert gpukit.validate(solve, placed(backend)(rhs), **options, backend=backend)
        values = options.pop("fixed_values", 0.0)
        solver = Solver(rhs.shape, **options, backend=backend)
        assert gpukit.validate(solver.solve, np.float32([rhs, -rhs]), fixed_values=values)
    assert gpukit.validate(
        solve, noise(5, 6, 3), boundary=noise(7, 8, 3), axes=(0, 1), method="sor"
    )
    reference = gpukit.reference.poisson.solve
    monkeypatch.setattr(gpukit.reference.poisson, "solve", lambda rhs: reference(1.001 * rhs))
    assert not gpukit.validate(solve, noise(30, 30), backend=backend)
