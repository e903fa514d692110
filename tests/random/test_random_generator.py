"""What a generator does besides its values: `out=`, devices, errors, copies and the self-check."""

import copy
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
from random_support import CALLS, TILE, GeneratorPair, assert_same_bits
from support import (
    LAYOUTS,
    InterfaceArray,
    increase,
    live_gpu_bytes,
    mirror_on_gpu,
    need_module,
    need_real_gpu,
)

import gpukit
from gpukit.random import Generator, Xorwow, _router, _self_check, _streams, default_rng

SHAPE = (3, 2 * TILE + 1)
WITH_NUMPY_OUT = ["random-f4", "standard_normal-f8", "standard_exponential-f8"]


def zeros_for(name, shape=SHAPE):
    method, arguments = CALLS[name]
    return np.zeros_like(getattr(np.random.default_rng(), method)(**arguments, size=shape))


@pytest.fixture(params=["host", "gpu"])
def place(request):
    """Puts a NumPy view where `out` is to be."""
    if request.param == "host":
        return lambda view: view
    request.getfixturevalue("gpu")
    return mirror_on_gpu


# ---- out= ----


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["normal", "i1"])
def test_out_in_any_layout(backend, place, layout, name):
    out = place(LAYOUTS[layout](zeros_for(name)))
    method, arguments = CALLS[name]
    assert getattr(default_rng(1, backend=backend), method)(**arguments, out=out) is out
    expected = getattr(np.random.default_rng(1), method)(**arguments, size=SHAPE)
    np.testing.assert_array_equal(gpukit.to_numpy(out), expected)


@pytest.mark.parametrize("start", [0, 1, 3, 127])
@pytest.mark.parametrize("name", [*WITH_NUMPY_OUT, "uniform", "i1", "u2", "bool", "i8-1000"])
def test_nothing_beside_out_is_written(backend, name, start):
    size = 3 * TILE + 77
    whole = zeros_for(name, start + size + 200)
    out = whole[start : start + size]
    if backend == "cuda":
        whole = gpukit.to_device(whole)
        address = whole.__cuda_array_interface__["data"][0] + start * out.itemsize
        out = InterfaceArray(whole, shape=(size,), data=(address, False))
    GeneratorPair(2, backend=backend).call(name, size, out=out)
    assert not np.delete(gpukit.to_numpy(whole), slice(start, start + size)).any()


@pytest.mark.parametrize("shape", [(3, 4), SHAPE])
@pytest.mark.parametrize("name", WITH_NUMPY_OUT)
@pytest.mark.parametrize("named", [True, False])
def test_fortran_order_is_filled_as_numpy_does(backend, place, name, shape, named):
    method, arguments = CALLS[name]
    expected = np.asfortranarray(zeros_for(name, shape))
    out = place(expected.copy(order="F"))
    getattr(default_rng(4, backend=backend if named else None), method)(**arguments, out=out)
    getattr(np.random.default_rng(4), method)(**arguments, out=expected)
    assert_same_bits(out, expected)


@pytest.mark.parametrize("layout", ["strided", "reversed", "big-endian", "unaligned"])
def test_layouts_that_numpy_refuses(backend, place, layout):
    pair, out = GeneratorPair(backend=backend), LAYOUTS[layout](np.zeros(SHAPE))
    for rng, given in (pair.numpys, out), (pair.ours, place(out)):
        with pytest.raises(ValueError, match="contiguous"):
            rng.standard_normal(out=given)
    pair.assert_in_step()


@pytest.mark.parametrize("scale", [1.0, np.ones(SHAPE[1])])
def test_a_bad_out_loses_nothing(backend, scale):
    pair, read_only = GeneratorPair(backend=backend), np.zeros(SHAPE)
    read_only.flags.writeable = False
    for out, error, message in [
        (np.zeros(SHAPE, np.float32), TypeError, "out has dtype float32"),
        (np.zeros(SHAPE[1:]), ValueError, "out has shape"),
        (read_only, ValueError, "read-only"),
        ([0.0], TypeError, "out must be a writable array"),
    ]:
        with pytest.raises(error, match=message):
            pair.ours.exponential(scale, SHAPE, out=out)
        assert not np.any(out)
    pair.assert_in_step()


def test_out_may_be_a_parameter(backend, place):
    means = np.arange(3.0 * TILE)
    out = place(means.copy())
    default_rng(3, backend=backend).normal(out, out=out)
    assert_same_bits(out, np.random.default_rng(3).normal(means))


