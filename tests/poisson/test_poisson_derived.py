"""What a `Solution` derives: gradients, fluxes and pictures, also from a float32 `u`."""

import dataclasses
import pickle
from functools import partial

import numpy as np
import pytest
from flux_support import SIDES, check_fluxes, on_host
from general_problems import placed
from poisson_support import assert_close, draw_problem
from stream_support import Array, Graph, waits_of
from support import EMULATED, assert_same, increase

import gpukit
from gpukit.poisson import Dirichlet, Neumann, Solver, solve

THROUGH = [(Dirichlet(1), Dirichlet(0)), Neumann()]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


# ---- Gradients ----


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(6, 7), (3, 4, 5), (2, 1, 3)])
def test_gradient(backend, shape, dtype):
    spacing = (0.5, 2, 3)[: len(shape)]
    solution = solve(placed(backend)(noise(*shape).astype(dtype)), spacing=spacing)
    u = gpukit.to_numpy(solution.u)
    for axis, slopes in enumerate(map(gpukit.to_numpy, solution.gradient())):
        order = min(shape[axis] - 1, 2)
        expected = np.gradient(u, spacing[axis], axis=axis, edge_order=order) if order else 0 * u
        assert slopes.dtype == dtype
        assert_close(slopes, expected, 20 * np.finfo(dtype).eps)


def test_gradient_wraps_around_and_stops_at_insulators(backend):
    k = np.ones((9, 4))
    k[4] = 0
    boundary = [Dirichlet(), "periodic"]
    solution = solve(placed(backend)(noise(9, 4)), coefficient=k, boundary=boundary)
    u, down, across = map(gpukit.to_numpy, (solution.u, *solution.gradient()))
    halves = [np.gradient(half, axis=0, edge_order=2) for half in (u[:4], u[5:])]
    assert_close(down, np.vstack([halves[0], np.zeros(4), halves[1]]), 1e-14)
    assert_close(across, (np.roll(u, -1, 1) - np.roll(u, 1, 1)) / 2, 1e-14)


def test_gradient_on_an_electrode_is_that_outside_it(backend):
    row = np.indices((12, 3))[0]
    options = {
        "boundary": Neumann(),
        "fixed": (row < 2) | (row > 8),
        "fixed_values": 8.0 * (row > 8),
    }
    solution = solve(placed(backend)(0.0 * row), **options, rtol=1e-13)
    assert_close(gpukit.to_numpy(solution.gradient()[0]), 1.0 * ((row >= 1) & (row <= 9)))


def test_the_field_beside_a_jump_and_the_flow_through_a_side(backend):
    k, density = np.repeat([1.0, 80.0], 20)[:, None] * np.ones(4), 1 / (20 + 20 / 80)
    found = solve(placed(backend)(0 * k), boundary=THROUGH, grid="cell", coefficient=k)
    assert np.allclose(-k * gpukit.to_numpy(found.gradient()[0]), density)
    assert found.side_flux(0, "high") == pytest.approx(4 * density) == -found.side_flux(0, "low")


def test_gradient_is_exact_for_thin_layers_between_electrodes(backend):
    k = 10 ** np.random.default_rng(0).uniform(-2, 2, (12, 1)) * np.ones(2)
    row = np.indices(k.shape)[0]
    options = {"fixed": row % 11 == 0, "fixed_values": 1.0 * (row == 11), "boundary": Neumann()}
    solution = solve(placed(backend)(0 * k), coefficient=k, **options, rtol=0)
    k[0], k[-1] = k[1], k[-2]  # An electrode has the slope outside it.
    density = 1 / np.trapezoid(1 / k[:, 0])
    assert_close(k * gpukit.to_numpy(solution.gradient()[0]), np.full(k.shape, density))


def test_gradient_is_of_second_order_for_a_smooth_coefficient():
    def error(n):
        x = (np.indices((n, 1))[0] + 0.5) / n
        solution = solve(0 * x, coefficient=np.exp(2 * x), grid="cell", spacing=1 / n)
        slopes = dataclasses.replace(solution, u=np.sin(3 * x)).gradient()[0]
        return abs(slopes - 3 * np.cos(3 * x)).max()

    assert error(32) / error(64) == pytest.approx(4, rel=0.1)


