"""How a solve went, and the warnings that follow from that."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit import _asynchronous, _core
from gpukit._messages import warn

REPORTED_FIELDS = ("converged", "iterations", "residual", "history")  # Of a `Solution`.


class ConvergenceWarning(RuntimeWarning):
    """A solve stopped before it had converged."""


class ImbalanceWarning(RuntimeWarning):
    """A constant was taken from the source of a floating piece, which had no solution otherwise."""


class Trouble(TypedDict):
    imbalance: float
    weights_by_volume: bool
    has_bad_input: bool
    maxiter: int


class Report(TypedDict):
    converged: bool
    history: NDArray[np.float64]
    may_change: bool  # It is that of a graph's latest replay.
    trouble: Trouble | None  # Only if a warning is due.


ReportReader: TypeAlias = Callable[[], Report]  # Waits for a solve that was left queued.


def fields_of(report: Report) -> dict[str, Any]:
    history = report["history"]
    return {
        "converged": report["converged"],
        "iterations": len(history) - 1,
        "residual": history.item(-1),
        "history": history,
    }


def give_warnings(report: Report, method: str) -> None:
    if not (trouble := report["trouble"]):
        return
    if imbalance := trouble["imbalance"]:
        rule = " (by the cells' volumes, which on a vertex grid is the trapezoid rule)"
        warn(
            "the source does not balance on a piece of the domain that has no Dirichlet or Robin "
            "side, fixed point or shift: the mean there of rhs and any Neumann inflow"
            f"{rule * trouble['weights_by_volume']}, {imbalance:.6g}, was subtracted",
            ImbalanceWarning,
        )
    if not report["converged"]:
        history, cure = report["history"], "u may be far from right, so raise maxiter"
        if trouble["has_bad_input"]:
            cure = "rhs, x0 or the boundary holds NaN or infinity, so replace such values"
        elif not math.isfinite(history[-1]):
            cure = "it overflowed, so leave out an x0 far larger than u, or choose smaller units"
        elif len(history) <= trouble["maxiter"]:  # A GPU queues only so many direct steps.
            cure = "rounding prevents more, so raise rtol, or choose units that bring u nearer 1"
        warn(
            f"{method} did not converge: after {len(history) - 1} of at most "
            f"{trouble['maxiter']} iterations the residual is {history[-1]:.3g}, from "
            f"{history[0]:.3g}; {cure}",
            ConvergenceWarning,
        )


@_asynchronous.after_each_block
def _warn_of_unread_reports() -> None:
    # All are taken first, since a warning may be raised.
    for read in list(iter(_core.poisson.take_unread_report, None)):
        give_warnings(read(), "direct")
