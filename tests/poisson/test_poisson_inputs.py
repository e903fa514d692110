"""Arrays as users bring them, and arguments that are refused."""

from decimal import Decimal
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from poisson_support import assert_close
from support import LAYOUTS, assert_same, live_gpu_bytes, mirror_on_gpu, need_module, need_real_gpu

import gpukit
from gpukit import _core
from gpukit.poisson import Dirichlet, Neumann, Solver, solve

RHS = np.random.default_rng(0).normal(size=(5, 6))
MASK = RHS > 1


def all_arrays():
    rng = np.random.default_rng(1)
    rhs, fixed_values, x0 = rng.normal(size=(3, 5, 6, 2))
    arrays = {"rhs": rhs, "fixed_values": fixed_values, "x0": x0, "boundary": rng.random((7, 8, 2))}
    return arrays | {"coefficient": np.exp(RHS), "fixed": MASK}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(backend, layout):
    options = {"axes": (0, 1), "rtol": 0.01, "backend": backend}
    arrays = {name: LAYOUTS[layout](array) for name, array in all_arrays().items()}
    expected = solve(**all_arrays(), **options).u
    for array in arrays.values():
        array.flags.writeable = False
    assert_same(solve(**arrays, **options).u, expected)
    if backend == "cuda":
        on_gpu = {name: mirror_on_gpu(array) for name, array in arrays.items()}
        assert_same(solve(**on_gpu, **options).u, expected)


@pytest.mark.parametrize("name", all_arrays())
def test_one_array_on_the_gpu_puts_the_result_there(gpu, name):
    arrays = all_arrays()
    expected = solve(**arrays, axes=(0, 1), backend="cpu").u
    arrays[name] = gpukit.to_device(arrays[name])
    result = solve(**arrays, axes=(0, 1), backend="cpu").u
    assert isinstance(result, gpukit.DeviceArray)
    assert_same(result, expected)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_other_libraries(library):
    need_real_gpu()
    module = need_module(library)
    arrays = {name: module.from_dlpack(gpukit.to_device(a)) for name, a in all_arrays().items()}
    solution = solve(**arrays, axes=(0, 1))
    assert type(solution.u) is type(solution.gradient()[0]) is type(arrays["rhs"])
    assert_same(solution.u, solve(**all_arrays(), axes=(0, 1), backend="cuda").u)


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        *((name, np.float64) for name in (bool, np.uint8, np.int64, np.longdouble)),
        *((name, np.float32) for name in (np.float16, ml_dtypes.bfloat16, np.float32, ">f4")),
    ],
)
def test_dtypes(backend, dtype, result):
    rhs = abs(3 * RHS).astype(dtype)
    expected = solve(rhs.astype(float), coefficient=rhs.astype(float), shift=1, backend=backend).u
    assert_same(solve(rhs, coefficient=rhs, shift=1, backend=backend).u, expected.astype(result))


def test_lists_broadcasts_and_ignored_parts_of_a_ring(backend):
    expected = solve(np.ones((2, 3)), boundary=2, backend=backend).u
    ring = np.full((4, 5), 2.0)
    ring[1:-1, 1:-1] = ring[0, 0] = np.nan
    for boundary in (
        ring,
        ring.tolist(),
        Dirichlet(np.float32(2)),
        (Dirichlet(2), [Dirichlet([2, 2])] * 2),
    ):
        assert_same(solve([[1] * 3] * 2, boundary=boundary, backend=backend).u, expected)
    assert_same(solve(np.broadcast_to(1, (2, 3)), boundary=2, backend=backend).u, expected)


@pytest.mark.parametrize("number", [Fraction(1, 2), Decimal("0.5"), 10**20])
def test_any_real_number_is_a_constant(number):
    def solved(value):
        options = dict.fromkeys(["boundary", "coefficient", "fixed_values", "x0", "shift"], value)
        return solve(RHS, fixed=MASK, **options).u

    assert_same(solved(number), solved(float(number)))


