"""Direct solves on a GPU: their short transforms, their waits, late reports and graphs."""

import copy
import gc
import pickle
import warnings
from functools import partial

import numpy as np
import pytest
from poisson_support import KINDS, ROBIN_KINDS, System, assert_close, draw_sides, name_of
from scipy import fft
from stream_support import Array, Graph, waits_of
from support import (
    EMULATED,
    assert_same,
    counter,
    increase,
    live_gpu_bytes,
    need_module,
    need_real_gpu,
)

import gpukit
from gpukit.poisson import ConvergenceWarning, Dirichlet, ImbalanceWarning, Neumann, Solver, solve

pytestmark = pytest.mark.usefixtures("gpu")

SHAPE = (6, 10)


def balanced(*shape, seed=0):
    values = np.random.default_rng(seed).normal(size=shape)
    return values - values.mean()


def values_of(array):
    return gpukit.to_numpy(array.memory)


def periodic_solver():
    return Solver(SHAPE, boundary="periodic", backend="cuda")


# ---- Transforms ----

# A side, SciPy's transform and its inverse, and the angle of mode k of n.
TRANSFORMS = {
    "periodic": ("periodic", fft.fftn, fft.ifftn, lambda k, n: 2 * np.pi * k / n),
    "Neumann": (Neumann(), fft.dctn, fft.idctn, lambda k, n: np.pi * k / n),
    "Dirichlet": (Dirichlet(), fft.dstn, fft.idstn, lambda k, n: np.pi * (k + 1) / n),
}
SHAPES = [(2, 3), (16, 7), (9, 12), (1, 10), (5, 1, 8), (4, 6, 15), (3, 128), (200, 4), (63, 96)]
LARGE_SHAPES = [(1000, 384), (6, 4096), (8192, 3), (96, 49, 64)]


@pytest.mark.parametrize("kind", TRANSFORMS)
def test_real_ffts_agree_with_scipy(kind):
    boundary, forward, inverse, angle = TRANSFORMS[kind]
    for shape in SHAPES + LARGE_SHAPES * (not EMULATED):
        rhs = balanced(*shape)
        waves = [4 * np.sin(angle(np.arange(n), n) / 2) ** 2 for n in shape]
        expected = inverse(forward(rhs) / (0.01 + sum(np.ix_(*waves)))).real
        before = counter("poisson_real_fft_plans")
        solution = solve(rhs, boundary=boundary, grid="cell", shift=0.01, backend="cuda")
        assert (solution.converged, solution.iterations) == (True, 1), shape
        assert_close(solution.u, expected, 1e-13)
        if max(shape) <= 4096 // 2:  # Any GPU has the shared memory for these.
            assert counter("poisson_real_fft_plans") - before == sum(n > 1 for n in shape)


def test_real_ffts_combine_with_the_general_ones(tunables):
    rhs, boundary = balanced(8, 11, 20), ["periodic", Neumann(), (Dirichlet(), Neumann())]
    options = {"boundary": boundary, "grid": "cell", "backend": "cuda"}
    assert increase("poisson_real_fft_plans", partial(solve, rhs, **options)) == 1
    expected = solve(rhs, **options | {"backend": "cpu"}).u
    assert_close(solve(rhs, **options).u, expected, 1e-13)
    tunables(poisson_real_fft_values=0)
    assert increase("poisson_real_fft_plans", partial(solve, rhs, **options)) == 0
    assert_close(solve(rhs, **options).u, expected, 1e-13)


def test_a_spectral_member_of_a_batch_is_solved_as_if_alone(tunables):
    tunables(poisson_chunk_points=600, poisson_points_between_polls=1)
    sizes = np.array([1, 1e200, 0, 1e-200, 3])[:, None, None]
    rhs, solver = sizes * balanced(5, 9), Solver((5, 9), boundary="periodic", backend="cuda")
    alone = [solver.solve(each) for each in rhs]
    together = solver.solve(rhs)
    assert_same(together.u, np.stack([each.u for each in alone]))
    assert_same(together.history, alone[1].history)


