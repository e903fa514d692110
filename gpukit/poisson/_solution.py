"""A solve's result, and what is derived from it."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arguments import one_of, whole_number
from gpukit._dispatch import Call
from gpukit._memory import to_numpy
from gpukit._places import Dispatch, Operand, on_host, place_of
from gpukit.poisson._domain import Domain, Replicated, read_domain, with_batch_in_place
from gpukit.poisson._layout import Layout, Values, check_mask
from gpukit.poisson._options import Equation
from gpukit.poisson._pickles import VERSION, current_solution_state
from gpukit.poisson._report import REPORTED_FIELDS, fields_of, give_warnings
from gpukit.poisson._sides import Sides, as_boundary, read_sides

_LONGEST_TO_SCALE = 10  # A picture with sides further apart than this is stretched.

# Arrays beside `u`, from which gradients and fluxes get more digits: the solve's float64 values,
# and at a high contrast, what the exact solution adds to them. The first also shows where the user
# has changed `u`.
EXTRA_DIGITS: Final = ("unrounded", "remainder")
_NO_EXTRA_DIGITS = Replicated((0.0, 0.0))


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """The result of a solve. For a batch, all but `u` give the worst among its members.

    After a solve that did not wait, the first use of `converged`, `iterations`, `residual` or
    `history` waits for it. After one that was captured in a graph, they describe its latest replay.

    Attributes
    ----------
    u : array
        Of the same kind and shape as `rhs`: float32 for a narrower float, and otherwise float64.
        Gradients and fluxes come from its float64 values either way, but follow any change to it.
    converged : bool
    iterations : int
    residual : float
        The 2-norm of ``rhs - A u`` over the free points, before any rounding to float32.
    history : numpy.ndarray
        That after 0, 1, ... `iterations` iterations.
    method : str
        The one that was used.
    """

    u: Any
    converged: bool
    iterations: int
    residual: float
    history: NDArray[np.float64]
    method: str
    _domain: Domain
    _layout: Layout
    _sides: Replicated
    _extra_digits: Replicated = _NO_EXTRA_DIGITS  # Each has its batch first, or is 0.

    @classmethod
    def _of_solve(
        cls,
        solved: "_core.poisson.Solved",
        u: Any,
        method: str,
        domain: Domain,
        layout: Layout,
        sides: Replicated,
    ) -> "Solution":
        """The report becomes fields when one is first used, or at once if it warns."""
        solution, report = object.__new__(cls), solved["report"]
        fields = solution.__dict__  # Quicker than `update`, and a small solve is mostly Python.
        fields["u"], fields["method"], fields["_report"] = u, method, report
        fields["_domain"], fields["_layout"], fields["_sides"] = domain, layout, sides
        if solved["unrounded"] is not None or solved["remainder"] is not None:
            fields["_extra_digits"] = _kept(solved[name] for name in EXTRA_DIGITS)
        if isinstance(report, dict) and report["trouble"]:
            solution._reported()
        return solution

    def _reported(self) -> dict[str, Any]:
        """Holds the report's fields, after at most one wait."""
        if (source := vars(self).get("_report")) is None:
            return vars(self)
        report = source() if callable(source) else source
        fields = fields_of(report)
        if not report["may_change"]:
            vars(self).update(fields, _report=None)
        give_warnings(report, self.method)
        return fields

    def __repr__(self) -> str:
        reported = self._reported()
        iterations, residual = reported["iterations"], reported["residual"]
        verdict = "converged" if reported["converged"] else "did not converge"
        return (
            f"<Solution {self._layout.shape}: {self.method} {verdict} in {iterations} "
            f"iteration{'s' * (iterations != 1)}, residual {residual:.3g}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        layout, domain, reported = self._layout, self._domain, self._reported()
        boundary = as_boundary(Sides(domain.equation.conditions, self._sides.values), layout)
        return {
            "version": VERSION,
            "u": self.u,
            **{
                name: None if isinstance(values, float) else layout.batch_in_place(on_host(values))
                for name, values in zip(EXTRA_DIGITS, self._extra_digits.values, strict=True)
            },
            **{name: reported[name] for name in REPORTED_FIELDS},
            "method": self.method,
            "shape": layout.shape,
            "axes": layout.axes,
            "arguments": {"boundary": boundary, **domain.arguments()},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = {**current_solution_state(state)}
        fields.pop("version", None)
        layout, arguments = (
            Layout(fields.pop("shape"), fields.pop("axes")),
            {**fields.pop("arguments")},
        )
        call = Call()
        sides = read_sides(arguments.pop("boundary"), layout, call.input)
        domain, _ = read_domain(
            call, layout.grid_shape, sides.conditions, method="auto", **arguments
        )
        fields["_extra_digits"] = _kept(
            None if values is None else np.ascontiguousarray(layout.batch_first(values))
            for values in [fields.pop(name, None) for name in EXTRA_DIGITS]
        )
        vars(self).update(fields, _domain=domain, _layout=layout, _sides=Replicated(sides.values))

    def __copy__(self) -> "Solution":
        """Shares the coefficient, which `__getstate__` would rebuild."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def _read_u(self, call: Call) -> Operand:
        return self._layout.batch_first(call.input("u", self.u))

    def _for_core(self, dispatch: Dispatch, u: Operand) -> "_core.poisson.Solution":
        unrounded, remainder = self._extra_digits.on(place_of(dispatch))
        return {
            "grid": self._domain.grid,
            "resistivity": self._domain.resistivity(dispatch),
            "u": u,
            "unrounded": unrounded,
            "remainder": remainder,
        }

    def _sides_for(self, dispatch: Dispatch) -> tuple[Values, ...]:
        return self._sides.on(place_of(dispatch))

    def _along_each_axis(
        self, derive: Callable[[Dispatch, "_core.poisson.Solution", int], Operand]
    ) -> tuple[Any, ...]:
        call = Call()
        u = self._read_u(call)

        def along(dispatch: Dispatch, axis: int) -> Operand:
            derived = derive(dispatch, self._for_core(dispatch, u), axis)
            return with_batch_in_place(dispatch, derived, self._layout)

        axes = range(len(self._layout.axes))
        return tuple(
            call.result(call.run(along, (axis,), _backend_for(u), lambda: None)) for axis in axes
        )

    def _sum_for_each_member(
        self, call: Call, u: Operand, add_up: Callable[..., NDArray[np.float64]], *where: Any
    ) -> Any:
        def total(dispatch: Dispatch) -> NDArray[np.float64]:
            return add_up(dispatch, self._for_core(dispatch, u), self._sides_for(dispatch), *where)

        sums = call.run(total, (), _backend_for(u), lambda: None)
        return call.result(sums) if sums.ndim else float(sums)

    def gradient(self) -> tuple[Any, ...]:
        """Differentiate `u` along each spatial axis, to second order.

        The slope at a point is the mean flux through its two faces, over its own coefficient, so it
        is right beside a jump too. For a constant coefficient that is the central difference.
        It wraps around a periodic axis. Next to a side or an insulator it is one-sided, as it is on
        an electrode's surface. In an insulator it is 0.

        Returns
        -------
        tuple of array
            Each of the same kind, shape and dtype as `u`.
        """
        return self._along_each_axis(_core.poisson.gradient)

    def face_fluxes(self) -> tuple[Any, ...]:
        """Give ``-coefficient * du/dx`` on the faces across each spatial axis.

        Face ``i`` lies before point ``i``, so the first and the last are the sides. On a periodic
        axis those two are equal. A face with no free point carries nothing.

        Returns
        -------
        tuple of array
            Float64, of the same kind as `u`, and one longer than it on their own axis. They are
            for a unit of area, and positive towards the high side.
        """
        return self._along_each_axis(
            lambda dispatch, solution, axis: _core.poisson.face_fluxes(
                dispatch, solution, self._sides_for(dispatch), axis
            )
        )

    def side_flux(self, axis: int, side: str) -> Any:
        """Sum what leaves through one side, such as the flow through a sample.

        That is the outward flux of `face_fluxes` there, times the faces' areas. What leaves through
        a periodic side enters through the other.

        Parameters
        ----------
        axis : int
            Among the spatial axes alone, as in `boundary` and `spacing`. -1 is the last of them.
        side : {"low", "high"}

        Returns
        -------
        float or array
            For a batch, an array of the batch's shape, and of the same kind as `u`.
        """
        where = _spatial_axis(axis, self._layout), one_of("side", side, ("low", "high"))
        call = Call()
        return self._sum_for_each_member(call, self._read_u(call), _core.poisson.side_flux, *where)

    def flux(self, mask: Any) -> Any:
        """Sum what leaves a region, such as the charge on an electrode.

        Each face out of the region adds its coefficient, times the fall of `u` over the distance,
        times its area. That includes a free point's face to a side; a face with no free point
        carries nothing.

        Parameters
        ----------
        mask : array_like of bool
            The region, with the spatial shape.

        Returns
        -------
        float or array
            For a batch, an array of the batch's shape, and of the same kind as `u`.
        """
        call = Call()
        u, region = self._read_u(call), call.input("mask", mask)
        check_mask("mask", region, self._layout.grid_shape)
        return self._sum_for_each_member(call, u, _core.poisson.flux, region)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw `u` with Matplotlib: in 3D the middle plane, and of a batch the first member.

        Insulators are left blank. Positions count from the low sides.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        **style
            For Matplotlib's `imshow`, such as ``cmap="gray"``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from matplotlib import pyplot

        equation, axes = self._domain.equation, self._layout.axes
        values = to_numpy(self.u).transpose(self._layout.order)
        if values.size == 0:
            raise ValueError(f"u has shape {self._layout.shape}, so there is nothing to draw")
        picture = np.where(
            self._domain.resistivity_on_host() == np.inf,
            np.nan,
            values[(0,) * (values.ndim - len(axes))],
        )
        title = "u"
        if len(axes) == 3:
            title += f" at index {len(picture) // 2} of axis {axes[0]}"
            picture = picture[len(picture) // 2]
        (top, bottom), (left, right) = (_extent(equation, axis) for axis in (-2, -1))
        is_thin = not 1 / _LONGEST_TO_SCALE < (bottom - top) / (right - left) < _LONGEST_TO_SCALE
        ax = pyplot.subplots()[1] if ax is None else ax
        if style.get("origin") == "lower":
            top, bottom = bottom, top
        frame = {"extent": (left, right, bottom, top), "aspect": "auto" if is_thin else 1}
        image = ax.imshow(picture, **frame | style)
        ax.figure.colorbar(image, ax=ax)
        ax.set(title=title, xlabel=f"axis {axes[-1]}", ylabel=f"axis {axes[-2]}")
        return ax


def _reported_field(name: str) -> property:
    def store(solution: Solution, value: Any) -> None:  # For the dataclass's `__init__`.
        vars(solution)[name] = value

    return property(lambda solution: solution._reported()[name], store)


# Only now, or the dataclass would take them for defaults.
for _name in REPORTED_FIELDS:
    setattr(Solution, _name, _reported_field(_name))


def _kept(arrays: Iterable[Operand | None]) -> Replicated:
    return Replicated(tuple(0.0 if values is None else values for values in arrays))


def _backend_for(u: Operand) -> str | None:
    """One pass never repays a transfer, whatever back end the environment prefers."""
    return "cpu" if isinstance(u, np.ndarray) else None


def _spatial_axis(axis: Any, layout: Layout) -> int:
    number, count = whole_number("axis", axis, -(2**31), 2**31 - 1), len(layout.axes)
    if not -count <= number < count:
        raise np.exceptions.AxisError(
            f"axis must be from {-count} to {count - 1}, not {number}: it counts only the {count} "
            "spatial axes, as boundary and spacing do"
        )
    return number % count


def _extent(equation: Equation, axis: int) -> tuple[float, float]:
    """Where the cells around an axis's points begin and end."""
    first = 0.5 if equation.grid == "cell" else float(equation.conditions[2 * axis] == "Dirichlet")
    spacing = equation.spacing[axis]
    return (first - 0.5) * spacing, (first - 0.5 + equation.shape[axis]) * spacing
