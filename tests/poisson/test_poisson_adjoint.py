"""The backward pass against finite differences, with no framework."""

import functools
import warnings

import numpy as np
import pytest
from general_problems import map_arrays, placed, with_dtype
from gradient_support import (
    TIGHT,
    as_arrays,
    backward,
    draw_differentiable,
    variables,
    with_variables,
)
from poisson_support import assert_close
from scipy.optimize import minimize
from support import EMULATED, LAYOUTS

from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin, Solver, solve

pytestmark = pytest.mark.filterwarnings("ignore:the source does not balance")

STEP = 1e-4
each_grid = pytest.mark.parametrize("grid", ["vertex", "cell"])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def forward(arguments):
    return (Solver.solve if "self" in arguments else solve)(**arguments).u


class Differences:
    """The slope of ``g . u`` along one random direction in each variable."""

    def __init__(self, arguments):
        rng, values = np.random.default_rng(0), variables(arguments)
        self.arguments, self.g = arguments, rng.normal(size=arguments["rhs"].shape)
        self._size = abs(self.g * forward(arguments)).sum()
        # In proportion, so that insulators and closed sides stay as they are.
        self._directions = [each * rng.normal(size=each.shape) for each in values]
        self._slopes = []
        for at, direction in enumerate(self._directions):
            ahead, behind = (
                forward(with_variables(arguments, [*values[:at], moved, *values[at + 1 :]]))
                for moved in (values[at] + STEP * direction, values[at] - STEP * direction)
            )
            self._slopes.append(np.sum(self.g * (ahead - behind)) / (2 * STEP))

    def check(self, backend, move=np.asarray, note=""):
        arguments = map_arrays(move, {k: v for k, v in self.arguments.items() if k != "self"})
        arguments |= {"self": self.arguments["self"]} if backend is None else {"backend": backend}
        gradients = backward(arguments, forward(arguments), move(self.g))
        for at, (gradient, direction) in enumerate(zip(gradients, self._directions, strict=True)):
            assert (gradient.shape, gradient.dtype) == (direction.shape, np.float64)
            assert np.isfinite(gradient).all(), (note, at)
            expected = pytest.approx(self._slopes[at], rel=1e-5, abs=1e-7 * self._size + 1e-9)
            assert np.sum(gradient * direction) == expected, (note, at)


@functools.cache
def drawn(seed):
    return Differences(draw_differentiable(seed) | {"backend": "cpu"})


def test_drawn_problems(poisson_backend):
    for seed in range(8 if EMULATED else 120):
        move = placed(poisson_backend) if seed % 2 else np.asarray
        drawn(seed).check(poisson_backend, move, f"seed {seed}")


def test_drawn_problems_by_aggregation(backend, tunables):
    tunables(poisson_always_aggregates=1)
    for seed in range(0, 8 if EMULATED else 120, 2):
        drawn(seed).check(backend, note=f"seed {seed}")


@pytest.mark.parametrize("layout", ["reversed", "strided", "fortran", "big-endian", "unaligned"])
def test_arrays_in_any_layout(backend, place, layout):
    for seed in range(2, 4 if EMULATED else 12):
        drawn(seed).check(backend, lambda array: place(LAYOUTS[layout](array)), f"seed {seed}")


