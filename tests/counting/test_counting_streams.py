"""Keys that are on the GPU already: the paths that spare the host a wait, and graphs."""

from functools import partial

import numpy as np
import pytest
from counting_support import (
    DTYPES,
    PATTERNS,
    SEEDS,
    check_sorts,
    check_uniques,
    draw_any_keys,
    draw_floats,
    draw_keys,
    exact_sums,
    expected_histogram,
)
from stream_support import Array, Graph, waits_of
from support import assert_same, increase

import gpukit
from gpukit import counting

pytestmark = pytest.mark.usefixtures("gpu")


def keys_below(span, shape=2000, dtype="int32", seed=0):
    return draw_keys(np.random.default_rng(seed), shape, dtype, span)


def check_groups(groups, keys, count):
    assert_same(groups.order, np.argsort(keys, stable=True))
    assert_same(groups.offsets, np.searchsorted(np.sort(keys).astype(int), np.arange(count + 1)))


# ---- The fused sort ----


@pytest.fixture(params=["cooperative", "enumeration"])
def fused_method(request, tunables):
    tunables(counting_max_enumeration_keys=10000 if request.param == "enumeration" else 0)
    return request.param


@pytest.mark.usefixtures("fused_method")
@pytest.mark.parametrize("seed", SEEDS)
def test_any_keys(seed):
    rng = np.random.default_rng(seed)
    for size in (int(2 ** rng.uniform(0, 10)), rng.integers(1025, 5000)):
        keys = draw_any_keys(rng, size)
        check_sorts(keys, "cuda", descending=bool(rng.integers(2)), given=gpukit.to_device(keys))
        check_uniques(keys, "cuda", gpukit.to_device(keys))


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_both_extremes_of_the_dtype(fused_method, dtype):
    limits = np.iinfo(dtype)
    keys = np.random.default_rng(0).integers(limits.min, limits.max, 1100, dtype, endpoint=True)
    keys[[0, -1]] = limits.max, limits.min
    check = partial(check_sorts, keys, "cuda", given=gpukit.to_device(keys))
    assert increase("counting_enumeration_sorts", check) == 2 * (fused_method == "enumeration")


def test_an_enumeration_sort_of_several_tiles():
    keys = keys_below(300, 4200)
    assert_same(counting.argsort(gpukit.to_device(keys)), np.argsort(keys, stable=True))


@pytest.mark.parametrize("span", [1, 4096, 4097])
@pytest.mark.parametrize("low", [-77, 2**40 + 4000])
def test_ranges_on_both_sides_of_the_counting_sort(tunables, span, low):
    tunables(counting_max_enumeration_keys=0)
    keys = draw_keys(np.random.default_rng(0), 2500, "int64", span, low)
    keys[[0, -1]] = low + span - 1, low
    assert_same(counting.sort(gpukit.to_device(keys), descending=True), np.sort(keys)[::-1])


@pytest.mark.parametrize("pattern", PATTERNS)
def test_segments_of_several_tiles(tunables, pattern):
    tunables(counting_min_segment_keys=4608)
    keys = draw_keys(np.random.default_rng(0), 9001, "int32", 2**13, -100, pattern)
    check_sorts(keys, "cuda", given=gpukit.to_device(keys))


@pytest.mark.parametrize(
    ("function", "most"),
    [(counting.sort, 300), (counting.group, 200), (counting.unique_inverse, 100)],
)
def test_the_fused_sort_has_limits_in_keys_and_in_bytes(tunables, function, most):
    tunables(counting_max_fused_sort_keys=300, counting_max_fused_sort_bytes=1600)
    for size, fused in ((most, 1), (most + 1, 0)):
        keys = gpukit.to_device(keys_below(50, size))
        assert increase("counting_fused_sorts", partial(function, keys)) == fused


