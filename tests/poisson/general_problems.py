"""Drawn problems that mix Robin sides, uneven cells, anisotropy and arrays of shifts."""

import dataclasses

import numpy as np
from poisson_support import KINDS, ROBIN_KINDS, draw_sides

import gpukit
from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin


def map_values(function, given):
    """The same arguments, with `function` applied to each float and each array. Ints stay."""
    if isinstance(given, dict):
        return {name: map_values(function, each) for name, each in given.items()}
    if isinstance(given, list | tuple):
        return type(given)(map_values(function, each) for each in given)
    if isinstance(given, PerAxis | Faces):
        return type(given)(*map_values(function, given.coefficients))
    if isinstance(given, Dirichlet | Neumann | Robin):
        return type(given)(*map_values(function, list(vars(given).values())))
    return given if isinstance(given, str | int | None) else function(given)


def values_in(given):
    found = []
    map_values(found.append, given)
    return found


def with_values(given, values):
    """The inverse of `values_in`."""
    remaining = iter(values)
    return map_values(lambda _: next(remaining), given)


def map_arrays(function, given):
    return map_values(lambda values: function(values) if np.ndim(values) else values, given)


def with_dtype(dtype, given):
    """Converts all arrays but masks."""
    return map_arrays(lambda array: array if array.dtype == bool else array.astype(dtype), given)


def placed(backend):
    return gpukit.to_device if backend == "cuda" else np.asarray


def faces_shape(shape, axis):
    return tuple(length + (other == axis) for other, length in enumerate(shape))


def _positive(rng, shape, zeros=(0, 0.1, 0.45)):
    return 10 ** rng.uniform(-1, 1, shape) * (rng.random(shape) >= rng.choice(zeros))


def _draw_coefficient(rng, shape, box):
    form = rng.choice([float, PerAxis, PerAxis, Faces, Faces])
    if form is float:
        return rng.uniform(0.1, 10) if box or rng.random() < 0.4 else _positive(rng, shape)
    return form(
        *(
            rng.uniform(0.1, 10)
            if box or rng.random() < 0.2
            else _positive(rng, faces_shape(shape, axis) if form is Faces else shape)
            for axis in range(len(shape))
        )
    )


def _draw_boundary(rng, shape, general_axes, box):
    def vary_transfer(side, axis):
        if not isinstance(side, Robin) or rng.random() < 0.5:
            return side
        if box:
            return side if rng.random() < 0.8 else Robin(0.0, side.ambient)
        return Robin(_positive(rng, np.delete(shape, axis), (0, 0, 0.5, 1)), side.ambient)

    def draw_kind(axis):
        kinds = KINDS + 2 * ROBIN_KINDS * (axis in general_axes)
        return (KINDS[0], KINDS[4])[rng.integers(2)] if closed else kinds[rng.integers(len(kinds))]

    closed = rng.random() < 0.25
    boundary = draw_sides(rng, shape, [draw_kind(axis) for axis in range(len(shape))])
    return [
        sides if sides == "periodic" else tuple(vary_transfer(side, axis) for side in sides)
        for axis, sides in enumerate(boundary)
    ]


def draw_general_problem(seed, box=False, shape=None):
    """The right-hand side and the other arguments of `solve`. The direct method takes a box."""
    rng = np.random.default_rng(seed)
    if shape is None:
        dimensions = rng.choice([2, 2, 3])
        longest = rng.choice([5, 72 // dimensions**2 + 5])
        shape = tuple(int(n) for n in rng.integers(1, longest, dimensions))
    general_axes = [rng.integers(len(shape))] if box else range(len(shape))
    grid = str(rng.choice(["vertex", "cell"]))
    options = {
        "boundary": _draw_boundary(rng, shape, general_axes, box),
        "spacing": tuple(
            10 ** rng.uniform(-0.7, 0.7, length)
            if grid == "cell" and axis in general_axes and rng.random() < 0.7
            else 10 ** rng.uniform(-0.7, 0.7)
            for axis, length in enumerate(shape)
        ),
        "grid": grid,
        "shift": rng.choice([0, 0, 0, 1e-2, 30]),
        "coefficient": _draw_coefficient(rng, shape, box),
    }
    if not box and rng.random() < 0.4:
        options["shift"] = _positive(rng, shape, (0, 0.5, 0.95))
    if not box and rng.random() < 0.4:
        options["fixed"] = rng.random(shape) < rng.choice([0.02, 0.3])
        options["fixed_values"] = rng.normal(size=shape) if rng.random() < 0.5 else 1.5
    return rng.normal(size=shape), options


def as_batch(rhs, options, at, seed=0):
    """A batch of two along axis `at`, and its members. Arrays of values differ between them."""
    rng, other = np.random.default_rng(seed), dict(options)
    batch = options | {"axes": tuple(axis for axis in range(rhs.ndim + 1) if axis != at)}

    def second_and_both(values, at):
        if not np.ndim(values) or rng.random() < 0.3:
            return values, values
        second = rng.normal(size=values.shape)
        return second, np.stack([values, second], at)

    def split(side, axis):
        name = "ambient" if isinstance(side, Robin) else "value"
        parts = second_and_both(getattr(side, name), at - (axis < at))
        return [dataclasses.replace(side, **{name: values}) for values in parts]

    pairs = [
        [sides] * 2
        if sides == "periodic"
        else list(zip(*(split(side, axis) for side in sides), strict=True))
        for axis, sides in enumerate(options["boundary"])
    ]
    other["boundary"], batch["boundary"] = map(list, zip(*pairs, strict=True))
    if "fixed" in options:
        other["fixed_values"], batch["fixed_values"] = second_and_both(options["fixed_values"], at)
    second = rng.normal(size=rhs.shape)
    return np.stack([rhs, second], at), batch, [(rhs, options), (second, other)]
