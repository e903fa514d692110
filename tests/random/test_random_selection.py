"""Array parameters, permutations, shuffles and choices, against NumPy in values and in state."""

import math

import numpy as np
import pytest
import scipy.stats
from random_support import GeneratorPair, assert_same_bits
from support import LAYOUTS, increase, live_gpu_bytes, need_module, need_real_gpu

import gpukit
from gpukit.random import _self_check, default_rng
from gpukit.random._router import MIN_PARALLEL_SIZE


def check_placed(pair, place, method, *args, **kwargs):
    def placed(value):
        return place(value) if isinstance(value, np.ndarray) else value

    got = getattr(pair.ours, method)(
        *map(placed, args), **{k: placed(v) for k, v in kwargs.items()}
    )
    assert_same_bits(got, getattr(pair.numpys, method)(*args, **kwargs))
    pair.assert_in_step()
    return got


# ---- Array parameters ----


@pytest.mark.parametrize("dtype", ["?", "i2", "u8", "f2", "f4", ">f8"])
@pytest.mark.parametrize("method", ["uniform", "normal", "exponential"])
def test_array_parameters(random_backend, method, dtype):
    pair, rng = GeneratorPair(1, backend=random_backend), np.random.default_rng(0)
    for shapes in [[(9001,), ()], [(70, 1), (130,)], [(5, 1, 7), (5, 200, 1)]]:
        first, second = (np.asarray(9 * rng.random(shape)).astype(dtype) for shape in shapes)
        parameters = {"uniform": (first, second + 9), "normal": (first, second)}.get(
            method, [first]
        )
        pair.check(method, *parameters)
        pair.check(method, *parameters, (2, *np.broadcast_shapes(*shapes)))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_parameters_on_a_gpu_leave_the_result_on_the_generators_device(gpu, device):
    got = check_placed(GeneratorPair(device=device), gpukit.to_device, "normal", np.arange(9.0), 2)
    assert isinstance(got, np.ndarray if device == "cpu" else gpukit.DeviceArray)


def test_large_host_arrays_run_in_parallel(tunables):
    tunables(random_single_pass_draws=0)
    pair, means = GeneratorPair(), np.arange(4.0 * MIN_PARALLEL_SIZE)
    pair.check("normal", means)
    assert increase("random_tiles_written", lambda: pair.check("normal", means)) > 0


@pytest.mark.parametrize(
    ("method", "first", "bad", "error"),
    [
        ("normal", [0], -1, "scale < 0"),
        ("exponential", [], -0.0, "scale < 0"),
        ("uniform", [0], -1, "high - low < 0"),
        ("uniform", [0], math.nan, "exceeds valid bounds"),
    ],
)
def test_a_bad_array_parameter_loses_nothing(backend, place, method, first, bad, error):
    pair, values = GeneratorPair(backend=backend), np.append(np.ones(3000), bad)
    with pytest.raises((ValueError, OverflowError), match=error) as numpys:
        getattr(pair.numpys, method)(*first, values)
    given = place(values.copy())
    for out in (None, given):
        with pytest.raises(numpys.type, match=error):
            getattr(pair.ours, method)(*first, given, out=out)
    assert_same_bits(given, values)
    pair.assert_in_step()


def test_nans_and_infinities_in_array_parameters(backend):
    special = np.array([0, math.inf, math.nan])
    got, expected = (
        rng.normal(special[:, None], special, (9, 3, 3))
        for rng in (default_rng(1, backend=backend), np.random.default_rng(1))
    )
    np.testing.assert_array_equal(got, expected)


def test_parameters_that_only_numpy_can_convert(backend):
    pandas, values = need_module("pandas"), np.linspace(1, 2, MIN_PARALLEL_SIZE)
    pair = GeneratorPair(backend=backend)
    pair.check("normal", pandas.DataFrame({"a": values, "b": values > 1.5}))
    pair.check("exponential", pandas.Series(values, dtype=object))
    pair.check("normal", 10**20, values)


# ---- Permutations ----


@pytest.mark.parametrize("has_half", [False, True])
def test_permutations_across_powers_of_two(backend, tunables, has_half):
    tunables(random_serial_steps=2)
    for count in [1, 2, 3, 4, 5, 127, 128, 129, 130, 4095, 4096, 4097, 4098, 50_001]:
        pair = GeneratorPair(count, backend=backend)
        pair.check("random", int(has_half), np.float32)
        pair.check("permutation", count)