@pytest.mark.large
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_out_of_another_library(library):
    need_real_gpu()
    out = need_module(library).from_dlpack(gpukit.to_device(np.zeros((1000, 999))))
    assert GeneratorPair(1).call("normal", (1000, 999), out=out) is out
    default_rng(1).random(out=out.T)
    assert_same_bits(out, np.random.default_rng(1).random((1000, 999)))


# ---- Devices ----


@pytest.mark.parametrize("size", [0, 1, (), (2, 0), 3 * TILE])
def test_arrays_of_any_size_are_on_the_device(gpu, size):
    pair = GeneratorPair(device="cuda")
    for name in CALLS:
        assert isinstance(pair.call(name, size), gpukit.DeviceArray)


def test_what_numpy_draws_for_a_gpu_generator(gpu):
    pair = GeneratorPair(device="cuda")
    assert type(pair.check("normal")) is float
    assert type(pair.check("integers", 5)) is np.int64
    assert isinstance(pair.check("normal", [1, 2], 3), gpukit.DeviceArray)
    assert isinstance(pair.check("integers", [[1], [2]], 9, (2, 5)), gpukit.DeviceArray)
    for call in [
        ("choice", 50, 20),
        ("choice", 2, 20, True, [0.3, 0.7]),
        ("multivariate_normal", [0, 1], np.eye(2), 4),
        ("permutation", 9),
        ("gamma", 2.0, 1.0, 5),
    ]:
        assert type(pair.check(*call)) is np.ndarray
    assert pair.ours.bytes(11) == pair.numpys.bytes(11)
    scales = np.array([1.0, 2.0])
    assert_same_bits(
        pair.ours.exponential(gpukit.to_device(scales)), pair.numpys.exponential(scales)
    )


def test_a_second_gpu(gpu):
    if len(gpukit.info().gpus) < 2:
        pytest.skip("needs two GPUs")
    for options in {"device": "cuda:1"}, {"device": "cuda", "backend": "cuda:1"}:
        assert GeneratorPair(**options).call("normal", 3 * TILE).device == "cuda:1"
        assert Xorwow(1, 2, **options).raw(3).device == "cuda:1"


def test_no_gpu_memory_is_kept(gpu):
    before, rng = live_gpu_bytes(), default_rng(0, device="cuda")
    for method, arguments in CALLS.values():
        getattr(rng, method)(**arguments, size=3 * TILE)
    Xorwow(1, 3, device="cuda").uniform(999)
    assert live_gpu_bytes() == before


def test_a_host_result_may_be_larger_than_the_gpu(gpu, tunables):
    tunables(gpu_budget_bytes=live_gpu_bytes() + 100_000, output_min_chunk_bytes=1)
    GeneratorPair(backend="cuda").call("normal", 100 * TILE)


def test_a_missing_gpu_is_an_error_only_when_sampling():
    pair = GeneratorPair(device="cuda:63")
    with pytest.raises(gpukit.BackendError):
        pair.ours.random(5)
    pair.check("poisson", 4)


