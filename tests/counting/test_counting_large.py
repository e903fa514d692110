"""Sizes where the real cut-offs, and 32-bit counts, are passed."""

import numpy as np
import pytest
from counting_support import check_sorts, check_uniques, draw_keys
from support import assert_same, need_module, need_real_gpu

import gpukit
from gpukit import counting

pytestmark = pytest.mark.large

MANY = 2**32 + 2**20 + 3


@pytest.mark.parametrize(
    ("shape", "dtype", "span", "pattern"),
    [
        (2**22 + 1, "int32", 4096, "skewed"),
        (2**22 + 1, "int32", 65536, "uniform"),
        (2**22 + 1, "int32", 250000, "uniform"),
        (2**22 + 1, "int32", 500000, "skewed"),
        (2**21 + 1, "uint32", 2**32, "one outlier"),
        (2**21 + 1, "int64", 2**64, "uniform"),
        (2**21 + 1, "int64", 2**64, "skewed"),
        ((11, 200003), "int32", 2**25, "uniform"),
    ],
)
def test_millions_of_keys(backend, shape, dtype, span, pattern):
    keys = draw_keys(np.random.default_rng(0), shape, dtype, span, 0, pattern)
    check_sorts(keys, backend, descending=pattern == "uniform")
    check_uniques(keys, backend)
    if span < 2**20:
        assert_same(counting.bincount(keys, backend=backend), np.bincount(keys))
        assert_same(counting.bincount(keys, keys, backend=backend), np.bincount(keys, keys))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_millions_of_floats(backend, dtype):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2**23 + 1).astype(dtype)
    given = gpukit.to_device(values) if backend == "cuda" else values
    check_sorts(values, backend, given=given)
    assert gpukit.validate(counting.quantile, given, np.linspace(0, 1, 101))
    assert gpukit.validate(counting.median, values[1:].reshape(4, -1), axis=1, backend=backend)
    for bins in (1000, 10**5, np.sinh(np.linspace(-2, 2, 1001))):
        assert gpukit.validate(counting.histogram, given, bins)
    assert gpukit.validate(counting.histogram2d, given, values[::-1], 256, weights=given)
    for groups, shape in ((1000, -1), (10**6, -1), (3000, (-1, 64)), (5, (-1, 2048))):
        rows = values[1:].reshape(shape)
        keys = rng.integers(0, groups, len(rows))
        moved = map(gpukit.to_device, (keys, rows)) if backend == "cuda" else (keys, rows)
        arrays, largest = list(moved), np.full((groups, *rows.shape[1:]), -np.inf, dtype)
        np.maximum.at(largest, keys, rows)
        assert_same(
            counting.aggregate(*arrays, "max", num_groups=groups, fill_value=-np.inf), largest
        )
        for how in ("sum", "var", "argmin"):
            assert_same(
                counting.aggregate(*arrays, how), counting.aggregate(keys, rows, how, backend="cpu")
            )


def test_more_than_2_32_equal_keys_on_the_host(backend):
    keys = np.zeros(MANY, np.uint8)  # Pages that are only read take no memory.
    keys[-2] = 3
    assert_same(counting.bincount(keys, backend=backend), np.array([MANY - 1, 0, 0, 1]))


@pytest.fixture
def cupy():
    need_real_gpu()
    module = need_module("cupy")
    yield module
    module.get_default_memory_pool().free_all_blocks()
    gpukit.release_memory()


def test_histogram_of_more_than_2_32_keys(cupy):
    keys = cupy.full(MANY, 2, "uint8")
    keys[5], keys[-2] = 3, 1
    assert_same(counting.bincount(keys), np.array([0, 1, MANY - 2, 1]))
    assert_same(counting.bincount(keys, keys), np.array([0.0, 1, 2 * (MANY - 2), 3]))
    assert_same(counting.unique_counts(keys).counts, np.array([1, MANY - 2, 1]))
    result = counting.sort(keys)
    assert (int(result[0]), int(result[-1])) == (1, 3)
    assert int(result[1:-1].min()) == int(result[1:-1].max()) == 2


def test_statistics_of_more_than_2_32_values(cupy):
    keys, values = cupy.zeros(MANY, "uint8"), cupy.full(MANY, 2, "float16")
    keys[5], values[5], values[-2], values[-1] = 1, 3, 1, 2.5
    assert_same(counting.histogram(values, 3).hist, np.array([1, MANY - 3, 2]))
    assert_same(counting.histogram2d(keys, values, [2, 1]).hist, np.array([[MANY - 1.0], [1]]))
    assert_same(counting.bincount(keys, values), np.array([2 * (MANY - 3) + 3.5, 3]))
    assert_same(counting.aggregate(keys, values, "mean"), np.float16([2, 3]))
    assert_same(counting.aggregate(keys, values, "argmin"), np.array([MANY - 2, 5]))
    levels = [0, 0.5, 1 - 1 / MANY, 1]
    assert_same(counting.quantile(values, levels, method="nearest"), np.float16([1, 2, 2.5, 3]))


def test_argsort_of_more_than_2_32_keys(cupy):
    keys = cupy.full(MANY, 2, "uint8")
    keys[0], keys[-1] = 3, 1
    order = counting.argsort(keys)
    assert (int(order[0]), int(order[-1])) == (MANY - 1, 0)
    for start in range(1, MANY - 1, 2**28):
        end = min(start + 2**28, MANY - 1)
        assert bool((order[start:end] == cupy.arange(start, end)).all())


def test_radix_sort_of_more_than_2_32_keys(cupy):
    keys, step = cupy.empty(MANY, "uint32"), 2**28
    for start in range(0, MANY, step):  # An odd factor gives each value once in 2**32 keys.
        keys[start : start + step] = cupy.arange(start, min(start + step, MANY)) * 1234567891
    twice = cupy.sort(keys[2**32 :]).astype("int64")
    result = counting.sort(keys)
    repeats = twice + cupy.arange(len(twice))
    for start in range(0, MANY, step):
        positions = cupy.arange(start, min(start + step, MANY))
        expected = positions - repeats.searchsorted(positions)
        assert bool((result[start : start + step] == expected).all())
