"""An ImbalanceWarning tells a source that does not balance from one that is all rounding."""

import numpy as np
import pytest

from gpukit.poisson import ImbalanceWarning, Neumann, Solver, solve

METHODS = ["direct", "multigrid"]


def project(solver, velocity, spacing, is_open):
    """One projection on a staggered grid. A component lies on the low face of each cell."""
    terms = zip(velocity, spacing, strict=True)
    divergence = sum((np.roll(v, -1, axis) - v) / h for axis, (v, h) in enumerate(terms))
    p = solver.solve(-divergence).u
    return [
        v - is_open[axis] * (p - np.roll(p, 1, axis)) / spacing[axis]
        for axis, v in enumerate(velocity)
    ]


def open_faces(pores, has_walls):
    return [
        pores & np.roll(pores, 1, axis) & (index >= has_walls)
        for axis, index in enumerate(np.indices(pores.shape))
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("has_walls", "h"), [(False, 1e-6), (True, 0.013), (False, 700.0)])
@pytest.mark.parametrize("method", METHODS)
def test_projecting_again_is_silent(backend, method, has_walls, h, dtype):
    shape, spacing = (12, 16), (h, 1.3 * h)
    is_open, rng = open_faces(np.ones(shape, bool), has_walls), np.random.default_rng(0)
    velocity = [each * rng.normal(size=shape).astype(dtype) for each in is_open]
    options = {"boundary": Neumann() if has_walls else "periodic", "grid": "cell"}
    solver = Solver(shape, **options, spacing=spacing, method=method, backend=backend)
    for _ in range(3):
        velocity = project(solver, velocity, spacing, is_open)


@pytest.mark.filterwarnings("error")
def test_projecting_again_is_silent_in_closed_pores(backend):
    rng = np.random.default_rng(0)
    pores = rng.random((16, 16)) < 0.55
    is_open = open_faces(pores, has_walls=True)
    velocity = [each * rng.normal(size=pores.shape) for each in is_open]
    options = {"boundary": Neumann(), "grid": "cell", "coefficient": 1.0 * pores}
    solver = Solver(pores.shape, **options, spacing=0.3, backend=backend)
    for _ in range(3):
        velocity = project(solver, velocity, (0.3, 0.3), is_open)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", METHODS)
def test_real_imbalance_warns(backend, method, dtype):
    noise = np.random.default_rng(0).normal(size=(6, 8))
    charge = 1.0 * (noise == noise.max())
    options = {"boundary": "periodic", "method": method, "backend": backend}
    one_signed = [size * each for size in (1, 1.6e-19) for each in (charge, np.ones(noise.shape))]
    cases = [(noise, 1), (noise, 1e-3), (1e-3 * noise, 1), *((each, 1e-9) for each in one_signed)]
    for rhs, spacing in cases:
        with pytest.warns(ImbalanceWarning):
            solve(rhs.astype(dtype), spacing=spacing, **options)


def test_a_small_bias_of_a_tiny_source_warns_on_a_large_grid(backend):
    rhs = 1e-19 * (np.random.default_rng(0).normal(size=(128, 128)) + 0.3)
    with pytest.warns(ImbalanceWarning):
        solve(rhs, boundary="periodic", backend=backend)
