"""The formats of pickled solvers and solutions.

Version 2 holds arguments that `Solver` or `solve` would take, with their arrays on the host.
A solution may also hold `unrounded` and `remainder`, which _solution.py explains, and with
open sides `surroundings`, the potential around the grid as Dirichlet sides.
Version 1, from gpukit 0.1.0, held the core's own arrays, and is converted here.
"""

from typing import Any

import numpy as np

from gpukit._arguments import pickle_version
from gpukit._messages import warn
from gpukit.poisson._domain import split_resistivity
from gpukit.poisson._layout import Layout, layout_of
from gpukit.poisson._sides import Sides, as_boundary

VERSION = 2
PRIVATE_FIELDS = ("_domain", "_layout", "_sides")  # Of a `Solution`.
_LEAST_RATIO = 2e-50  # Of two coefficients: just within MAX_CONTRAST of choose_cycle.c.

State = dict[str, Any]


def _arguments_from_version_1(domain: State, sides: Any, layout: Layout, has_fixed: bool) -> State:
    """`medium` was a flat resistivity, or 1.0."""
    medium, shape = domain["medium"], domain["shape"]
    resistivity = np.reshape(medium, shape) if np.ndim(medium) else np.ones(())
    return {
        "boundary": as_boundary(Sides(domain["conditions"], sides, (0.0,) * len(sides)), layout),
        **{name: domain[name] for name in ("spacing", "grid", "shift")},
        **split_resistivity(resistivity, domain["coefficient"], has_fixed),
    }


def _within_contrast(arguments: State) -> State:
    """Version 1 had no limit, and a tiny coefficient may have stood for an insulator."""
    coefficient, fixed = arguments["coefficient"], arguments["fixed"]
    conducts = (coefficient > 0) & (True if fixed is None else ~fixed)
    floor = _LEAST_RATIO * np.max(np.where(conducts, coefficient, 0), initial=0)
    if not np.any(too_small := conducts & (coefficient < floor)):
        return arguments
    warn(
        f"this solver's coefficients differ by a factor of over 1e50, so those below {floor:.3g} "
        "were raised to that: make a new Solver, with 0 for an insulator",
        RuntimeWarning,
    )
    return arguments | {"coefficient": np.where(too_small, floor, coefficient)}


def current_solver_state(state: State) -> State:
    if pickle_version(state, VERSION) == VERSION:
        return state
    layout = layout_of(state["shape"], None)
    arguments = _arguments_from_version_1(state, state["sides"], layout, state["has_fixed"])
    return {
        **{name: state[name] for name in ("shape", "method", "backend")},
        "mean_coefficient": state["census"][0],
        "omega": state["omega"] if state["method"] == "sor" else None,
        "arguments": _within_contrast(arguments),
    }


def current_solution_state(state: State) -> State:
    domain = state.get("_domain", state)  # Version 1 had its number there.
    if pickle_version(domain, VERSION) == VERSION:
        return state
    layout, has_fixed = Layout(*state["_layout"]), bool(np.any(domain["medium"] == 0))
    arguments = _arguments_from_version_1(domain, state["_sides"], layout, has_fixed)
    public = {name: value for name, value in state.items() if name not in PRIVATE_FIELDS}
    return public | {"shape": layout.shape, "axes": layout.axes, "arguments": arguments}
