"""One small case for each way that a GPU kernel uses shared memory: few enough for racecheck."""

import numpy as np
import pytest
from counting_support import check_sorts, check_uniques, draw_keys, expected_histogram
from support import assert_same

import gpukit
from gpukit import counting

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize(
    ("shape", "dtype", "span", "axis"),
    [
        pytest.param(100, "int64", 2**64, -1, id="enumeration sort"),
        pytest.param(4700, "int8", 200, -1, id="fused counting sort"),
        pytest.param(4700, "int32", 5000, -1, id="fused radix sort"),
        pytest.param((2, 3000), "int8", 200, -1, id="counting sort"),
        pytest.param((9, 100), "int32", 2**32, -1, id="bitonic sort"),
        pytest.param((3, 1100), "int16", 5000, -1, id="block radix sort"),
        pytest.param((2, 12400), "int32", 5000, -1, id="device radix sort"),
        pytest.param((70, 40), "int64", 99, 0, id="transposed"),
    ],
)
def test_sorts(tunables, shape, dtype, span, axis):
    tunables(counting_min_segment_keys=4608, counting_max_enumeration_keys=100)
    keys = draw_keys(np.random.default_rng(0), shape, dtype, span)
    check_sorts(keys, "cuda", axis, given=gpukit.to_device(keys))


@pytest.mark.parametrize("shared_bytes", [60000, 2048], ids=["a slot for each bin", "a cache"])
def test_histograms(tunables, shared_bytes):
    tunables(counting_max_shared_bytes=shared_bytes)
    keys = draw_keys(np.random.default_rng(0), (2, 600), "int32", 700)
    for weights, addends in ((None, 1), (keys / 2, keys / 2)):
        histogram = counting.bincount(gpukit.to_device(keys), weights, 700, axis=1)
        assert_same(histogram, expected_histogram(keys, addends, 700, 1))
    for how, dtype in (("max", "float32"), ("argmin", "float64")):
        values = gpukit.to_device(keys.T.astype(dtype))
        assert gpukit.validate(counting.aggregate, gpukit.to_device(keys[0]), values, how)


def test_a_cache_that_is_claimed_and_then_only_read(tunables):
    tunables(counting_max_shared_bytes=2048)
    keys = draw_keys(np.random.default_rng(0), 1_200_000, "int16", 700)
    assert gpukit.validate(
        counting.aggregate, gpukit.to_device(keys), gpukit.to_device(keys), "min"
    )


@pytest.mark.parametrize("bins", [30, np.geomspace(1, 99, 30)], ids=["even", "with a guide"])
def test_tables_of_bins(bins):
    values = gpukit.to_device(np.random.default_rng(0).random(900) * 100)
    assert gpukit.validate(counting.histogram, values, bins)


def test_the_runs_of_a_prefix_sort(tunables):
    tunables(counting_min_prefix_sort_keys=1, counting_max_fused_sort_keys=0)
    keys = draw_keys(np.random.default_rng(0), 5000, "uint64", 2**64)
    assert_same(counting.sort(gpukit.to_device(keys)), np.sort(keys))


def test_an_exclusive_scan_of_several_blocks():
    offsets = counting.group([19000, 5, 19000], backend="cuda").offsets
    assert_same(offsets, np.searchsorted([5, 19000, 19000], np.arange(19002)))


def test_a_range_pass_with_several_slices(tunables):
    tunables(counting_min_keys_per_bin=1)
    check_uniques(draw_keys(np.random.default_rng(0), 66000, "int32", 40000), "cuda")
