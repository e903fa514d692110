"""Fluxes, gradients and pictures with Robin sides, uneven cells and anisotropy."""

import dataclasses

import numpy as np
import pytest
from flux_support import check_fluxes, on_host
from general_problems import as_batch, draw_general_problem, placed
from poisson_support import assert_close
from support import EMULATED, assert_same

import gpukit
from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin, solve


def face_flux(u, k, half, fixed, face):
    """Between two points of a line. `k` is what the lower and the upper have towards the face."""
    low, high = (face - 1) % len(u), face % len(u)
    if fixed[low] != fixed[high]:
        k = [k[int(fixed[low])]] * 2
    if (fixed[low] and fixed[high]) or 0 in k:
        return 0
    return (u[low] - u[high]) / (half[low] / k[0] + half[high] / k[1])


def side_outflow(u, k, half, side, index, grid):
    *transfer, value = (each[index] if np.ndim(each) else each for each in vars(side).values())
    if isinstance(side, Neumann) or k == 0 or transfer == [0]:
        return -k * value * isinstance(side, Neumann)
    if isinstance(side, Dirichlet):
        return k * (u - value) / (half if grid == "cell" else 2 * half)
    return (u - value) / (1 / transfer[0] + (grid == "cell") * half / k)


def faces_across(axis, u, boundary, spacing, grid, coefficient, fixed=False, **_):
    """The flux densities on one axis, from the definition, one face at a time."""
    n, sides = u.shape[axis], boundary[axis]
    k = coefficient.coefficients[axis] if isinstance(coefficient, PerAxis | Faces) else coefficient
    k, fixed = (np.broadcast_to(each, np.shape(each) or u.shape) for each in (k, fixed))
    u, k, fixed = (np.moveaxis(each, axis, -1) for each in (u, k, fixed))
    half, faces = np.broadcast_to(spacing[axis], n) / 2, np.zeros((*u.shape[:-1], n + 1))
    for at in np.ndindex(u.shape[:-1]):
        own = k[at]
        for face in range(n + 1):
            pair = [own[face]] * 2 if len(own) > n else [own[face - 1], own[face % n]]
            if face in (0, n) and sides != "periodic":
                end, outward = (0, -1) if face == 0 else (-1, 1)
                outflow = side_outflow(u[at][end], own[end], half[end], sides[end], at, grid)
                faces[at][face] = outward * outflow * ~fixed[at][end]
                continue
            if face in (0, n) and len(own) > n:
                pair = [(own[0] + own[n]) / 2] * 2
            faces[at][face] = face_flux(u[at], pair, half, fixed[at], face)
    return np.moveaxis(faces, -1, axis)


@pytest.mark.parametrize("seed", range(8 if EMULATED else 60))
def test_fluxes_agree_with_their_definition_and_balance_the_source(backend, seed):
    rhs, options = draw_general_problem(seed, box=seed % 4 == 0)
    check_fluxes(backend, rhs, options, faces_across, 1e-11)


@pytest.mark.filterwarnings("ignore:the source does not balance")
def test_a_batch_derives_what_its_members_do(backend):
    for seed in range(3 if EMULATED else 20):
        rhs, options = draw_general_problem(seed, seed % 4 == 0)
        sources, options, members = as_batch(rhs, options, at := seed % 3)
        batch = solve(placed(backend)(sources), **options, rtol=1e-13)
        alone = solve(members[1][0], **members[1][1], rtol=1e-13, backend=backend)
        for derive in ("gradient", "face_fluxes"):
            found = on_host(getattr(batch, derive)())
            for got, expected in zip(found, getattr(alone, derive)(), strict=True):
                np.testing.assert_allclose(got.take(1, at), expected, 1e-8, 1e-8)
        sums = on_host([batch.flux(rhs > 0), batch.side_flux(1, "high")])
        expected = alone.flux(rhs > 0), alone.side_flux(1, "high")
        np.testing.assert_allclose(np.array(sums)[:, 1], expected, 1e-8, 1e-8)