# ---- Refinement ----


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("grid", ["vertex", "cell"])
@pytest.mark.parametrize("boundary", [Dirichlet(), Neumann(), "periodic"])
def test_refinement_is_decided_on_the_device(tunables, boundary, grid, dtype):
    """The middle member converges at once, and the last before it starts."""
    rhs = np.multiply.outer([1, 1e-6, 1e-20], balanced(*SHAPE))
    if grid == "vertex" and isinstance(boundary, Neumann):
        rhs = np.multiply.outer([1, 1e-6, 1e-20], np.ones(SHAPE) * np.linspace(-1, 1, SHAPE[1]))
    options = {"boundary": boundary, "grid": grid, "backend": "cuda"}
    rhs, limits = rhs.astype(dtype), {"rtol": 0, "atol": 1e-13}
    exact = Solver(SHAPE, **options).solve(rhs, **limits)
    tunables(poisson_direct_error_ppb=1)
    solver = Solver(SHAPE, **options)
    blocking = solver.solve(rhs, **limits)
    with gpukit.asynchronous():
        deferred = solver.solve(Array(rhs), **limits)
    assert (exact.iterations, blocking.iterations, blocking.converged) == (1, 2, True)
    assert blocking.history[1] == pytest.approx(1e-9 * blocking.history[0], rel=1e-3)
    assert_close(blocking.u[0], exact.u[0], 10 * np.finfo(dtype).eps)
    assert_same(blocking.u[1], solver.solve(rhs[1], **limits).u)
    assert not blocking.u[2].any()
    assert_same(values_of(deferred.u), blocking.u)
    assert_same(deferred.history, blocking.history)


def test_a_warning_does_not_ask_for_iterations_that_would_not_be_made(tunables):
    tunables(poisson_direct_error_ppb=10**8)
    with pytest.warns(ConvergenceWarning, match="rounding prevents more"):
        assert not solve(balanced(*SHAPE), backend="cuda").converged
    with pytest.warns(ConvergenceWarning, match="raise maxiter"):
        solve(balanced(*SHAPE), maxiter=0, backend="cuda")


# ---- Waits ----


@pytest.mark.filterwarnings("ignore:the source does not balance")
@pytest.mark.parametrize("grid", ["vertex", "cell"])
@pytest.mark.parametrize("kind", KINDS, ids=name_of)
def test_any_kind_of_side_waits_once_or_never_and_replays(kind, grid):
    boundary = draw_sides(np.random.default_rng(0), SHAPE, [kind] * 2)
    solver = Solver(SHAPE, boundary=boundary, grid=grid, backend="cuda")
    rhs = Array(balanced(*SHAPE))
    solver.solve(rhs)
    assert waits_of(lambda: solver.solve(rhs)) == (0, 1, 0)
    with gpukit.asynchronous():
        assert waits_of(lambda: solver.solve(rhs, x0=rhs, rtol=0).gradient()) == (0, 0, 0)
    with Graph() as graph:
        with graph.capture():
            solution = solver.solve(rhs)
        for seed in (1, 2):
            rhs.assign(source := seed * balanced(*SHAPE, seed=seed))
            graph.replay()
            system = System(source, boundary, (1, 1), grid)
            assert_close(values_of(solution.u), system.solution(), 1e-12)
            assert (solution.converged, solution.iterations) == (True, 1)
            assert solution.history[0] == pytest.approx(np.linalg.norm(system.source))


@pytest.mark.filterwarnings("ignore:the source does not balance")
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("grid", "kind"),
    [("vertex", ROBIN_KINDS[2]), *(("cell", kind) for kind in (ROBIN_KINDS[1], *KINDS[::4]))],
    ids=["vertex Robin", "stretched Robin", "stretched periodic", "stretched Neumann"],
)
def test_one_robin_or_stretched_axis_never_waits_and_replays(grid, kind, axis):
    rng, kinds, spacing = np.random.default_rng(0), ["periodic"] * 2, [1.0] * 2
    kinds[axis], spacing[axis] = kind, rng.uniform(1, 3, SHAPE[axis]) if grid == "cell" else 2.0
    options = {"boundary": draw_sides(rng, SHAPE, kinds), "spacing": spacing, "grid": grid}
    solver, rhs = Solver(SHAPE, **options, backend="cuda"), Array(balanced(*SHAPE))
    solver.solve(rhs)
    assert waits_of(lambda: solver.solve(rhs)) == (0, 1, 0)
    with gpukit.asynchronous():
        assert waits_of(lambda: solver.solve(rhs).face_fluxes()) == (0, 0, 0)
    with Graph() as graph:
        with graph.capture():
            solution = solver.solve(rhs)
        rhs.assign(source := balanced(*SHAPE, seed=1))
        graph.replay()
        assert_close(values_of(solution.u), System(source, **options).solution(), 1e-11)
        assert solution.converged


