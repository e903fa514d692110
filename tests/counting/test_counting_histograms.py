"""histogram, histogram2d and histogramdd."""

import math

import numpy as np
import pytest
from counting_support import DTYPES, FLOATS, SEEDS, draw_any_values, draw_floats, exact_sums
from support import LAYOUTS, assert_same

import gpukit
from gpukit import counting


def assert_all_same(got, expected):
    for part, wanted in zip(got, expected, strict=True):
        (assert_all_same if isinstance(part, list) else assert_same)(part, wanted)


def draw_edges(rng):
    count = int(2 ** rng.uniform(1, 11))
    edges = [
        np.linspace(-3, 3, count),
        np.sort(rng.normal(size=count)),
        np.sort(rng.normal(size=count).round(1)),
        np.geomspace(1e-30, 1e30, count),
        np.r_[-np.inf, np.linspace(-1, 1, count), np.inf],
        np.r_[-1e300, np.sinh(np.linspace(-9, 9, count)), 1e300],
        np.arange(count) - count // 2,
    ][rng.integers(7)]
    with np.errstate(over="ignore"):
        return edges.astype(rng.choice([edges.dtype.name, "float32"]))


def near_edges(rng, edges, dtype, count=3000):
    """Values on the edges and beside them, among others of all kinds."""
    with np.errstate(over="ignore", invalid="ignore"):
        on = rng.choice(edges, count).astype(dtype)
        if on.dtype.kind != "f":
            return on + rng.integers(-1, 2, count).astype(dtype)
        beside = np.nextafter(on, rng.choice([-np.inf, np.inf], count).astype(dtype))
    return np.choose(rng.integers(3, size=count), [on, beside, draw_floats(rng, count, dtype)])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "uint32", "int64"])
def test_any_edges(counting_backend, put, dtype, seed):
    rng = np.random.default_rng([seed, len(dtype), np.dtype(dtype).itemsize])
    values = near_edges(rng, edges := draw_edges(rng), dtype)
    got = counting.histogram(
        put(values), put(edges) if seed % 2 else edges, backend=counting_backend
    )
    with np.errstate(invalid="ignore"):
        assert_all_same(got, np.histogram(values, edges))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_even_bins(counting_backend, put, dtype, seed):
    rng = np.random.default_rng([seed, np.dtype(dtype).itemsize])
    limits = [(-1, 2), (0.1, 0.7), (np.float32(-2.5), np.float32(300)), (1000, 1001.5)][seed % 4]
    limits = np.array(limits) if seed // 4 == 1 else limits  # Then they do not yield to float32.
    bins = int(2 ** rng.uniform(0, 12))
    values = near_edges(rng, np.linspace(*limits, bins + 1), dtype)
    with np.errstate(invalid="ignore"):
        for density in (False, True):
            got = counting.histogram(put(values), bins, limits, density, backend=counting_backend)
            assert_all_same(got, np.histogram(values, bins, limits, density))


@pytest.mark.parametrize("dtype", DTYPES[1:] + FLOATS)
def test_the_range_of_the_values(backend, place, dtype):
    rng = np.random.default_rng(0)
    for values in (rng.normal(60, 9, (20, 30)), np.full(9, 3), np.zeros(0)):
        values = values.astype(dtype)
        assert_all_same(
            counting.histogram(place(values), 7, backend=backend), np.histogram(values, 7)
        )


def test_data_with_two_decimals(counting_backend, put):
    values = np.arange(101) / 100
    got = counting.histogram(put(values), 100, (0, 1), backend=counting_backend)
    assert_all_same(got, np.histogram(values, 100, (0, 1)))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_integers_that_float64_would_round(backend, place, dtype):
    start = 1_700_000_000_000_000_003 * (5 if dtype == "uint64" else -1)
    values = np.array([start + offset for offset in range(-3000, 33000, 7)], dtype)
    edges = np.array([start, start + 1, start + 8, start + 20000], dtype)
    for arguments in ((edges,), (edges.astype(float),), (5, (start, start + 30001)), (3,)):
        got = counting.histogram(place(values), *arguments, backend=backend)
        assert_all_same(got, np.histogram(values, *arguments))


