"""The fast methods against a sparse solve, manufactured solutions and published values."""

import contextlib
import functools

import numpy as np
import pytest
from general_problems import draw_general_problem
from poisson_support import KINDS, System, assert_close, draw_problem, draw_sides, name_of
from support import EMULATED

import gpukit
from gpukit.poisson import Dirichlet, ImbalanceWarning, Neumann, solve

FAST = ["direct", "multigrid"]
each_draw = pytest.mark.parametrize(
    "draw", [draw_problem, draw_general_problem], ids=["plain", "general"]
)


def expecting_imbalance(system):
    if any(abs(imbalance) > 1e-13 for imbalance in system.imbalances):
        worst = max(system.imbalances, key=abs)
        return pytest.warns(
            ImbalanceWarning, match=f"does not balance.* {worst:.6g}".replace("+", r"\+")
        )
    return contextlib.nullcontext()


@functools.cache
def drawn(draw, seed, box):
    rhs, options = draw(seed, box)
    system = System(rhs, **options)
    return rhs, options, system, system.solution()


def check(system, expected, solution, rtol):
    assert solution.converged
    assert_close(solution.u, expected)
    floor = system.floor(expected)
    assert solution.residual == pytest.approx(system.residual(solution.u), abs=floor)
    assert solution.history[0] == pytest.approx(np.linalg.norm(system.source), abs=floor)
    assert solution.residual <= max(1e4 * rtol * solution.history[0], 1.001 * floor)


@each_draw
@pytest.mark.parametrize("method", FAST)
def test_drawn_problems_agree_with_a_sparse_solve(poisson_backend, method, draw):
    for seed in range(20 if EMULATED else 200):
        rhs, options, system, expected = drawn(draw, seed, method == "direct")
        with expecting_imbalance(system):
            solution = solve(rhs, **options, method=method, rtol=1e-13, backend=poisson_backend)
        check(system, expected, solution, 1e-13)
        assert solution.iterations <= (2 if method == "direct" else 60), seed


def test_aggregation_agrees_with_a_sparse_solve_of_general_problems(poisson_backend, tunables):
    tunables(poisson_always_aggregates=1)
    for seed in range(10 if EMULATED else 100):
        rhs, options, system, expected = drawn(draw_general_problem, seed, False)
        with expecting_imbalance(system):
            solution = solve(
                rhs, **options, method="multigrid", rtol=1e-13, backend=poisson_backend
            )
        check(system, expected, solution, 1e-13)
        assert solution.iterations <= 60, seed


@each_draw
@pytest.mark.filterwarnings("ignore:the source does not balance")
def test_the_reference_agrees_with_a_sparse_solve(draw):
    for seed in range(15 if EMULATED else 60):
        rhs, options, _, expected = drawn(draw, seed, False)
        assert_close(gpukit.reference.poisson.solve(rhs, **options, rtol=1e-12).u, expected)


@pytest.mark.filterwarnings("ignore:the source does not balance")
@pytest.mark.parametrize("grid", ["vertex", "cell"])
@pytest.mark.parametrize("kind", KINDS, ids=name_of)
def test_every_transform_and_radix(backend, grid, kind):
    """With a wrong transform, one pass would not leave so small a residual."""
    rng = np.random.default_rng(0)
    before = gpukit._core.counter("poisson_bluestein_plans")
    for length in range(1, 25) if EMULATED else [*range(1, 41), 64, 97, 143]:
        for shape in (length, 3), (3, length):
            shape = (46, *shape) if length % 4 == 0 else shape
            rhs = rng.normal(size=shape)
            boundary = draw_sides(rng, shape, [kind] * len(shape))
            solution = solve(rhs, boundary=boundary, grid=grid, rtol=1e-11, backend=backend)
            assert solution.iterations == 1, shape
        square = rng.normal(size=(length, length))
        solution = solve(
            square, boundary=draw_sides(rng, square.shape, [kind] * 2), grid=grid, backend=backend
        )
        assert solution.iterations <= 1, length
        assert solution.residual <= 1e-11 * solution.history[0] + 1e-14
    assert gpukit._core.counter("poisson_bluestein_plans") > before