@pytest.mark.parametrize("shape", [SHAPE, (3, 4, 5)], ids=str)
def test_an_open_solver_never_waits_and_replays_its_surroundings_too(shape):
    solver, rhs = Solver(shape, boundary="open", backend="cuda"), Array(balanced(*shape))
    solver.solve(rhs)
    with gpukit.asynchronous():
        assert waits_of(lambda: solver.solve(rhs).face_fluxes()) == (0, 0, 0)
    with Graph() as graph:
        with graph.capture():
            solution = solver.solve(rhs)
            fluxes = solution.face_fluxes()[0]
        rhs.assign(source := 1 + balanced(*shape, seed=1))
        graph.replay()
        expected = solve(source, boundary="open", backend="cpu")
        assert_close(values_of(solution.u), expected.u, 1e-12)
        assert_close(values_of(fluxes), expected.face_fluxes()[0], 1e-12)
        assert solution.converged


def test_new_values_of_the_sides_do_not_wait_and_replay():
    solver = Solver(SHAPE, backend="cuda")
    rhs, ring = Array(balanced(*SHAPE)), Array(balanced(8, 12))
    with gpukit.asynchronous():
        assert waits_of(lambda: solver.solve(rhs, boundary=ring)) == (0, 0, 0)
    with Graph() as graph:
        with graph.capture():
            u = solver.solve(rhs, boundary=ring).u
        ring.assign(values := balanced(8, 12, seed=1))
        graph.replay()
        assert_close(values_of(u), solve(balanced(*SHAPE), boundary=values, backend="cpu").u, 1e-12)


def test_a_batch_in_any_place_is_copied_once():
    rhs = Array(balanced(6, 3, 10))
    in_place, copied = (waits_of(partial(solve, rhs, axes=axes)) for axes in ((1, 2), (0, 2)))
    assert copied[1] == in_place[1] + 1
    expected = solve(balanced(6, 3, 10), axes=(0, 2), backend="cuda").u
    assert_same(values_of(solve(rhs, axes=(0, 2)).u), expected)


def test_only_a_direct_solver_that_is_set_up_can_be_captured():
    rhs, iterative = Array(balanced(*SHAPE)), Solver(SHAPE, method="multigrid", backend="cuda")
    with Graph() as graph, graph.capture():
        for call in (solve, iterative.solve):
            with pytest.raises(gpukit.BackendError, match="cannot be captured"):
                call(rhs)


@pytest.mark.parametrize("method", ["direct", "multigrid", "jacobi"])
def test_a_solver_may_grow_or_go_while_its_work_is_queued(method):
    gpukit.release_memory()  # What earlier tests' graphs kept.
    rhs, before = balanced(3, *SHAPE).astype(np.float32), live_gpu_bytes()
    expected = solve(rhs, axes=(1, 2), method=method, rtol=0.1, backend="cuda").u
    with gpukit.asynchronous():
        solver = Solver(SHAPE, method=method, backend="cuda")
        results = [solver.solve(Array(part), rtol=0.1).u for part in (rhs[0], rhs)]
        del solver
    assert_same(values_of(results[0]), expected[0])
    assert_same(values_of(results[1]), expected)
    del results
    assert live_gpu_bytes() == before


def test_a_graph_outlives_its_solver_and_solution():
    rhs, solver = Array(balanced(*SHAPE)), periodic_solver()
    expected, before = solver.solve(balanced(*SHAPE)).u, counter("poisson_late_reports")
    with Graph() as graph:
        with graph.capture():
            u = solver.solve(rhs).u
        del solver
        gc.collect()
        Solver(SHAPE, backend="cuda").solve(rhs)
        graph.replay()
        assert_same(values_of(u), expected)
        assert counter("poisson_late_reports") <= before + 1


# ---- Late reports ----