@pytest.mark.parametrize("method", ["direct", "multigrid", "sor"])
@pytest.mark.parametrize(
    ("shape", "axes"), [((0, 4), None), ((3, 0, 2), None), ((0, 3, 4), (1, 2))]
)
def test_empty(backend, method, shape, axes):
    ring = np.ones([length + 2 * (axes is None or at > 0) for at, length in enumerate(shape)])
    solution = solve(np.ones(shape), boundary=ring, axes=axes, method=method, backend=backend)
    assert (solution.u.shape, solution.converged, solution.residual) == (shape, True, 0)
    assert solution.gradient()[0].shape == shape
    assert not np.any(solution.flux(np.ones(shape[-len(axes or shape) :], bool)))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["rhs", "fixed_values", "x0", "coefficient", "boundary"])
def test_values_that_are_not_finite_are_named_even_where_unused(backend, name, bad):
    for index in [(0, 2)] if name == "boundary" else [(0, 0), tuple(np.argwhere(MASK)[0].tolist())]:
        arrays = all_arrays()
        arrays[name][index] = bad
        place = "low side on axis 0" if name == "boundary" else rf"{name}\[{index[0]}, {index[1]}"
        with pytest.raises(ValueError, match=f"{name} must be .*{place}.*replace"):
            solve(**arrays, axes=(0, 1), backend=backend)


def test_a_negative_coefficient_is_refused_at_set_up(backend):
    k = np.ones((5, 6))
    k[3, 4] = -1e-9
    with pytest.raises(ValueError, match=r"from 0, an insulator.*coefficient\[3, 4\] is -1e-09"):
        Solver(k.shape, coefficient=k, backend=backend)
    k[3, 4] = -0.0
    assert solve(RHS, coefficient=k, backend=backend).u[3, 4] == 0


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "2 or 3 spatial axes", {"rhs": np.ones(4)}),
        (ValueError, "name those with axes=", {"rhs": np.ones((2, 2, 2, 2))}),
        (TypeError, "real numbers, not complex128", {"rhs": RHS + 0j}),
        (ValueError, "more than float64 holds", {"rhs": np.full((5, 6), 1e308)}),
        (ValueError, "increasing order", {"axes": (1, 0)}),
        (TypeError, "axes must be a tuple", {"axes": 1}),
        (ValueError, r"\(5, 6\), but .* \(7, 8\), two larger", {"boundary": RHS}),
        (TypeError, r"ambiguous: write Dirichlet\(1\)", {"boundary": [1, 2]}),
        (TypeError, "ambiguous", {"boundary": [(0, 1), (2, 3)]}),
        (TypeError, "ambiguous", {"boundary": [(Neumann(), 1.0), "periodic"]}),
        (TypeError, "needs a list with an entry", {"boundary": (Dirichlet(), Neumann())}),
        (TypeError, "bare array", {"boundary": [RHS[0], RHS[:, 0]]}),
        (TypeError, "has None where it needs", {"boundary": None}),
        (ValueError, "shift has shape", {"shift": RHS[1:]}),
        (ValueError, "batch with axes=", {"rhs": np.ones((5, 6, 3)), "fixed": MASK}),
        (ValueError, "whole axis", {"boundary": [("periodic", Neumann()), Neumann()]}),
        (ValueError, "has 'neumann' where it needs", {"boundary": "neumann"}),
        (TypeError, r"needs Dirichlet\(value\)", {"boundary": Neumann}),
        (ValueError, "4 entries, but needs one for each of the 2", {"boundary": [Neumann()] * 4}),
        (ValueError, r"low side of axis 1 has shape \(6,\)", {"boundary": Dirichlet(RHS[0])}),
        (ValueError, "must be finite, not nan", {"boundary": Neumann(np.nan)}),
        (ValueError, "spacing must be from", {"spacing": 0}),
        (ValueError, "one for each of the 2", {"spacing": (1, 2, 3)}),
        (ValueError, "grid must be one of", {"grid": "staggered"}),
        (ValueError, "shift must be at least 0", {"shift": -1}),
        (ValueError, "coefficient must be at least 0", {"coefficient": -1}),
        (ValueError, "coefficient has shape", {"coefficient": RHS.T}),
        (TypeError, "fixed != 0", {"fixed": 1 * MASK}),
        (ValueError, "fixed has shape", {"fixed": MASK[0]}),
        (ValueError, "no points are fixed", {"fixed_values": 1}),
        (ValueError, "x0 has shape", {"x0": RHS[0]}),
        (ValueError, "method must be one of", {"method": "fft"}),
        (ValueError, 'fixed points: use method="auto"', {"method": "direct", "fixed": MASK}),
        (ValueError, "array of coefficients", {"method": "direct", "coefficient": RHS**2}),
        (ValueError, 'a shift or grid="cell"', {"method": "sor", "shift": 1, "grid": "cell"}),
        (ValueError, "periodic sides", {"method": "jacobi", "boundary": "periodic"}),
        (ValueError, "a 3D grid", {"method": "block_jacobi", "rhs": RHS[None]}),
        (ValueError, "between 0 and 2", {"method": "sor", "omega": 2}),
        (ValueError, 'only for method="sor"', {"omega": 1.5}),
        (ValueError, "rtol must be at least 0", {"rtol": np.nan}),
        (TypeError, "maxiter must be an integer", {"maxiter": 1.5}),
        (ValueError, "backend must be", {"backend": "gpu"}),
    ],
)
def test_refusals(error, message, options):
    with pytest.raises(error, match=message):
        solve(**{"rhs": RHS} | options)


