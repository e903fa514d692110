"""Problems to differentiate, and the backward pass as PyTorch and JAX call it."""

import inspect

import numpy as np
from general_problems import as_batch, draw_general_problem, map_values, values_in, with_values

import gpukit
from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin, Solver, solve

DIFFERENTIABLE = ("rhs", "boundary", "coefficient", "shift", "fixed_values")
TIGHT = {"rtol": 1e-13}  # Or the solver's error would swamp a finite difference.


def _differentiable(arguments):
    return {name: arguments[name] for name in DIFFERENTIABLE if name in arguments}


def variables(arguments):
    return values_in(_differentiable(arguments))


def with_variables(arguments, values):
    return arguments | with_values(_differentiable(arguments), values)


def as_arrays(arguments):
    """Each number that has a gradient becomes an array of its own, with no axes."""
    return arguments | map_values(lambda each: np.array(each, float), _differentiable(arguments))


def draw_differentiable(seed, shape=None):
    """All the arguments of `solve`. Every third is a batch, and every fourth a box."""
    rng = np.random.default_rng([seed, 1])
    shape = shape or tuple(int(n) for n in rng.integers(1, 7, rng.choice([2, 2, 3])))
    rhs, options = draw_general_problem(seed, seed % 4 == 1, shape)
    if seed % 3 == 2:
        rhs, options, _ = as_batch(rhs, options, rng.integers(rhs.ndim + 1), seed)
    return as_arrays({"rhs": rhs, **options, **TIGHT})


def backward(arguments, u, g, wanted=None):
    """On the host, the gradients in `wanted`, by default all. A solver is passed as `self`."""
    name, function = ("Solver.solve", Solver.solve) if "self" in arguments else ("solve", solve)
    bound = inspect.signature(function).bind(**arguments)
    bound.apply_defaults()
    derivative = gpukit.poisson._TRAITS[name].operation.derivative
    found = derivative.backward(bound.arguments, u, g, wanted or variables(arguments))
    return [gpukit.to_numpy(each) for each in found]


def framework_cases(grid, convert):
    """By name, a function that gives u, and its arguments. `convert` makes a framework's array."""
    rng, shape = np.random.default_rng(0), (3, 4)
    fixed = convert(np.arange(12).reshape(shape) == 6)
    spacing = (convert(np.array([1, 2, 1.5])), 0.7) if grid == "cell" else (1.3, 0.7)
    options = {"grid": grid, "spacing": spacing, **TIGHT}
    solver = Solver(shape, boundary=[Robin(2.0), Dirichlet()], grid=grid)

    def medium(rhs, k, shift, low, slope, transfer, values):
        sides = [(Dirichlet(low), Neumann(slope)), Robin(transfer, slope)]
        held = {"fixed": fixed, "fixed_values": values}
        return solve(rhs, boundary=sides, coefficient=k, shift=shift, **held, **options).u

    def floating(rhs, down, across, slope):
        sides = ["periodic", Neumann(slope)]
        return solve(rhs, boundary=sides, coefficient=Faces(down, across), **options).u

    def batch(rhs, down, across, ring):
        k = PerAxis(down, across)
        return solve(rhs, boundary=ring, coefficient=k, axes=(0, 2), **options).u

    def numbers(rhs, k, shift, side):
        return solve(rhs, boundary=side, coefficient=k, shift=shift, **options).u

    def free_space(rhs, k):
        return solve(rhs, boundary="open", coefficient=k, grid=grid).u

    def on_solver(rhs, ambient, value):
        return solver.solve(rhs, boundary=[Robin(2.0, ambient), Dirichlet(value)], **TIGHT).u

    shapes = {
        medium: [shape, shape, shape, (4,), (), (3,), shape],
        floating: [shape, (4, 4), (3, 5), (3,)],
        batch: [(3, 2, 4), shape, (), (5, 2, 6)],
        numbers: [shape, (), (), ()],
        free_space: [shape, ()],
        on_solver: [(2, *shape), (2, 4), ()],
    }
    return {
        function.__name__: (function, [convert(rng.uniform(1, 2, each)) for each in listed])
        for function, listed in shapes.items()
    }


FRAMEWORK_CASES = ("medium", "floating", "batch", "numbers", "free_space", "on_solver")
