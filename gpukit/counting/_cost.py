"""Estimates for `backend=None`, fitted to an H100 and its host."""

import numpy as np

from gpukit import _core
from gpukit._arrays import Operand
from gpukit._choice import Cost

# The CPU is done with fewer keys before the GPU has started.
_FEWEST_KEYS = 1 << 15
_KEYS_PER_THREAD = 1 << 16
_SAMPLES = 64
_COUNTED_BITS = 16

# Seconds for each key on one thread, by whether a table can count the keys.
_CPU_SECONDS = {
    "sort": {True: 1.5e-9, False: 8e-9},
    "argsort": {True: 5e-9, False: 16e-9},
    "bincount": {True: 0.8e-9, False: 4e-9},
    "unique": {True: 0.8e-9, False: 10e-9},
    "weighted": {True: 5e-9, False: 15e-9},
}
_GPU_SECONDS = {True: 10e-12, False: 40e-12}


def _is_narrow(keys: Operand, length: int) -> bool:
    assert isinstance(keys, np.ndarray), "only host arrays leave the back end open"
    keys = keys.squeeze()
    sample = keys[np.unravel_index(np.arange(0, keys.size, keys.size // _SAMPLES + 1), keys.shape)]
    return int(sample.max()) - int(sample.min()) < min(2**_COUNTED_BITS, length // 8)


def estimate(work: str, keys: Operand, length: int, other_bytes: int = 0) -> Cost | None:
    """For rows of `length` keys, where `other_bytes` cross the link besides them."""
    if keys.size < _FEWEST_KEYS:
        return None
    narrow = _is_narrow(keys, length)
    threads = min(_core.thread_count(), keys.size // _KEYS_PER_THREAD)
    cpu_seconds = keys.size * _CPU_SECONDS[work][narrow] / max(1.0, 0.6 * threads)
    moved_bytes = keys.nbytes * (2 if work == "sort" else 1) + other_bytes
    return Cost(cpu_seconds, 40e-6 + keys.size * _GPU_SECONDS[narrow], moved_bytes)