@pytest.mark.usefixtures("fused_method")
@pytest.mark.parametrize(
    ("dtype", "span", "groups"),
    [("uint8", 256, 1000), ("int16", 700, None), ("int64", 3000, 3000), ("int32", 1, None)],
)
def test_groups(dtype, span, groups):
    keys = keys_below(span, dtype=dtype)
    grouped = counting.group(gpukit.to_device(keys), groups)
    check_groups(grouped, keys, groups or keys.max() + 1)


def test_runs_of_more_tiles_than_the_host_scans(tunables):
    tunables(counting_max_mapped_tiles=1)
    check_uniques(keys_below(5000), "cuda")


# ---- bincount on the guess that minlength is enough ----


@pytest.mark.parametrize(
    ("shape", "dtype", "span", "minlength"),
    [
        (3000, "int32", 1, 1),
        (3000, "int32", 200, 200),
        (3000, "int32", 200, 199),
        (3000, "int8", 128, 300),
        (3000, "uint8", 256, 256),
        (3000, "uint64", 3000, 5),
        (300, "int64", 9000, 20000),
        ((3, 500), "int16", 50, 60),
        ((3, 500), "int8", 100, 200),
        ((3, 500), "int16", 50, 40),
    ],
)
def test_a_guess_may_be_right_or_wrong(shape, dtype, span, minlength):
    keys = keys_below(span, shape, dtype)
    bins = max(minlength, int(keys.max()) + 1)

    def check(weights, addends):
        histogram = counting.bincount(gpukit.to_device(keys), weights, minlength, axis=-1)
        assert_same(histogram, expected_histogram(keys, addends, bins, keys.ndim - 1))

    for weights, addends in ((None, 1), (gpukit.to_device(keys / 4), keys / 4)):
        right = increase("counting_speculative_histograms", partial(check, weights, addends))
        assert right == (span <= minlength)


@pytest.mark.parametrize("shape", [40000, (70, 600)])
@pytest.mark.parametrize("bins", [3, 500, 9000])
def test_fused_sums_have_the_bits_of_the_cpus(shape, bins):
    keys = keys_below(bins, shape)
    rng = np.random.default_rng(0)
    weights = np.ldexp(rng.normal(size=shape), rng.integers(-70, 70, shape))
    expected = counting.bincount(keys, weights, axis=-1, backend="cpu")

    def check():
        assert_same(counting.bincount(gpukit.to_device(keys), weights, axis=-1), expected)

    assert increase("counting_fused_histograms", check) == 1


def test_a_guess_whose_counts_are_incomplete(tunables):
    """The range pass's sample misses the one key that needs a second slice of shared memory."""
    tunables(counting_min_keys_per_bin=1)
    keys = keys_below(50, 66000)
    keys[1] = 40000
    counts = counting.bincount(gpukit.to_device(keys), minlength=50000)
    assert_same(counts, np.bincount(keys, minlength=50000))


@pytest.mark.parametrize("dtype", ["int8", "int64"])
@pytest.mark.parametrize("weights", [None, np.ones(2000)])
def test_a_guess_still_refuses_negative_keys(dtype, weights):
    keys = keys_below(50, dtype=dtype)
    keys[77] = -3
    with pytest.raises(ValueError, match="the least is -3"):
        counting.bincount(gpukit.to_device(keys), weights, 64)


# ---- Waits ----


@pytest.mark.parametrize(
    ("call", "early_waits"),
    [
        (counting.sort, 0),
        (counting.argsort, 0),
        (partial(counting.group, num_groups=100), 0),
        (counting.group, 1),
        (counting.bincount, 1),
        (partial(counting.bincount, minlength=100), 1),
        (lambda keys: counting.bincount(keys, keys, 100), 1),
        (counting.unique_counts, 1),
        (counting.unique_inverse, 1),
        (lambda keys: counting.aggregate(keys, keys, "var", num_groups=100), 0),
        (lambda keys: counting.aggregate(keys, keys), 1),
    ],
)
def test_a_call_waits_early_only_for_the_length_of_its_result(call, early_waits):
    keys = Array(keys_below(100))
    assert waits_of(partial(call, keys)) == (early_waits, 1, 0)


