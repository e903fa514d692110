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


@pytest.mark.parametrize("bins", [500, 20000], ids=["a slot for each bin", "slots by sampling"])
def test_histograms(bins):
    keys = draw_keys(np.random.default_rng(0), (2, 600), "int32", bins)
    for weights, addends in ((None, 1), (keys / 2, keys / 2)):
        for given in (keys, gpukit.to_device(keys)):  # The second takes the fused sums.
            histogram = counting.bincount(given, weights, bins, axis=1, backend="cuda")
            assert_same(histogram, expected_histogram(keys, addends, bins, 1))


def test_an_exclusive_scan_of_several_blocks():
    offsets = counting.group([19000, 5, 19000], backend="cuda").offsets
    assert_same(offsets, np.searchsorted([5, 19000, 19000], np.arange(19002)))


def test_a_range_pass_with_several_slices(tunables):
    tunables(counting_min_keys_per_bin=1)
    check_uniques(draw_keys(np.random.default_rng(0), 66000, "int32", 40000), "cuda")
