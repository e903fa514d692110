"""quantile and median."""

import math
from functools import partial

import numpy as np
import pytest
from counting_support import DTYPES, FLOATS, SEEDS, draw_any_keys, draw_floats
from support import LAYOUTS, assert_same, increase, live_gpu_bytes

import gpukit
from gpukit import counting

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


@pytest.fixture(params=["select", "sort"])
def algorithm(request, tunables):
    tunables(counting_min_select_keys=1 if request.param == "select" else 2**40)
    return request.param


def draw_values(rng, shape):
    """Integers stay where NumPy's differences of them do not wrap."""
    if rng.random() < 0.7:
        return draw_floats(rng, shape, rng.choice(FLOATS))
    keys = draw_any_keys(rng, shape)
    return keys.astype("uint8") if keys.dtype == bool else keys >> (keys.dtype.kind == "i")


@pytest.mark.usefixtures("algorithm")
@pytest.mark.parametrize("seed", SEEDS)
def test_any_values(counting_backend, put, seed):
    rng = np.random.default_rng(seed)
    values = draw_values(rng, rng.integers(1500, 9000))
    for method in rng.choice(METHODS, 2, replace=False).tolist():
        levels = np.r_[rng.random(rng.choice([1, 20])), 0, 1]
        got = counting.quantile(put(values), levels, method=method, backend=counting_backend)
        with np.errstate(all="ignore"):
            assert_same(got, np.quantile(values, levels, method=method))


@pytest.mark.parametrize("dtype", DTYPES[1:] + FLOATS)
@pytest.mark.parametrize("method", METHODS)
def test_dtypes_and_roundings_follow_numpy(backend, dtype, method):
    values = (np.random.default_rng(0).random((11, 30)) * 100).astype(dtype)
    for q in (0.33, 0.77, 1, [0, 1], [0.05, 0.25], np.float32([0.33, 0.96]), np.full((2, 2), 0.45)):
        got = counting.quantile(values, q, axis=0, method=method, backend=backend)
        assert_same(got, np.quantile(values, q, axis=0, method=method))
    for rows in (values, values[1:]):
        assert_same(counting.median(rows, axis=0, backend=backend), np.median(rows, axis=0))


@pytest.mark.usefixtures("algorithm")
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), (2, 1), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes(backend, place, axis, keepdims):
    values = np.random.default_rng(0).normal(size=(2, 2, 70))
    values[1, 0, 5] = np.nan if axis is not None else 0
    options = {"axis": axis, "keepdims": keepdims}
    assert_same(
        counting.median(place(values), **options, backend=backend), np.median(values, **options)
    )
    got = counting.quantile(place(values), [0.2, 0.9], **options, backend=backend)
    assert_same(got, np.quantile(values, [0.2, 0.9], **options))


@pytest.mark.usefixtures("algorithm")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_as_users_bring_them(backend, layout):
    values = np.random.default_rng(0).normal(size=(30, 20))
    assert counting.median(LAYOUTS[layout](values), backend=backend) == np.median(values)


@pytest.mark.usefixtures("algorithm")
@pytest.mark.parametrize(
    "values",
    [
        [7.5],
        [0.0, -0.0],
        [-np.nan, 1],
        [np.inf, 1, np.inf],
        [-np.inf, np.inf],
        [5e-324, 0],
        [True, False, True],
    ],
    ids=str,
)
def test_special_values(backend, values):
    values = np.tile(values, 100)
    with np.errstate(invalid="ignore"):
        assert_same(counting.median(values, backend=backend), np.median(values))
    assert gpukit.validate(counting.quantile, values, [0, 0.4, 1], backend=backend)
    assert gpukit.validate(counting.median, values, backend=backend)


def test_no_difference_wraps_and_no_mean_overflows(backend):
    for dtype in ("int8", "int64"):
        ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        got = counting.quantile(ends, 0.25, backend=backend)
        assert got == 0.75 * float(ends[0]) + 0.25 * float(ends[1])
        assert gpukit.validate(counting.quantile, ends, 0.25, backend=backend)
    assert counting.median([1.7e308, 1.7e308], backend=backend) == 1.7e308
    levels = [0, 0.25, 0.5, 1]
    for dtype in ("float16", "float32", "float64"):
        end = 1.5 * 2.0 ** (np.finfo(dtype).maxexp - 1)
        ends = np.array([-end, end], dtype)
        assert counting.quantile(ends, levels, backend=backend).tolist() == [-end, -end / 2, 0, end]
        assert gpukit.validate(counting.quantile, ends, levels, backend=backend)


@pytest.mark.parametrize("count", [1, 50, 3000])
def test_any_byte_but_zero_is_true(backend, count):
    for pair, middle in (([0, 255], 0.5), ([1, 255], 1.0)):
        mask = np.repeat(np.uint8(pair), count).view(bool)
        assert counting.quantile(mask, 0.5, backend=backend) == middle


def test_bfloat16(backend):
    values = draw_floats(np.random.default_rng(0), 501, "bfloat16", "normal")
    assert_same(
        counting.median(values, backend=backend),
        np.median(values.astype("f4")).astype(values.dtype),
    )
    for q in (0.3, [0.111, 0.9]):
        assert gpukit.validate(counting.quantile, values, q, backend=backend)


def test_one_level_of_a_numpy_array_is_a_scalar():
    assert type(counting.median([1, 2])) is np.float64
    assert type(counting.quantile(np.float32(3), 0.5)) is np.float32
    assert counting.quantile(np.ones((0, 3)), [0.5], axis=1).shape == (1, 0)
    assert counting.quantile([1], []).shape == (0,)


def test_a_flat_array_is_not_copied(gpu, tunables):
    values = np.random.default_rng(0).normal(size=100_000)
    given = gpukit.to_device(values)
    tunables(gpu_budget_bytes=live_gpu_bytes() + values.nbytes // 2)
    assert increase("counting_radix_selects", partial(counting.median, given)) == 1
    assert_same(counting.histogram(given, 50).hist, np.histogram(values, 50)[0])


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([[1], 50], {}, ValueError, r"range \[0, 1\], but has 50"),
        ([[1], [0.5, -0.1]], {}, ValueError, "but has -0.1"),
        ([[1], math.nan], {}, ValueError, "but has nan"),
        ([[1], "half"], {}, TypeError, "q must be real"),
        ([[1], 0.5], {"method": "hazen"}, ValueError, "method must be one of 'linear'"),
        ([[], 0.5], {}, ValueError, "no values"),
        ([[1j], 0.5], {}, TypeError, "a must have .* not complex128"),
        ([[1], 0.5], {"axis": 1}, ValueError, "axis 1 is out of bounds"),
        ([[1], 0.5], {"axis": (0, -1)}, ValueError, "axis must not repeat"),
    ],
)
def test_bad_arguments(arguments, options, error, message):
    with pytest.raises(error, match=message):
        counting.quantile(*arguments, **options)