@pytest.mark.parametrize("shape", [100, 6200, (2, 1100)])
@pytest.mark.parametrize("function", [counting.sort, counting.argsort])
def test_a_deferred_sort_never_waits(function, shape):
    keys = keys_below(999, shape, "int16")
    given = Array(keys)
    with gpukit.asynchronous():
        assert waits_of(partial(function, given)) == (0, 0, 0)
        result = function(given)
    assert_same(result.memory, getattr(np, function.__name__)(keys, stable=True))


def test_a_deferred_sort_of_many_keys_or_of_bools_waits_for_their_range(tunables):
    tunables(counting_max_fused_sort_keys=1999)
    for keys in (Array(keys_below(9)), Array(keys_below(2, 1500, "bool"))):
        with gpukit.asynchronous():
            assert waits_of(partial(counting.sort, keys)) == (1, 0, 0)


@pytest.mark.usefixtures("fused_method")
@pytest.mark.parametrize(("key", "message"), [(-2, "least is -2"), (100, "greatest is 100")])
def test_a_deferred_group_reports_a_bad_key_at_the_end_of_its_block(key, message):
    keys = keys_below(100)
    keys[5] = key
    given, waits = Array(keys), []
    with pytest.raises(ValueError, match=message), gpukit.asynchronous():
        waits.append(waits_of(partial(counting.group, given, 100)))
    assert waits == [(0, 0, 0)]
    with pytest.raises(ValueError, match=message):
        counting.group(given, 100)


def test_a_deferred_aggregate_reports_a_bad_key_at_the_end_of_its_block():
    given, waits = Array(keys_below(100)), []
    with pytest.raises(ValueError, match="which is 99, but one is 99"), gpukit.asynchronous():
        waits.append(waits_of(partial(counting.aggregate, given, given, "max", num_groups=99)))
    assert waits == [(0, 0, 0)]


@pytest.mark.parametrize("edges", [[0, 2, 1, 3], [0, np.nan, 3], [5, 1]])
def test_edges_on_the_gpu_are_checked_there(edges):
    values, edges, waits = Array(keys_below(4)), Array(np.array(edges)), []
    with pytest.raises(ValueError, match="must increase monotonically"), gpukit.asynchronous():
        waits.append(waits_of(partial(counting.histogram, values, edges)))
    assert waits == [(0, 0, 0)]


# ---- Graphs ----


def test_captured_sums_suit_each_replays_exponents():
    keys, rng = keys_below(9), np.random.default_rng(0)
    given, values = Array(keys), Array(np.ones(keys.size))
    with Graph() as graph:
        with graph.capture():
            sums = counting.aggregate(given, values, num_groups=9)
        for pattern in ("wide", "sparse", "special", "normal"):
            values.assign(drawn := draw_floats(rng, keys.size, "float64", pattern))
            graph.replay()
            assert_same(sums.memory, exact_sums(keys, drawn, 9))


@pytest.mark.parametrize("shape", [2000, 6200, (2, 1100)])
def test_a_captured_sort_of_any_size_suits_each_replays_range(tunables, shape):
    tunables(counting_max_fused_sort_keys=1000)
    given = Array(keys_below(5, shape))
    with Graph() as graph:
        with graph.capture():
            ordered, order = counting.sort(given), counting.argsort(given)
        for span in (50, 2**32, 3):
            given.assign(keys := keys_below(span, shape))
            graph.replay()
            assert_same(ordered.memory, np.sort(keys))
            assert_same(order.memory, np.argsort(keys, stable=True))


def test_group_can_be_captured_if_it_has_num_groups():
    given = Array(keys_below(5))
    with Graph() as graph:
        with graph.capture():
            with pytest.raises(gpukit.BackendError, match="since it waits for the GPU"):
                counting.group(given)
            order, offsets = counting.group(given, 300)
        for span in (300, 7):
            given.assign(keys := keys_below(span))
            graph.replay()
            check_groups(counting.Groups(order.memory, offsets.memory), keys, 300)