@pytest.mark.parametrize(("margin", "is_redrawn"), [(3, False), (0, True)])
def test_a_draw_that_only_seemed_sure(gpu, tunables, margin, is_redrawn):
    tunables(random_doubt_margin=margin)

    def permute():
        for seed in range(12):
            GeneratorPair(seed, backend="cuda").check("permutation", 2**16 + 1000 * seed)

    assert (increase("random_binades_redrawn", permute) > 0) == is_redrawn


def test_a_permutation_needs_32_bytes_an_item(gpu, tunables):
    count, pair = 400_000, GeneratorPair()
    out = gpukit.to_device(np.empty(count, np.int64))
    tunables(gpu_budget_bytes=live_gpu_bytes() + 32 * count)
    pair.check("permutation", count, out=out)


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "c16"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((999,), 0), ((70, 3), 0), ((4, 50, 3), -2), ((2, 9), 1)]
)
def test_arrays_along_an_axis(backend, place, shape, axis, dtype):
    pair = GeneratorPair(1, backend=backend)
    array = (np.random.default_rng(0).integers(0, 9, shape) ** 4).astype(dtype)
    got = check_placed(pair, place, "permutation", array, axis)
    assert isinstance(got, np.ndarray) == isinstance(place(array), np.ndarray)
    p = np.random.default_rng(0).dirichlet(np.ones(shape[axis]))
    check_placed(pair, place, "choice", array, (3, 40), p=p, axis=axis)
    check_placed(pair, place, "choice", array, 77, axis=axis)
    pair.check(
        "choice", array, (5, 2), axis=axis, out=place(np.take(array, np.ones((5, 2), int), axis))
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shuffle_in_any_layout(backend, place, layout):
    pair, expected = (
        GeneratorPair(1, backend=backend),
        np.arange(3.0 * MIN_PARALLEL_SIZE).reshape(3, -1),
    )
    given = place(LAYOUTS[layout](expected.copy()))
    assert pair.ours.shuffle(given, 1) is pair.numpys.shuffle(expected, 1)
    np.testing.assert_array_equal(gpukit.to_numpy(given), expected)
    pair.assert_in_step()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_shuffle_of_a_tensor(device):
    if device == "cuda":
        need_real_gpu()
    torch, pair, expected = need_module("torch"), GeneratorPair(), np.arange(40).reshape(20, 2)
    tensor = torch.tensor(expected, device=device)
    pair.ours.shuffle(tensor), pair.numpys.shuffle(expected)
    assert_same_bits(tensor, expected)


@pytest.mark.parametrize("shape", [(0,), (5, 0), (1,)])
def test_nothing_to_shuffle(gpu, shape):
    pair = GeneratorPair()
    pair.ours.shuffle(gpukit.to_device(np.ones(shape))), pair.numpys.shuffle(np.ones(shape))
    check_placed(pair, gpukit.to_device, "permutation", np.ones(shape))


def test_what_the_core_cannot_read_stays_with_numpy(backend):
    pair, count = GeneratorPair(backend=backend), MIN_PARALLEL_SIZE + 1
    for items in (list(range(count)), np.arange(count).astype(str), np.ma.arange(count), 0):
        got, expected = (rng.permutation(items) for rng in (pair.ours, pair.numpys))
        assert type(got) is type(expected)
        np.testing.assert_array_equal(got, expected, strict=True)
    pair.check("choice", count, count, replace=False)
    pair.check("choice", [1.5, 2.5], count)
    pair.check("choice", 3, count, p=np.ma.array([0.5, 0.25, 0.25], mask=[0, 1, 0]))
    got = pair.ours.choice([[1, 2, 3], [4, 5, 6]], axis=1, out=np.empty((2, 5), int))
    assert_same_bits(got, pair.numpys.choice([[1, 2, 3], [4, 5, 6]], 5, axis=1))
    lines = np.arange(2 * count).reshape(2, count) % count
    for rng, line in zip((pair.ours, pair.numpys), lines, strict=True):
        rng.shuffle(np.lib.stride_tricks.sliding_window_view(line, 2, writeable=True))
    assert_same_bits(*lines)


# ---- Choices ----


@pytest.mark.parametrize("count", [1, 2, 1000, 70_000])
def test_weighted_choices(random_backend, count):
    pair, rng = GeneratorPair(1, backend=random_backend), np.random.default_rng(count)
    skewed = rng.random(count) ** 40 * (rng.random(count) < 0.5) + (np.arange(count) == count // 2)
    for weights in (np.ones(count), skewed, skewed.astype(np.float32)):
        for size in (1, 9001):
            pair.check("choice", count, size, p=weights / weights.sum())


def test_where_selections_go(gpu):
    pair, p = GeneratorPair(device="cuda"), np.full(4, 0.25)
    assert isinstance(pair.check("permutation", 50_000), np.ndarray)
    assert isinstance(pair.check("choice", 4, 50_000, p=p), np.ndarray)
    for replace in (True, False):
        got = check_placed(pair, gpukit.to_device, "choice", 4, 3, replace, p=p)
        assert isinstance(got, gpukit.DeviceArray)
    labels = pair.ours.choice(list("abcd"), 5, p=gpukit.to_device(p))
    assert (labels == pair.numpys.choice(list("abcd"), 5, p=p)).all()
    out = gpukit.to_device(np.zeros((9, 2), int))
    assert pair.ours.choice(4, p=p, out=out) is out
    assert_same_bits(out, pair.numpys.choice(4, (9, 2), p=p))


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *[("choice", (3, 99, True, p)) for p in ([1, 1, 1], [2, -1, 0], [math.nan, 1, 0], [1, 0])],
        ("choice", (0, 99)),
        ("choice", (np.ones(3), 99, False)),
        ("choice", (3, -1)),
        ("permutation", (np.ones(3), 1)),
        ("permutation", (2.5,)),
    ],
)
def test_bad_selections_raise_what_numpy_raises(backend, place, method, arguments):
    pair = GeneratorPair(backend=backend)
    with pytest.raises((ValueError, IndexError)) as numpys:
        getattr(pair.numpys, method)(*arguments)
    with pytest.raises(numpys.type) as ours:
        getattr(pair.ours, method)(
            *(place(a) if isinstance(a, np.ndarray) else a for a in arguments)
        )
    assert str(ours.value) == str(numpys.value)
    pair.assert_in_step()