def test_a_solver_checks_shapes():
    with pytest.raises(ValueError, match="2 or 3 lengths"):
        Solver((4,))
    with pytest.raises(ValueError, match=r"must end with the solver's, \(6, 5\)"):
        Solver((6, 5)).solve(RHS)
    with pytest.raises(ValueError, match="mask has shape"):
        solve(RHS).flux(MASK.T)


@pytest.mark.parametrize("method", ["direct", "multigrid", "sor"])
def test_a_grid_too_large_is_a_quick_memory_error(backend, method):
    for side in 2**20, 2**27, 2**29:
        with pytest.raises(MemoryError, match="bytes"):
            solve(np.broadcast_to(1.0, (side, side)), method=method, backend=backend)


@pytest.mark.parametrize("method", ["direct", "multigrid"])
def test_a_solver_works_after_any_allocation_failed(gpu, tunables, method):
    expected = solve(RHS, x0=1, method=method, backend="cuda").u
    solver, kept = (
        Solver(RHS.shape, method=method, backend="cuda"),
        _core.counter("poisson_kept_bytes"),
    )
    live, failures = live_gpu_bytes(), 0
    while True:
        tunables(gpu_budget_bytes=live + 200 * failures)
        try:
            assert_close(solver.solve(RHS, x0=1).u, expected, 0)
            break
        except MemoryError:
            failures += 1
    assert failures > 3
    assert live_gpu_bytes() - live == _core.counter("poisson_kept_bytes") - kept


@pytest.mark.parametrize("method", ["multigrid", "jacobi"])
def test_a_solver_works_after_an_interruption(backend, tunables, monkeypatch, method):
    solver = Solver(RHS.shape, method=method, backend=backend)
    expected = solver.solve(RHS).u

    def stop(_, done):
        if done > 1:
            raise KeyboardInterrupt

    tunables(poll_microseconds=0)
    with monkeypatch.context() as patch:
        patch.setattr("gpukit._progress.Progress.__call__", stop)
        with pytest.raises(KeyboardInterrupt):
            solver.solve(RHS)
    assert_same(solver.solve(RHS).u, expected)