def test_bfloat16_is_binned_as_float32(backend):
    values = draw_floats(np.random.default_rng(0), 500, "bfloat16", "normal")
    assert_all_same(counting.histogram(values, backend=backend), np.histogram(values.astype("f4")))


@pytest.mark.parametrize("seed", SEEDS)
def test_weights_are_summed_exactly(counting_backend, put, seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=4000), draw_any_values(rng, 4000)
    got = counting.histogram(
        put(values), 9, (-2, 2), weights=put(weights), backend=counting_backend
    )
    inside = abs(values) < 2
    keys = np.digitize(values[inside], np.linspace(-2, 2, 10)) - 1
    if weights.dtype.kind == "f":
        assert_same(got.hist, exact_sums(keys, weights[inside], 9, weights.dtype))
    else:
        expected = np.zeros(9, weights.dtype)
        np.add.at(expected, keys, weights[inside])
        assert_same(got.hist, expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_points(counting_backend, put, seed):
    rng = np.random.default_rng(seed)
    axes = int(rng.integers(1, 5))
    points = rng.normal(size=(3000, axes)).round(1).astype(rng.choice(["f4", "f8", "i2"]))
    bins = [[int(rng.integers(1, 14)), [-2, -0.5, 0, 0.1, 1]][rng.integers(2)] for _ in range(axes)]
    limits = [[None, (-1, 1.5)][rng.integers(2)] for _ in range(axes)]
    weights = [None, rng.integers(-9, 99, 3000) / 4][seed // 2 % 2]
    expected = np.histogramdd(points, bins, limits, seed % 2, weights)
    for sample in (put(points), np.asfortranarray(points), [put(column) for column in points.T]):
        got = counting.histogramdd(
            sample, bins, limits, seed % 2, weights, backend=counting_backend
        )
        assert_all_same(got, expected)


@pytest.mark.parametrize(
    "bins", [4, [3, 5], [0, 1, 5], [2, [0, 0.5, 4]], np.array([[0, 1], [1, 9]])]
)
def test_the_forms_of_bins_in_two_dimensions(backend, place, bins):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 5, 300, "int16"), rng.random(300, "float32") * 4
    got = counting.histogram2d(place(x), place(y), bins, backend=backend)
    assert_all_same(got, np.histogram2d(x, y, bins))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_as_users_bring_them(backend, layout):
    values, weights = np.random.default_rng(0).integers(0, 99, (2, 20, 3)) / 8
    edges, moved = np.array([0, 3, 4, 9.5]), LAYOUTS[layout]
    got = counting.histogram(
        moved(values), moved(np.c_[edges, edges])[:, 0], weights=weights, backend=backend
    )
    assert_all_same(got, np.histogram(values, edges, weights=weights))
    assert_all_same(
        counting.histogramdd(moved(values), 3, backend=backend), np.histogramdd(values, 3)
    )


def test_changing_the_edges_that_came_back_spoils_no_later_call(backend):
    counting.histogram([1.0], 2, (0, 2), backend=backend).bin_edges[:] = 0
    assert_all_same(
        counting.histogram([1.0], 2, (0, 2), backend=backend), np.histogram([1.0], 2, (0, 2))
    )


@pytest.mark.parametrize("density", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_validate(backend, place, density, dtype):
    x, y, weights = (9 * np.random.default_rng(0).random((3, 500))).astype(dtype)
    options = {"density": density, "weights": place(weights), "backend": backend}
    assert gpukit.validate(counting.histogram, place(x), [0, 1, 3, 8], **options)
    assert gpukit.validate(counting.histogram2d, place(x), place(y), **options)
    assert gpukit.validate(counting.histogramdd, [place(x), place(y)], 3, **options)


@pytest.mark.parametrize(
    ("bins", "weights", "expected"),
    [
        ([0, 1, 2], [math.nan, 1, 1], [math.nan, 2]),
        (np.array([0, 1, 2], ">f8"), np.longdouble([1, 2, 3]), [1, 5]),
        ([0, 1, 2], [False, True, True], [False, True]),
        (2, np.full(3, 2**30, np.int32), [2**30, -(2**31)]),
    ],
)
def test_weights_that_numpy_mishandles(backend, bins, weights, expected):
    arguments = ([0.5, 1.5, 1.5], bins, None, False, weights)
    np.testing.assert_array_equal(counting.histogram(*arguments, backend=backend).hist, expected)
    assert gpukit.validate(counting.histogram, *arguments, backend=backend)


@pytest.mark.parametrize("dtype", ["float16", "uint8"])
def test_a_density_survives_sums_that_its_weights_cannot_hold(backend, dtype):
    arguments = (np.arange(4000) % 4 // 3, 2, (0, 1), True, np.full(4000, 200, dtype))
    assert counting.histogram(*arguments, backend=backend).hist.tolist() == [1.5, 0.5]
    assert gpukit.validate(counting.histogram, *arguments, backend=backend)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("histogram", [[1], [0, 2, 1]], ValueError, "increase monotonically, but 1 follows 2"),
        ("histogram", [[1], [0, math.nan]], ValueError, "increase monotonically, but nan"),
        ("histogram", [[1], [0]], ValueError, "two edges or more"),
        ("histogram", [[1], 0], ValueError, "bins must be positive"),
        ("histogram", [[1], 2.5], TypeError, "bins must be an integer"),
        ("histogram", [[1], "auto"], TypeError, "pass numpy.histogram_bin_edges"),
        ("histogram", [[1], 2**31], ValueError, "too many bins"),
        ("histogram", [np.float32([1]), 999, (1, 1.00001)], ValueError, "Too many bins"),
        ("histogram", [[1], 2, (0, math.inf)], ValueError, r"range \[0, inf\] is not finite"),
        ("histogram", [[1], 2, (-1e308, 1e308)], ValueError, "too wide|Too many"),
        ("histogram", [[1], 2, (1, 0)], ValueError, "max must be larger than min"),
        ("histogram", [[1], 2, np.longdouble([0, 1])], TypeError, "range must have .* 64 bits"),
        ("histogram", [[1], 2, 5], ValueError, "range must be a pair"),
        ("histogram", [[1, math.nan]], ValueError, "not finite: pass range="),
        ("histogram", [[1j]], TypeError, "a must have .* not complex128"),
        (
            "histogram",
            [[1], 2, None, False, [1, 2]],
            ValueError,
            "weights must have the same shape",
        ),
        ("histogram2d", [[1], [1, 2]], ValueError, "x and y must have the same length"),
        ("histogram2d", [[1], [1], 2**16], ValueError, "too many bins"),
        ("histogramdd", [[[1], [1, 2]]], ValueError, "of one length"),
        ("histogramdd", [np.ones((2, 17))], ValueError, "from 1 to 16 dimensions, not 17"),
        ("histogramdd", [np.ones((2, 2)), [3]], ValueError, "each of the 2 dimensions, not 1"),
        ("histogramdd", [np.ones((2, 2, 2))], ValueError, "a row for each point"),
    ],
)
def test_bad_arguments(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(counting, name)(*arguments)


def test_sixteen_dimensions(backend, place):
    points = np.random.default_rng(0).integers(0, 2, (50, 16))
    edges = [[0, 1, 2]] * 3 + [[0, axis] for axis in range(1, 14)]
    got = counting.histogramdd([place(column) for column in points.T], edges, backend=backend)
    assert_same(gpukit.to_numpy(got.hist).reshape(2, 2, 2), np.histogramdd(points[:, :3], 2)[0])