def test_numpy_selects_after_a_mismatch(monkeypatch):
    monkeypatch.setattr(_self_check, "cdf_of", lambda p: None)
    _self_check.selections_agree_with_numpy.cache_clear()
    with pytest.warns(RuntimeWarning, match="so NumPy draws it"):
        GeneratorPair().check("permutation", MIN_PARALLEL_SIZE)
    _self_check.selections_agree_with_numpy.cache_clear()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_pandas_and_scipy_get_numpys_results(request, device):
    if device == "cuda":
        request.getfixturevalue("gpu")
    pair, values = GeneratorPair(4, device=device), np.arange(2.0 * MIN_PARALLEL_SIZE)
    frame = need_module("pandas").DataFrame({"a": values})

    def results(rng):
        yield frame.sample(frac=1, random_state=rng)["a"]
        yield frame.sample(frac=1, replace=True, weights="a", random_state=rng)["a"]
        if device == "cpu":
            yield scipy.stats.norm(values).rvs(random_state=rng)
            yield scipy.stats.permutation_test(
                (values, values), lambda a, b: a[0] - b[0], n_resamples=3, rng=rng
            ).null_distribution

    for got, expected in zip(results(pair.ours), results(pair.numpys), strict=True):
        assert_same_bits(np.asarray(got), expected)


# ---- Scalars ----


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *[(name, ()) for name in ("random", "standard_normal", "standard_exponential")],
        *[("random", (None, np.float32)), ("standard_exponential", (None, np.float64, "inv"))],
        *[
            ("normal", ()),
            ("normal", (np.float64(3),)),
            ("uniform", (0.5,)),
            ("normal", (1, 2.5)),
            ("normal", (2**70, True)),
            ("uniform", (-0.0, 0)),
            ("exponential", (3,)),
        ],
        *[("integers", (n,)) for n in (1, 2, 1000, 2**32, 2**32 + 1, 2**63 - 1, 2**63)],
        *[("integers", (-(2**63), 2**63 - 1)), ("integers", (1, 6, None, np.int64, True))],
    ],
)
def test_scalars(method, arguments):
    pair = GeneratorPair(8)
    for _ in range(300):
        got, expected = (getattr(rng, method)(*arguments) for rng in (pair.ours, pair.numpys))
        assert (type(got), got) == (type(expected), expected)
    pair.assert_in_step()