@pytest.mark.parametrize("axis", [0, 1])
def test_gradient_is_exact_for_uneven_anisotropic_layers(backend, axis):
    rng = np.random.default_rng(0)
    widths, layers = rng.uniform(0.2, 3, (2, 7)), 10 ** rng.uniform(-2, 2, 7)
    along = np.moveaxis(np.outer(layers, np.ones(7)), 0, axis)
    k, sides = [along, rng.uniform(1, 2, (7, 7))], [(Dirichlet(1), Robin(0.5)), Neumann()]
    order = -1 if axis else 1
    options = {"coefficient": PerAxis(*k[::order]), "boundary": sides[::order], "spacing": widths}
    solution = solve(placed(backend)(0 * along), **options, grid="cell", rtol=1e-13)
    slopes, density = on_host(solution.gradient()), 1 / (2 + np.sum(widths[axis] / layers))
    assert_close(-along * slopes[axis], np.full((7, 7), density))
    assert abs(slopes[1 - axis]).max() < 1e-10


def test_gradient_is_exact_for_a_line_on_uneven_cells(backend):
    widths = np.random.default_rng(0).uniform(0.2, 3, 7)
    x = (widths.cumsum() - widths / 2) * np.ones((3, 1))
    solution = solve(0 * x, spacing=(1, widths), grid="cell", backend=backend)
    slopes = dataclasses.replace(solution, u=placed(backend)(3 * x + 1)).gradient()[1]
    assert_close(gpukit.to_numpy(slopes), np.full(x.shape, 3), 1e-13)


def test_gradient_does_not_cross_a_closed_face(backend):
    faces = np.ones((9, 3))
    faces[4] = 0
    sides = [(Dirichlet(0), Dirichlet(9)), "periodic"]
    solution = solve(placed(backend)(np.zeros((8, 3))), coefficient=Faces(faces, 1), boundary=sides)
    assert_close(gpukit.to_numpy(solution.u)[:, 0], np.repeat([0, 9], 4), 1e-6)
    assert abs(gpukit.to_numpy(solution.gradient()[0])).max() < 1e-5


@pytest.fixture
def axes():
    return pytest.importorskip("matplotlib.figure").Figure().add_subplot()


def test_a_plot_draws_uneven_cells_to_scale_and_leaves_only_insulators_blank(backend, axes):
    down, across = np.ones((2, 3, 4))
    down[0, :2] = across[0, 1:3] = 0
    options = {"spacing": ([1, 2, 4], 0.5), "coefficient": PerAxis(down, across), "grid": "cell"}
    solution = solve(placed(backend)(np.ones((3, 4))), **options)
    assert solution.plot(axes, cmap="gray") is axes
    mesh = axes.collections[0]
    assert_same(mesh.get_array().filled(0), gpukit.to_numpy(solution.u))
    assert_same(mesh.get_array().mask, down + across == 0)
    assert mesh.get_coordinates()[:, 0, 1].tolist() == [0, 1, 3, 7]
    assert mesh.get_coordinates()[0, :, 0].tolist() == [0, 0.5, 1, 1.5, 2]
    assert (axes.get_ylim(), mesh.get_cmap().name) == ((7, 0), "gray")
    assert solution.plot(axes, origin="lower").get_ylim() == (0, 7)


def test_a_plot_starts_at_a_robin_side_and_draws_open_space(backend, axes):
    sides = [Robin(1), (Dirichlet(), Robin(1))]
    solve(np.ones((3, 4)), boundary=sides, shift=np.ones((3, 4)), backend=backend).plot(axes)
    assert axes.images[0].get_extent() == [0.5, 4.5, 2.5, -0.5]
    solution = solve(np.ones((3, 4, 5)), boundary="open", backend=backend)
    assert_same(solution.plot(axes).images[1].get_array().filled(0), solution.u[1])