def test_small_calls_stay_with_numpy():
    rng, sizes = default_rng(0), (_router.MIN_PARALLEL_SIZE - 1, _router.MIN_PARALLEL_SIZE)
    rng.random(sizes[1])  # The self-check writes tiles too.
    tiles = [increase("random_tiles_written", lambda n=n: rng.random(n)) for n in sizes]
    assert tiles == [0, (sizes[1] - 1) // TILE]


# ---- Errors ----

LARGE = 10 * TILE


def dtype_among(args):
    dtypes = [arg for arg in args if arg in (np.uint8, np.uint64, bool)]
    return {"dtype": dtypes[0]} if dtypes else {}


@pytest.mark.parametrize(
    ("method", "args"),
    [
        ("random", (-1,)),
        ("random", (2.5,)),
        ("random", ("many",)),
        ("random", ((LARGE, -1),)),
        ("random", ((1,) * 65,)),
        ("random", (2**62,)),
        ("random", ((2**40, 2**40),)),
        ("random", (2**45,)),
        ("random", (LARGE, np.int64)),
        ("random", (LARGE, np.float16)),
        ("standard_normal", (LARGE, ">f8")),
        ("uniform", (0, np.inf, LARGE)),
        ("uniform", (-1e308, 1e308, LARGE)),
        ("uniform", (1, 0, LARGE)),
        ("uniform", (1j, 2, LARGE)),
        ("normal", (0, -1, LARGE)),
        ("normal", (0, -0.0, LARGE)),
        ("normal", ("a", 1, LARGE)),
        ("normal", ([0, 1], 1, LARGE)),
        ("normal", (None, 10**400, LARGE)),
        ("normal", (0, "1", LARGE)),
        ("exponential", (-1, LARGE)),
        ("exponential", (np.float32(-0.0), LARGE)),
        ("integers", (None, 5, LARGE)),
        ("integers", (0, np.inf, LARGE)),
        ("integers", (np.int64(-1), 5, LARGE, np.uint8)),
        ("integers", (0, 5, LARGE, [])),
        ("integers", (0, None, LARGE)),
        ("integers", (5, 5, LARGE)),
        ("integers", (0, 257, LARGE, np.uint8)),
        ("integers", (0, 256, LARGE, np.uint8, True)),
        ("integers", (-1, 5, LARGE, np.uint64)),
        ("integers", (0, 3, LARGE, bool)),
        ("integers", (0, 2**64, LARGE)),
        ("integers", (0, 5, LARGE, float)),
        ("integers", (0, np.nan, LARGE)),
    ],
)
@pytest.mark.parametrize("is_warm", [False, True])
def test_bad_arguments_raise_what_numpy_raises(backend, method, args, is_warm):
    pair = GeneratorPair(device=backend, backend=backend)
    if is_warm:  # The generator then checks plain numbers itself.
        pair.check(method, *([1] if method == "integers" else []), size=9, **dtype_among(args))
    with pytest.raises((TypeError, ValueError, OverflowError, MemoryError)) as numpys:
        getattr(pair.numpys, method)(*args)
    with pytest.raises(MemoryError if issubclass(numpys.type, MemoryError) else numpys.type):
        getattr(pair.ours, method)(*args)
    pair.call("normal", LARGE)


@pytest.mark.parametrize(("method", "args"), [("random", ()), ("integers", (5,)), ("choice", (5,))])
def test_a_size_that_overflows_a_float_is_refused(method, args):
    with pytest.raises(ValueError, match="too big"):
        getattr(gpukit.random.default_rng(0), method)(*args, size=(2**62,) * 20)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"seed": -1}, ValueError, "non-negative"),
        ({"seed": np.random.MT19937(1)}, TypeError, "PCG64, not MT19937"),
        ({"device": "gpu"}, ValueError, 'device must be "cpu", "cuda"'),
        ({"device": None}, TypeError, "device must be"),
        ({"backend": "numpy"}, ValueError, "backend must be"),
        ({"device": "cuda:0", "backend": "cuda:1"}, ValueError, "name one GPU"),
    ],
)
def test_bad_options(arguments, error, message):
    with pytest.raises(error, match=message):
        default_rng(**arguments)


# ---- The self-check ----


@pytest.fixture
def changed_numpy(monkeypatch):
    """As if NumPy's streams had changed."""
    original = _self_check.sampler_for

    def with_other_parameters(*arguments):
        distribution, dtype, parameters = original(*arguments)
        return distribution, dtype, dict.fromkeys(parameters, 1)

    monkeypatch.setattr(_self_check, "sampler_for", with_other_parameters)
    _self_check.agrees_with_numpy.cache_clear()
    yield
    _self_check.agrees_with_numpy.cache_clear()


@pytest.mark.parametrize("name", ["random-f8", "normal", "u2"])
def test_numpy_draws_after_a_mismatch(changed_numpy, backend, name):
    with pytest.warns(RuntimeWarning, match="so NumPy draws it") as caught:
        GeneratorPair(device=backend).call(name, LARGE)
    assert caught[0].filename.endswith("random_support.py")
    pair = GeneratorPair(backend=backend)
    with pytest.raises(gpukit.BackendError, match="upgrade gpukit"):
        pair.call(name, LARGE)
    pair.assert_in_step()


def test_fortran_order_after_a_mismatch(changed_numpy, place):
    out, expected = place(np.zeros((LARGE, 2), order="F")), np.zeros((LARGE, 2), order="F")
    with warnings.catch_warnings(action="ignore"):
        default_rng(1).random(out=out)
    assert_same_bits(out, np.random.default_rng(1).random(out=expected))


# ---- The state ----


def test_this_numpy_has_the_layout_that_the_core_expects():
    assert _streams.is_layout_known()


def test_an_unknown_layout_is_left_alone(backend, monkeypatch):
    monkeypatch.setattr(_router, "is_layout_known", lambda: False)
    monkeypatch.delattr(gpukit._core.random, "draw")
    pair = GeneratorPair(1, device=backend, backend=backend)
    for name in 2 * ["random-f4", "normal", "i1"]:
        pair.call(name, 2 * TILE + 1)
    pair.check("normal", np.arange(3), 1)


# ---- As an object ----


