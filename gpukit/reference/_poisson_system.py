"""Poisson's equation as a conductance for each face, and the references' ways to solve it.

The exact solution comes from elimination, refined by residuals that are formed from differences.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit.poisson._medium import Medium
from gpukit.poisson._options import Equation
from gpukit.reference._elimination import Elimination

Grid: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)

_TILE = _TILE_SWEEPS = 16
_THICK, _MILD_CONTRAST = 24, 1e4
_MAX_REFINEMENTS = 5


def norm(values: Grid) -> float:
    largest = np.abs(values).max(initial=0)
    return float(largest and largest * np.linalg.norm(values / largest))


def _accurate_sum(terms: Sequence[Grid]) -> Grid:
    """Right even where the terms cancel: their leading parts, cut at one place, add up exactly."""
    large = 4 * sum(abs(term) for term in terms)
    leading = [(large + term) - large for term in terms]
    rest = [term - part for term, part in zip(terms, leading, strict=True)]
    return np.asarray(sum(leading) + sum(rest))


class Given(NamedTuple):
    """The values of one solve, each over the whole grid."""

    rhs: Grid
    fixed_values: Grid
    sides: Sequence[Grid]


@dataclasses.dataclass
class _Face:
    """The faces at one end of an axis, of every point, by their conductances."""

    axis: int
    step: int
    to_free: Grid
    to_fixed: Grid
    to_side: Grid
    slope_weight: Grid  # What a Neumann side's value adds to the source.

    def beyond(self, values: Grid) -> Grid:
        return np.roll(values, -self.step, self.axis)


def _along(values: Grid, axis: int, dimensions: int) -> Grid:
    return values.reshape([-1 if other == axis else 1 for other in range(dimensions)])


def _in_series(one: Grid, other: Grid) -> Grid:
    """Of two conductances, alike from both ends."""
    least, most = np.minimum(one, other), np.maximum(one, other)
    return np.asarray(least * (most / np.where(most > 0, least + most, 1)))


def _coefficients(equation: Equation, medium: Medium, axis: int) -> tuple[Grid, Grid]:
    """At each point's low and its high face: the face's if it is given, and else the point's."""
    k = np.asarray(medium.along_axes[axis] if medium.along_axes else medium.coefficient, float)
    if not (medium.on_faces and k.ndim):
        return (np.broadcast_to(k, equation.shape),) * 2
    k = k.swapaxes(0, axis).copy()
    if equation.conditions[2 * axis] == "periodic" and len(k) > 2:
        k[0] = k[-1] = (k[0] + k[-1]) / 2
    return k[:-1].swapaxes(0, axis), k[1:].swapaxes(0, axis)


