"""Fluxes are right inside good conductors, where the rounding of `u` alone would spoil them."""

import pickle

import hard_media
import numpy as np
import pytest
from poisson_support import System, through_flow
from support import EMULATED, assert_same

from gpukit.poisson import Dirichlet, Neumann, solve

SIDE = 20 if EMULATED else 64


def exact_flow(k):
    """Beside a side at 0, float64 holds all the digits of u."""
    return 2 * np.sum(k[-1] * System(0 * k, coefficient=k, **through_flow(k.ndim)).solution()[-1])


def solve_flow(k, offset, dtype=np.float64, **options):
    sides = through_flow(k.ndim, offset + 1.0, offset)
    solution = solve(np.zeros(k.shape, dtype), coefficient=k, **sides, **options)
    assert solution.converged
    return solution


def assert_carries(solution, flow):
    assert solution.side_flux(0, "high") == pytest.approx(flow, rel=1e-5)
    assert solution.side_flux(0, "low") == pytest.approx(-flow, rel=1e-5)
    along = solution.face_fluxes()[0]
    np.testing.assert_allclose(along.reshape(len(along), -1).sum(1), flow, 1e-5)


@pytest.mark.parametrize(
    ("contrast", "offset"), [(1e12, 0), (1e12, 300), (1e10, 1e5), (1e12, -1e8), (1e6, 1e9)]
)
@pytest.mark.parametrize("medium", [hard_media.blobs, hard_media.sandwich])
def test_every_section_carries_the_flow(poisson_backend, medium, contrast, offset):
    k = medium((SIDE, SIDE), contrast)
    assert_carries(solve_flow(k, offset, backend=poisson_backend), exact_flow(k))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(10, 9, 8), (3 * SIDE, 2)])
def test_any_shape_and_dtype_and_a_pickle(backend, shape, dtype):
    k = hard_media.sandwich(shape, 1e12)
    solution = solve_flow(k, 300, dtype, backend=backend)
    assert_carries(solution, exact_flow(k))
    assert_same(pickle.loads(pickle.dumps(solution)).face_fluxes()[0], solution.face_fluxes()[0])


def test_gradient_inside_a_good_conductor(backend):
    k = hard_media.sandwich((12, 4), 1e12)
    slope = solve_flow(k, 300, backend=backend).gradient()[0]
    np.testing.assert_allclose(-k * slope, exact_flow(k) / 4, 1e-5)


@pytest.mark.parametrize("grid", ["vertex", "cell"])
def test_fluxes_balance_a_source_beside_an_electrode_and_in_a_floating_piece(backend, grid):
    rng = np.random.default_rng(0)
    k, rhs = hard_media.blobs((SIDE, SIDE), 1e12), rng.normal(size=(SIDE, SIDE))
    k[:, SIDE // 2] = rhs[:, SIDE // 2 :] = 0
    rhs[3, -3], rhs[-3, -3] = 1, -1
    fixed = np.zeros(k.shape, bool)
    fixed[4:7, 3] = True
    options = {"boundary": Neumann(), "grid": grid, "spacing": (0.5, 2), "backend": backend}
    solution = solve(rhs, coefficient=k, fixed=fixed, fixed_values=1e5, **options)
    down, across = solution.face_fluxes()
    divergence = np.diff(down, axis=0) / 0.5 + np.diff(across, axis=1) / 2
    assert abs(divergence - rhs)[1:-1, 1:-1][~fixed[1:-1, 1:-1]].max() < 1e-3


@pytest.mark.parametrize("members_in_a_chunk", [1, 3])
def test_members_of_a_batch_have_their_own(backend, tunables, members_in_a_chunk):
    k = hard_media.blobs((SIDE, SIDE), 1e6)
    tunables(poisson_chunk_points=members_in_a_chunk * k.size)
    offsets = np.array([0, 1e9, 0])
    lows = np.repeat(offsets[:, None], SIDE, 1)
    sides = [(Dirichlet(lows + 1), Dirichlet(lows)), Neumann()]
    options = {"coefficient": k, "grid": "cell", "axes": (1, 2), "backend": backend}
    fluxes = solve(np.zeros((3, *k.shape)), boundary=sides, **options).face_fluxes()[0]
    for offset, member in zip(offsets, fluxes, strict=True):
        assert_same(member, solve_flow(k, offset, backend=backend).face_fluxes()[0])
