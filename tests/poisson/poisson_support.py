"""An independent assembly of the equations, point by point, and problems drawn at random."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph, linalg
from support import CPU_LEVELS

from gpukit.poisson import Dirichlet, Neumann

EPSILON = np.finfo(float).eps
KINDS = ["periodic", *((a, b) for a in (Dirichlet, Neumann) for b in (Dirichlet, Neumann))]


def name_of(kind):
    return kind if kind == "periodic" else "-".join(side.__name__ for side in kind)


class System:
    """The equations of the free points. `boundary` has a pair or "periodic" for each axis."""

    def __init__(self, rhs, boundary, spacing, grid, shift=0, coefficient=None, fixed=None, **more):
        shape = rhs.shape
        k = np.broadcast_to(1.0 if coefficient is None else coefficient, shape)
        fixed = np.zeros(shape, bool) if fixed is None else fixed
        self.start = np.where(fixed, more.get("fixed_values", 0.0), 0.0)
        self.free = (k > 0) & ~fixed
        number = np.cumsum(self.free).reshape(shape) - 1
        self.source, self.volume = rhs[self.free].astype(float), np.ones(self.free.sum())
        held, entries = np.full(len(self.source), shift > 0), [(0, 0, 0.0)]
        for point in map(tuple, np.argwhere(self.free)):
            row = number[point]
            entries.append((row, row, shift))
            for axis, (h, sides) in enumerate(zip(spacing, boundary, strict=True)):
                faces = []  # Each is a neighbouring point, or a Dirichlet value.
                mirrors = 0
                for end, step in enumerate((-1, 1)):
                    at = point[axis] + step
                    if 0 <= at < shape[axis] or sides == "periodic":
                        faces.append((*point[:axis], at % shape[axis], *point[axis + 1 :]))
                        continue
                    value = np.asarray(sides[end].value)
                    value = float(value[point[:axis] + point[axis + 1 :]] if value.ndim else value)
                    if isinstance(sides[end], Dirichlet):
                        faces += [value] * (2 if grid == "cell" else 1)
                    else:
                        self.source[row] += k[point] * value / h * (1 if grid == "cell" else 2)
                        mirrors += grid == "vertex"
                if mirrors:
                    faces, self.volume[row] = faces * 2, self.volume[row] / 2
                for face in faces:
                    if isinstance(face, float) or fixed[face]:
                        value = face if isinstance(face, float) else self.start[face]
                        entries.append((row, row, k[point] / h**2))
                        self.source[row] += k[point] / h**2 * value
                        held[row] = True
                    elif self.free[face] and face != point:
                        pull = 2 / (1 / k[point] + 1 / k[face]) / h**2
                        entries += [(row, row, pull), (row, number[face], -pull)]
        rows, columns, values = zip(*entries, strict=True)
        size = max(len(held), 1)
        self.matrix = sparse.csr_array((values, (rows, columns)), (size, size))
        self.matrix = self.matrix[: len(held), : len(held)]
        count, labels = csgraph.connected_components(self.matrix)
        self.floating = [labels == at for at in range(count) if not held[labels == at].any()]
        self.imbalances = [
            np.average(self.source[p], weights=self.volume[p]) for p in self.floating
        ]
        self.given_norm = np.linalg.norm(self.source)
        for piece, imbalance in zip(self.floating, self.imbalances, strict=True):
            self.source[piece] -= imbalance

    def solution(self):
        kept = np.ones(len(self.source), bool)
        kept[[piece.argmax() for piece in self.floating]] = False
        values = np.zeros(len(kept))
        if kept.any():
            values[kept] = linalg.spsolve(self.matrix[kept][:, kept].tocsc(), self.source[kept])
        for piece in self.floating:
            values[piece] -= values[piece].mean()
        u = self.start.copy()
        u[self.free] = values
        return u

    def residual(self, u):
        return np.linalg.norm(self.source - self.matrix @ u[self.free])

    def floor(self, u):
        bound = np.linalg.norm(abs(self.matrix) @ abs(u[self.free]) + abs(self.source))
        return 4 * EPSILON * max(bound, self.given_norm)


def draw_sides(rng, shape, kinds):
    def side(condition, axis):
        across = shape[:axis] + shape[axis + 1 :]
        return condition(rng.normal(size=across) if rng.random() < 0.5 else rng.normal())

    return [
        kind if kind == "periodic" else tuple(side(condition, axis) for condition in kind)
        for axis, kind in enumerate(kinds)
    ]


def draw_problem(seed, box=False):
    """The right-hand side and the other arguments of `solve`."""
    rng = np.random.default_rng(seed)
    dimensions = rng.choice([2, 2, 3])
    shape = tuple(
        int(n) for n in rng.integers(1, rng.choice([5, 72 // dimensions**2 + 5]), dimensions)
    )
    choices = [0, 4] if rng.random() < 0.3 else range(len(KINDS))  # Often none is Dirichlet.
    options = {
        "boundary": draw_sides(rng, shape, [KINDS[rng.choice(choices)] for _ in shape]),
        "spacing": tuple(10 ** rng.uniform(-1, 1, dimensions) ** rng.choice([0, 1])),
        "grid": str(rng.choice(["vertex", "cell"])),
        "shift": rng.choice([0, 0, 0, 1e-2, 30]),
    }
    if box and rng.random() < 0.3:
        options["coefficient"] = rng.uniform(0.1, 10)
    if not box and rng.random() < 0.7:
        insulating = rng.random(shape) < rng.choice([0, 0.1, 0.45])
        options["coefficient"] = np.where(insulating, 0, 10 ** rng.uniform(-1, 1, shape))
    if not box and rng.random() < 0.5:
        options["fixed"] = rng.random(shape) < rng.choice([0.02, 0.3])
        options["fixed_values"] = rng.normal(size=shape) if rng.random() < 0.5 else 1.5
    return rng.normal(size=shape), options


def assert_close(got, expected, rtol=1e-8):
    np.testing.assert_allclose(got, expected, rtol=0, atol=rtol * np.abs(expected).max() + 1e-13)


def discs(side, count=20, seed=0):
    """Two round electrodes, their values, and a mask of random discs."""
    rng = np.random.default_rng(seed)
    y, x = (np.indices((side, side)) + 0.5) / side

    def disc(centre_x, centre_y, radius):
        return (x - centre_x) ** 2 + (y - centre_y) ** 2 < radius**2

    inclusions = np.any([disc(*rng.random(2), rng.uniform(0.02, 0.08)) for _ in range(count)], 0)
    return disc(0.3, 0.5, 0.05) | disc(0.7, 0.5, 0.05), np.sign(x - 0.5), inclusions


@pytest.fixture(params=[*CPU_LEVELS, "cpu-threaded", "cuda", "cuda-launches"])
def poisson_backend(request, tunables, take_path):
    """A back end for Poisson solves, where small grids may take the paths of large ones."""
    path = request.param
    if path == "cpu-threaded":
        tunables(cpu_task_bytes=1000)
    if path == "cuda-launches":
        tunables(poisson_fused_points=6, poisson_busy_blocks=1, poisson_fft_shared_bytes=0)
        tunables(poisson_busy_warps=1, poisson_real_fft_values=8)
    return take_path(path)
