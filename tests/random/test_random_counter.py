"""CounterGenerator's bits on every back end, and its arguments."""

import copy
import hashlib
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from counter_support import draw_parameters
from random_support import INTEGER_DTYPES, assert_same_bits
from stream_support import waits_of
from support import LAYOUTS, live_gpu_bytes, need_module, need_real_gpu

import gpukit
from gpukit import reference
from gpukit.random import CounterGenerator
from gpukit.random._laws import METHODS

INTEGER_METHODS = ("integers", "poisson", "binomial")
INF, NAN = math.inf, math.nan


def options_of(method):
    return [{}] if method in INTEGER_METHODS else [{}, {"dtype": np.float32}]


def check(backend, method, *parameters, place=lambda array: array, **options):
    placed = [place(each) if isinstance(each, np.ndarray) else each for each in parameters]
    got = getattr(CounterGenerator(5, backend=backend), method)(*placed, **options)
    expected = getattr(reference.random.CounterGenerator(5), method)(*parameters, **options)
    assert_same_bits(got, expected)
    return gpukit.to_numpy(got)


# ---- Values ----

# These values are part of the interface. They must never change.
PINNED = {
    "random": "648cff2acb7973a7",
    "uniform": "f3c3f91261f70b85",
    "integers": "f32b41eef46f3a29",
    "standard_normal": "7e57994eda730008",
    "normal": "16249637e4f9033d",
    "lognormal": "5911cd1256faba18",
    "standard_exponential": "e7c715980fb75e61",
    "exponential": "1ecae32cb5862d67",
    "standard_gamma": "1ca475eb473df6e3",
    "gamma": "79bbf1ebe5563381",
    "beta": "aad412c4418d7a4d",
    "chisquare": "08edcb22cbdb1c9a",
    "standard_t": "b3f387062e029d74",
    "poisson": "ef7c7c074eede316",
    "binomial": "d38b6ce4e3c6fc71",
}