K = np.exp(noise(4, 5, seed=1))
OTHER_FORMS = {
    "a number for all sides": {"boundary": 0.7, "coefficient": K},
    "a ring": {"boundary": noise(6, 7), "coefficient": K, "fixed": K > 2, "fixed_values": 2.0},
    "a ring in 3D": {"rhs": noise(2, 3, 4), "boundary": noise(4, 5, 6), "coefficient": 2.0},
    "a shared ring": {"rhs": noise(4, 2, 5), "axes": (0, 2), "boundary": noise(6, 7)},
    "a batch of rings": {"rhs": noise(4, 5, 2), "axes": (0, 1), "boundary": noise(6, 7, 2)},
    "two batch axes": {
        "rhs": noise(2, 4, 3, 5),
        "axes": (1, 3),
        "boundary": [Robin(K[0], noise(2, 3, 5)), Neumann(noise(2, 4, 3))],
        "coefficient": K,
    },
    "one Dirichlet": {"rhs": noise(4, 4), "boundary": Dirichlet(noise(4))},
    "one Neumann": {"boundary": Neumann(0.3), "coefficient": 2.0},
    "one Robin": {"rhs": noise(4, 4), "boundary": Robin(K[:, 0], 0.5), "shift": 0.1},
    "thin": {"rhs": noise(60, 2), "boundary": Robin(2.0, 1.0), "shift": noise(60, 2) ** 2},
    "open": {"boundary": "open", "coefficient": 3.0, "spacing": (0.5, 0.8)},
    "open in 3D": {"rhs": noise(3, 2, 2, 4), "axes": (0, 2, 3), "boundary": "open"},
    "a guess": {"coefficient": K, "x0": noise(4, 5, seed=2)},
}


@each_grid
@pytest.mark.parametrize("options", OTHER_FORMS.values(), ids=OTHER_FORMS)
def test_other_forms_of_the_arguments(backend, options, grid):
    arguments = as_arrays({"rhs": noise(4, 5), "grid": grid, "backend": "cpu", **TIGHT, **options})
    Differences(arguments).check(backend, placed(backend))


def test_a_classic_iteration(backend):
    arguments = {"rhs": noise(4, 5), "boundary": 0.7, "method": "sor", "backend": "cpu", **TIGHT}
    Differences(as_arrays(arguments)).check(backend)


@each_grid
@pytest.mark.parametrize("medium", [{}, {"coefficient": K, "fixed": K > 2}], ids=["box", "medium"])
def test_a_solver(backend, grid, medium):
    def sides(ambient, slope):
        return [Robin(2, ambient), (Neumann(slope), Dirichlet(1))]

    solver = Solver((4, 5), boundary=sides(3, 1), grid=grid, **medium, backend=backend)
    given = {"rhs": noise(2, 4, 5), **TIGHT} | ({"fixed_values": K} if medium else {})
    for boundary in {}, {"boundary": sides(noise(2, 5), 0.5)}:
        Differences(as_arrays(given | boundary) | {"self": solver}).check(None, placed(backend))


@each_grid
@pytest.mark.parametrize("form", [np.asarray, PerAxis, Faces])
def test_a_coefficient_of_zero_has_no_gradient(backend, grid, form):
    shapes = {np.asarray: [(6, 7)], PerAxis: [(6, 7)] * 2, Faces: [(7, 7), (6, 8)]}[form]
    arrays = [noise(*shape, seed=at + 1).clip(-0.5) + 0.5 for at, shape in enumerate(shapes)]
    arguments = {"rhs": noise(6, 7), "coefficient": form(*arrays), "grid": grid, "shift": 1}
    arguments |= {"boundary": [Neumann(1), (Robin(1), Dirichlet(1))], "backend": backend}
    gradients = backward(arguments, forward(arguments), noise(6, 7, seed=5), arrays)
    for array, gradient in zip(arrays, gradients, strict=True):
        assert gradient.any()
        assert not gradient[array == 0].any()


@each_grid
@pytest.mark.parametrize("shape", [(), (4, 5)], ids=["number", "array"])
def test_a_shift_or_a_transfer_of_zero_has_its_slope_from_above(backend, grid, shape):
    def arguments(shift, transfer):
        sides = [(Dirichlet(1), Robin(transfer, 2)), Neumann()]
        return {"rhs": K, "shift": shift, "boundary": sides, "grid": grid, "backend": backend}

    zeros, g = [np.zeros(shape), np.zeros(shape[1:])], noise(4, 5)
    u = forward(arguments(*zeros) | TIGHT)
    gradients = backward(arguments(*zeros) | TIGHT, u, g, zeros)
    for gradient, moved in zip(gradients, [(1e-7, 0), (0, 1e-7)], strict=True):
        slope = np.sum(g * (forward(arguments(*moved) | TIGHT) - u)) / 1e-7
        assert gradient.sum() == pytest.approx(slope, rel=1e-4)


