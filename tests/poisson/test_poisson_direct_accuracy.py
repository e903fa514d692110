"""What `converged` promises of the direct method, against an eigenvector solve in long double."""

import math

import numpy as np
import pytest
from poisson_support import EPSILON, KINDS, assert_close
from support import EMULATED, assert_same

from gpukit.poisson import ConvergenceWarning, Dirichlet, Neumann, Solver, solve

PI = 4 * np.arctan(np.longdouble(1))


def modes_of(n, kind, grid):
    """An axis's eigenvectors as columns, its eigenvalues, and the volumes of its points."""
    index, volume = np.arange(n, dtype=np.longdouble), np.ones(n, np.longdouble)
    if kind == "periodic":
        angles = 2 * PI * index / n
        vectors = np.cos(np.outer(index, angles) - PI / 4)
    else:
        held = [side is Dirichlet for side in kind]
        gaps = [0.5 if grid == "cell" else float(each) for each in held]
        angles = PI * (index + sum(held) / 2) / (n - 1 + sum(gaps))
        vectors = (np.sin if held[0] else np.cos)(np.outer(index + gaps[0], angles))
        volume[[0, -1]] = [0.5 if gap == 0 else 1 for gap in gaps]
    return vectors / np.sqrt(volume @ vectors**2), 4 * np.sin(angles / 2) ** 2, volume


def exact_solution(rhs, kinds, spacing, grid, shift, offset):
    """With `offset` on every Dirichlet side, and no flow through the others."""
    modes = [modes_of(n, kind, grid) for n, kind in zip(rhs.shape, kinds, strict=True)]
    x = rhs.astype(np.longdouble) - np.longdouble(shift) * offset
    for vectors, _, volume in modes:
        x = np.tensordot(x, volume[:, None] * vectors, (0, 0))
    values = shift + sum(np.ix_(*(m[1] / h**2 for m, h in zip(modes, spacing, strict=True))))
    x /= np.where(values > 0, values, np.inf)
    for vectors, _, _ in modes:
        x = np.tensordot(x, vectors.T, (0, 0))
    return x + offset if values.all() else x - x.mean()


def sides_of(kinds, offset):
    def side(condition):
        return Dirichlet(offset) if condition is Dirichlet else Neumann()

    return [kind if kind == "periodic" else tuple(map(side, kind)) for kind in kinds]


def draw_case(seed, longest):
    rng = np.random.default_rng(seed)
    shape = rng.permutation([rng.integers(2, longest), *rng.integers(2, 13, rng.choice([1, 2]))])
    kinds = [KINDS[rng.integers(len(KINDS))] for _ in shape]
    spacing = tuple(10 ** (rng.uniform(-1, 1, len(shape)) * rng.choice([0, 1, 4])))
    grid, shift = str(rng.choice(["vertex", "cell"])), rng.choice([0, 0, 1e-12, 1e-3, 1e3])
    is_anchored = shift > 0 or any(kind != "periodic" and Dirichlet in kind for kind in kinds)
    offset = is_anchored * rng.choice([0, 1e3, 1e6, 1e9, 1e12])
    rhs = rng.normal(size=shape) + rng.choice([0, 1])
    rhs /= float(np.ptp(exact_solution(rhs, kinds, spacing, grid, shift, 0)))
    rhs += shift * offset
    options = {"boundary": sides_of(kinds, offset), "spacing": spacing, "grid": grid}
    return rhs, options | {"shift": shift}, exact_solution(rhs, kinds, spacing, grid, shift, offset)


def assert_right(solution, exact, x0=None):
    allowed = 1e-6 * np.ptp(exact)
    if x0 is not None:
        allowed = min(allowed, 1e-3 * abs(exact - x0).max())
    assert solution.converged
    assert abs(solution.u - exact).max() <= max(allowed, 16 * EPSILON * abs(exact).max())