def fingerprint(method, backend):
    """Its parameters are made by exact arithmetic, and cover every branch."""
    rng, steps, digest = (
        CounterGenerator(2026, backend=backend),
        np.arange(1, 2001),
        hashlib.sha256(),
    )
    wide, narrow = steps**3 / 2**20, steps[::-1] / 2048
    parameters = {
        **dict.fromkeys(["uniform", "normal", "lognormal", "gamma", "beta"], (narrow / 1024, wide)),
        **dict.fromkeys(["random", "standard_normal", "standard_exponential"], ()),
        "uniform": (-narrow, wide),
        "integers": (-steps, steps**5),
        "beta": (4 * narrow, wide),
        "binomial": (steps**2 // 100, narrow),
    }.get(method, (wide,))
    for options in 2 * options_of(method):
        values = getattr(rng, method)(*parameters, size=(2, 2000), **options)
        digest.update(values.astype(values.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.parametrize("method", METHODS)
def test_pinned_values(random_backend, method):
    assert fingerprint(method, random_backend) == PINNED[method]


@pytest.mark.parametrize("method", METHODS)
def test_the_reference_has_the_same_bits(random_backend, method):
    rng = np.random.default_rng(list(method.encode()))
    for options in options_of(method):
        check(random_backend, method, *draw_parameters(rng, method, (7003,)), size=7003, **options)
        for size in (1, 2, 3, 5, 1031):
            numbers = [each.item() for each in draw_parameters(rng, method, (1,))]
            check(random_backend, method, *numbers, size=size, **options)


@pytest.mark.parametrize("method", ["normal", "gamma", "poisson", "integers"])
def test_an_element_depends_on_nothing_beside_it(backend, method):
    rng = np.random.default_rng(1)
    parameters, others = (draw_parameters(rng, method, (600,)) for _ in range(2))
    is_kept = rng.random(600) < 0.3
    mixed = [
        np.where(is_kept, *pair)[:500].reshape(20, 25)
        for pair in zip(parameters, others, strict=True)
    ]
    first, second = CounterGenerator(1, backend=backend), CounterGenerator(1, backend=backend)
    first.random(3), second.beta(1, 2, 999)
    whole, part = getattr(first, method)(*parameters), getattr(second, method)(*mixed).ravel()
    assert_same_bits(part[is_kept[:500]], whole[:500][is_kept[:500]])


EDGES = np.array([0, 5e-324, 1e-300, 1e-17, 1 - 2**-53, 1, 2, 10, 1e17, 1e300, 1.7e308, INF, NAN])


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        *[(name, (EDGES[:, None], EDGES)) for name in ("normal", "lognormal", "gamma")],
        *[(name, (EDGES[1:],)) for name in ("exponential", "chisquare", "standard_t")],
        ("lognormal", (np.linspace(-760, -700, 13), 1)),
        ("beta", (EDGES[1:, None], EDGES[1:])),
        ("poisson", (np.append(EDGES[:9], 9.223372006484771e18),)),
        ("binomial", (np.array([0, 1, 20, 2**53 + 1, 2**63 - 1])[:, None], EDGES[:6])),
    ],
)
def test_every_valid_parameter_ends(backend, method, parameters):
    for options in options_of(method):
        size = (20, *np.broadcast_shapes(*map(np.shape, parameters)))
        check(backend, method, *parameters, size=size, **options)


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_integers_of_every_dtype(backend, dtype):
    low, top = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    check(backend, "integers", low, top + 1, size=99, dtype=dtype)
    check(backend, "integers", np.array([low, top], dtype), top, dtype=dtype, endpoint=True)
    assert set(check(backend, "integers", top - 1, top + 1, size=99, dtype=dtype)) == {top - 1, top}


def test_no_integers_from_an_empty_range():
    assert CounterGenerator(5).integers(0, size=0).shape == (0,)


def test_flushing_subnormal_numbers_to_zero_changes_nothing():
    torch, expected = need_module("torch"), CounterGenerator(5).gamma(0.005, size=10**5)
    torch.set_flush_denormal(True)
    try:
        got = CounterGenerator(5, backend="cpu").gamma(0.005, size=10**5)
        assert np.float64(1e-308) / 4 == 0  # The thread's mode is restored.
    finally:
        torch.set_flush_denormal(False)
    assert_same_bits(got, expected)


def test_uniform_never_reaches_high(backend):
    assert set(check(backend, "uniform", 1, 1 + 2**-22, size=999, dtype="f4")) == {1, 1 + 2**-23}


# ---- Arguments and results ----


@pytest.mark.parametrize("seed", range(8))
def test_broadcasting(random_backend, seed):
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(1, 7, rng.integers(1, 7)))
    shapes = [np.where(rng.random(len(size)) < 0.5, size, 1)[rng.integers(2) :] for _ in range(2)]
    parameters = [(9 * rng.random(shape)).astype(rng.choice(list("?bHiqefd"))) for shape in shapes]
    for method in ("normal", "gamma"):
        got = check(random_backend, method, *map(np.asarray, parameters), size=size)
        full = [np.broadcast_to(each, size) for each in parameters]
        assert_same_bits(check(random_backend, method, *full), got)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(backend, place, layout):
    means = LAYOUTS[layout](np.arange(60.0).reshape(6, 10))
    expected, out = check(backend, "normal", means, place=place), place(LAYOUTS[layout](0 * means))
    assert CounterGenerator(5, backend=backend).normal(means, out=out) is out
    np.testing.assert_array_equal(gpukit.to_numpy(out), expected)