def manufactured(length, grid, kind, varies):
    """A problem for u = sin(2 pi x + 1) exp(sin(2 pi y)), with `kind` on both axes of [0, 1]**2."""
    insets = [0.5, 0.5] if grid == "cell" or kind == "periodic" else [c is Dirichlet for c in kind]
    h = 1 / (length - 1 + sum(insets))
    line, w = (np.arange(length) + insets[0]) * h, 2 * np.pi

    def derivatives(x, y):
        f, g = np.sin(w * x + 1), np.exp(np.sin(w * y))
        laplacian = w**2 * f * g * (np.cos(w * y) ** 2 - np.sin(w * y) - 1)
        return f * g, w * np.cos(w * x + 1) * g, w * f * g * np.cos(w * y), laplacian

    def side(condition, axis, end):
        values = derivatives(*((end, line) if axis == 0 else (line, end)))
        return condition(values[0] if condition is Dirichlet else values[1 + axis] * (2 * end - 1))

    x, y = np.meshgrid(line, line, indexing="ij")
    u, u_x, _, laplacian = derivatives(x, y)
    k, k_slope = (2 + np.cos(w * x), -w * np.sin(w * x)) if varies else (None, 0)
    rhs = 3 * u - (1 if k is None else k) * laplacian - k_slope * u_x
    boundary = kind
    if kind != "periodic":
        boundary = [tuple(side(kind[end], axis, end) for end in (0, 1)) for axis in (0, 1)]
    options = {"boundary": boundary, "spacing": h, "grid": grid, "shift": 3, "coefficient": k}
    return rhs, options, u, h


@pytest.mark.parametrize("varies", [False, True])
@pytest.mark.parametrize("grid", ["vertex", "cell"])
@pytest.mark.parametrize("kind", KINDS, ids=name_of)
def test_second_order(backend, kind, grid, varies):
    errors, spacings = [], []
    for length in (24, 47) if EMULATED else (50, 101):
        rhs, options, u, h = manufactured(length, grid, kind, varies)
        errors.append(abs(solve(rhs, **options, backend=backend).u - u).max())
        spacings.append(h)
    order = np.log(errors[0] / errors[1]) / np.log(spacings[0] / spacings[1])
    assert order == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("method", FAST)
@pytest.mark.parametrize(
    ("dimensions", "centre"),
    [(2, 0.07365718549079305), pytest.param(3, 0.05619192561743478, marks=pytest.mark.large)],
)
def test_centre_of_the_unit_box(backend, method, dimensions, centre):
    rhs = np.ones((63,) * dimensions)
    solution = solve(rhs, spacing=1 / 64, method=method, rtol=1e-13, backend=backend)
    assert solution.u[(31,) * dimensions] == pytest.approx(centre, rel=1e-12)