@pytest.mark.filterwarnings("ignore:the source does not balance")
@pytest.mark.parametrize("seed", range(8 if EMULATED else 60))
def test_converged_means_right_with_any_guess(backend, seed):
    rhs, options, exact = draw_case(seed, 200)
    solver = Solver(rhs.shape, **options, backend=backend)
    far = 1e15 * np.random.default_rng(seed).normal(size=rhs.shape)
    for x0 in None, far, (exact + 1e-9 * np.ptp(exact)).astype(float):
        assert_right(solver.solve(rhs, x0=x0), exact, x0)


def test_only_a_large_offset_takes_a_second_iteration(backend):
    kinds = [(Dirichlet, Dirichlet), (Neumann, Neumann)]
    line, offsets = (np.arange(200.0)[:, None] + 0.5) / 200 * np.ones(3), np.array([0, 1e12, 300])
    low = offsets[:, None] * np.ones(3)
    solver = Solver(line.shape, boundary=sides_of(kinds, 0), grid="cell", backend=backend)

    def between(low, **limits):
        boundary = [(Dirichlet(low), Dirichlet(low + 1)), Neumann()]
        return solver.solve(np.zeros(low.shape[:-1] + line.shape), boundary=boundary, **limits)

    alone = [between(each) for each in low]
    assert [each.iterations for each in alone] == [1, 2, 1]
    for solution, offset in zip(alone, offsets, strict=True):
        assert_right(solution, offset + line)
    assert_same(between(low).u, np.stack([each.u for each in alone]))
    assert between(low[1], atol=1.0).iterations == 1
    with pytest.warns(ConvergenceWarning, match="raise maxiter"):
        assert not between(low[1], maxiter=1).converged


@pytest.mark.parametrize("shift", [1e-13, 1e-20])
@pytest.mark.parametrize("grid", ["vertex", "cell"])
@pytest.mark.parametrize("kind", ["periodic", (Neumann, Neumann)], ids=["periodic", "Neumann"])
def test_a_tiny_shift_does_not_magnify_rounding_in_the_mean(backend, kind, grid, shift):
    rhs = np.random.default_rng(0).normal(size=(30, 36))
    volume = np.outer(*(modes_of(n, kind, grid)[2] for n in rhs.shape)).astype(float)
    rhs -= np.average(rhs, weights=volume)
    exact = exact_solution(rhs, [kind] * 2, (1, 1), grid, 0, 0)
    exact += (math.fsum((volume * rhs).flat) / shift - (volume * exact).sum()) / volume.sum()
    solver = Solver(
        rhs.shape, boundary=sides_of([kind] * 2, 0), grid=grid, shift=shift, backend=backend
    )
    assert_right(solver.solve(rhs), exact)
    assert_right(solver.solve(np.stack([0 * rhs, rhs]), x0=1), np.stack([0 * exact, exact]))


def test_a_warm_started_time_loop_moves(backend):
    solver = Solver((6, 8), boundary=Neumann(), grid="cell", shift=1000.0, backend=backend)
    u = np.full((6, 8), 300.0)
    for _ in range(10):
        u = solver.solve(1000 * u + 0.002, x0=u).u
    assert u.mean() - 300 == pytest.approx(2e-5, rel=1e-6)


def test_a_guess_is_kept_only_if_it_meets_atol(backend):
    rhs, solver = np.random.default_rng(0).normal(size=(3, 6, 8)), Solver((6, 8), backend=backend)
    cold = solver.solve(rhs).u
    x0 = cold + np.array([1e-10, 1e-14, 1e30])[:, None, None]
    assert_same(solver.solve(rhs, x0=x0, atol=1e-12).u, np.stack([cold[0], x0[1], cold[2]]))


@pytest.mark.filterwarnings("ignore:the source does not balance")
@pytest.mark.parametrize("boundary", [Neumann(), "periodic"])
@pytest.mark.parametrize("shape", [(17, 4), (25, 72), (63, 22)])
def test_a_source_that_is_nearly_all_imbalance_converges(backend, boundary, shape):
    ripple = np.random.default_rng(0).normal(size=shape)
    options = {"boundary": boundary, "rtol": 1e-12, "backend": backend}
    solution = solve(1.7 + 1e-10 * ripple, **options)
    assert solution.converged
    assert_close(1e10 * solution.u, solve(ripple, **options).u, 1e-4)
