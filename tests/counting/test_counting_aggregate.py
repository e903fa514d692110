"""aggregate."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from counting_support import (
    DTYPES,
    FLOATS,
    PATTERNS,
    SEEDS,
    draw_any_values,
    draw_floats,
    draw_keys,
    dtype_named,
    exact_sums,
    exact_total,
    nearest_float,
)
from support import LAYOUTS, assert_same, increase

import gpukit
from gpukit import counting, reference

STATISTICS = ["sum", "mean", "var", "min", "max", "argmin", "argmax"]


def by_numpy(keys, values, how, groups, fill):
    """NumPy's function on each group."""
    dtype = getattr(np, how)(np.ones(1, values.dtype)).dtype
    result = np.full((groups, *values.shape[1:]), -1 if "arg" in how else fill, dtype)
    for key in np.unique(keys).tolist():
        members = np.flatnonzero(keys == key)
        found = getattr(np, how)(values[members], axis=0)
        result[int(key)] = members[found] if "arg" in how else found
    return result


def draw_groups(rng, seed):
    shape = [(int(rng.integers(1, 12000)),), (200, 3), (400, 2, 7), (9, 1100)][seed % 4]
    groups = int(2 ** rng.uniform(0, 9 if seed % 4 == 0 else 6))
    dtype = rng.choice(["int64", "uint16", "int32"])
    keys = draw_keys(rng, shape[0], dtype, groups, 0, rng.choice(list(PATTERNS)))
    return keys, draw_any_values(rng, shape), groups + 2


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("how", ["min", "max", "argmin", "argmax"])
def test_extremes(counting_backend, put, how, seed):
    keys, values, groups = draw_groups(np.random.default_rng([seed, len(how)]), seed)
    options = {"num_groups": groups, "fill_value": 1, "backend": counting_backend}
    with np.errstate(invalid="ignore"):
        expected = by_numpy(keys, values, how, groups, 1)
        assert_same(counting.aggregate(put(keys), put(values), how, **options), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_sums_are_correctly_rounded_or_wrap(counting_backend, put, seed):
    keys, values, groups = draw_groups(np.random.default_rng(seed), seed)
    got = counting.aggregate(put(keys), put(values), num_groups=groups, backend=counting_backend)
    if values.dtype.kind != "f":
        assert_same(got, by_numpy(keys, values, "sum", groups, 0))
        return
    columns = values.reshape(len(keys), -1).T
    for column in {0, len(columns) // 2, len(columns) - 1}:
        expected = exact_sums(keys, columns[column], groups, values.dtype)
        assert_same(gpukit.to_numpy(got).reshape(groups, -1)[:, column], expected)


@pytest.mark.parametrize("dtype", [*FLOATS, "bfloat16"])
@pytest.mark.parametrize("pattern", ["normal", "wide", "special", "any bits"])
def test_sums_and_means_of_each_float(backend, dtype, pattern):
    rng = np.random.default_rng(0)
    keys, values = np.arange(900) % 300, draw_floats(rng, 900, dtype, pattern)
    totals = [exact_total(values[key::300]) for key in range(300)]
    for how, count in (("sum", 1), ("mean", 3)):
        got = counting.aggregate(keys, values, how, backend=backend)
        expected = np.array([nearest_float(total / count, dtype) for total in totals])
        assert got.dtype == dtype_named(dtype)
        assert_same(np.isnan(got), np.isnan(expected))
        finite = ~np.isnan(got)
        bits = [array[finite].view(f"i{got.itemsize}").astype(int) for array in (got, expected)]
        assert abs(bits[0] - bits[1]).max() <= (how == "mean")  # A mean is rounded twice.


@pytest.mark.parametrize("dtype", DTYPES + FLOATS)
@pytest.mark.parametrize("how", STATISTICS)
def test_dtypes_and_values_follow_numpy(backend, dtype, how):
    rng = np.random.default_rng(0)
    keys, values = rng.integers(1, 9, 60), rng.integers(0, 12, 60).astype(dtype)
    got = counting.aggregate(keys, values, how, fill_value=1, backend=backend)
    expected = by_numpy(keys, values, how, 9, 1)
    assert got.dtype == expected.dtype
    tolerance = 4 * np.finfo(got.dtype).eps if how in ("mean", "var") else 0
    np.testing.assert_allclose(got, expected, tolerance)
    assert gpukit.validate(counting.aggregate, keys, values, how, fill_value=1, backend=backend)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("how", ["mean", "var"])
def test_the_same_bits_everywhere_and_in_any_order(counting_backend, put, threads, how, seed):
    rng = np.random.default_rng(seed)
    keys, values, _ = draw_groups(rng, seed)
    order = rng.permutation(len(keys))
    got = counting.aggregate(put(keys[order]), put(values[order]), how, backend=counting_backend)
    threads(1)
    assert (
        gpukit.to_numpy(got).tobytes()
        == counting.aggregate(keys, values, how, backend="cpu").tobytes()
    )


def test_a_variance_survives_an_offset_and_is_zero_for_equal_values(backend):
    noise = np.random.default_rng(0).integers(-1000, 1000, 999)
    values = np.stack([noise / 64 + 1e12, np.full(999, 0.1), np.full(999, 1.7e308)], 1)
    keys = np.zeros(999, int)
    assert_same(counting.aggregate(keys, values, "mean", backend=backend)[0, 1:], values[0, 1:])
    variances = counting.aggregate(keys, values, "var", backend=backend)[0]
    assert variances.tolist() == [pytest.approx(noise.var() / 64**2, rel=1e-9), 0, 0]


def test_the_mean_of_huge_integers_does_not_wrap(backend):
    for values in (np.uint64([2**64 - 1] * 3), np.int64([-(2**63), -(2**63), 5])):
        got = counting.aggregate([0, 0, 0], values, "mean", backend=backend)
        assert got.tolist() == [float(Fraction(sum(values.tolist()), 3))]


def test_the_first_of_a_tie_and_the_first_nan(backend):
    keys, values = [0, 0, 0, 1, 1, 1], [0.0, -0.0, 0.0, np.inf, -np.nan, np.nan]
    for how in ("argmin", "argmax"):
        assert counting.aggregate(keys, values, how, backend=backend).tolist() == [0, 4]


def test_a_member_at_the_end_of_its_dtype_is_not_taken_for_an_empty_group(backend):
    for how, value in [("max", np.int8(-128)), ("min", np.uint64(2**64 - 1)), ("max", -np.inf)]:
        got = counting.aggregate([1], np.array([value]), how, fill_value=7, backend=backend)
        assert got.tolist() == [7, value]


@pytest.mark.parametrize("how", STATISTICS)
def test_nothing_to_aggregate(backend, how):
    run = partial(counting.aggregate, how=how, fill_value=3, backend=backend)
    assert run([], []).shape == (0,)
    assert run([], np.ones((0, 2)), num_groups=1).tolist() == [[-1 if "arg" in how else 3] * 2]
    assert run([0, 4], np.ones((2, 0))).shape == (5, 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_as_users_bring_them(backend, layout):
    rng = np.random.default_rng(0)
    keys, values = rng.integers(0, 5, 40), rng.normal(size=(40, 3))
    got = counting.aggregate(
        LAYOUTS[layout](np.c_[keys, keys])[:, 0], LAYOUTS[layout](values), "min", backend=backend
    )
    assert_same(got, by_numpy(keys, values, "min", 5, 0))


@pytest.mark.parametrize("groups", [None, 2])
def test_any_byte_but_zero_is_true(backend, groups):
    mask = np.uint8([255, 0, 7, 1]).view(bool)
    for how, expected in (("sum", [0, 3]), ("max", [False, True]), ("argmax", [1, 0])):
        assert (
            counting.aggregate(mask, mask, how, num_groups=groups, backend=backend).tolist()
            == expected
        )


@pytest.mark.parametrize(("dtype", "groups"), [("int8", 200), ("int64", 70)])
def test_rows_in_the_order_of_their_keys(gpu, tunables, dtype, groups):
    tunables(counting_min_sorted_values=0)
    rng = np.random.default_rng(0)
    keys, values = rng.integers(0, 70, 900, dtype), rng.integers(-99, 99, (900, 65)) / 4

    def check(how):
        got = counting.aggregate(
            gpukit.to_device(keys), gpukit.to_device(values), how, num_groups=groups
        )
        assert_same(got, by_numpy(keys, values, how, groups, 0))

    for how in ("sum", "argmax"):
        assert increase("counting_sorted_aggregations", partial(check, how)) == 1
    keys[5] = -3
    with pytest.raises(ValueError, match="one is -3"):
        check("sum")


@pytest.mark.parametrize("module", [counting, reference.counting], ids=["core", "reference"])
@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([[0.0], [1]], {}, TypeError, "keys must have an integer or bool dtype"),
        ([[[0]], [1]], {}, ValueError, "keys must be 1-D"),
        (
            [[0, 1], [1]],
            {},
            ValueError,
            r"first axis of 2, the number of keys, but have shape \(1,\)",
        ),
        ([[0], 1], {}, ValueError, "first axis of 1"),
        ([[0], [1j]], {}, TypeError, "values must have .* not complex128"),
        ([[0], [1], "std"], {}, ValueError, "how must be one of 'sum'"),
        ([[0], [1]], {"fill_value": math.nan}, ValueError, "must fit the result's dtype, int64"),
        ([[0], np.uint8([1]), "max"], {"fill_value": -1}, ValueError, "dtype, uint8, but is -1"),
        ([[0], np.float16([1])], {"fill_value": 1e10}, ValueError, "dtype, float16, but is 1"),
        ([[0], np.array([1], "M8[s]")], {}, TypeError, "pass its .view"),
        ([[0], [1.0]], {"fill_value": "x"}, TypeError, "fill_value must be a real number"),
        ([[0], [1]], {"num_groups": -1}, ValueError, "num_groups must be at least 0"),
        ([[0], [1]], {"num_groups": 0}, ValueError, "below num_groups, which is 0"),
        ([[0, -2], [1, 1]], {}, ValueError, "must not be negative, but .* -2"),
    ],
)
def test_bad_arguments(module, arguments, options, error, message):
    with pytest.raises(error, match=message):
        module.aggregate(*arguments, **options)


@pytest.mark.parametrize("how", STATISTICS)
@pytest.mark.parametrize(
    ("dtype", "key", "groups"), [("int8", -1, 300), ("int64", 2**40, 5), ("uint8", 5, 5)]
)
def test_a_key_out_of_range(backend, how, dtype, key, groups):
    for values in (np.ones(3), np.ones((3, 2)), np.ones((3, 0))):
        with pytest.raises(ValueError, match=f"but one is {key}$"):
            counting.aggregate(
                np.array([1, key, 0], dtype), values, how, num_groups=groups, backend=backend
            )


def test_validate_survives_sums_that_overflow_on_the_way(backend):
    huge = [1e308, 1e308, -1e308]
    assert gpukit.validate(counting.bincount, [0, 0, 0], huge, backend=backend)
    assert gpukit.validate(counting.aggregate, [0, 0, 0], huge, backend=backend)
    assert gpukit.validate(counting.median, huge[:2], backend=backend)
    for how in ("mean", "var"):
        assert gpukit.validate(counting.aggregate, [0, 0], huge[:2], how, backend=backend)


def test_too_many_groups(backend):
    with pytest.raises(MemoryError, match=f"greatest key, {2**45}"):
        counting.aggregate([2**45], [1.0], backend=backend)
    for groups in (2**50, 2**63 - 1):
        with pytest.raises(MemoryError):
            counting.aggregate([1], np.ones((1, 10**4)), num_groups=groups, backend=backend)