def test_it_is_numpys_kind_of_generator():
    rng = default_rng(5)
    assert isinstance(rng, np.random.Generator)
    assert type(rng.bit_generator) is np.random.PCG64
    assert np.random.default_rng(rng) is rng
    assert "device='cpu', backend=None" in repr(rng)
    assert rng.permuted.__doc__ == np.random.Generator.permuted.__doc__


def test_a_stream_is_shared_with_its_seed():
    plain, alone = np.random.default_rng(1), np.random.default_rng(1)
    for rng in default_rng(plain), default_rng(plain.bit_generator), plain:
        assert_same_bits(rng.random(LARGE), alone.random(LARGE))


@pytest.mark.parametrize("distribution", [scipy.stats.norm(), scipy.stats.beta(2, 3)])
def test_scipy_draws_from_it(distribution):
    pair = GeneratorPair(9)
    assert_same_bits(*(distribution.rvs(LARGE, rng) for rng in (pair.ours, pair.numpys)))
    assert_same_bits(
        *(scipy.stats.qmc.Sobol(2, seed=r).random(4) for r in (pair.ours, pair.numpys))
    )


def test_copies_and_children_keep_the_options(backend):
    pair = GeneratorPair(3, device=backend, backend="cpu")
    pair.call("random-f4", 3)
    expected = copy.deepcopy(pair.numpys).random(LARGE, np.float32)
    copies = [copy.deepcopy(pair.ours), pickle.loads(pickle.dumps(pair.ours))]
    for each in copies:
        assert_same_bits(each.random(LARGE, np.float32), expected)
    pair.assert_in_step()
    children = pair.ours.spawn(2)
    for ours, numpys in zip(children, pair.numpys.spawn(2), strict=True):
        assert_same_bits(ours.normal(size=LARGE), numpys.normal(size=LARGE))
    for each in copies + children:
        assert type(each) is Generator
        assert f"device={backend!r}, backend='cpu'" in repr(each)


def test_pickles_name_only_what_is_public():
    for value in default_rng(1), Xorwow(1, 2):
        stored = pickle.dumps(value, 0)
        assert stored.count(b"gpukit") == stored.count(b"gpukit.random\n") == 1


def test_a_distributed_generator_pickles_nothing_private():
    rng = need_module("gpukit.distributed").default_rng(1, backend="cpu")
    stored = pickle.dumps(rng, 0)
    assert b"_backend" not in stored
    restored = pickle.loads(stored)
    assert "backend='cpu'" in repr(restored)
    assert restored.bit_generator.state == rng.bit_generator.state


def test_a_distributed_generator_of_release_0_1_0_opens():
    need_module("gpukit.distributed")
    # That release's pickle, around NumPy's own of the bit generator, which ends with a full stop.
    stored = (
        b"ccopy_reg\n_reconstructor\n(cgpukit.distributed\nGenerator\nc__builtin__\nobject\nNtR"
        b"(dVbit_generator\n" + pickle.dumps(np.random.PCG64(1), 0)[:-1] + b"sV_backend\nVcpu\nsb."
    )
    rng = pickle.loads(stored)
    assert "backend='cpu'" in repr(rng)
    assert_same_bits(rng.random(9).compute(), np.random.default_rng(1).random(9))


def test_threads_share_out_the_stream(backend):
    pair = GeneratorPair(6, backend=backend)
    with ThreadPoolExecutor(4) as pool:
        parts = [part.tobytes() for part in pool.map(pair.ours.standard_normal, [3 * TILE] * 12)]
    assert sorted(parts) == sorted(pair.numpys.standard_normal(3 * TILE).tobytes() for _ in parts)
    pair.assert_in_step()


def test_validate_advances_nothing(backend):
    pair, out = GeneratorPair(8, device=backend, backend=backend), np.zeros(LARGE)
    assert gpukit.validate(pair.ours.integers, 5, size=LARGE, dtype=np.uint8)
    assert gpukit.validate(pair.ours.normal, 1, 2, out=out)
    assert gpukit.validate(pair.ours.random, None, np.float64, out)
    assert gpukit.validate(pair.ours.exponential)
    assert not out.any()
    pair.assert_in_step()
    table = Xorwow(1, 5, device=backend)
    table.raw(3)
    assert gpukit.validate(table.uniform, 9)
    assert "offset=3," in repr(table)
    with pytest.raises(TypeError, match="must have a reference"):
        gpukit.validate(pair.ours.gamma, 1)


def test_validate_sees_a_wrong_method(monkeypatch):
    monkeypatch.setattr(gpukit.reference.random.Generator, "normal", lambda _, out: out * 0)
    assert not gpukit.validate(default_rng(0).normal, out=np.zeros(9))