def test_broadcast_parameters_are_never_expanded(gpu, tunables):
    rows, out = (
        np.broadcast_to(np.arange(1000.0), (500, 1000)),
        gpukit.to_device(np.ones((500, 1000))),
    )
    tunables(gpu_budget_bytes=live_gpu_bytes() + out.nbytes // 4)
    for rng in (CounterGenerator(5), gpukit.random.default_rng(5)):
        assert gpukit.validate(rng.normal, rows, np.ones((500, 1)))
        rng.normal(rows, np.ones((500, 1)), out=out)


def test_out_may_overlap_a_parameter(backend):
    whole = np.arange(2000.0)
    expected = CounterGenerator(5).normal(whole[:-7])
    assert_same_bits(
        CounterGenerator(5, backend=backend).normal(whole[:-7], out=whole[7:]), expected
    )


def test_out_sets_the_dtype():
    for method, out in (("standard_normal", np.empty(9, "f4")), ("random", np.empty(9, ">f8"))):
        getattr(CounterGenerator(5), method)(out=out)
        assert (out == check(None, method, size=9, dtype=out.dtype.newbyteorder("="))).all()
    assert CounterGenerator(5).integers(9, out=np.empty(9, "u1")).max() < 9


@pytest.mark.parametrize("method", METHODS)
def test_shapes_and_types_are_numpys(method):
    rng = np.random.default_rng(0)
    for shape, size in [((), None), ((), ()), ((), 0), ((3,), None), ((0,), None), ((1,), (2, 3))]:
        parameters = draw_parameters(rng, method, shape)
        got, expected = (
            getattr(g, method)(*parameters, size=size) for g in (CounterGenerator(), rng)
        )
        assert type(got) is type(expected) or size == ()
        assert (np.shape(got), np.result_type(got)) == (
            np.shape(expected),
            np.result_type(expected),
        )


def test_where_results_go(gpu):
    means, on_gpu = np.ones(3), CounterGenerator(1, device="cuda")
    assert isinstance(CounterGenerator(1).poisson(gpukit.to_device(means)), gpukit.DeviceArray)
    assert isinstance(on_gpu.poisson(means), gpukit.DeviceArray)
    assert isinstance(on_gpu.poisson(1.0, 3), gpukit.DeviceArray)
    assert isinstance(on_gpu.poisson(1.0), int)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_results_have_the_kind_of_gpu_parameters(library):
    need_real_gpu()
    module, means = need_module(library), np.arange(999, dtype=np.float32)
    given = module.asarray(means, **({"device": "cuda"} if library == "torch" else {}))
    got = CounterGenerator(5).gamma(means, given)
    assert type(got) is type(given)
    assert_same_bits(got, CounterGenerator(5).gamma(means, means))


BAD = [
    *[("normal", (0, -1.0)), ("normal", (0, -0.0)), ("lognormal", (0, -1)), ("exponential", (-1,))],
    *[("gamma", (-1, 1)), ("gamma", (1, -INF)), ("standard_gamma", (-1,)), ("chisquare", (0,))],
    *[("beta", (0, 1)), ("beta", (1, -1)), ("standard_t", (0,))],
    *[("poisson", (-1,)), ("poisson", (NAN,)), ("poisson", (1e19,)), ("poisson", (INF,))],
    *[("binomial", (-1, 0.5)), ("binomial", (5, 1.5)), ("binomial", (5, NAN))],
    *[
        ("uniform", (1, 0)),
        ("uniform", (0, INF)),
        ("uniform", (NAN, 1)),
        ("uniform", (-1e308, 1e308)),
    ],
    *[("integers", (5, 5)), ("integers", (0, 2**63 + 1))],
]


@pytest.mark.parametrize(("method", "parameters"), BAD)
def test_bad_parameters_raise_what_numpy_raises(backend, place, method, parameters):
    with pytest.raises((ValueError, OverflowError)) as numpys:
        getattr(np.random.default_rng(), method)(*parameters)
    rng, out = (
        CounterGenerator(5, backend=backend),
        np.ones(700, int if method in INTEGER_METHODS else float),
    )
    valid = {"binomial": (5, 0.5), "uniform": (0, 1), "integers": (0, 9)}.get(method, (1, 1))
    arrays = [
        np.full(700, good, np.array(bad).dtype)
        for good, bad in zip(valid, parameters, strict=False)
    ]
    for array, bad in zip(arrays, parameters, strict=True):
        array[600] = bad
    out, arrays = place(out), [place(array) for array in arrays]
    for arguments, options in [(parameters, {}), (arrays, {}), (arrays, {"out": out})]:
        with pytest.raises(numpys.type) as ours:
            getattr(rng, method)(*arguments, **options)
        assert str(ours.value) == str(numpys.value)
    assert (gpukit.to_numpy(out) == 1).all()
    assert rng.random() == CounterGenerator(5).random()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: rng.normal(np.ones(3), size=2), ValueError, "broadcast"),
        (lambda rng: rng.normal(np.ones((2, 3)), size=3), ValueError, "must broadcast to size"),
        (lambda rng: rng.normal(1j), TypeError, "loc must be real"),
        (lambda rng: rng.normal("1"), TypeError, "loc must be real"),
        (lambda rng: rng.normal(np.ma.array([1], mask=True)), ValueError, "masked"),
        (lambda rng: rng.binomial([1.5], 0.5), TypeError, "n must be integers"),
        (lambda rng: rng.binomial(2**63, 0.5), OverflowError, "n is out of bounds"),
        (lambda rng: rng.integers(-1, 5, dtype="u1"), ValueError, "low is out of bounds for uint8"),
        (lambda rng: rng.integers(5, 4, endpoint=True), ValueError, "low > high"),
        (lambda rng: rng.integers(5, dtype=float), TypeError, "an integer or bool dtype"),
        (lambda rng: rng.uniform(3e38, 6e38, dtype="f4"), OverflowError, "exceeds valid bounds"),
        (lambda rng: rng.random(dtype="f2"), TypeError, "float32 or float64, not float16"),
        (lambda rng: rng.random(-1), ValueError, "size must be at least 0"),
        (lambda rng: rng.random(2.5), TypeError, "size"),
        (lambda rng: rng.random((2**40, 2**40)), ValueError, "too big"),
        (lambda rng: rng.random((2**62,) * 20), ValueError, "too big"),
        (lambda rng: rng.random((1,) * 65), ValueError, "65 axes, but at most 64"),
        (lambda rng: rng.poisson(out=np.ones(3)), TypeError, "out has dtype float64"),
        (lambda rng: CounterGenerator(-1), ValueError, "seed"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(CounterGenerator(5))


def test_a_gpu_never_waits(gpu):
    rng, means = CounterGenerator(5), gpukit.to_device(np.arange(-1.0, 99))
    out = gpukit.to_device(np.zeros(100))
    with gpukit.asynchronous():
        rng.normal(means, out=out)
        assert waits_of(lambda: rng.normal(means, out=out)) == (0, 0, 0)
        assert waits_of(lambda: rng.beta(1, 2, out=out)) == (0, 0, 0)
    with pytest.raises(ValueError, match="lam < 0"), gpukit.asynchronous():
        rng.poisson(means)


# ---- The generator ----


def test_copies_carry_on_and_seeds_start_again():
    for rng in (CounterGenerator(), CounterGenerator([1, 2]).spawn(2)[1]):
        first = rng.random(3)
        assert_same_bits(CounterGenerator(rng.seed).random(3), first)
        stored = pickle.dumps(rng)
        assert b"gpukit.random._" not in stored
        twins = [pickle.loads(stored), copy.deepcopy(rng), rng]
        assert len({(twin.normal(), twin.spawn(1)[0].normal()) for twin in twins}) == 1


def test_a_seed_is_a_snapshot():
    rng = CounterGenerator(given := [1, 2]).spawn(1)[0]
    given[0], child = 9, rng.spawn(1)[0]
    assert CounterGenerator(rng.seed).spawn(1)[0].random() == child.random()
    assert CounterGenerator(rng.seed).random() == rng.random()


def test_threads_take_a_call_each(backend):
    shared, alone = CounterGenerator(5, backend=backend), CounterGenerator(5)
    with ThreadPoolExecutor(4) as pool:
        drawn = {values[0] for values in pool.map(partial(shared.poisson, 1e12), [999] * 20)}
    assert drawn == {alone.poisson(1e12) for _ in range(20)}