def test_float32(backend):
    for seed in range(4 if EMULATED else 24):
        narrow = with_dtype(np.float32, draw_differentiable(seed) | {"backend": backend})
        g = noise(*narrow["rhs"].shape).astype(np.float32)
        wide = with_dtype(np.float64, narrow)
        expected = backward(wide, forward(wide), g.astype(float))
        size = max(abs(each).max() for each in expected)
        found = backward(narrow, forward(narrow), g)
        for got, wanted, variable in zip(found, expected, variables(narrow), strict=True):
            assert got.dtype == variable.dtype
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-4 * size, err_msg=f"seed {seed}")


@each_grid
def test_a_constant_gradient_on_a_floating_piece_is_silent_and_changes_nothing(backend, grid):
    """The mean of u is 0 whatever the arguments are."""
    arguments = {"rhs": noise(4, 5), "coefficient": K, "boundary": Neumann(0), "grid": grid}
    u = forward(arguments := arguments | {"backend": backend})
    with warnings.catch_warnings(action="error"):
        for gradient in backward(arguments, u, np.ones((4, 5))):
            assert_close(gradient, 0 * gradient)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_size_of_the_loss_does_not_matter_even_with_an_atol(backend, scale):
    arguments = {"rhs": noise(4, 5), "coefficient": K, "atol": 1e-12, "backend": backend}
    u, g = forward(arguments), noise(4, 5, seed=3)
    for got, plain in zip(
        backward(arguments, u, scale * g), backward(arguments, u, g), strict=True
    ):
        assert_close(got / scale, plain, 1e-6)


@pytest.mark.parametrize("high", [301.0, 300.01])
def test_an_offset_in_float32_costs_the_gradient_nothing(backend, high):
    move = placed(backend)
    k = np.random.default_rng(0).uniform(1, 2, (12, 10))
    sides = [(Dirichlet(300.0), Dirichlet(high)), Neumann()]

    def gradient(dtype):
        rhs, g, wanted = (
            move(each)
            for each in (np.zeros((2, *k.shape), dtype), np.ones((2, *k.shape), dtype), k)
        )
        options = {"boundary": sides, "grid": "cell", "axes": (1, 2), "backend": backend}
        arguments = options | {"rhs": rhs, "coefficient": wanted}
        return backward(arguments, solve(**arguments).u, g, [wanted])[0]

    assert_close(gradient(np.float32), gradient(np.float64), 1e-4)


def test_a_gradient_that_is_not_finite_is_passed_on(backend):
    arguments, g = {"rhs": K, "backend": backend}, np.where(K[1, 2] == K, np.inf, K)
    (gradient,) = backward(arguments, forward(arguments), g)
    assert gradient.shape == K.shape
    assert np.isnan(gradient).all()


@pytest.mark.skipif(EMULATED, reason="takes a hundred solves")
def test_a_hidden_coefficient_is_recovered(backend):
    hidden = np.where(np.indices((4, 4)).sum(0) == 3, 3.0, 1.0)
    given = {"rhs": noise(4, 4, 4), "axes": (1, 2), "grid": "cell", "backend": backend}
    measured = solve(**given, coefficient=hidden).u

    def misfit(logs):
        arguments = given | {"coefficient": (k := np.exp(logs).reshape(4, 4))}
        u = forward(arguments)
        gradient = backward(arguments, u, 2 * (u - measured), [k])[0]
        return np.sum((u - measured) ** 2), (k * gradient).ravel()

    found = minimize(misfit, np.zeros(16), jac=True, method="L-BFGS-B", tol=1e-12)
    assert_close(np.exp(found.x), hidden.ravel(), 1e-3)
