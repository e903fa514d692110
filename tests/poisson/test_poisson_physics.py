"""Robin sides, uneven cells, anisotropy and arrays of shifts, against answers from physics."""

import functools

import numpy as np
import pytest
from poisson_support import assert_close
from scipy import special
from support import EMULATED

from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin, solve

each_grid = pytest.mark.parametrize("grid", ["vertex", "cell"])


def slope(function, axis):
    """By a difference whose error is far below the grids'."""
    step = 1e-4 * np.eye(2)[axis]
    return lambda x, y: (
        (function(x + step[0], y + step[1]) - function(x - step[0], y - step[1])) / 2e-4
    )


def exact(x, y):
    return np.sin(3 * x + 1) * np.exp(np.sin(2 * y))


def one(x, y):
    return 1 + 0 * x * y


def manufactured(n, grid, features):
    """A problem on [0, 1]**2 whose solution is `exact`, and that at its points."""
    if grid == "cell":
        edges = np.linspace(0, 1, n + 1)
        edges = [np.expm1(2 * edges) / np.expm1(2) if name in features else edges for name in "xy"]
        points, spacing = [(e[1:] + e[:-1]) / 2 for e in edges], [np.diff(e) for e in edges]
        spacing = [h if name in features else 1 / n for h, name in zip(spacing, "xy", strict=True)]
    else:  # The first side lies a spacing beyond the points, and the others pass through them.
        points, spacing = [np.arange(1, n + 1) / n, np.arange(n + 1) / n], 1 / n
        edges = [np.append(points[0] - 0.5 / n, 1), np.r_[0, points[0] - 0.5 / n, 1]]
    at, k, options = np.ix_(*points), [one, one], {"grid": grid, "spacing": spacing}
    if {"PerAxis", "Faces"} & features:
        k = [lambda x, y: 2 + np.cos(3 * x + y), lambda x, y: 0.2 * np.exp(x * y + y)]
        options["coefficient"] = PerAxis(k[0](*at), k[1](*at))
    if "Faces" in features:
        options["coefficient"] = Faces(k[0](edges[0][:, None], at[1]), k[1](at[0], edges[1]))
    if "shift" in features:
        options["shift"] = 20 * np.maximum(at[0] + at[1] - 1, 0) ** 2

    def flow(axis):
        return lambda x, y: k[axis](x, y) * slope(exact, axis)(x, y)

    def side(axis, end):
        where, outward = (end, points[1]) if axis == 0 else (points[0], end), 2 * end - 1
        if (axis, end) == (0, 0):
            return Dirichlet(exact(*where))
        if not {"Robin", "transfers"} & features or (axis == 0 and "transfers" not in features):
            # The flow through a side takes the coefficient of the point beside it, if none is given
            # on the face. On a cell grid that alone would be of first order.
            beside = (points[0][-end], points[1]) if axis == 0 else (points[0], points[1][-end])
            own = k[axis](*(where if "Faces" in features else beside))
            return Neumann(outward * flow(axis)(*where) / own)
        transfer = 1 + 4 * points[1 - axis] if "transfers" in features else 3.0
        return Robin(transfer, exact(*where) + outward * flow(axis)(*where) / transfer)

    options["boundary"] = [(side(axis, 0), side(axis, 1)) for axis in (0, 1)]
    rhs = options.get("shift", 0) * exact(*at) - slope(flow(0), 0)(*at) - slope(flow(1), 1)(*at)
    return rhs, options, at


ON_ANY_GRID = ["Robin", "transfers", "PerAxis", "Faces", "shift", "transfers Faces shift"]
STRETCHED = ["x", "y Robin", "x y", "x y transfers PerAxis shift", "x y Robin Faces"]


@pytest.mark.parametrize(
    ("grid", "features"),
    [("vertex", each) for each in ON_ANY_GRID]
    + [("cell", each) for each in ON_ANY_GRID + STRETCHED],
)
def test_second_order(backend, grid, features):
    errors = []
    for n in (16, 32) if EMULATED else (40, 80):
        rhs, options, at = manufactured(n, grid, set(features.split()))
        solution = solve(rhs, **options, backend=backend)
        found = solution.u, *solution.gradient()
        expected = exact(*at), slope(exact, 0)(*at), slope(exact, 1)(*at)
        errors.append([abs(a - b).mean() for a, b in zip(found, expected, strict=True)])
        errors[-1].append(abs(solution.u - expected[0]).max())
    orders = np.log2(np.divide(*errors))
    assert orders[0] == pytest.approx(2, abs=0.1)
    assert orders.min() > 1.75


