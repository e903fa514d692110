"""bincount and group."""

import math

import numpy as np
import pytest
from counting_support import DTYPES, PATTERNS, SEEDS, draw_floats, draw_keys, expected_histogram
from support import assert_same, need_module, run_python

import gpukit
from gpukit import counting, reference


def draw_nonnegative_keys(rng, shape, max_bits):
    dtype = np.dtype(rng.choice(DTYPES))
    limit = 2 if dtype.kind == "b" else min(np.iinfo(dtype).max + 1, 2**max_bits)
    span = int(limit ** rng.uniform(0.2, 1))
    low = (limit - span) * int(rng.integers(2))
    return draw_keys(rng, shape, dtype, span, low, rng.choice(list(PATTERNS)))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_keys(counting_backend, seed):
    rng = np.random.default_rng(seed)
    for size in (rng.integers(1, 100), rng.integers(100, 30000)):
        keys = draw_nonnegative_keys(rng, size, 17)
        minlength = int(rng.choice([0, 1, 300]))
        counts = np.bincount(keys.astype(np.int64), minlength=minlength)
        assert_same(counting.bincount(keys, minlength=minlength, backend=counting_backend), counts)
        weights = rng.integers(-(2**30), 2**30, size) / 8
        sums = np.bincount(keys.astype(np.int64), weights, minlength)
        assert_same(counting.bincount(keys, weights, minlength, backend=counting_backend), sums)
        order, offsets = counting.group(
            keys, len(counts) if minlength else None, backend=counting_backend
        )
        assert_same(order, np.argsort(keys, stable=True))
        assert_same(offsets, np.searchsorted(np.sort(keys), np.arange(len(counts) + 1)))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_rows(counting_backend, seed):
    rng = np.random.default_rng(seed)
    for longest, max_bits in ((5, 5), (10, 10), (15, 14)):
        length = int(2 ** rng.uniform(longest - 5, longest))
        axis = int(rng.integers(3))
        shape = np.roll([length, rng.integers(1, 3), rng.integers(1, 3 + 5000 // length)], axis)
        keys = draw_nonnegative_keys(rng, shape, max_bits)
        bins = max(int(keys.max()) + 1, 5)
        options = {"minlength": 5, "axis": axis - 3 * (seed % 2), "backend": counting_backend}
        assert_same(counting.bincount(keys, **options), expected_histogram(keys, 1, bins, axis))
        weights = rng.integers(-1000, 1000, shape) / 4
        assert_same(
            counting.bincount(keys, weights, **options),
            expected_histogram(keys, weights, bins, axis),
        )


def test_rows_longer_than_any_tile(backend):
    keys = draw_keys(np.random.default_rng(0), (3, 2**17 + 1001), "uint16", 3000)
    assert_same(
        counting.bincount(keys, axis=1, backend=backend), expected_histogram(keys, 1, 3000, 1)
    )


def test_known_answers(counting_backend):
    assert_same(
        counting.bincount(np.arange(65536), backend=counting_backend), np.ones(65536, np.int64)
    )
    one_key = counting.bincount([36830], minlength=65536, backend=counting_backend)
    assert_same(one_key, (np.arange(65536) == 36830).astype(np.int64))
    assert_same(
        counting.bincount(np.uint64([2, 2, 0]), backend=counting_backend), np.array([1, 0, 2])
    )
    assert_same(
        counting.bincount(np.full(70000, 1), backend=counting_backend), np.array([0, 70000])
    )


def test_no_keys(backend):
    assert_same(counting.bincount([], minlength=2, backend=backend), np.zeros(2, np.int64))
    assert_same(counting.bincount([], [], 2, backend=backend), np.zeros(2))
    assert_same(counting.bincount([], backend=backend), np.zeros(0, np.int64))
    empty = np.zeros((3, 0), np.int8)
    assert_same(counting.bincount(empty, None, 2, axis=1, backend=backend), np.zeros((3, 2), int))
    assert_same(counting.bincount(empty, None, 2, axis=0, backend=backend), np.zeros((2, 0), int))
    for groups, offsets in ((None, [0]), (0, [0]), (2, [0, 0, 0])):
        grouped = counting.group([], groups, backend=backend)
        assert_same(grouped.order, np.zeros(0, np.int64))
        assert_same(grouped.offsets, np.array(offsets))


def test_many_groups(backend):
    keys = draw_keys(np.random.default_rng(0), 3000, "int32", 50000, 20000)
    offsets = counting.group(keys, 100000, backend=backend).offsets
    assert_same(offsets, np.searchsorted(np.sort(keys), np.arange(100001)))


def hard_weights(rng, keys):
    """Bins of very different scales, down to subnormal, each with a wide spread and both signs."""
    scales = np.linspace(-1080, 940, keys.max() + 1).astype(int)
    return np.ldexp(rng.normal(size=keys.shape), scales[keys] + rng.integers(0, 70, keys.shape))


def test_sums_are_correctly_rounded(counting_backend, put):
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 40, 5000)
    for weights in (hard_weights(rng, keys), draw_floats(rng, keys.size, "float64", "wide")):
        got = counting.bincount(put(keys), put(weights), backend=counting_backend)
        assert_same(got, np.array([math.fsum(weights[keys == key]) for key in range(40)]))


@pytest.mark.parametrize(
    "weights",
    [
        [1e19, -1e19, 1],
        [1e16, -1e16] + [1e-3] * 100_000,
        [1e300, 1e-300, -1e300],
        [1, 2**-53],
        [1, 2**-53, 2**-1000],
        [1 + 2**-52, 2**-53, -(2**-1000)],
        [-1, -(2**-53), -(2**-1074)],
        [1, -(2**-54), -(2**-900)],
        [2**-1022, -(2**-1074)],
    ],
    ids=lambda weights: str(weights[:3]),
)
def test_small_weights_survive_large_ones_and_decide_ties(counting_backend, put, weights):
    keys = put(np.zeros(len(weights), np.int8))
    got = counting.bincount(keys, put(np.array(weights, float)), backend=counting_backend)
    assert_same(got, np.array([math.fsum(weights)]))


@pytest.mark.parametrize("missed", [1e-200, 1e200, math.nan, -math.inf])
def test_a_weight_that_the_sample_misses(counting_backend, put, missed):
    keys, weights = np.arange(9000) % 3, np.ones(9000)
    keys[1], weights[1] = 3, missed
    got = counting.bincount(put(keys), put(weights), backend=counting_backend)
    assert_same(got, np.array([3000, 2999, 3000, missed]))


@pytest.mark.parametrize("weights", [None, [0.5, 2.0]])
def test_empty_bins_take_no_memory(weights):
    script = f"""
        import resource, gpukit
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert gpukit.counting.bincount([3, 10**8], {weights}, backend="cpu")[-1] > 0
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_python(script).stdout) < 100_000  # In KiB.


def test_idle_threads_take_no_accumulators():
    script = """
        import resource, numpy as np, gpukit
        gpukit.set_num_threads(8)
        keys = np.append(np.arange(2**18) // 2, 2**27 - 1)
        weights = np.append(np.ones(keys.size - 2), [1e-300, 1e300])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert gpukit.counting.bincount(keys, weights, backend="cpu")[0] == 2
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_python(script).stdout) < 200_000  # In KiB.


@pytest.mark.parametrize("pattern", ["uniform", "skewed", "few values"])
@pytest.mark.parametrize("bins", [3, 30000])
def test_sums_have_the_same_bits_everywhere_and_in_any_order(
    counting_backend, threads, bins, pattern
):
    rng = np.random.default_rng(0)
    keys = draw_keys(rng, 40000, "int32", bins, 0, pattern)
    weights = hard_weights(rng, keys)
    order = rng.permutation(keys.size)
    got = counting.bincount(keys[order], weights[order], backend=counting_backend)
    threads(1)
    assert got.tobytes() == counting.bincount(keys, weights, backend="cpu").tobytes()


@pytest.mark.parametrize("sign", [1, -1])
def test_sums_carry_through_every_limb(counting_backend, sign):
    weights = np.full(70000, sign * np.nextafter(2, 0))
    got = counting.bincount(np.zeros(weights.size, np.uint8), weights, backend=counting_backend)
    assert_same(got, np.array([math.fsum(weights)]))


def test_weights_that_are_not_finite(counting_backend):
    inf, nan, most, least = math.inf, math.nan, np.finfo(float).max, 5e-324
    cases = [
        ([1, inf, inf], inf),
        ([-inf, most], -inf),
        ([inf, -inf, -inf], nan),
        ([nan, inf], nan),
        ([2, -nan], nan),
        ([most, most], inf),
        ([most, most, -most], most),
        ([least, least, 0], 2 * least),
        ([-0.0], 0.0),
        ([], 0.0),
        ([1.5, -1.5], 0.0),
    ]
    keys = [key for key, (weights, _) in enumerate(cases) for _ in weights]
    weights = [weight for weights, _ in cases for weight in weights]
    got = counting.bincount(keys, weights, backend=counting_backend)
    assert got.tobytes() == np.array([total for _, total in cases]).tobytes()


@pytest.mark.parametrize("dtype", [*DTYPES, "float32", "longdouble", ">f8"])
def test_dtypes_of_weights(backend, dtype):
    weights = np.random.default_rng(0).integers(-(2**63), 2**63, 300).astype(dtype)
    got = counting.bincount(np.arange(300), weights, backend=backend)
    assert_same(got, weights.astype(np.float64))


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_every_16_bit_float_as_a_weight(backend, name):
    dtype = np.float16 if name == "float16" else need_module("ml_dtypes").bfloat16
    weights = np.arange(65536, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        expected = weights.astype(np.float64)
    assert_same(counting.bincount(np.arange(65536), weights, backend=backend), expected)


def test_validate_allows_sums_their_bound_and_no_more(backend, monkeypatch):
    rng = np.random.default_rng(0)
    keys, weights = rng.integers(0, 4, 5000), rng.normal(size=5000)
    weights[np.flatnonzero(keys == 3)[0]] = math.nan
    report = gpukit.validate(counting.bincount, keys, weights, backend=backend)
    assert report.ok
    assert 0 < report.max_error < 1e-11

    plain = np.bincount
    monkeypatch.setattr(np, "bincount", lambda *args: plain(*args) * (1 + 1e-7))
    report = gpukit.validate(counting.bincount, keys, weights, backend=backend)
    assert "(3 of 4 differ)" in report.difference


@pytest.mark.parametrize("seed", range(6))
def test_references(seed):
    rng = np.random.default_rng(seed)
    keys = draw_nonnegative_keys(rng, (4, 50), 10)
    for axis in (None, 0, -1):
        for function in (counting.sort, counting.argsort):
            assert gpukit.validate(function, keys, axis=axis, descending=seed % 2)
    assert gpukit.validate(counting.bincount, keys, axis=seed % 2, minlength=3)
    assert gpukit.validate(counting.bincount, keys, rng.random(keys.shape), axis=seed % 2)
    for function in (counting.unique_counts, counting.unique_inverse, counting.group):
        assert gpukit.validate(function, keys[0])
        assert gpukit.validate(function, [])
    assert_same(reference.counting.group([2, 0], 4).offsets, np.array([0, 1, 1, 2, 2]))
