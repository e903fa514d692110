"""Schedules as dwave-samplers takes them, in inverse temperatures."""

from typing import Any

import numpy as np

from gpukit._arguments import one_of, whole_number
from gpukit._arrays import check_room
from gpukit._messages import brief
from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo._parameters import MAX_SWEEPS, check_temperature

SCHEDULE_TYPES = ("linear", "geometric", "custom")
_DEFAULT_SWEEPS = 1000


def _interpolated(beta_range: Any, is_linear: bool, count: int) -> Floats:
    ends = check_temperature("beta_range", beta_range)
    if ends.shape != (2,) or not np.isfinite(ends).all():
        raise ValueError(f"beta_range must be a finite (first, last) pair, not {brief(beta_range)}")
    if not is_linear and not ends.all():
        raise ValueError('a geometric beta_range cannot hold 0: use beta_schedule_type="linear"')
    check_room(count, 32)
    # From the last, which is the one that a single sweep has.
    return (np.linspace if is_linear else np.geomspace)(ends[1], ends[0], count)[::-1]


def _listed(beta_schedule: Any, beta_range: Any) -> Floats:
    betas = check_temperature("beta_schedule", beta_schedule)
    if betas.ndim != 1 or betas.size == 0:
        raise ValueError(f"beta_schedule must list one or more betas, not have shape {betas.shape}")
    if beta_range is not None and not np.array_equal(beta_range, betas[[0, -1]]):
        raise ValueError("beta_range differs from the ends of beta_schedule: leave it out")
    return betas


def sweeps_and_temperatures(
    num_sweeps: Any, sweeps_per_beta: Any, beta_range: Any, schedule_type: Any, beta_schedule: Any
) -> tuple[int, Floats | None]:
    """A temperature for each sweep, or None if the model is to choose them."""
    given = _DEFAULT_SWEEPS if num_sweeps is None else num_sweeps
    sweeps = whole_number("num_sweeps", given, 1, MAX_SWEEPS)
    repeats = whole_number("num_sweeps_per_beta", sweeps_per_beta, 1, MAX_SWEEPS)
    is_custom = one_of("beta_schedule_type", schedule_type, SCHEDULE_TYPES) == "custom"
    if is_custom != (beta_schedule is not None):
        raise ValueError('beta_schedule and beta_schedule_type="custom" go together: pass both')
    if is_custom:
        betas = _listed(beta_schedule, beta_range)
        if num_sweeps is not None and sweeps != len(betas) * repeats:
            raise ValueError(
                f"num_sweeps is {sweeps}, but beta_schedule and num_sweeps_per_beta make "
                f"{len(betas) * repeats}: leave it out"
            )
    elif sweeps % repeats:
        raise ValueError(
            f"num_sweeps must be a multiple of num_sweeps_per_beta, {repeats}, not {sweeps}"
        )
    elif beta_range is None:
        return sweeps, None
    else:
        betas = _interpolated(beta_range, schedule_type == "linear", sweeps // repeats)
    check_room(len(betas) * repeats, 32)
    with np.errstate(divide="ignore", over="ignore"):
        return len(betas) * repeats, np.repeat(1 / betas, repeats)
