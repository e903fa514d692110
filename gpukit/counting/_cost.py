"""Estimates for `backend=None`, fitted to an H100 and its host."""

from typing import NamedTuple

import numpy as np

from gpukit import _core
from gpukit._arrays import dtype_kind
from gpukit._choice import Cost
from gpukit._places import Operand

# Work that takes the CPU less than this is done before the GPU would be.
_MIN_SECONDS = 150e-6
_KEYS_PER_THREAD = 1 << 17
_SAMPLES = 16
_MAX_NARROW_RANGE = 1 << 16


class _SecondsPerKey(NamedTuple):
    """By the range of the keys."""

    narrow: float
    wide: float


# On one thread.
_CPU_SECONDS = {
    "sort": _SecondsPerKey(narrow=1.5e-9, wide=10e-9),
    "argsort": _SecondsPerKey(narrow=5e-9, wide=15e-9),
    "bincount": _SecondsPerKey(narrow=0.8e-9, wide=5e-9),
    "weighted_bincount": _SecondsPerKey(narrow=2.5e-9, wide=10e-9),
    "unique_counts": _SecondsPerKey(narrow=0.9e-9, wide=14e-9),
    "unique_inverse": _SecondsPerKey(narrow=2e-9, wide=22e-9),
}
_CPU_SECONDS_PER_ELEMENT = {
    "extremes": 0.3e-9,
    "histogram": 1.5e-9,
    "aggregate": 3e-9,
    "select": 4e-9,
    "sort_rows": 10e-9,
}
# A large histogram misses the cache, and its pages are new.
_CPU_SECONDS_PER_BIN = {"bincount": 4e-9, "weighted_bincount": 8e-9, "aggregate": 8e-9}
# One thread sorts the sample that a selection starts from.
_SELECT_SAMPLE, _SECONDS_PER_SAMPLE = 1 << 16, 25e-9
_GPU_SECONDS = _SecondsPerKey(narrow=10e-12, wide=40e-12)


def _sampled_range(keys: Operand) -> int:
    assert isinstance(keys, np.ndarray), "only host arrays leave the back end open"
    if dtype_kind(keys) == "f":
        return 1 << 8 * keys.itemsize
    keys = keys[(0,) * (keys.ndim - 32)]  # `flat` takes no more axes.
    sample: list[int] = keys.flat[:: keys.size // _SAMPLES + 1].tolist()
    return max(sample) - min(sample)


def _cpu_seconds(count: int, each: float) -> float:
    threads = min(_core.thread_count(), count // _KEYS_PER_THREAD)
    return count * each / float(max(threads, 1) ** 0.6)


def _reduction_cost(
    operation: str, count: int, serial_seconds: float, moved_bytes: int
) -> Cost | None:
    cpu_seconds = _cpu_seconds(count, _CPU_SECONDS_PER_ELEMENT[operation]) + serial_seconds
    if cpu_seconds < _MIN_SECONDS:
        return None
    return Cost(cpu_seconds, 60e-6 + count * _GPU_SECONDS.narrow, moved_bytes)


def estimate_reduction(operation: str, *arrays: Operand | None) -> Cost | None:
    """For work that reads these arrays, and has a small result."""
    given = [array for array in arrays if array is not None]
    count = sum(array.size for array in given)
    serial = min(count, _SELECT_SAMPLE) * _SECONDS_PER_SAMPLE if operation == "select" else 0
    return _reduction_cost(operation, count, serial, sum(array.nbytes for array in given))


def estimate_aggregate(keys: Operand, values: Operand) -> Cost | None:
    each_bin = _CPU_SECONDS_PER_BIN["aggregate"]
    if values.size * each_bin < _MIN_SECONDS / 2:
        return None
    bins = min(_sampled_range(keys), keys.size) * (values.size // keys.size)
    moved_bytes = keys.nbytes + values.nbytes + bins * values.dtype.itemsize
    return _reduction_cost("aggregate", values.size, bins * each_bin, moved_bytes)


def estimate_cost(
    operation: str, keys: Operand, axis: int | None = None, weights: Operand | None = None
) -> Cost | None:
    if weights is not None:
        operation = "weighted_bincount"
    cpu, gpu = _CPU_SECONDS[operation], _GPU_SECONDS
    if keys.size * cpu.wide < _MIN_SECONDS:
        return None
    span = _sampled_range(keys)
    row_length = keys.size if axis is None else keys.shape[axis]
    is_narrow = span < min(_MAX_NARROW_RANGE, row_length // 8)
    each = cpu.narrow if is_narrow else cpu.wide * max(span.bit_length() / 32, 1)
    cpu_seconds = _cpu_seconds(keys.size, each)
    cpu_seconds += min(span, keys.size) * _CPU_SECONDS_PER_BIN.get(operation, 0)
    gpu_seconds = 40e-6 + keys.size * (gpu.narrow if is_narrow else gpu.wide)
    moved_bytes = keys.nbytes * (2 if operation == "sort" else 1)
    if weights is not None:
        moved_bytes += weights.nbytes
    elif operation in ("argsort", "unique_inverse"):
        moved_bytes += 8 * keys.size
    return Cost(cpu_seconds, gpu_seconds, moved_bytes)