class System:
    """The equations of the free points, as whole-grid arrays. The medium's are on the host."""

    def __init__(self, equation: Equation, medium: Medium) -> None:
        shape = equation.shape
        k = [_coefficients(equation, medium, axis) for axis in range(len(shape))]
        self.fixed = np.zeros(shape, bool) if medium.fixed is None else np.asarray(medium.fixed)
        self.free = (np.max(k, (0, 1)) > 0) & ~self.fixed
        self.shift, self.volume = np.asarray(medium.shift, float), np.ones(shape)
        self.faces = [
            face
            for axis, ends in enumerate(k)
            for face in self._faces(equation, medium, ends, axis)
        ]
        self.row_sum = self.shift * self.free + sum(f.to_fixed + f.to_side for f in self.faces)
        self.diagonal = self.row_sum + sum(face.to_free for face in self.faces)
        self.inverse_diagonal = 1 / np.where(self.diagonal > 0, self.diagonal, np.inf)
        own = np.stack(k)[:, :, self.free]
        is_even = not equation.general_axes and not self.shift.ndim
        self._is_mild = is_even and own.max(initial=0) <= _MILD_CONTRAST * own.min(initial=math.inf)
        self.components = self._label_floating_components()

    def _faces(
        self, equation: Equation, medium: Medium, k: tuple[Grid, Grid], axis: int
    ) -> Iterator[_Face]:
        shape, is_vertex = equation.shape, equation.grid == "vertex"
        index, widths = _along(np.arange(shape[axis]), axis, len(shape)), equation.widths[axis]
        ends = (index == 0, index == shape[axis] - 1)
        conditions = equation.conditions[2 * axis : 2 * axis + 2]
        half_cell = np.zeros(index.shape, bool)
        for end, condition in zip(ends, conditions, strict=True):
            half_cell |= end & (condition in ("Neumann", "Robin") and is_vertex)
        h = equation.spacing[axis]
        width = np.full(index.shape, h) if widths is None else _along(widths, axis, len(shape))
        self.volume *= width / h / (1 + half_cell)
        per_width = self.free * (1 + half_cell) / width
        for high, (end, condition) in enumerate(zip(ends, conditions, strict=True)):
            step, own = 2 * high - 1, k[high]
            inner = ~end | (condition == "periodic" and shape[axis] > 1)
            other, other_width = (np.roll(a, -step, axis) for a in (k[1 - high], width))
            to_free = _in_series(2 * own / width, 2 * other / other_width)
            to_side = own * (condition == "Dirichlet") * (1 if is_vertex else 2) / width
            if condition == "Robin":
                transfer = np.asarray(medium.transfers[2 * axis + high], float)
                film = np.expand_dims(transfer, axis) if transfer.ndim else transfer
                to_side = film * (own > 0) if is_vertex else _in_series(film, 2 * own / width)
            yield _Face(
                axis,
                step,
                per_width * to_free * (inner & np.roll(self.free, -step, axis)),
                per_width
                * 2
                * own
                / (width + other_width)
                * (inner & np.roll(self.fixed, -step, axis)),
                per_width * to_side * end,
                per_width * own * end * (condition == "Neumann"),
            )

    def _label_floating_components(self) -> Grid:
        """Each point takes its neighbours' lowest label until none changes. 0 means anchored."""
        labels = np.arange(1, self.free.size + 1).reshape(self.free.shape)
        labels[~self.free | (self.row_sum > 0)] = 0
        while True:
            lowest = labels
            for face in self.faces:
                lowest = np.where(face.to_free > 0, np.minimum(lowest, face.beyond(labels)), lowest)
            lowest = np.append(0, lowest)[lowest]
            if (lowest == labels).all():
                return labels
            labels = lowest

    def _means(self, values: Grid, weights: Grid) -> Grid:
        """At each point, the mean over its component if that floats, and otherwise 0."""
        if not self.components.any():
            return np.zeros(values.shape)
        totals = np.bincount(self.components.ravel(), (values * weights).ravel())
        volumes = np.bincount(self.components.ravel(), weights.ravel())
        totals[0] = 0
        means: Grid = (totals / np.where(volumes > 0, volumes, 1))[self.components]
        return means

    def _balanced(self, source: Grid) -> Grid:
        return source - self._means(source, self.volume)

    def residual(self, u: Grid, given: Given) -> Grid:
        """From the flow through each face, so that no offset or good conductor costs digits."""
        faces = list(zip(self.faces, given.sides, strict=True))
        terms = [given.rhs * self.free, *(face.slope_weight * side for face, side in faces)]
        terms += [-self._means(_accurate_sum(terms), self.volume), -self.shift * self.free * u]
        for face, side in faces:
            terms.append(
                face.to_free * (face.beyond(u) - u)
                + face.to_fixed * (face.beyond(given.fixed_values) - u)
                + face.to_side * (side - u)
            )
        return self._balanced(_accurate_sum(terms))

    def apply(self, u: Grid) -> Grid:
        outflow: Grid = self.row_sum * u + sum(f.to_free * (u - f.beyond(u)) for f in self.faces)
        return outflow

    def floor(self, u: Grid, source: Grid) -> float:
        bound = self.diagonal * abs(u) + sum(f.to_free * abs(f.beyond(u)) for f in self.faces)
        return 4 * EPSILON * norm(bound + abs(source))

    def conjugate_gradients(self, source: Grid, rtol: float) -> Grid:
        """With a Jacobi preconditioner, on the equations times their volumes."""
        scale = norm(source) or 1
        residual = self._balanced(source / scale)
        u, p, last_rz = np.zeros(source.shape), np.zeros(source.shape), math.inf
        for _ in range(100 + 20 * source.size):
            if np.linalg.norm(residual) <= rtol:
                break
            rz = np.sum(self.volume * self.inverse_diagonal * residual**2)
            p, last_rz = self.inverse_diagonal * residual + rz / last_rz * p, rz
            a_p = self.apply(p)
            alpha = rz / np.sum(self.volume * p * a_p)
            u += alpha * p
            residual = self._balanced(residual - alpha * a_p)
        return scale * u

    @functools.cached_property
    def _elimination(self) -> Elimination | None:
        """None for a thick grid of mild contrast: its factors are vast, and iterations will do."""
        if self._is_mild and self.free.ndim == 3 and min(self.free.shape) > _THICK:
            return None
        conductances = np.stack([(self.volume * f.to_free).ravel() for f in self.faces], -1)
        numbers = np.arange(self.free.size).reshape(self.free.shape)
        neighbours = np.stack([face.beyond(numbers).ravel() for face in self.faces], -1)
        return Elimination(self.free, neighbours, conductances, self.volume * self.row_sum)

    def response(self, source: Grid) -> Grid:
        """The solution for a source alone, with a mean of 0 in each floating component."""
        if self._elimination is None:
            u = self.conjugate_gradients(source, 1e-8)
        else:
            u = self._elimination.solve(self.volume * self._balanced(source))
        return u - self._means(u, np.ones(u.shape))

    def solution(self, given: Given) -> Grid:
        """At the free points. Refinement recovers what an offset, or sources that cancel, cost."""
        u = np.zeros(self.free.shape)
        for _ in range(_MAX_REFINEMENTS):
            change = self.response(self.residual(u, given)) - self._means(u, np.ones(u.shape))
            u += change
            if abs(change).max(initial=0) <= 8 * EPSILON * abs(u).max(initial=0):
                break
        return u

    def completed(self, u: Grid, given: Given) -> Grid:
        """With the values of the fixed points and the insulators."""
        u = np.divide(
            given.rhs, self.shift, out=u.copy(), where=~self.free & (self.shift > 0) & ~self.fixed
        )
        return np.where(self.fixed, given.fixed_values, u)

    def range(self, u: Grid) -> float:
        """Insulators and floating components lie near 0, and must not turn an offset into range."""
        floats = self.components > 0
        groups = u[self.fixed | (self.free & ~floats)], u[floats]
        return max((float(np.ptp(group)) for group in groups if group.size), default=0.0)

    def sweep(self, u: Grid, source: Grid, method: str, omega: float) -> Grid:
        """One classic iteration."""
        index = np.indices(u.shape)
        if method == "block_jacobi":
            start = u
            for _ in range(_TILE_SWEEPS):
                inflow = source
                for face in self.faces:
                    tile = index[face.axis] // _TILE
                    seen = np.where(face.beyond(tile) == tile, face.beyond(u), face.beyond(start))
                    inflow = inflow + face.to_free * seen
                u = self.inverse_diagonal * inflow
            return u
        # Points with the same sum of indices do not meet, so they can go together.
        total = index.sum(0)
        colour = {"jacobi": 0 * total, "gauss_seidel": total}.get(method, total % 2)
        for number in range(colour.max(initial=0) + 1):
            u = u + omega * (colour == number) * self.inverse_diagonal * (source - self.apply(u))
        return u
