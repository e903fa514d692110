"""Sorting float keys, and the sorts that a sample of the keys chooses."""

from functools import partial

import numpy as np
import pytest
from counting_support import FLOATS, SEEDS, check_sorts, check_uniques, draw_floats, dtype_named
from support import assert_same, increase

import gpukit
from gpukit import counting


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_any_floats(counting_backend, put, dtype, seed):
    rng = np.random.default_rng([seed, len(dtype)])
    shape = [int(2 ** rng.uniform(0, 14.3)), (30, 20), (3, 1500), 14000][seed % 4]
    keys = draw_floats(rng, shape, dtype)
    with np.errstate(invalid="ignore"):
        check_sorts(keys, counting_backend, descending=bool(rng.integers(2)), given=put(keys))
        check_uniques(keys, counting_backend, put(keys))


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
@pytest.mark.parametrize("descending", [False, True])
def test_sort_keeps_the_bits_of_every_16_bit_float(tunables, backend, name, descending):
    tunables(counting_min_keys_per_bin=1 + descending)  # A counting sort, or else a radix sort.
    bits = np.random.default_rng(0).permutation(65536).astype(np.uint16)
    got = counting.sort(bits.view(dtype_named(name)), descending=descending, backend=backend)
    assert_same(np.sort(got.view(np.uint16)), np.sort(bits))
    sign = -1 if descending else 1
    with np.errstate(invalid="ignore"):
        expected = sign * np.sort(sign * bits.view(got.dtype).astype(np.float32))
        assert_same(got.astype(np.float32), expected)
        assert gpukit.validate(counting.argsort, bits.view(got.dtype), backend=backend)


def test_zeros_are_equal_and_nans_are_last_and_distinct(backend):
    keys = np.array([-np.nan, 0.0, np.inf, -0.0, np.nan, 0.0, -np.inf])
    assert counting.argsort(keys, backend=backend).tolist() == [6, 1, 3, 5, 2, 0, 4]
    assert counting.argsort(keys, descending=True, backend=backend).tolist() == [
        2,
        1,
        3,
        5,
        6,
        0,
        4,
    ]
    assert counting.unique_counts(keys, backend=backend).counts.tolist() == [1, 3, 1, 1, 1]
    for function in (counting.sort, counting.unique_counts, counting.unique_inverse):
        assert gpukit.validate(function, keys, backend=backend)


def with_outliers(rng, kind):
    if kind == "Zipf":
        return rng.zipf(1.3, 20000)
    if kind == "mostly zero":
        return draw_floats(rng, 20000, "float32", "normal") * (rng.random(20000) < 0.3)
    keys = rng.integers(-50, 50, 20000, "int32") * (1024 if kind == "multiples" else 1)
    keys[[3, 9, 700]] = {"above": 2**31 - 1, "below": -(2**31)}.get(kind, [2**30, -(2**30), 2**29])
    return keys


@pytest.mark.parametrize("kind", ["Zipf", "mostly zero", "above", "below", "multiples"])
@pytest.mark.parametrize("descending", [False, True])
def test_keys_with_outliers(kind, descending):
    keys = with_outliers(np.random.default_rng(0), kind)
    expected = np.sort(keys)[:: -1 if descending else 1]
    sort = partial(counting.sort, keys, descending=descending, out=keys, backend="cpu")
    assert increase("counting_outlier_sorts", sort) == 1
    assert_same(keys, expected)


@pytest.mark.parametrize("shape", [5000, (4, 1500)])
@pytest.mark.parametrize("swapped", [None, 0, 2999, 4998])
def test_keys_that_are_sorted_already_or_nearly(counting_backend, shape, swapped):
    keys = np.sort(np.random.default_rng(0).integers(0, 2000, np.prod(shape)) * 1_000_003)
    if swapped is not None:
        keys[swapped] = keys[swapped + 1] + 1
    check_sorts(keys.reshape(shape), counting_backend)


@pytest.mark.parametrize(
    ("run", "are_equal", "succeeds"),
    [
        (2, False, True),
        (127, False, True),
        (128, False, True),
        (129, False, False),
        (900, True, True),
    ],
)
def test_a_prefix_sort_fails_only_for_a_long_run_out_of_order(
    gpu, tunables, run, are_equal, succeeds
):
    """The run lies between the sampled keys, and crosses the end of a tile once it is sorted."""
    tunables(counting_min_prefix_sort_keys=1, counting_max_fused_sort_keys=0)
    rng = np.random.default_rng(0)
    keys = (rng.permutation(16384).astype(np.uint64) << np.uint64(50)) + np.uint64(12345)
    keys[[0, 5]] = keys[[0, 5]] * 0 + np.uint64([0, 2**64 - 1])
    offsets = np.zeros(run, np.uint64) if are_equal else rng.permutation(run).astype(np.uint64)
    keys[1 : 5 * run : 5] = np.uint64((2030 << 50) + (1 << 49)) + offsets

    def check():
        assert_same(counting.sort(gpukit.to_device(keys)), np.sort(keys))

    assert increase("counting_prefix_sorts", check) == succeeds