def test_gradient_in_a_coating_ignores_the_flux_inside_the_conductor():
    k = np.array([[1], [1e9], [1e9]])
    solution = dataclasses.replace(solve(0 * k, coefficient=k), u=np.array([[0], [1], [1.001]]))
    assert solution.gradient()[0][0, 0] == pytest.approx(2)


# ---- Fluxes ----


@pytest.mark.parametrize("grid", ["vertex", "cell"])
@pytest.mark.parametrize("metal", [0, 1, 1e6])
def test_plates_have_one_capacitance_whatever_the_metal_holds(backend, grid, metal):
    row = np.indices((14, 6, 5))[0]
    low, high = row < 2, row >= 11
    options = {"fixed": low | high, "fixed_values": 2.0 * high, "boundary": Neumann(), "grid": grid}
    k = np.where(low | high, metal, 3.0)
    solution = solve(0.0 * row, coefficient=k, spacing=(0.5, 2, 3), **options, backend=backend)
    area = 6 * (30 if grid == "cell" else 20)
    assert solution.flux(high) == pytest.approx(3 * area / 5 * 2, rel=1e-7)
    assert solution.flux(low) == pytest.approx(-solution.flux(high), rel=1e-7)


@pytest.mark.parametrize("coefficient", [2.5, np.exp(noise(8, 9, seed=2)) * (noise(8, 9) < 1.5)])
def test_gauss_law(backend, coefficient):
    boundary = [(Dirichlet(noise(9)), Neumann(0.7)), "periodic"]
    options = {"boundary": boundary, "grid": "cell", "spacing": (0.5, 3), "rtol": 1e-13}
    rhs, region = noise(8, 9, seed=3), noise(8, 9, seed=4) > -0.5
    solution = solve(rhs, coefficient=coefficient, **options, backend=backend)
    assert solution.flux(region) == pytest.approx(1.5 * rhs[region & (coefficient > 0)].sum())


def faces_across(axis, u, boundary, spacing, grid, coefficient=1.0, fixed=False, **_):
    """The flux densities on one axis, from the definition."""
    k, fixed = (np.broadcast_to(array, u.shape) for array in (coefficient, fixed))
    u, k, fixed = (np.moveaxis(array, axis, 0) for array in (u, k, fixed))
    own = np.where(fixed, 0, k)
    k0, u0, fixed0 = (np.roll(array, 1, 0) for array in (own, u, fixed))
    between = np.where(fixed | fixed0, own + k0, 2 * own * k0 / np.maximum(own + k0, 1e-300))
    inner = between * (u0 - u) / spacing[axis]
    faces = np.concatenate([inner, inner[:1]])
    if boundary[axis] != "periodic":
        distance = spacing[axis] / (2 if grid == "cell" else 1)
        for end, outward, side in zip((0, -1), (-1, 1), boundary[axis], strict=True):
            slope = side.value if isinstance(side, Neumann) else (side.value - u[end]) / distance
            faces[end] = -outward * own[end] * slope
    return np.moveaxis(faces, 0, axis)


@pytest.mark.filterwarnings("ignore:the source does not balance")
@pytest.mark.parametrize("seed", range(8 if EMULATED else 60))
def test_fluxes_agree_with_their_definition_and_balance_the_source(backend, seed):
    rhs, options = draw_problem(seed, box=seed % 4 == 0)
    check_fluxes(backend, rhs, options, faces_across, 1e-13)


