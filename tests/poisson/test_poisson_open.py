"""Open sides, against the potentials of point charges and Gaussians in free space."""

import copy
import pickle

import numpy as np
import pytest
from general_problems import placed
from poisson_support import assert_close
from scipy import special
from support import assert_same

import gpukit
from gpukit.poisson import Solver, solve

each_method = pytest.mark.parametrize("method", ["direct", "multigrid"])
each_shape = pytest.mark.parametrize("shape", [(7, 10), (4, 6, 5), (1, 9), (30, 1, 2)], ids=str)
SPACING = (0.5, 1.25, 0.8)


def noise(*shape, seed=0):
    return 0.5 + np.random.default_rng(seed).normal(size=shape)


def open_options(shape, backend):
    spacing = SPACING[: len(shape)]
    return {"boundary": "open", "spacing": spacing, "coefficient": 3, "backend": backend}


def point_charge(shape, at):
    rhs = np.zeros(shape)
    rhs[at] = 1
    return rhs


@each_method
@pytest.mark.parametrize(("shape", "at"), [((1, 1, 1), 0), ((5, 4, 7), 2), ((3, 9, 2), 0)])
def test_a_point_charge_in_3d_has_watsons_potential(backend, method, shape, at):
    u = solve(
        point_charge(shape, (at,) * 3), boundary="open", method=method, rtol=1e-13, backend=backend
    ).u
    assert u[at, at, at] == pytest.approx(0.252731009858663, rel=1e-11)


@each_method
def test_a_point_charge_in_2d_gives_the_resistances_of_an_infinite_net(backend, method):
    u = solve(
        point_charge((9, 12), (0, 1)), boundary="open", method=method, rtol=1e-13, backend=backend
    ).u
    assert u[0, 1] == pytest.approx((np.euler_gamma + 1.5 * np.log(2)) / (2 * np.pi), rel=1e-11)
    resistances = 2 * (u[0, 1] - u[:, 1:])
    assert resistances[0, 1] == pytest.approx(1 / 2, rel=1e-11)
    assert resistances[1, 2] == pytest.approx(4 / np.pi - 1 / 2, rel=1e-11)
    assert_close(resistances.diagonal()[1:], 2 / np.pi * np.cumsum(1 / np.arange(1, 17, 2)), 1e-11)


@pytest.mark.parametrize("aspect", [1, 1.5])
@pytest.mark.parametrize("dimensions", [2, pytest.param(3, marks=pytest.mark.large)])
def test_a_gaussian_charge_to_second_order(backend, dimensions, aspect):
    def error(n):
        lengths = [round(n * aspect), *[n] * (dimensions - 1)]
        lines = [(np.arange(length) + 0.5) * 11 / length - 5.5 for length in lengths]
        r = np.sqrt(sum(line**2 for line in np.ix_(*lines)))
        charge = np.exp(-(r**2) / 2) / (2 * np.pi) ** (dimensions / 2)
        if dimensions == 3:
            potential = special.erf(r / np.sqrt(2)) / (4 * np.pi * r)
        else:
            potential = -(np.log(r) + special.exp1(r**2 / 2) / 2) / (2 * np.pi)
        options = {"spacing": [11 / length for length in lengths], "coefficient": 2}
        return abs(
            2 * solve(charge, boundary="open", **options, backend=backend).u - potential
        ).max()

    n = 20 if dimensions == 3 else 32
    assert np.log2(error(n) / error(2 * n)) == pytest.approx(2, abs=0.25)


@each_shape
def test_neither_the_box_nor_the_grid_matters(backend, shape):
    rhs, options = noise(*shape), open_options(shape, backend)
    margins = [(2, 5), (0, 3), (1, 0)][: len(shape)]
    inside = tuple(slice(low, low + n) for (low, _), n in zip(margins, shape, strict=True))
    u = solve(rhs, **options).u
    assert_close(solve(np.pad(rhs, margins), **options).u[inside], u, 1e-11)
    assert_close(solve(rhs, **options, grid="cell").u, u, 1e-11)
    del options["backend"]
    assert_close(gpukit.reference.poisson.solve(rhs, **options).u, u, 1e-11)


