"""`converged` means that `u` is right at extremes of stretching, transfer, shift and anisotropy."""

import functools

import hard_media
import numpy as np
import pytest
from general_problems import faces_shape
from hard_problems import HardProblem
from poisson_support import System, assert_close
from support import EMULATED

from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin, solve

pytestmark = pytest.mark.filterwarnings("ignore:the source does not balance")

SHAPES = [(12, 14), (5, 6, 7)] if EMULATED else [(40, 44), (10, 12, 11)]
CLOSED = (Neumann(), Neumann())


def graded(n, ratio):
    return np.geomspace(1 / ratio, 1, n)


def flow(shape, offset):
    return [(Dirichlet(offset + 1), Dirichlet(offset)), *[CLOSED] * (len(shape) - 1)]


def stretched(ratio, count, rng, shape, offset):
    spacing = [graded(n, ratio) if axis < count else 1.0 for axis, n in enumerate(shape)]
    sides = [(Dirichlet(offset + rng.random()), Dirichlet(offset)) for _ in shape]
    return {"spacing": spacing, "grid": "cell", "boundary": sides}


def rough_widths(rng, shape, offset):
    spacing = [10 ** rng.uniform(-4, 0, n) for n in shape]
    return {"spacing": spacing, "grid": "cell", "boundary": flow(shape, offset)}


def floating(ratio, count, rng, shape, offset):
    return stretched(ratio, count, rng, shape, offset) | {"boundary": [CLOSED] * len(shape)}


def films(transfer, count, grid, rng, shape, offset):
    film = Robin(transfer, offset + 1), Robin(transfer, offset)
    sides = [film if axis < count else CLOSED for axis in range(len(shape))]
    return {"boundary": sides, "grid": grid}


def patchy_film(rng, shape, offset):
    transfer = 10 ** rng.uniform(-8, 8, shape[1:]) * (rng.random(shape[1:]) < 0.5)
    film = Robin(transfer, offset + rng.random(shape[1:])), Robin(1e-6, offset)
    return {"boundary": [film, *[CLOSED] * (len(shape) - 1)]}


def penalty(size, rng, shape, offset):
    shift = size * (rng.random(shape) < 0.03)
    targets = offset + rng.random(shape)
    return {"boundary": [CLOSED] * len(shape), "shift": shift, "rhs": shift * targets}


def turning_anisotropy(contrast, rng, shape, offset):
    k = [hard_media.blobs(shape, contrast, 0.4, seed=rng) for _ in shape]
    return {"coefficient": PerAxis(*k), "boundary": flow(shape, offset), "grid": "cell"}


def layered_rock(rng, shape, offset):
    k = np.exp(rng.normal(size=shape))
    along = PerAxis(1e-8 * k, *[k] * (len(shape) - 1))
    return {"coefficient": along, "boundary": flow(shape, offset)}


def random_faces(rng, shape, offset):
    shapes = [faces_shape(shape, axis) for axis in range(len(shape))]
    k = [10 ** rng.uniform(-5, 5, each) * (rng.random(each) < 0.7) for each in shapes]
    return {"coefficient": Faces(*k), "boundary": flow(shape, offset)}


def everything(rng, shape, offset):
    parts = stretched(1e3, 3, rng, shape, offset), turning_anisotropy(1e4, rng, shape, offset)
    return parts[0] | parts[1] | penalty(1e6, rng, shape, offset) | patchy_film(rng, shape, offset)


PROBLEMS = {
    **{
        f"{count} axes stretched by {ratio:g}": functools.partial(stretched, ratio, count)
        for ratio in (1e3, 1e7)
        for count in (1, 3)
    },
    **{
        f"floating, {count} axes stretched by {ratio:g}": functools.partial(floating, ratio, count)
        for ratio in (1e2, 1e5)
        for count in (1, 3)
    },
    **{
        f"{count} {grid} films of {transfer:g}": functools.partial(films, transfer, count, grid)
        for transfer in (1e-10, 1e3, 1e12)
        for count, grid in ((1, "vertex"), (1, "cell"), (3, "vertex"))
    },
    **{f"penalty of {size:g}": functools.partial(penalty, size) for size in (1e-10, 1e4, 1e12)},
    **{f"anisotropy of {c:g}": functools.partial(turning_anisotropy, c) for c in (1e2, 1e10)},
    **{
        each.__name__: each
        for each in (rough_widths, patchy_film, layered_rock, random_faces, everything)
    },
}