def test_an_offset_does_not_cancel_in_a_flux():
    def fluxes(offset):
        options = {"boundary": offset, "coefficient": 0.7, "spacing": 0.3}
        solution = dataclasses.replace(solve(np.zeros((3, 3)), **options), u=offset + np.eye(3))
        return solution.flux(np.ones((3, 3), bool)), solution.side_flux(0, "low")

    assert fluxes(1e15) == fluxes(0.0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_members_of_a_batch_have_their_own_fluxes(backend, tunables, dtype):
    tunables(poisson_chunk_points=512)
    rhs, values = noise(4, 3, 5).astype(dtype), noise(3, 5)

    def solution(rhs, values, **axes):
        sides = [(Dirichlet(values), Neumann(values)), "periodic"]
        return solve(placed(backend)(rhs), boundary=sides, **axes)

    together, alone = solution(rhs, values, axes=(0, 2)), solution(rhs[:, 2], values[2])
    for axis, faces in enumerate(on_host(together.face_fluxes())):
        assert_same(faces[:, 2], gpukit.to_numpy(alone.face_fluxes()[axis]))
        for side in SIDES:
            flows = together.side_flux(axis - 2, side)
            assert type(flows) is type(together.u)
            assert gpukit.to_numpy(flows)[2] == alone.side_flux(axis, side)


def test_side_flux_copies_only_its_side():
    solution = solve(np.ones((100, 2, 100), np.float32), axes=(0, 2), backend="cpu")
    for axis in (0, 1):
        assert increase("scratch_bytes_used", partial(solution.side_flux, axis, "high")) < 8000


@pytest.mark.parametrize("shape", [(0, 3), (0, 2, 3), (2, 3, 0)])
def test_nothing_flows_in_an_empty_grid(backend, shape):
    solution = solve(placed(backend)(np.zeros(shape, np.float32)), boundary=1, axes=(-2, -1))
    for axis, faces in zip((-2, -1), on_host(solution.face_fluxes()), strict=True):
        assert_same(faces, np.insert(np.zeros(shape), 0, 0, axis))
        assert not gpukit.to_numpy(solution.side_flux(axis, "high")).any()


@pytest.mark.parametrize(
    ("axis", "side", "error", "message"),
    [
        (2, "low", np.exceptions.AxisError, "from -2 to 1, not 2: it counts only the 2 spatial"),
        (-3, "low", np.exceptions.AxisError, "not -3"),
        (0.5, "low", TypeError, "axis"),
        (0, "left", ValueError, "side must be one of 'low', 'high'"),
        (0, 1, TypeError, "side must be one of"),
    ],
)
def test_a_side_that_is_not_there(axis, side, error, message):
    with pytest.raises(error, match=message):
        solve(np.ones((2, 3, 4)), axes=(1, 2)).side_flux(axis, side)


def test_the_fluxes_of_a_batch_are_where_it_is(gpu):
    rhs, everywhere = noise(2, 4, 5), np.ones((4, 5), bool)
    fluxes = solve(gpukit.to_device(rhs), axes=(1, 2)).flux(everywhere)
    assert isinstance(fluxes, gpukit.DeviceArray)
    assert gpukit.to_numpy(fluxes) == pytest.approx(rhs.sum(axis=(1, 2)))


def test_what_is_derived_on_the_host_needs_no_preferred_back_end(monkeypatch):
    monkeypatch.setenv("GPUKIT_BACKEND", "cuda:99")
    solution = gpukit.poisson.solve(np.ones((3, 3)), backend="cpu")
    assert solution.flux(np.ones((3, 3), bool)) == pytest.approx(9)
    assert solution.gradient()[0][1, 1] == pytest.approx(0)


# ---- A float32 u ----


def test_a_flux_from_a_float32_source(backend):
    side = 16 if EMULATED else 64
    k, row = np.ones((side, side)), np.indices((side, side))[0]
    k[: side // 3, side // 2 - 4 : side // 2 + 4] = 1e6
    first, last = row == 0, row == side - 1
    options = {"boundary": Neumann(), "grid": "cell", "fixed": first | last, "coefficient": k}
    found = solve(placed(backend)(np.zeros(k.shape, np.float32)), fixed_values=first, **options)
    assert found.flux(first) == pytest.approx(-found.flux(last), rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_narrow_source_gives_what_a_float64_one_does(backend, dtype):
    rhs, region = noise(5, 2, 6).astype(dtype), noise(5, 6) > 0
    narrow, wide = (
        solve(placed(backend)(source), boundary=1e5, axes=(0, 2))
        for source in (rhs, rhs.astype(float))
    )

    def fluxes(solution):
        return on_host(
            [*solution.face_fluxes(), solution.flux(region), solution.side_flux(1, "low")]
        )

    for solution in (narrow, pickle.loads(pickle.dumps(narrow))):
        for got, expected in zip(fluxes(solution), fluxes(wide), strict=True):
            assert_same(got, expected)
        arrays = (on_host([each.u, *each.gradient()]) for each in (solution, wide))
        for got, expected in zip(*arrays, strict=True):
            assert_same(got, expected.astype(np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_what_is_derived_follows_a_change_to_u(dtype):
    solution = solve(noise(5, 6).astype(dtype), backend="cpu")
    before = solution.face_fluxes()[1]
    solution.u[0] = np.arange(6)
    after = solution.face_fluxes()[1]
    assert_same(after[0], np.array([-0.0, -1, -1, -1, -1, -1, 5]))
    assert_same(after[1:], before[1:])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_change_to_u_drops_its_extra_digits(backend, dtype):
    k = np.where(noise(24, 24) > 0.3, 1e12, 1.0)
    options = {"boundary": [(Dirichlet(301), Dirichlet(300)), Neumann()], "grid": "cell"}
    solution = solve(np.zeros(k.shape, dtype), coefficient=k, backend=backend, **options)
    before = solution.face_fluxes()[1]
    solution.u[:12] = 0
    after = solution.face_fluxes()[1]
    assert not after[:12].any()
    assert_same(after[12:], before[12:])


@pytest.mark.parametrize("method", ["direct", "multigrid", "sor"])
def test_a_result_that_float32_cannot_hold(backend, method):
    solver = Solver((6, 6), method=method, backend=backend)
    with pytest.raises(ValueError, match="pass rhs as float64"):
        solver.solve(np.full((6, 6), -3e38, np.float32), rtol=0.1)
    assert np.isfinite(solver.solve(np.full((6, 6), 3e37, np.float32), rtol=0.1).u).all()


def test_an_overflow_is_raised_at_the_end_of_a_block(gpu):
    solver, rhs = Solver((6, 6), backend="cuda"), Array(np.full((6, 6), 3e38, np.float32))
    results = []
    with pytest.raises(ValueError, match="pass rhs as float64"), gpukit.asynchronous():
        results.append(solver.solve(rhs))
    assert results


def test_faces_and_gradients_of_a_float32_solve_never_wait_and_replay(gpu):
    solver = Solver((5, 6), boundary=1e5 + noise(7, 8), backend="cuda")
    rhs = Array(noise(5, 6).astype(np.float32))

    def derive(solution):
        return *solution.face_fluxes(), *solution.gradient()

    derive(solver.solve(rhs))
    with gpukit.asynchronous():
        assert waits_of(lambda: derive(solver.solve(rhs))) == (0, 0, 0)
    with Graph() as graph:
        with graph.capture():
            solution = solver.solve(rhs)
            captured = derive(solution)
        rhs.assign(noise(5, 6, seed=1))
        graph.replay()
        for arrays in (captured, derive(solution)):
            for got, expected in zip(arrays, derive(solver.solve(rhs)), strict=True):
                assert_same(got.memory, gpukit.to_numpy(expected.memory))


# ---- Pictures ----


@pytest.mark.large
def test_plot(backend):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    k, boundary = 1.0 * (noise(3, 4, 5) < 1), [Dirichlet(), Neumann(), Dirichlet()]
    options = {"axes": (0, 1, 2), "spacing": (1, 2, 3), "coefficient": k, "boundary": boundary}
    solution = solve(placed(backend)(noise(3, 4, 5, 2)), **options)
    axes = figure.add_subplot()
    assert solution.plot(axes) is axes
    picture = axes.images[0].get_array()
    assert_same(picture.filled(0), gpukit.to_numpy(solution.u)[1, :, :, 0])
    assert_same(picture.mask, k[1] == 0)
    assert axes.images[0].get_extent() == [1.5, 16.5, 7, -1]
    solution.plot(axes, cmap="gray", origin="lower", aspect="auto")
    assert axes.images[1].get_cmap().name == "gray"
    assert axes.images[1].get_extent() == [1.5, 16.5, -1, 7]
