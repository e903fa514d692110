"""A solve's result, and what is derived from it."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arguments import one_of, whole_number
from gpukit._dispatch import Call
from gpukit._frameworks._torch import RequiresGradientsError
from gpukit._places import Dispatch, Operand, on_host, place_of
from gpukit.poisson._copies import Replicated, with_batch_in_place
from gpukit.poisson._domain import Domain, read_domain
from gpukit.poisson._layout import Layout, Values, check_mask
from gpukit.poisson._pickles import VERSION, current_solution_state
from gpukit.poisson._plot import plot_solution
from gpukit.poisson._report import REPORTED_FIELDS, fields_of, give_warnings
from gpukit.poisson._sides import Sides, as_boundary, read_sides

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
        values = self._sides.values
        around = Sides(("Dirichlet",) * len(values), values, ())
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
            "arguments": domain.arguments(values, layout),
            "surroundings": as_boundary(around, layout) if domain.equation.is_open else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = {**current_solution_state(state)}
        fields.pop("version", None)
        call, layout = Call(), Layout(fields.pop("shape"), fields.pop("axes"))
        domain, _, sides = read_domain(call, layout, fields.pop("arguments"), "auto")
        if surroundings := fields.pop("surroundings", None):
            sides = read_sides(surroundings, layout, call.input).values
        fields["_extra_digits"] = _kept(
            None if values is None else np.ascontiguousarray(layout.batch_first(values))
            for values in [fields.pop(name, None) for name in EXTRA_DIGITS]
        )
        vars(self).update(fields, _domain=domain, _layout=layout, _sides=Replicated(sides))

    def __copy__(self) -> "Solution":
        """Shares the coefficient, which `__getstate__` would rebuild."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def _read_u(self, call: Call) -> Operand:
        try:
            return self._layout.batch_first(call.input("u", self.u))
        except RequiresGradientsError:
            raise ValueError(
                "u requires gradients, but its fluxes and gradient() have none: call this under "
                "torch.no_grad(), or work them out from u in PyTorch"
            ) from None

    def _for_core(self, dispatch: Dispatch, u: Operand) -> "_core.poisson_solution.Solution":
        unrounded, remainder = self._extra_digits.on(place_of(dispatch))
        properties = self._domain.properties(dispatch)
        return {
            "grid": self._domain.grid,
            "properties": properties,
            "u": u,
            "unrounded": unrounded,
            "remainder": remainder,
        }

    def _sides_for(self, dispatch: Dispatch) -> tuple[Values, ...]:
        return self._sides.on(place_of(dispatch))

    def _along_each_axis(
        self, derive: Callable[[Dispatch, "_core.poisson_solution.Solution", int], Operand]
    ) -> tuple[Any, ...]:
        call = Call()
        u = self._read_u(call)

        def along(dispatch: Dispatch, axis: int) -> Operand:
            derived = derive(dispatch, self._for_core(dispatch, u), axis)
            return with_batch_in_place(dispatch, derived, self._layout)

        axes = range(len(self._layout.axes))
        return tuple(call.result(call.run(along, (axis,), backend_for(u))) for axis in axes)

    def _sum_for_each_member(
        self, call: Call, u: Operand, add_up: Callable[..., NDArray[np.float64]], *where: Any
    ) -> Any:
        def total(dispatch: Dispatch) -> NDArray[np.float64]:
            return add_up(dispatch, self._for_core(dispatch, u), self._sides_for(dispatch), *where)

        sums = call.run(total, (), backend_for(u))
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
        return self._along_each_axis(_core.poisson_solution.gradient)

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
            lambda dispatch, solution, axis: _core.poisson_solution.face_fluxes(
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
        return self._sum_for_each_member(
            call, self._read_u(call), _core.poisson_solution.side_flux, *where
        )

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
        return self._sum_for_each_member(call, u, _core.poisson_solution.flux, region)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw `u` with Matplotlib: in 3D the middle plane, and of a batch the first member.

        Insulators are left blank. Positions count from the low sides.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        **style
            For Matplotlib's `imshow`, or with uneven cells its `pcolormesh`, such as
            ``cmap="gray"``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plot_solution(self.u, self._domain, self._layout, ax, style)


def _reported_field(name: str) -> property:
    def store(solution: Solution, value: Any) -> None:  # For the dataclass's `__init__`.
        vars(solution)[name] = value

    return property(lambda solution: solution._reported()[name], store)


# Only now, or the dataclass would take them for defaults.
for _name in REPORTED_FIELDS:
    setattr(Solution, _name, _reported_field(_name))


def _kept(arrays: Iterable[Operand | None]) -> Replicated:
    return Replicated(tuple(0.0 if values is None else values for values in arrays))


def backend_for(u: Operand) -> str | None:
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
