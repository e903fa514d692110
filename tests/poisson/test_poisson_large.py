"""Grids large enough to show how iterations, memory and rounding scale."""

import numpy as np
import pytest
from poisson_support import assert_close, discs
from scipy import fft, ndimage
from support import assert_same

from gpukit import _core, to_device
from gpukit.poisson import ConvergenceWarning, Dirichlet, Neumann, Solver, solve

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore:the source does not balance")]


def uniform(shape):
    return np.random.default_rng(0).random(shape)


def by_sines(rhs):
    lines = [4 * np.sin(np.pi * np.arange(1, n + 1) / (2 * n + 2)) ** 2 for n in rhs.shape]
    return fft.idstn(fft.dstn(rhs, 1) / sum(np.ix_(*lines)), 1)


@pytest.mark.parametrize("method", ["direct", "multigrid"])
@pytest.mark.parametrize(
    "shape", [(1021, 1026), (40, 5000), (7001, 300), (3, 300_001), (66, 97, 130), (5000, 3, 2)]
)
def test_against_scipys_sine_transform(backend, method, shape):
    rhs = uniform(shape)
    solution = solve(rhs, method=method, rtol=1e-11, backend=backend)
    assert_close(solution.u, by_sines(rhs), 1e-10)
    assert solution.iterations == 1 or method == "multigrid"
    assert_same(solve(rhs, method=method, rtol=1e-11, backend=backend).u, solution.u)


@pytest.mark.parametrize("side", [4096, 5003])
def test_long_transforms(gpu, side):
    solution = solve(uniform((side, side)), backend="cuda")
    assert (solution.converged, solution.iterations) == (True, 1)


@pytest.mark.parametrize("boundary", [0.0, Neumann(), "periodic"])
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [
        *(((side, side), 1) for side in (33, 256, 769)),
        ((500, 400), (100, 1)),
        ((400, 500), (1, 1.41)),
        ((65, 64, 63), 1),
        ((40, 50, 60), (1, 100, 10)),
    ],
)
def test_iterations_on_a_box(backend, shape, spacing, boundary):
    options = {"boundary": boundary, "spacing": spacing, "method": "multigrid", "backend": backend}
    assert solve(uniform(shape), **options).iterations <= 15


@pytest.mark.parametrize("side", [127, 1026])
@pytest.mark.parametrize("inside", [0, 1e-6, 100, 1e6])
def test_iterations_with_masks_and_jumps(backend, side, inside):
    fixed, values, inclusions = discs(side)
    k = np.where(inclusions, inside, 1.0)
    k[side // 3, : -side // 8] = 0  # A wall one point thick.
    options = {"coefficient": k, "fixed": fixed, "fixed_values": values, "backend": backend}
    assert solve(uniform(k.shape), **options).iterations <= 40


@pytest.mark.parametrize("thickness", [1, 2, 3, 8])
@pytest.mark.parametrize("contrast", [1e2, 1e6])
def test_iterations_with_layers(backend, thickness, contrast):
    k = np.where(np.indices((200, 300))[thickness % 2] // thickness % 2, contrast, 1.0)
    assert solve(uniform(k.shape), coefficient=k, backend=backend).iterations <= 15


def test_iterations_in_a_winding_channel(backend):
    k = np.ones((300, 300))
    k[8::16, :-3] = k[16::16, 3:] = 0
    boundary = [Dirichlet(), Neumann()]
    assert (
        solve(uniform(k.shape), coefficient=k, boundary=boundary, backend=backend).iterations <= 30
    )


def test_the_long_axis_of_a_thin_grid_is_not_transformed(backend):
    before = _core.counter("poisson_kept_bytes")
    solver = Solver((22, 10**5), backend=backend)
    assert _core.counter("poisson_kept_bytes") - before < 10**4
    assert solver.solve(uniform(solver.shape)).iterations == 1


def test_many_floating_components(backend):
    k = 1.0 * (uniform((300, 400)) < 0.45)
    solution = solve(uniform(k.shape), coefficient=k, boundary=Neumann(), backend=backend)
    labels, count = ndimage.label(k)
    assert count > 5000
    assert (
        abs(ndimage.mean(solution.u, labels, range(1, count + 1))).max()
        < 1e-12 * abs(solution.u).max()
    )


@pytest.mark.parametrize("shape", [(1025, 1025), (129, 129, 129)])
def test_multigrid_takes_twelve_grids_with_its_result(backend, shape):
    before = _core.counter("poisson_kept_bytes")
    solver = Solver(shape, coefficient=1 + uniform(shape), backend=backend)
    u = solver.solve(uniform(shape), rtol=0.1).u
    assert (_core.counter("poisson_kept_bytes") - before) / u.nbytes + 2 <= 12  # The medium, and u.


@pytest.mark.parametrize("method", ["direct", "multigrid"])
def test_float32_is_rounded_last(backend, method):
    rhs = uniform((1500, 1500)).astype(np.float32)
    solution = solve(rhs, method=method, backend=backend)
    assert (solution.converged, solution.u.dtype) == (True, np.float32)
    assert_close(solution.u, by_sines(rhs.astype(float)), 1e-7)


@pytest.mark.parametrize("method", ["jacobi", "red_black", "block_jacobi"])
def test_back_ends_agree_on_many_tiles(gpu, method):
    rhs = uniform((7001, 6900) if method == "jacobi" else (2100, 2200))
    options = {"fixed": rhs < 0.01, "method": method, "maxiter": 8}
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        on_cpu, on_gpu = (solve(rhs, **options, backend=name) for name in ("cpu", "cuda"))
    assert_close(on_gpu.u, on_cpu.u, 1e-13)
    assert_close(on_gpu.history, on_cpu.history, 1e-12)


@pytest.mark.parametrize("shape", [(2000, 2048), (160, 128, 150)])
def test_open_sides_take_twelve_grids_with_the_result(gpu, tunables, shape):
    rhs = to_device(uniform(shape))
    _core.release_memory()
    tunables(gpu_budget_bytes=_core.counter("gpu_live_bytes") + 12 * rhs.nbytes)
    assert Solver(shape, boundary="open", backend="cuda").solve(rhs).converged