@functools.cache
def problem(name, shape, offset):
    rng = np.random.default_rng(0)
    options = PROBLEMS[name](rng, shape, offset)
    noise = rng.normal(size=shape)
    rhs = options.pop(
        "rhs", (noise - noise.mean()) / max(shape) * (not offset or "floating" in name)
    )
    system = System(rhs, **options)
    return HardProblem(
        f"{name}, {shape}, offset {offset:g}", rhs, options, system, system.solution()
    )


@pytest.mark.parametrize("offset", [0, 1e5])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_solve_converges_and_is_right(backend, name, offset):
    for shape in SHAPES[bool(offset) :][:1] if EMULATED else SHAPES:
        hard = problem(name, shape, offset)
        automatic = solve(hard.rhs, **hard.options, backend=backend)
        solutions = [automatic]
        if automatic.method == "direct":
            solutions.append(solve(hard.rhs, **hard.options, method="multigrid", backend=backend))
        for solution in solutions:
            assert solution.converged, (hard, solution)
            # Aggregates must be large, and so are poor where each cell is over thrice the last.
            is_steep = name == "floating, 1 axes stretched by 100000" and len(shape) == 3
            assert is_steep or solution.iterations <= 50, (hard, solution)
            assert hard.error(solution.u) <= 1, (hard, solution)


def test_closed_faces_and_a_weak_film(backend):
    rng = np.random.default_rng(0)
    k, ambient = 1.0 * (rng.random((100, 8)) < 0.5), rng.random(100)
    sides = [(Dirichlet(0), Dirichlet(1)), (Robin(1e-8, ambient), Neumann())]
    options = {"coefficient": PerAxis(k, 1.0), "boundary": sides, "grid": "cell"}
    expected = System(0 * k, **options).solution()
    assert_close(solve(0 * k, **options, backend=backend).u, expected, 1e-6)


@pytest.mark.parametrize(("ratio", "offset"), [(1e8, 300), (1e8, 0), (1e6, 1e6), (1e5, 1e6)])
def test_clusters_of_thin_cells(backend, ratio, offset):
    widths, film = np.where(np.arange(10) == 5, 1, 1 / ratio), Robin(0.01, offset)
    sides = [(film, Dirichlet(offset + 1)), (Neumann(), film)]
    options = {"spacing": (widths, widths), "boundary": sides, "grid": "cell"}
    expected = System(np.zeros((10, 10)), **options).solution()
    u = solve(np.zeros((10, 10)), **options, backend=backend).u
    assert abs(u - expected).max() <= 1e-6 * np.ptp(expected)


@pytest.mark.parametrize("offset", [0, 300, 1e5])
def test_the_flux_through_thin_cells(backend, offset):
    widths = graded(20, 9e7)
    options = {"spacing": (widths, 1), "boundary": flow((20, 6), offset), "grid": "cell"}
    solution = solve(np.zeros((20, 6)), **options, backend=backend)
    assert solution.side_flux(0, "low") == pytest.approx(-6 / widths.sum(), rel=1e-5)


def test_the_direct_method_refuses_what_would_spoil_its_fluxes():
    with pytest.raises(ValueError, match="widths that differ by over 1e4"):
        solve(np.ones((9, 8)), spacing=(graded(9, 1e5), 1), grid="cell", method="direct")
    with pytest.raises(ValueError, match="a transfer over 1e4"):
        solve(np.ones((9, 8)), boundary=[Robin(1e5), Neumann()], method="direct")


@pytest.mark.skipif(EMULATED, reason="a small grid is not slow")
def test_anisotropy_that_turns_is_no_mild_medium(backend):
    y, x = np.indices((120, 120)) / 120
    k = PerAxis(*(np.where(np.sin(9 * x + a) * np.sin(7 * y + a) > 0, 100.0, 1) for a in (0, 1)))
    options = {"coefficient": k, "boundary": flow(x.shape, 300), "grid": "cell"}
    solution = solve(0 * x, **options, backend=backend)
    assert solution.iterations <= 30
    assert abs(solution.u - System(0 * x, **options).solution()).max() <= 2e-7
