"""Grids with a short last axis, which the CPU solves transposed."""

import itertools
import pickle

import numpy as np
import pytest
from general_problems import draw_general_problem
from poisson_support import KINDS, System, assert_close, draw_sides
from support import EMULATED, assert_same

import gpukit
from gpukit._places import NO_GPU
from gpukit.poisson import Dirichlet, Solver, solve
from gpukit.poisson._options import read_equation
from gpukit.poisson._transposition import choose_transposition

# Every order of the axes that moves the last one, and axes of one point in each place.
SHAPES = [(120, 2), (120, 1), (40, 2, 3), (40, 3, 2), (2, 40, 3), (3, 40, 2), (9, 14, 2)]
SHAPES += [(1, 120, 2), (120, 1, 2), (70, 2, 1), (120, 1, 1), (2, 70, 2)]

pytestmark = pytest.mark.filterwarnings("ignore:the source does not balance")


def transposed_shape(method, shape, spacing=1.0, place=NO_GPU):
    equation = read_equation(shape, ("Dirichlet",) * 2 * len(shape), "vertex", spacing)
    chosen = choose_transposition(place, method, equation)
    return chosen and tuple(shape[axis] for axis in chosen.order)


@pytest.fixture
def direct_too(monkeypatch):
    """Lets the direct method transpose grids as small as multigrid does."""
    prices = gpukit.poisson._transposition._ROW_NANOSECONDS
    monkeypatch.setitem(prices, "direct", prices["multigrid"])


@pytest.mark.parametrize("method", ["multigrid", "direct"])
def test_thin_grids_are_transposed_and_others_are_not(method):
    for thin in [(1, 500_000), (2, 100_000), (2, 2, 100_000), (3, 300, 300), (8, 8, 20_000)]:
        for shape in itertools.permutations(thin):
            assert transposed_shape(method, shape) == (None if shape[-1] == thin[-1] else thin)
    for shape in [(4, 3), (120, 100), (4096, 256), (64, 64, 64), (256, 256, 128), (500, 0)]:
        assert transposed_shape(method, shape) is None


def test_an_axis_that_coarse_levels_shorten_first_does_not_stay_last():
    assert transposed_shape("multigrid", (60, 62, 64), (1, 1, 0.01)) == (64, 60, 62)
    assert transposed_shape("multigrid", (60, 62, 64), (0.01, 1, 1)) is None
    assert transposed_shape("direct", (60, 62, 64), (1, 1, 0.01)) is None


def test_gpus_and_classic_iterations_never_transpose():
    assert transposed_shape("multigrid", (100_000, 2), place=0) is None
    for method in ["jacobi", "gauss_seidel", "red_black", "block_jacobi"]:
        assert transposed_shape(method, (100_000, 2)) is None


@pytest.mark.usefixtures("direct_too")
@pytest.mark.parametrize("method", ["multigrid", "direct"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_argument_follows_its_axis(shape, method):
    assert transposed_shape(method, shape)
    rng = np.random.default_rng(shape)
    rhs = rng.normal(size=shape)
    options = {
        "boundary": draw_sides(rng, shape, [KINDS[i] for i in rng.choice(5, len(shape), False)]),
        "spacing": tuple(rng.uniform(0.5, 2, len(shape))),
        "grid": str(rng.choice(["vertex", "cell"])),
    }
    if method == "multigrid":
        options["coefficient"] = rng.uniform(0.1, 10, shape) * (rng.random(shape) > 0.1)
        options["fixed"] = rng.random(shape) < 0.05
        options["fixed_values"] = rng.normal(size=shape)
    options |= {"method": method, "rtol": 1e-12, "backend": "cpu"}
    solution = solve(rhs, **options)
    assert solution.u.flags.c_contiguous
    assert_close(solution.u, System(rhs, **options).solution())
    assert solve(rhs, **options, atol=1e-6, x0=solution.u).iterations == 0


@pytest.mark.usefixtures("direct_too")
@pytest.mark.parametrize("method", ["multigrid", "direct"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_transfers_widths_shifts_and_faces_follow_their_axes(shape, method):
    for seed in range(2 if EMULATED else 6):
        rhs, options = draw_general_problem([seed, *shape], method == "direct", shape)
        solution = solve(rhs, **options, method=method, rtol=1e-12, backend="cpu")
        assert_close(solution.u, System(rhs, **options).solution())


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("members", [1, 3])
def test_a_batch_with_rings(shape, members):
    rng = np.random.default_rng(shape)
    rhs = rng.normal(size=(*shape, members))
    rings = rng.normal(size=(*np.add(shape, 2), members))
    axes, options = range(len(shape)), {"method": "multigrid", "rtol": 1e-12, "backend": "cpu"}
    batch = solve(rhs, boundary=rings, axes=axes, **options).u
    rhs, ring = rhs[..., -1], rings[..., -1]
    assert_same(batch[..., -1], solve(rhs, boundary=ring, **options).u)
    inside = (slice(1, -1),) * (len(shape) - 1)
    sides = [tuple(Dirichlet(ring.take(end, axis)[inside]) for end in (0, -1)) for axis in axes]
    assert_close(batch[..., -1], System(rhs, sides, [1] * len(shape), "vertex").solution())


def test_a_solver_takes_arrays_from_anywhere_and_pickles(backend):
    rng = np.random.default_rng(0)
    k, ring = rng.uniform(1, 2, (40, 3, 2)), rng.normal(size=(42, 5, 4))
    rhs = rng.normal(size=(2, *k.shape)).astype(np.float32)
    expected = solve(rhs, boundary=ring, coefficient=k, axes=(1, 2, 3), backend="cpu").u
    place = np.asarray if backend == "cpu" else gpukit.to_device
    solver = Solver(k.shape, boundary=place(ring), coefficient=place(k), backend="cpu")
    for each in (solver, pickle.loads(pickle.dumps(solver))):
        assert_same(each.solve(place(rhs)).u, expected)
    assert solver.solve(place(rhs[:0])).u.shape == (0, *k.shape)


def test_an_error_gives_the_users_index():
    rhs = np.zeros((120, 2))
    rhs[77, 1] = np.nan
    with pytest.raises(ValueError, match=r"rhs\[77, 1\]"):
        solve(rhs, method="multigrid", backend="cpu")


def test_a_float32_solution_gives_its_flux():
    rng = np.random.default_rng(0)
    rhs, region = rng.random((40, 3, 2), np.float32), rng.random((40, 3, 2)) < 0.5
    flux = solve(rhs, method="multigrid", backend="cpu").flux(region)
    assert flux == pytest.approx(rhs[region].sum(), rel=1e-5)
