"""Problems on hard media, drawn at random, and the check of what `converged` promises."""

import dataclasses
import math
import warnings

import hard_media
import numpy as np
from poisson_support import EPSILON, KINDS, System

import gpukit
from gpukit.poisson import Dirichlet, ImbalanceWarning, Neumann, solve

MAX_ITERATIONS = 30
ROUNDING = 64 * EPSILON  # What counts as float64's rounding, beside the largest value of u.


def _lognormal(shape, contrast, rng):
    logs = np.log(hard_media.lognormal(shape, seed=rng))
    return contrast ** ((logs - logs.min()) / np.ptp(logs))


def _fibres(shape, contrast, rng):
    length = max(shape) / 3
    count = math.ceil(rng.uniform(0.05, 0.25) * math.prod(shape) / length)
    return hard_media.fibres(shape, contrast, count, length, rng)


def _percolation(shape, _, rng):
    threshold = {2: 0.5927, 3: 0.3116}[len(shape)]
    return hard_media.percolation(shape, threshold + rng.uniform(-0.02, 0.1), rng)


def _porous(shape, _, rng):
    threshold = {2: 0.5, 3: 0.17}[len(shape)]
    return hard_media.porous(shape, threshold + rng.uniform(0, 0.2), seed=rng)


# Each takes a shape, a contrast and a random generator.
MEDIA = {
    "blobs": lambda s, c, rng: hard_media.blobs(s, c, rng.uniform(0.1, 0.6), seed=rng),
    "porous": _porous,
    "percolation": _percolation,
    "binary_noise": lambda s, c, rng: hard_media.binary_noise(s, c, rng.uniform(0.2, 0.7), rng),
    "lognormal": _lognormal,
    "diagonal_layers": lambda s, c, rng: hard_media.diagonal_layers(s, c, rng.integers(2, 6)),
    "fibres": _fibres,
    "grains": lambda s, c, rng: hard_media.grains(s, c, 2 + math.prod(s) // 160, rng),
    "sandwich": lambda s, c, _: hard_media.sandwich(s, c),
}


@dataclasses.dataclass(frozen=True, repr=False)
class HardProblem:
    """`options` are the other arguments of `solve`, and `system` gave `exact`."""

    name: str
    rhs: np.ndarray
    options: dict
    system: System
    exact: np.ndarray

    def __repr__(self):
        return f"<{self.name}>"

    @property
    def allowed_error(self):
        allowed = 1e-6 * self.system.range(self.exact)
        if "x0" in self.options:
            change = abs(self.exact - self.options["x0"])[self.system.free]
            allowed = min(allowed, 1e-3 * change.max(initial=0))
        return np.maximum(allowed, ROUNDING * self._sizes())

    def _sizes(self):
        """An insulator's value is its own affair, and may be far larger than the others."""
        size = abs(self.exact[self.system.free | self.system.fixed]).max(initial=0)
        return np.maximum(abs(self.exact), max(size, np.finfo(float).tiny))

    def error(self, u):
        """As a share of what is allowed."""
        return float((abs(gpukit.to_numpy(u) - self.exact) / self.allowed_error).max())


def _draw_medium(rng, name, shape, contrast):
    k = MEDIA[name](shape, contrast, rng)
    if k.all() and rng.random() < 0.15:  # Poor conductors in a good one.
        k = contrast / k
    if rng.random() < 0.15:
        k = k * (rng.random(shape) > rng.choice([0.05, 0.3]))
    if rng.random() < 0.15:  # A wall, beyond which a piece may float.
        axis = rng.integers(len(shape))
        k.swapaxes(0, axis)[rng.integers(shape[axis])] = 0
    return k


def _draw_boundary(rng, shape, offset, unit, slope):
    def side(condition, axis):
        across = shape[:axis] + shape[axis + 1 :]
        value = rng.normal(size=across) if rng.random() < 0.3 else rng.normal()
        if condition is Dirichlet:
            return Dirichlet(offset + unit * value)
        return Neumann(slope * value if rng.random() < 0.2 else 0.0)

    closed = ["periodic", (Neumann, Neumann)]
    choices = closed if rng.random() < 0.25 else KINDS + closed
    kinds = [choices[rng.integers(len(choices))] for _ in shape]
    return [
        kind if kind == "periodic" else tuple(side(condition, axis) for condition in kind)
        for axis, kind in enumerate(kinds)
    ]


def _draw_source(rng, kind, k):
    """Of a size that moves u by about 1, with a spacing of 1."""
    noise = rng.normal(size=k.shape)
    return {
        "no": 0 * noise,
        "noisy": noise / max(k.shape),
        "uniform": np.full(k.shape, max(k.shape) ** -2.0),
        "point": noise * (rng.permutation(k.size).reshape(k.shape) < 3),
        "weighted": noise * k / max(k.shape),
    }[kind]


def _draw_guess(rng, kind, exact, spread):
    noise = rng.normal(size=exact.shape)
    wave = np.cos(np.indices(exact.shape).sum(0) * (6 / sum(exact.shape)))
    return {
        "near": exact
        + spread * 10 ** rng.uniform(-9, -2) * (noise if rng.random() < 0.5 else wave),
        "exact": exact,
        "constant": float(rng.choice(exact.ravel())),
        "rough": exact + spread * 10 ** rng.uniform(0, 2) * noise,
    }[kind]


def draw_hard_problem(seed, points):
    """A problem of about so many points. Any 18 seeds in a row give each medium in 2D and 3D."""
    rng = np.random.default_rng(seed)
    medium, dimensions = list(MEDIA)[seed % len(MEDIA)], 2 + seed % 2
    aspect = 2 ** rng.uniform(-0.7, 0.7, dimensions)
    lengths = aspect * (points / aspect.prod()) ** (1 / dimensions)
    shape = tuple(max(round(length), 2) for length in lengths)
    contrast = 10.0 ** rng.choice([2, 4, 6, 8, 10, 12, 12])
    k = _draw_medium(rng, medium, shape, contrast)

    unit, k_unit, h = 10 ** rng.uniform(-12, 12, 3) if rng.random() < 0.5 else np.ones(3)
    offset = unit * rng.choice([0, 0, 0, 300, 1e5, -1e8])
    shift = 10 ** rng.uniform(-5, np.log10(k.max() + 1) + 1) if rng.random() < 0.3 else 0.0
    source = str(rng.choice(["no", "no", "noisy", "uniform", "point", "weighted"]))
    earlier = offset + unit * rng.normal(size=shape) * rng.integers(2)  # As in a step of diffusion.
    rhs = k_unit / h**2 * (unit * _draw_source(rng, source, k) + shift * earlier)
    options = {
        "boundary": _draw_boundary(rng, shape, offset, unit, unit / h / max(shape)),
        "spacing": tuple(h * 2 ** (rng.uniform(-1, 1, dimensions) * (rng.random() < 0.3))),
        "grid": str(rng.choice(["vertex", "cell"])),
        "shift": shift * k_unit / h**2,
        "coefficient": k_unit * k,
    }
    if rng.random() < 0.3:
        options["fixed"] = rng.random(shape) < rng.choice([3 / points, 0.02, 0.2])
        options["fixed_values"] = offset + unit * rng.normal(size=shape)

    system = System(rhs, **options)
    exact = system.solution()
    guess = str(rng.choice(["no", "no", "no", "near", "near", "exact", "constant", "rough"]))
    if guess != "no":
        options["x0"] = _draw_guess(rng, guess, exact, system.range(exact))
    name = (
        f"seed {seed}: {medium} {shape}, contrast {contrast:g}, offset {offset / unit:g}, "
        f"shift {shift:.2g}, {len(system.floating)} floating, {source} source, {guess} guess"
    )
    return HardProblem(name, rhs, options, system, exact)


def check_hard_problem(problem, **options):
    """Solves it, and returns the solution if that keeps every promise."""
    with warnings.catch_warnings(action="ignore", category=ImbalanceWarning):
        solution = solve(problem.rhs, **problem.options, **options)
    error = problem.error(solution.u)
    found = f"{problem}: {solution.iterations} iterations, {error:.3g} times the allowed error"
    assert solution.converged, found
    assert solution.iterations <= MAX_ITERATIONS, found
    assert error <= 1, found
    return solution
