"""`evolve` and `settle`."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from gpukit import _core
from gpukit._arguments import whole_number
from gpukit._arrays import as_operand, dtype_name, is_long_double, without_long_double
from gpukit._dispatch import Call
from gpukit._memory import to_numpy
from gpukit._places import Operand, on_host
from gpukit._progress import Progress
from gpukit.ising._majority._cost import steps_cost
from gpukit.ising._majority._results import Settled
from gpukit.ising._majority._rule import (
    DEFAULT_WEIGHTS,
    check_spins,
    check_threshold,
    check_weights,
    scale_to_integers,
)
from gpukit.ising._spins import check_spin_values


@functools.lru_cache(maxsize=128)
def _cached_rule(weights: bytes, threshold: float | None) -> "_core.majority._Rule":
    """A rule keeps its simplified weights and its compiled kernel."""
    values = np.frombuffer(weights)
    return _core.majority.make_rule(
        *scale_to_integers(values.reshape(math.isqrt(values.size), -1), threshold)
    )


def _rule(call: Call, weights: Any, threshold: float | None) -> "_core.majority._Rule":
    if weights is not DEFAULT_WEIGHTS:
        operand = call.input("weights", weights)
        check_weights(operand)
        weights = on_host(without_long_double(operand)).astype(np.float64, copy=False)
    return _cached_rule(weights.tobytes(), check_threshold(threshold))


def _from_long_double(spins: Operand) -> Operand:
    """Long doubles have padding bytes, so the core, which compares bits, gets them as int8."""
    values = on_host(spins)
    check_spin_values(values)
    return values.astype(np.int8)


def _to_long_double(spins: Any) -> Any:
    return to_numpy(spins).astype(np.longdouble)


def _check_long_double_out(out: Any, shape: tuple[int, ...]) -> None:
    target = as_operand("out", out, writing=True)
    if not isinstance(target, np.ndarray) or target.dtype.type != np.longdouble:
        raise TypeError(f"out has dtype {dtype_name(target)}, but the result has dtype longdouble")
    if target.shape != shape:
        raise ValueError(f"out has shape {target.shape}, but the result has shape {shape}")
    if not target.flags.writeable:
        raise ValueError("out is read-only, but must be writable")


def evolve(
    spins: Any,
    steps: int = 1,
    *,
    weights: Any = DEFAULT_WEIGHTS,
    threshold: float | None = None,
    out: Any = None,
    progress: bool | None = None,
    backend: str | None = None,
) -> Any:
    """Apply a weighted majority rule to periodic lattices of spins.

    One step updates all sites at once. A site's influence is the sum of its neighbours' spins,
    each times the weight at its place. The spin becomes +1 if that is above `threshold`, -1 if it
    is below ``-threshold``, and otherwise stays.

    Parameters
    ----------
    spins : array_like
        -1 and +1 in any signed or float dtype, with shape ``(..., rows, columns)``.
    steps : int
    weights : array_like
        Finite, 5x5 or 3x3. The centre is ignored.
    threshold : float, optional
        At least 0. By default ``1e-6 * min(1, sum(|weights|))``.
    out : array, optional
        Receives the result, and may be `spins`. A call that fails leaves it untouched.
    progress : bool, optional
        Whether to show a bar. By default one appears after two seconds on a terminal or in a
        notebook.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        By default where the data is, or for host data whichever is faster.

    Returns
    -------
    array
        Of the same kind, shape and dtype as `spins`.

    Examples
    --------
    >>> import numpy as np, gpukit
    >>> spins = np.ones((8, 8), np.int8)
    >>> spins[3, 4] = -1
    >>> bool((gpukit.ising.evolve(spins) == 1).all())
    True
    """
    call = Call()
    lattices = call.input("spins", spins)
    check_spins(lattices)
    if is_long_double(lattices):
        options: Any = {"threshold": threshold, "progress": progress, "backend": backend}
        if out is not None:
            _check_long_double_out(out, lattices.shape)
        as_int8 = evolve(_from_long_double(lattices), steps, weights=weights, **options)
        if out is None:
            return _to_long_double(as_int8)
        out[...] = to_numpy(as_int8)
        return out
    steps = whole_number("steps", steps)
    rule = _rule(call, weights, threshold)
    target = call.output(out)
    with Progress(progress, steps, "step") as bar:
        arguments = (rule, lattices, steps, target)
        cost = functools.partial(steps_cost, rule, lattices, steps)
        return call.result(call.run(_core.majority.evolve, arguments, backend, cost, bar))


def settle(
    spins: Any,
    max_steps: int = 100_000,
    *,
    weights: Any = DEFAULT_WEIGHTS,
    threshold: float | None = None,
    progress: bool | None = None,
    backend: str | None = None,
) -> Settled:
    """Apply the rule of `evolve` until each lattice is fixed, or alternates between two states.

    Parameters
    ----------
    spins, weights, threshold, progress, backend
        As for `evolve`.
    max_steps : int
        A state reached in this many steps or fewer counts.

    Returns
    -------
    Settled
        For each lattice, the first state that recurs, the steps to it, and its period.

    Examples
    --------
    >>> import numpy as np, gpukit
    >>> spins = np.ones((8, 8), np.int8)
    >>> spins[3, 4] = -1
    >>> settled = gpukit.ising.settle(spins)
    >>> settled.steps, settled.period
    (1, 1)
    """
    call = Call()
    lattices = call.input("spins", spins)
    check_spins(lattices)
    if is_long_double(lattices):
        options: Any = {"threshold": threshold, "progress": progress, "backend": backend}
        as_int8 = settle(_from_long_double(lattices), max_steps, weights=weights, **options)
        return dataclasses.replace(as_int8, spins=_to_long_double(as_int8.spins))
    max_steps = whole_number("max_steps", max_steps)
    rule = _rule(call, weights, threshold)
    with Progress(progress, None, "step") as bar:
        arguments = (rule, lattices, max_steps)
        cost = functools.partial(steps_cost, rule, lattices, max_steps)
        found = call.run(_core.majority.settle, arguments, backend, cost, bar)
    state, steps, period = found["spins"], found["steps"], found["period"]
    if lattices.ndim == 2:
        return Settled(spins=call.result(state), steps=int(steps), period=int(period))
    return Settled(spins=call.result(state), steps=call.result(steps), period=call.result(period))
