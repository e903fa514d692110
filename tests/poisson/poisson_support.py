"""An independent assembly and solution of the equations, and problems drawn at random."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph, linalg
from support import CPU_LEVELS

from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin

EPSILON, LONG = np.finfo(float).eps, np.longdouble
KINDS = ["periodic", *((a, b) for a in (Dirichlet, Neumann) for b in (Dirichlet, Neumann))]

ROBIN_KINDS = [(Robin, Robin), (Dirichlet, Robin), (Robin, Neumann), (Neumann, Robin)]


def name_of(kind):
    return kind if kind == "periodic" else "-".join(side.__name__ for side in kind)


def through_flow(dimensions, low=1.0, high=0.0):
    """The options for a flow along axis 0 of a cell grid, whose other sides are closed."""
    closed = [(Neumann(), Neumann())] * (dimensions - 1)
    return {"boundary": [(Dirichlet(low), Dirichlet(high)), *closed], "grid": "cell"}


def _sums(index, values, count):
    """As `bincount`, in long double, and right where the values cancel."""
    large, exact, rest = np.zeros((3, count), LONG)
    np.add.at(large, index, 4 * abs(values))
    leading = (large[index] + values) - large[index]  # Cut at one place, these add up exactly.
    np.add.at(exact, index, leading)
    np.add.at(rest, index, values - leading)
    return exact + rest


def _in_series(*conductances):
    with np.errstate(divide="ignore"):
        return 1 / sum(1 / each for each in conductances)


def _coefficients(coefficient, shape, boundary):
    """For each axis, what each point has towards its low side and towards its high side."""
    is_split = isinstance(coefficient, PerAxis | Faces)
    for axis, k in enumerate(coefficient.coefficients if is_split else [coefficient] * len(shape)):
        if not isinstance(coefficient, Faces) or not np.ndim(k):
            yield [np.broadcast_to(k, shape).astype(LONG).ravel()] * 2
            continue
        faces = np.array(k, LONG).swapaxes(0, axis)
        if boundary[axis] == "periodic":
            faces[[0, -1]] = (faces[0] + faces[-1]) / 2
        yield [part.swapaxes(0, axis).ravel() for part in (faces[:-1], faces[1:])]


def _along(axis, shape, values):
    return np.broadcast_to(np.reshape(values, (-1, *[1] * (len(shape) - 1 - axis))), shape)


def _each_spacing(spacing, shape):
    return spacing if np.iterable(spacing) else [spacing] * len(shape)


def cell_widths(shape, boundary, spacing=1, grid="vertex", **_):
    """For each axis, an array over the grid. A side through the points halves their cells."""
    for axis, (h, sides) in enumerate(zip(_each_spacing(spacing, shape), boundary, strict=True)):
        widths = _along(axis, shape, h).astype(float)
        for end, side in zip((0, -1), sides, strict=False):
            if grid == "vertex" and isinstance(side, Neumann | Robin):
                widths.swapaxes(0, axis)[end] = h / 2
        yield widths


class System:
    """The equations of the free points. `boundary` has a pair or "periodic" for each axis.

    They are kept in long double as a network, each equation times its point's volume. `links` join
    two free points by a conductance, `anchors` join one to a known value, and `inflow` is the rest.
    """

    def __init__(
        self, rhs, boundary, spacing=1, grid="vertex", shift=0, coefficient=1, fixed=False, **more
    ):
        k = list(_coefficients(coefficient, rhs.shape, boundary))
        self.fixed = np.broadcast_to(fixed, rhs.shape)
        self.free = np.any(k, (0, 1)).reshape(rhs.shape) & ~self.fixed
        shift = np.broadcast_to(shift, rhs.shape)
        alone = np.divide(rhs.astype(float), shift, out=np.zeros(rhs.shape), where=shift > 0)
        self.start = np.where(self.fixed, more.get("fixed_values", 0.0), alone * ~self.free)
        self.size = int(self.free.sum())
        self._assemble(rhs, boundary, spacing, grid, shift, k)

        first, second, conductance = self.links
        off = sparse.coo_array((conductance.astype(float), (first, second)), (self.size,) * 2)
        self._count, self.labels = csgraph.connected_components(off, directed=False)
        self.floating = np.setdiff1d(self.labels, self.labels[self.anchors[0]])
        self.floats = np.isin(self.labels, self.floating)
        diagonal = _sums(*self.anchors[:2], self.size).astype(float) + (off + off.T).sum(1)
        self._symmetric = (sparse.diags_array(diagonal) - off - off.T).tocsr()
        self.matrix = (sparse.diags_array(1 / self.volume) @ self._symmetric).tocsr()

        zero = np.zeros(self.size, LONG)
        self.given_norm = float(np.linalg.norm(self._net_inflow(zero) / self.volume))
        self.imbalances = self._floating_means(self.inflow, self.volume)[self.floating].astype(
            float
        )
        for _ in range(2):  # The second time leaves nothing of a uniform source.
            self.inflow -= self._floating_means(self.inflow, self.volume)[self.labels] * self.volume
        self.source = (self._net_inflow(zero) / self.volume).astype(float)

    def _assemble(self, rhs, boundary, spacing, grid, shift, coefficients):
        free, index = self.free.ravel(), np.arange(rhs.size).reshape(rhs.shape)
        widths = [each.ravel() for each in cell_widths(rhs.shape, boundary, spacing, grid)]
        spacing = _each_spacing(spacing, rhs.shape)
        volume = np.prod([each / np.max(h) for each, h in zip(widths, spacing, strict=True)], 0)
        inflow, links = volume * rhs.astype(LONG).ravel(), []
        anchors = [(index.ravel(), shift.astype(LONG).ravel() * volume, 0 * volume)]
        for axis, (sides, (down, up)) in enumerate(zip(boundary, coefficients, strict=True)):
            area, lines = volume.astype(LONG) / widths[axis], np.moveaxis(index, axis, 0)
            half = _along(axis, rhs.shape, spacing[axis]).astype(LONG).ravel() / 2
            faces = len(lines) - (sides != "periodic" or len(lines) == 1)
            low, high = lines[:faces].ravel(), np.roll(lines, -1, 0)[:faces].ravel()
            conductance = area[low] * _in_series(up[low] / half[low], down[high] / half[high])
            kept = free[low] & free[high] & (conductance > 0)
            links.append((low[kept], high[kept], conductance[kept]))
            for own, other, k in (low, high, up), (high, low, down):
                a, b = (ends[self.fixed.ravel()[other]] for ends in (own, other))
                anchors.append((a, k[a] * area[a] / (half[a] + half[b]), self.start.ravel()[b]))
            if sides == "periodic":
                continue
            for end, side, k in zip((0, -1), sides, (down, up), strict=True):
                a, given = lines[end].ravel(), vars(side).values()
                *transfer, values = (np.broadcast_to(v, lines[end].shape).ravel() for v in given)
                if isinstance(side, Neumann):
                    inflow[a] += k[a] * area[a] * values
                elif isinstance(side, Robin) and grid == "vertex":
                    anchors.append((a, area[a] * transfer[0] * (k[a] > 0), values))
                else:
                    distance = half[a] * (2 if grid == "vertex" else 1)
                    anchors.append((a, area[a] * _in_series(k[a] / distance, *transfer), values))
        number = np.cumsum(free) - 1
        a, b, conductance = map(np.concatenate, zip(*links, strict=True))
        self.links = number[a], number[b], conductance
        a, conductance, values = map(np.concatenate, zip(*anchors, strict=True))
        kept = free[a] & (conductance > 0)
        self.anchors = number[a[kept]], conductance[kept], values[kept]
        self.volume, self.inflow = volume[free], inflow[free]

    def _floating_means(self, totals, weights):
        """For each piece; 0 for those that are anchored."""
        means = _sums(self.labels, totals, self._count) / _sums(self.labels, weights, self._count)
        return means * np.isin(np.arange(self._count), self.floating)

    def _net_inflow(self, x, with_sources=True):
        """From differences, so that neither an offset nor a good conductor cancels."""
        (first, second, conductance), (point, pull, known) = self.links, self.anchors
        flow, pulled = (
            conductance * (x[first] - x[second]),
            pull * (with_sources * known - x[point]),
        )
        flows = np.concatenate([-flow, flow, pulled, with_sources * self.inflow])
        return _sums(np.concatenate([first, second, point, np.arange(self.size)]), flows, self.size)

    def _factor(self):
        """An approximate inverse, which holds the best conductor of each floating piece at 0."""
        diagonal, kept = self._symmetric.diagonal(), np.ones(self.size, bool)
        order = np.argsort(-diagonal)
        kept[order[np.unique(self.labels[order], return_index=True)[1][self.floating]]] = False
        # The margin keeps the factors positive definite, whatever rounding does to the diagonal.
        matrix = (self._symmetric + sparse.diags_array(8 * EPSILON * diagonal))[kept][:, kept]
        options = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        factors = linalg.splu(matrix.tocsc(), "MMD_AT_PLUS_A", **options)

        def solve(residual):
            x = np.zeros(self.size, LONG)
            x[kept] = factors.solve(residual[kept].astype(float))
            return x

        return solve

    def _correction(self, residual, precondition):
        """By conjugate gradients: at a high contrast, plain refinement may barely converge."""
        x, p = np.zeros(self.size, LONG), precondition(residual)
        first = rz = residual @ p
        for _ in range(100):
            if rz <= 1e-12 * first:
                break
            outflow = -self._net_inflow(p, with_sources=False)
            step = rz / (p @ outflow)
            x, residual = x + step * p, residual - step * outflow
            z = precondition(residual)
            rz, last = residual @ z, rz
            p = z + rz / last * p
        return x

    def solution(self):
        """By sparse LU factors, refined until only float64's rounding is left."""
        x, precondition = np.zeros(self.size, LONG), self._factor()
        for _ in range(20):
            change = self._correction(self._net_inflow(x), precondition)
            x += change
            if abs(change).max(initial=0) <= EPSILON / 4 * abs(x).max(initial=0):
                u = self.start.copy()
                u[self.free] = x - self._floating_means(x, np.ones(self.size))[self.labels]
                return u
        raise AssertionError("the refinement did not converge")

    def residual(self, u):
        return float(np.linalg.norm(self._net_inflow(u[self.free].astype(LONG)) / self.volume))

    def floor(self, u):
        bound = np.linalg.norm(abs(self.matrix) @ abs(u[self.free]) + abs(self.source))
        return 4 * EPSILON * max(bound, self.given_norm)

    def range(self, u):
        """Insulators and floating pieces lie near 0, and must not turn an offset into range."""
        values = u[self.free]
        groups = np.append(values[~self.floats], u[self.fixed]), values[self.floats]
        return max((np.ptp(group) for group in groups if group.size), default=0.0)


def draw_sides(rng, shape, kinds):
    def side(condition, axis):
        across = shape[:axis] + shape[axis + 1 :]
        value = rng.normal(size=across) if rng.random() < 0.5 else rng.normal()
        return Robin(10 ** rng.uniform(-1, 1), value) if condition is Robin else condition(value)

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
        tunables(poisson_busy_warps=1, poisson_real_fft_values=8, poisson_fused_nodes=30)
    return take_path(path)
