"""Checks each sampler against the installed NumPy on first use: a release may change a stream."""

import functools
from typing import Any

import numpy as np

from gpukit import _core
from gpukit._places import NO_GPU, dispatch_to, on_host
from gpukit.random._bit_generators import numpy_generator
from gpukit.random._requests import Request
from gpukit.random._samplers import cdf_of, integer_limits, sampler_for
from gpukit.random._streams import load_state

# Enough to reach each ziggurat's tail, and odd, so that half a word stays buffered.
_TRIAL_SIZE = 12_001


def _trials(method: str, distribution: str, dtype: np.dtype[Any]) -> list[Request]:
    if method == "integers":
        _, largest = integer_limits(dtype)
        highs = {largest, largest // 3 * 2, min(largest, 100)}
        return [Request(method, (0, high), (dtype, True)) for high in sorted(highs)]
    # A fused multiply-add would change about half of the values with these parameters.
    parameters = {"uniform": (-3.7, 9.1), "normal": (-3.7, 9.1), "exponential": (9.1,)}
    if method in parameters:
        return [Request(method, parameters[method], ())]
    algorithms = {"exponential": ("zig",), "exponential_inv": ("inv",)}
    return [Request(method, (), (dtype, *algorithms.get(distribution, ())))]


@functools.cache
def agrees_with_numpy(method: str, distribution: str, dtype: np.dtype[Any]) -> bool:
    """Compares values and states. Each trial runs twice, to start from a buffered half word too."""
    generator = numpy_generator()
    for trial in 2 * _trials(method, distribution, dtype):
        sampler = sampler_for(*trial, dtype)
        assert sampler is not None
        before = load_state(generator.bit_generator)
        got, after = _core.random.fill(
            dispatch_to(NO_GPU), before, sampler, (_TRIAL_SIZE,), None, False
        )
        assert isinstance(got, np.ndarray)
        expected = trial.call_on(generator, _TRIAL_SIZE)
        if got.tobytes() != expected.tobytes() or after != load_state(generator.bit_generator):
            return False
    return True


@functools.cache
def selections_agree_with_numpy() -> bool:
    """The same for permutations and choices."""
    generator, cpu, count = numpy_generator(), dispatch_to(NO_GPU), 101
    weights = np.arange(count) / (count * (count - 1) / 2)
    for p in 2 * (None, weights):
        stream = load_state(generator.bit_generator)
        order, stream = _core.random.permute(cpu, stream, count, 0, None)
        picks, stream = _core.random.choose(cpu, stream, count, 0, None, (count,), cdf_of(p))
        if not (
            np.array_equal(on_host(order), generator.permutation(count))
            and np.array_equal(on_host(picks), generator.choice(count, count, p=p))
            and stream == load_state(generator.bit_generator)
        ):
            return False
    return True