@each_grid
def test_nafems_t4(backend, grid):
    """A plate that is heated at its base, and cooled on one side and on top."""

    def temperature(n):
        h, film = 0.2 / n, Robin(750, 0)
        options = {"boundary": [(Dirichlet(100), film), (Neumann(), film)], "coefficient": 52}
        rhs = np.zeros((5 * n, 3 * n + (grid == "vertex")))
        plate = solve(rhs, **options, spacing=h, grid=grid, backend=backend)
        cooling = plate.side_flux(0, "high") + plate.side_flux(1, "high")
        assert cooling == pytest.approx(-plate.side_flux(0, "low"), rel=1e-6)
        surface = plate.face_fluxes()[1][:, -1] / 750
        return surface[n - 1] if grid == "vertex" else surface[n - 1 : n + 1].mean()

    assert temperature(10 if EMULATED else 60) == pytest.approx(
        18.25, abs=0.1 if EMULATED else 0.01
    )


@each_grid
@pytest.mark.parametrize("method", ["direct", "multigrid"])
@pytest.mark.parametrize("transfer", [1e-9, 0.3, 1e3])
def test_a_wall_between_two_films(backend, grid, method, transfer):
    sides = [(Robin(transfer, 30), Robin(2 * transfer, 10)), "periodic"]
    options = {"boundary": sides, "coefficient": 4, "spacing": 0.25, "grid": grid}
    wall = solve(np.zeros((8 + (grid == "vertex"), 4)), **options, method=method, backend=backend)
    flow = 20 / (1.5 / transfer + 2 / 4)
    assert wall.side_flux(0, "high") == pytest.approx(flow, rel=1e-6)
    assert wall.side_flux(0, "low") == pytest.approx(-flow, rel=1e-6)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_uneven_layers_add_in_series_and_in_parallel(backend, axis):
    rng = np.random.default_rng(0)
    widths, layers = rng.uniform(0.1, 3, (3, 5)), 10 ** rng.uniform(-2, 2, (3, 5))
    k = PerAxis(*(each[:, None, None] * np.ones((5, 5, 5)) for each in layers))
    sides = [(Dirichlet(1), Dirichlet(0)) if other == axis else Neumann() for other in range(3)]
    options = {"boundary": sides, "coefficient": k, "spacing": widths, "grid": "cell"}
    flow = solve(np.zeros((5, 5, 5)), **options, backend=backend).side_flux(axis, "high")
    lengths = widths.sum(1)
    mean = np.average(layers[axis] ** (1 if axis else -1), weights=widths[0]) ** (1 if axis else -1)
    assert flow == pytest.approx(mean * lengths.prod() / lengths[axis] ** 2, rel=1e-6)


@each_grid
def test_an_axisymmetric_problem_by_faces(backend, grid):
    """The equation times r, for u = J0(2 r) cos z in a cylinder of unit radius and height."""

    def error(n):
        if grid == "cell":
            faces, z = np.arange(n + 1) / n, (np.arange(n) + 0.5) / n
            r = weight = z[:, None]
        else:  # The point on the axis stands for a half cell, whose mean radius is h / 4.
            faces, z = np.append(0, np.arange(n) + 0.5) / n, np.arange(1, n) / n
            r = np.arange(n)[:, None] / n
            weight = np.maximum(r, 0.25 / n)
        profile = special.j0(2 * r[:, 0])
        u = np.outer(profile, np.cos(z))
        k = Faces(np.outer(faces, np.ones(len(z))), weight * np.ones(len(z) + 1))
        sides = [
            (Neumann(), Dirichlet(special.j0(2) * np.cos(z))),
            (Dirichlet(profile), Dirichlet(profile * np.cos(1))),
        ]
        options = {"boundary": sides, "coefficient": k, "spacing": 1 / n, "grid": grid}
        return abs(solve(5 * weight * u, **options, backend=backend).u - u).max()

    n = 12 if EMULATED else 32
    assert np.log2(error(n) / error(2 * n)) == pytest.approx(2, abs=0.2)


@each_grid
def test_the_extremes_of_a_transfer_are_a_closed_side_and_a_given_value(backend, grid):
    rhs = np.random.default_rng(0).normal(size=(7, 6))
    run = functools.partial(solve, grid=grid, rtol=1e-12, backend=backend)

    def with_side(side, rhs=rhs):
        return run(rhs, boundary=[(Dirichlet(), side), "periodic"]).u

    assert_close(with_side(Robin(0, 5)), with_side(Neumann()))
    rows = 7 if grid == "cell" else 6  # On a vertex grid, the last row is the side.
    assert_close(with_side(Robin(1e13, 5))[:rows], with_side(Dirichlet(5), rhs[:rows]))