@each_method
@each_shape
@pytest.mark.parametrize("grid", ["vertex", "cell"])
def test_gauss_law_and_the_fluxes_into_the_surroundings(backend, method, shape, grid):
    rhs, options = noise(*shape), open_options(shape, backend) | {"method": method, "grid": grid}
    solution, volume = (
        solve(placed(backend)(rhs), **options, rtol=1e-13),
        np.prod(options["spacing"]),
    )
    assert solution.converged
    assert solution.residual < 1e-10 * np.linalg.norm(rhs)
    assert solution.flux(rhs > 0) == pytest.approx(volume * rhs[rhs > 0].sum(), rel=1e-10)
    sides = [solution.side_flux(axis, end) for axis in range(rhs.ndim) for end in ("low", "high")]
    assert sum(sides) == pytest.approx(volume * rhs.sum(), rel=1e-10)
    for axis, faces in enumerate(map(gpukit.to_numpy, solution.face_fluxes())):
        margins = [(int(other == axis),) * 2 for other in range(rhs.ndim)]
        wider = solve(np.pad(rhs, margins), **options, rtol=1e-13)
        assert_close(faces, -3 * np.diff(wider.u, axis=axis) / SPACING[axis], 1e-10)


@each_method
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_batch_in_any_place_and_in_float32(backend, method, at):
    members = (noise(3, 5, 6) * np.array([1, 0, 1e-20])[:, None, None]).astype(np.float32)
    options = open_options((5, 6), backend) | {"method": method, "rtol": 1e-12}
    rhs, axes = placed(backend)(np.moveaxis(members, 0, at)), np.delete(range(3), at)
    batch = solve(rhs, axes=axes, **options)
    u, fluxes = np.moveaxis(gpukit.to_numpy(batch.u), at, 0), batch.side_flux(1, "low")
    assert u.dtype == np.float32
    for member, got, flux in zip(members, u, gpukit.to_numpy(fluxes), strict=True):
        alone = solve(member.astype(float), **options)
        np.testing.assert_allclose(got, alone.u, rtol=2e-7)
        assert flux == pytest.approx(alone.side_flux(1, "low"), rel=1e-9, abs=0)
    for again in pickle.loads(pickle.dumps(batch)), copy.deepcopy(batch):
        assert_same(again.side_flux(1, "low"), gpukit.to_numpy(fluxes))


@each_method
def test_a_guess_changes_nothing(backend, method):
    rhs, options = noise(7, 10), open_options((7, 10), backend) | {"method": method}
    guessed = solve(rhs, x0=1e3 * noise(7, 10, seed=1), **options)
    assert_close(guessed.u, solve(rhs, **options).u, 1e-6)


@each_method
@each_shape
def test_a_solver_and_its_copies(backend, method, shape):
    options = open_options(shape, backend) | {"method": method}
    solver, rhs = Solver(shape, **options), noise(*shape)
    solution, expected = solver.solve(rhs), solve(rhs, **options)
    solver.solve(noise(2, *shape, seed=1))  # Which must not touch the first one's surroundings.
    solver_copy, solution_copy = pickle.loads(pickle.dumps((solver, solution)))
    for each in solution, solution_copy, solver_copy.solve(rhs, boundary="open"):
        assert_same(each.u, expected.u)
        for got, wanted in zip(each.face_fluxes(), expected.face_fluxes(), strict=True):
            assert_same(got, wanted)
    with pytest.raises(ValueError, match="make a new Solver"):
        solver.solve(rhs, boundary=0.0)


@pytest.mark.parametrize(("scale", "h"), [(1e-200, 1), (1e200, 1), (1, 1e-10), (1e-30, 1e20)])
def test_any_units(backend, scale, h):
    for shape in (4, 5), (3, 4, 5):
        rhs = noise(*shape)
        expected = solve(rhs, boundary="open", backend=backend).u
        expected -= (len(shape) == 2) * np.log(h) / (2 * np.pi) * rhs.sum()
        u = solve(scale * rhs, boundary="open", spacing=h, backend=backend).u
        assert_close(u / scale / h**2, expected, 1e-11)


@each_method
def test_an_error_gives_the_index_of_a_bad_source(backend, method):
    rhs = np.where(point_charge((5, 6), (3, 2)), np.nan, 1)
    with pytest.raises(ValueError, match=r"rhs\[3, 2\] is nan"):
        solve(rhs, boundary="open", method=method, backend=backend)