@pytest.mark.large
def test_square_coaxial_line(backend):
    def capacitance(cells):
        inner = np.zeros((cells - 1,) * 2, bool)
        middle = slice(cells // 4 - 1, 3 * cells // 4)
        inner[middle, middle] = True
        solution = solve(
            0.0 * inner, fixed=inner, fixed_values=1, spacing=1 / cells, backend=backend
        )
        return solution.flux(inner)

    assert capacitance(256) == pytest.approx(10.239406, abs=1e-6)
    assert capacitance(2048) == pytest.approx(10.234093, abs=4e-4)


@pytest.mark.filterwarnings("ignore:the source does not balance")
@pytest.mark.parametrize("method", FAST)
@pytest.mark.parametrize(
    ("shape", "spacing", "kinds"),
    [
        ((1, 1), (1, 1), (1, 2)),
        ((1, 1, 1), (1, 2, 3), (4, 0, 3)),
        ((1, 500), (1, 1), (1, 1)),
        ((1, 700), (1, 1), (4, 2)),
        ((1021, 3), (1, 1), (1, 4)),
        ((31, 29), (100, 1), (1, 1)),
        ((31, 29), (1, 100), (4, 3)),
        ((7, 9, 5), (1, 100, 1), (0, 0, 0)),
        ((33, 17), (1, 1), (0, 0)),
    ],
)
def test_awkward_shapes(backend, method, shape, spacing, kinds):
    rng = np.random.default_rng(1)
    rhs, boundary = rng.normal(size=shape), draw_sides(rng, shape, [KINDS[at] for at in kinds])
    system = System(rhs, boundary, spacing, "vertex")
    options = {"boundary": boundary, "spacing": spacing, "rtol": 1e-13, "method": method}
    check(system, system.solution(), solve(rhs, **options, backend=backend), 1e-13)


@pytest.mark.parametrize("method", FAST)
def test_a_vertex_source_balances_by_the_trapezoid_rule(backend, method):
    rhs = np.zeros((9, 12))
    rhs[0, 0], rhs[4, 5] = 4, -1
    options = {"boundary": Neumann(), "method": method, "backend": backend}
    assert abs(solve(rhs, **options).u.mean()) < 1e-15
    rhs[0, 0] = 1
    with pytest.warns(ImbalanceWarning, match=f"{-0.75 / 88:.6g}"):
        solve(rhs, **options)
    solve(rhs, **options, grid="cell")


@pytest.mark.parametrize("method", FAST)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_imbalance_within_rounding_is_silent(backend, method, dtype):
    rhs = np.random.default_rng(0).random((20, 30)).astype(dtype)
    options = {"boundary": "periodic", "method": method, "backend": backend}
    assert solve(rhs + 5 - (rhs + 5).mean(), **options).converged
    with pytest.warns(ImbalanceWarning, match="does not balance"):
        solve(rhs - rhs.mean() + np.finfo(dtype).eps ** 0.75, **options)
    with pytest.warns(ImbalanceWarning, match="0.1, was subtracted"):
        constant = solve(np.full((20, 30), 0.1), **options)
    assert (constant.converged, abs(constant.u).max()) == (True, 0)


def test_insulators_cut_the_domain_into_floating_components(poisson_backend):
    k = np.ones((21, 30))
    k[10, :] = k[:, 7] = k[3:6, 12:20] = 0
    rhs = np.random.default_rng(0).normal(size=k.shape)
    boundary = [(Dirichlet(2.0), Neumann()), (Neumann(), Neumann())]
    system = System(rhs, boundary, (1, 1), "cell", coefficient=k)
    assert len(system.floating) == 2
    with expecting_imbalance(system):
        options = {"boundary": boundary, "grid": "cell", "coefficient": k, "rtol": 1e-13}
        solution = solve(rhs, **options, x0=1e6, backend=poisson_backend)
    assert_close(solution.u, system.solution())
    assert not solution.u[k == 0].any()


@pytest.mark.parametrize("method", ["multigrid", "jacobi"])
def test_a_mask_that_covers_everything(backend, method):
    values = np.arange(12.0).reshape(3, 4)
    options = {"fixed": values >= 0, "fixed_values": values, "method": method, "backend": backend}
    solution = solve(np.ones((3, 4)), **options)
    assert (solution.converged, solution.iterations, solution.residual) == (True, 0, 0)
    np.testing.assert_array_equal(solution.u, values)


def test_fixed_overrides_an_insulator(backend):
    fixed = np.zeros((5, 6), bool)
    fixed[0], fixed[4] = True, True
    values = np.broadcast_to(np.arange(5.0)[:, None], (5, 6))
    options = {"boundary": Neumann(), "fixed": fixed, "fixed_values": values, "backend": backend}
    assert_close(solve(np.zeros((5, 6)), coefficient=1.0 * ~fixed, **options).u, values)


@pytest.mark.parametrize("method", FAST)
@pytest.mark.parametrize("x0", [None, 7.0])
def test_a_source_of_zero(backend, method, x0):
    solution = solve(np.zeros((6, 7)), x0=x0, method=method, backend=backend)
    assert (solution.converged, solution.iterations, abs(solution.u).max()) == (True, 0, 0)


@pytest.mark.parametrize("method", [*FAST, "sor"])
@pytest.mark.parametrize("scale", [1e-290, 1e-170, 1e-30, 1e40, 1e290])
def test_any_magnitude(backend, method, scale):
    rhs = np.random.default_rng(0).random((9, 11))
    plain = solve(rhs, method=method, backend=backend)
    scaled = solve(scale * rhs, method=method, backend=backend)
    assert (scaled.converged, scaled.iterations) == (True, plain.iterations)
    assert_close(scaled.u / scale, plain.u)


def test_si_units(backend):
    rhs, k = np.random.default_rng(0).random((2, 12, 13))
    plain = solve(rhs, coefficient=1 + k, backend=backend)
    scaled = solve(1e-60 * rhs, coefficient=1e-80 * (1 + k), spacing=1e-9, backend=backend)
    assert_close(scaled.u / 1e2, plain.u)
