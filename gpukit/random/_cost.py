"""Estimates for `backend=None`, fitted to an H100 and its host."""

import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpukit import _core
from gpukit._choice import Cost
from gpukit.random._laws import Law

if TYPE_CHECKING:
    from gpukit._core.random import _Sampler

# The values that make one more thread worth its while.
_PCG64_VALUES_PER_THREAD, _XORWOW_VALUES_PER_THREAD = 1 << 16, 1 << 17
_COUNTER_VALUES_PER_THREAD = 1 << 15
_MIN_COUNTER_SECONDS = 60e-6
_XORWOW_STATE_BYTES = _core.random.xorwow_state_bytes()

# On one thread.
_PCG64_SECONDS_PER_VALUE = {
    "uniform": 2e-9,
    "integers": 2.5e-9,
    "normal": 8e-9,
    "exponential": 8e-9,
}
_COUNTER_SECONDS_PER_VALUE = {
    **dict.fromkeys(["gamma", "chisquare", "standard_t", "poisson"], 28e-9),
    **dict.fromkeys(["beta", "binomial"], 55e-9),
}
_XORWOW_SECONDS_PER_VALUE, _XORWOW_SECONDS_PER_SEEDING = 0.8e-9, 100e-9


def _count(shape: tuple[int, ...]) -> int:
    """A larger one may overflow a float, before the core can refuse it."""
    return min(math.prod(shape), sys.maxsize)


def _bytes_of(parameters: Sequence[Any]) -> int:
    return sum(getattr(each, "nbytes", 0) for each in parameters)


def fill_cost(
    sampler: "_Sampler", shape: tuple[int, ...], parameters: Sequence[Any] = ()
) -> Cost | None:
    (distribution, dtype, _), count = sampler, _count(shape)
    if distribution not in _PCG64_SECONDS_PER_VALUE:  # Inversion runs only on the host.
        return None
    threads = min(_core.thread_count(), count // _PCG64_VALUES_PER_THREAD)
    cpu_seconds = count * _PCG64_SECONDS_PER_VALUE[distribution] / max(threads, 1) ** 0.8
    return Cost(cpu_seconds, 25e-6 + count * 5e-12, count * dtype.itemsize + _bytes_of(parameters))


def counter_fill_cost(law: Law, shape: tuple[int, ...]) -> Cost | None:
    (name, dtype, *parameters), count = law, _count(shape)
    seconds = count * _COUNTER_SECONDS_PER_VALUE.get(name, 6e-9)
    if seconds < _MIN_COUNTER_SECONDS:
        return None
    threads = max(min(_core.thread_count(), count // _COUNTER_VALUES_PER_THREAD), 1)
    moved_bytes = count * dtype.itemsize + _bytes_of(parameters)
    return Cost(seconds / threads**0.9, seconds / 800, moved_bytes)


def permutation_cost(count: int, moved_bytes: int) -> Cost:
    """The CPU's swaps are serial."""
    return Cost(count * 8e-9, 0.7e-3 + count * 0.18e-9, moved_bytes)


def choice_cost(shape: tuple[int, ...], items: int, item_bytes: int) -> Cost:
    count = _count(shape)
    moved_bytes = (count + items) * item_bytes
    threads = max(min(_core.thread_count(), count // _PCG64_VALUES_PER_THREAD), 1)
    return Cost(count * 20e-9 / threads**0.8, 100e-6 + count * 20e-12, moved_bytes)


def xorwow_fill_cost(rows: int, streams: int, is_seeded: bool) -> Cost | None:
    count = rows * streams
    if count < _XORWOW_VALUES_PER_THREAD:
        return None
    seeding = 0 if is_seeded else streams * _XORWOW_SECONDS_PER_SEEDING
    threads = min(_core.thread_count(), count // _XORWOW_VALUES_PER_THREAD)
    moved_bytes = 4 * count + 2 * _XORWOW_STATE_BYTES * streams
    return Cost((count * _XORWOW_SECONDS_PER_VALUE + seeding) / threads**0.8, 100e-6, moved_bytes)