def test_a_late_report_is_read_when_first_asked_for():
    rhs, solver = balanced(*SHAPE), periodic_solver()
    expected = solver.solve(rhs)
    with gpukit.asynchronous():
        for read in (lambda s: s, copy.copy, lambda s: pickle.loads(pickle.dumps(s))):
            solution = read(solver.solve(gpukit.to_device(rhs)))
            assert (repr(solution), solution.residual) == (repr(expected), expected.residual)
            assert solution.history is solution.history
        assert gpukit.validate(solver.solve, gpukit.to_device(rhs))


@pytest.mark.parametrize("name", ["rhs", "x0"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_raise_by_the_end_of_the_block(name, bad):
    good, solver = balanced(*SHAPE), periodic_solver()
    arrays = {"rhs": Array(good), name: Array(np.where(good > 1, bad, good))}
    with pytest.raises(ValueError, match=f"{name} must be finite"), gpukit.asynchronous():
        failed, later = solver.solve(**arrays), solver.solve(Array(good))
    assert later.converged
    with pytest.warns(ConvergenceWarning, match="holds NaN or infinity"):
        assert not failed.converged


def test_each_warning_comes_once_when_read_or_else_at_the_end_of_the_block():
    solver, rhs = periodic_solver(), Array(balanced(*SHAPE))
    with warnings.catch_warnings(record=True, action="always") as seen:
        with gpukit.asynchronous():
            read, unread = (solver.solve(Array(balanced(*SHAPE) + mean)) for mean in (2, -3))
            solver.solve(rhs, maxiter=0)
            assert not seen
            assert (read.converged, read.iterations, len(seen)) == (True, 1, 1)
        assert unread.converged
    assert [each.category for each in seen] == [ImbalanceWarning] * 2 + [ConvergenceWarning]
    assert ", -3, was subtracted" in str(seen[1].message)
    assert {each.filename for each in seen} == {__file__}


def test_reports_do_not_pile_up_in_a_long_block(tunables):
    tunables(mailbox_full_bytes=256, mailboxes_per_block=2)
    solver, rhs = periodic_solver(), gpukit.to_device(np.ones(SHAPE))
    before = counter("poisson_late_reports")
    with pytest.warns(ImbalanceWarning), gpukit.asynchronous():  # noqa: PT031
        for _ in range(40 if EMULATED else 2000):
            solver.solve(rhs)
            assert counter("poisson_late_reports") < before + 12
    assert counter("poisson_late_reports") <= before


@pytest.mark.skipif(not EMULATED, reason="needs the emulated build")
def test_a_deferred_solve_that_fails_gives_its_report_back(tunables):
    tunables(poisson_fft_shared_bytes=0)  # So that a transform allocates, with the report open.
    solver, rhs = Solver(SHAPE, backend="cuda"), gpukit.to_device(np.ones(SHAPE))
    solver.solve(rhs)
    before, failures = counter("poisson_late_reports"), 0
    for number in range(1, 20):
        with gpukit.asynchronous():
            tunables(allocations_to_failure=number)
            try:
                solver.solve(rhs)
            except MemoryError:
                failures += 1
            tunables(allocations_to_failure=0)
        assert counter("poisson_late_reports") <= before, number
    assert 0 < failures < 19


def test_a_replay_reports_bad_values_when_asked():
    solver, rhs = periodic_solver(), Array(balanced(*SHAPE))
    with Graph() as graph:
        with graph.capture():
            solution = solver.solve(rhs)
        assert (solution.converged, solution.iterations) == (False, 0)
        rhs.assign(np.full(SHAPE, np.nan))
        graph.replay()
        with pytest.warns(ConvergenceWarning, match="holds NaN"):
            assert not solution.converged
        rhs.assign(balanced(*SHAPE))
        graph.replay()
        assert solution.converged


def test_pytorch_replays_a_projection_step():
    need_real_gpu()
    torch = need_module("torch")
    solver = Solver((64, 96), boundary="periodic", backend="cuda")
    rhs = torch.as_tensor(balanced(64, 96), device="cuda")
    solver.solve(rhs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        solution = solver.solve(2 * rhs)
        slope = solution.gradient()[0] + 1
    for seed in (1, 2):
        rhs.copy_(torch.as_tensor(balanced(64, 96, seed=seed)))
        graph.replay()
        expected = solver.solve(2 * rhs)
        assert torch.equal(slope, expected.gradient()[0] + 1)
        assert_same(solution.history, expected.history)
