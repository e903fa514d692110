"""Estimates for `backend=None`, fitted to an H100 and its host."""

import math

from gpukit import _core
from gpukit._choice import Cost

_POINTS_PER_THREAD = 16384  # As the CPU back end shares out a kernel.
_THREAD_EXPONENT = 0.6  # Memory, and the small levels, keep threads from scaling.
_MIN_SECONDS = 200e-6  # No solve is faster on the GPU.
_SERIAL_POINTS = 32768  # This many, on the small levels, gain nothing from threads.


def solve_cost(method: str, shape: tuple[int, ...], size: int, is_open: bool) -> Cost | None:
    """`size` counts the points of the whole batch."""
    serial = 0.0
    if method == "direct":
        doubling = 2 ** (len(shape) - 1) if is_open else 1  # Open sides transform a larger grid.
        cpu, gpu, latency = doubling * 25e-9, doubling * 0.15e-9, 90e-6 + is_open * 140e-6
        serial = 10e-9
    elif method == "multigrid":
        cpu, gpu, latency = 220e-9, 1.5e-9, 300e-6
        serial = 200e-9 if len(shape) == 2 else 600e-9
    else:
        side = min(shape)
        sweeps = min(4 * side if method == "sor" else 4 * side**2, 100_000)
        systems = size // max(math.prod(shape), 1)
        cpu, gpu, latency = sweeps * 2e-9, sweeps * 3e-12, systems * (200e-6 + sweeps * 1.5e-6)
    threads = min(_core.thread_count(), size // _POINTS_PER_THREAD)
    seconds = size * cpu / max(threads, 1) ** _THREAD_EXPONENT
    seconds += min(size, _SERIAL_POINTS) * serial
    return Cost(seconds, latency + size * gpu, 16 * size) if seconds > _MIN_SECONDS else None
