"""The backward pass: a loss's gradient in the arguments of a solve, from its gradient in u.

It is one adjoint solve, and then one kernel for each place where an argument is used. The core's
adjoint/kernels.h has the mathematics.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arrays import Cut, as_operand, dtype_name, view_part
from gpukit._dispatch import Call
from gpukit._memory import to_numpy
from gpukit._places import Dispatch, Operand, on_host, place_of
from gpukit.poisson._copies import Replicated, with_batch_in_place
from gpukit.poisson._engine import Engine, Inputs, Problem
from gpukit.poisson._layout import Layout, Values, has_axes, is_narrow
from gpukit.poisson._medium import Faces, PerAxis
from gpukit.poisson._options import Limits
from gpukit.poisson._sides import Dirichlet, Neumann, Robin, listed_sides, ring_sides
from gpukit.poisson._solution import Solution, backend_for

Pose: TypeAlias = Callable[[Call, Mapping[str, Any]], Problem]  # Reads a solve's arguments.

_ALL_AXES = -1
_MAX_ROUNDING = 2e-4  # Of a float32 u, as a share of its mean fall across a face.
_ENDS: tuple[Literal["low"], Literal["high"]] = ("low", "high")


class _Use(NamedTuple):
    """One place where an argument enters the equations."""

    argument: Any
    kind: str
    axis: int = 0
    side: str = "low"


def _uses(arguments: Mapping[str, Any], dimensions: int) -> Iterator[_Use]:
    """All but those of a ring."""
    for name in ("rhs", "shift", "fixed_values"):
        yield _Use(arguments.get(name), name)
    coefficient = arguments.get("coefficient")
    if isinstance(coefficient, PerAxis | Faces):
        for axis, values in enumerate(coefficient.coefficients):
            on_faces = isinstance(coefficient, Faces) and has_axes(values)
            yield _Use(values, "faces" if on_faces else "coefficient", axis)
    else:
        yield _Use(coefficient, "coefficient", _ALL_AXES)
    if (boundary := arguments["boundary"]) is None:
        return
    for number, side in enumerate(listed_sides(boundary, dimensions) or ()):
        where = number // 2, _ENDS[number % 2]
        if isinstance(side, Robin):
            yield _Use(side.transfer, "transfer", *where)
            yield _Use(side.ambient, "side_value", *where)
        elif isinstance(side, Dirichlet | Neumann):
            yield _Use(side.value, "side_value", *where)


def _gradient_type(argument: Any) -> tuple[tuple[int, ...], str]:
    operand = as_operand("an argument", argument)
    return operand.shape, "float32" if is_narrow(dtype_name(operand)) else "float64"


class _Posed(NamedTuple):
    """What the backward pass needs of a `Problem`."""

    engine: Engine
    layout: Layout
    sides: Replicated
    limits: Limits

    @staticmethod
    def of(problem: Problem) -> "_Posed":
        return _Posed(problem.engine, problem.inputs.layout, problem.inputs.sides, problem.limits)


class _Kept(NamedTuple):
    """Outside a graph, from the forward pass."""

    posed: _Posed | None  # Multigrid's set-up takes too much memory to keep for each solve.
    unrounded: Values  # Those of a float32 u, whose own differences an offset would spoil.


_NOTHING_KEPT = _Kept(None, 0.0)


class _Backward:
    """The adjoint solution of one solve. Its arrays have their batch first."""

    def __init__(self, call: Call, posed: _Posed, u: Any, unrounded_u: Values, g: Any) -> None:
        engine, self.layout, self._sides, limits = posed
        self.domain, source = engine.domain, call.input("g", g)
        zeros = Replicated((0.0,) * len(self._sides.values))
        adjoint = Inputs(self.layout, source, zeros, True, 0.0, 0.0, is_adjoint=True)
        # A given atol is in the units of rhs.
        solution = engine.solve(call, adjoint, limits | {"atol": 0.0}, False)
        self.rounded_z, self._unrounded_z = solution.u, solution._extra_digits.values[0]
        self._u, self._unrounded_u, self._g = u, unrounded_u, g

    def derivative(self, use: _Use, shape: tuple[int, ...], dtype: str) -> Any:
        """Of the same kind as u, for an argument of this shape."""
        call, layout = Call(), self.layout
        u, g, z = (
            layout.batch_first(call.input("u", values))
            for values in (self._u, self._g, self.rounded_z)
        )
        u = u if isinstance(self._unrounded_u, float) else self._unrounded_u
        z = z if isinstance(self._unrounded_z, float) else self._unrounded_z
        if self.domain.equation.is_open and use.kind == "coefficient":
            use, z = use._replace(kind="shift", axis=0), g  # This gives -g . u.
        if use.kind in ("side_value", "transfer"):
            layout = layout.side_across(use.axis)
        if shape != layout.shape or use.kind == "faces":
            layout = Layout(shape, tuple(range(len(shape))))
        like = np.broadcast_to(np.zeros((), dtype), [shape[axis] for axis in layout.order])

        def work(dispatch: Dispatch) -> Operand:
            properties = self.domain.properties(dispatch)
            found = _core.poisson_solution.derivative(
                dispatch,
                {
                    "grid": self.domain.grid,
                    "properties": properties,
                    "u": u,
                    "g": g,
                    "z": z,
                    "sides": self._sides.on(place_of(dispatch)),
                },
                {"kind": use.kind, "axis": use.axis, "side": use.side},
                like,
            )
            return with_batch_in_place(dispatch, found, layout) if shape else found

        return call.result(call.run(work, (), backend_for(u)))

    def on_host(self, use: _Use, shape: tuple[int, ...]) -> NDArray[np.float64]:
        return to_numpy(self.derivative(use, shape, "float64"))

    def of_ring(self, shape: tuple[int, ...]) -> NDArray[np.float64]:
        """For `boundary` as one number, or as an array whose outer ring is read."""
        layout, dimensions = self.layout, len(self.layout.axes)
        uses = [_Use(None, "side_value", axis, end) for axis in range(dimensions) for end in _ENDS]
        if not shape:
            return np.asarray(sum(self.on_host(use, ()) for use in uses))
        if len(shape) == dimensions:
            layout = Layout(layout.grid_shape, tuple(range(dimensions)))
        ring = np.zeros(shape)
        sides = ring_sides(ring.transpose(layout.order), dimensions)
        for use, target in zip(uses, sides, strict=True):
            side = layout.side_across(use.axis)
            assert isinstance(target, np.ndarray)
            target[...] = self.on_host(use, side.shape).transpose(side.order).reshape(target.shape)
        return ring

    def gradient(self, argument: Any, uses: Sequence[_Use]) -> Any:
        equation, (shape, dtype) = self.domain.equation, _gradient_type(argument)
        if not uses:
            return self.of_ring(shape).astype(dtype)
        if len(uses) > 1:  # A condition that stands for several sides.
            return np.asarray(sum(self.on_host(use, shape) for use in uses), dtype)
        if uses[0].kind == "rhs" and equation.has_equal_volumes:
            return self.rounded_z
        if equation.is_open and uses[0].kind == "shift":
            raise ValueError(
                'boundary="open" takes no shift, so u has no gradient in it: detach it'
            )
        if equation.is_open and uses[0].kind == "coefficient":  # u is in proportion to its inverse.
            return np.asarray(self.on_host(uses[0], ()) / to_numpy(argument), dtype)
        return self.derivative(uses[0], shape, dtype)


def _rounding_spoils_falls(u: Operand, layout: Layout) -> bool:
    """As a large offset does. It goes by the lines through the middle of the grid."""
    if u.size == 0 or not is_narrow(dtype_name(u)):
        return False
    largest = falls = 0.0
    for along in layout.axes:
        cuts = tuple(
            Cut(axis=axis, start=length // 2, length=1)
            if axis in layout.axes and axis != along
            else Cut(axis=axis, start=0, length=length)
            for axis, length in enumerate(layout.shape)
        )
        lines = on_host(view_part(u, cuts)).astype(float)
        largest = np.maximum(largest, abs(lines).max(layout.axes))
        falls = falls + abs(np.diff(lines, axis=along)).sum(layout.axes) / layout.shape[along]
    return bool(np.any(largest * np.finfo(np.float32).eps > _MAX_ROUNDING * falls))


def _unrounded_again(pose: Pose, arguments: Mapping[str, Any], u: Any, posed: _Posed) -> Values:
    """A graph keeps only the float32 u. A solve from that finds any other digits that matter."""
    if not _rounding_spoils_falls(as_operand("u", u), posed.layout):
        return 0.0
    call = Call()
    inputs = pose(call, {**arguments, "x0": u}).inputs
    return posed.engine.solve(call, inputs, posed.limits, False)._extra_digits.values[0]


def forward(pose: Pose, arguments: Mapping[str, Any]) -> tuple[Solution, _Kept]:
    """As `Derivative.forward`."""
    call = Call()
    engine, inputs, limits = problem = pose(call, arguments)
    solution = engine.solve(call, inputs, limits, arguments["progress"])
    posed = _Posed.of(problem) if engine.method == "direct" else None
    return solution, _Kept(posed, solution._extra_digits.values[0])


def backward(
    pose: Pose,
    arguments: Mapping[str, Any],
    u: Any,
    g: Any,
    wanted: Sequence[Any],
    kept: _Kept | None = None,
) -> list[Any]:
    """As `Derivative.backward`."""
    call, (posed, unrounded) = Call(), kept or _NOTHING_KEPT
    posed = posed or _Posed.of(pose(call, {**arguments, "rhs": g, "x0": None}))
    every_use = list(_uses(arguments, len(posed.layout.axes)))
    uses = [[use for use in every_use if use.argument is each] for each in wanted]
    kinds = {use.kind for each in uses for use in each}
    if kept is None and kinds & {"coefficient", "faces", "transfer"}:
        unrounded = _unrounded_again(pose, arguments, u, posed)
    try:
        found = _Backward(call, posed, u, unrounded, g)
    except ValueError:
        if np.isfinite(to_numpy(g)).all():
            raise
        # As the frameworks' own operations do. Mixed-precision training counts on it.
        return [np.full(shape, np.nan, dtype) for shape, dtype in map(_gradient_type, wanted)]
    return list(map(found.gradient, wanted, uses))
