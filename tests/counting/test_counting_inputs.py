"""Keys as users bring them, bad arguments, and keys too many for the card."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from counting_support import check_sorts, check_uniques, draw_keys
from support import (
    LAYOUTS,
    assert_same,
    increase,
    live_gpu_bytes,
    mirror_on_gpu,
    need_module,
    need_real_gpu,
)

import gpukit
from gpukit import counting, reference

NAMES = ["argsort", "bincount", "group", "sort", "unique_counts", "unique_inverse"]
CORE_AND_REFERENCE = pytest.mark.parametrize(
    "module", [counting, reference.counting], ids=["core", "reference"]
)


def keys_below(span, shape=5000, dtype="int32"):
    return draw_keys(np.random.default_rng(0), shape, dtype, span)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("place", ["host", "gpu"])
@pytest.mark.parametrize("span", [9, 3000])
def test_layouts(backend, request, layout, place, span):
    if place == "gpu":
        request.getfixturevalue("gpu")

    def lay_out(array):
        return (mirror_on_gpu if place == "gpu" else np.asarray)(LAYOUTS[layout](array))

    keys = keys_below(span, (7, 130))
    given = lay_out(keys)
    for axis in (None, 0, 1):
        check_sorts(keys, backend, axis, given=given)
    for axis in (0, 1):
        out = counting.sort(given, axis=axis, out=lay_out(np.zeros_like(keys)), backend=backend)
        np.testing.assert_array_equal(gpukit.to_numpy(out), np.sort(keys, axis))
    check_uniques(keys, backend, given)
    sums = counting.bincount(given, lay_out(keys / 2), axis=1, backend=backend)
    assert_same(sums, np.array([np.bincount(row, row / 2, keys.max() + 1) for row in keys]))
    np.testing.assert_array_equal(gpukit.to_numpy(given), keys)


@pytest.mark.parametrize("shape", [7, 5000, (30, 200)])
@pytest.mark.parametrize("bytes_", [[0, 1, 255], [2, 128]])
def test_any_byte_but_zero_is_true(counting_backend, shape, bytes_):
    given = np.random.default_rng(0).choice(np.uint8(bytes_), shape).view(bool)
    clean = given.view(np.uint8) != 0
    for descending in (False, True):
        check_sorts(clean, counting_backend, descending=descending, given=given)
    check_uniques(clean, counting_backend, given)
    counts = np.stack([(~clean).sum(-1), clean.sum(-1)], -1)
    assert_same(counting.bincount(given, axis=-1, backend=counting_backend), counts)
    assert gpukit.validate(counting.group, given.ravel(), 2, backend=counting_backend)


def test_as_many_axes_as_numpy_allows():
    keys = keys_below(99, 2**16)
    assert_same(counting.sort(keys.reshape(-1, *[1] * 63), axis=0).ravel(), np.sort(keys))


def test_broadcast_and_read_only_keys(backend):
    keys = np.broadcast_to(keys_below(50, 70), (40, 70))
    check_sorts(keys, backend, 0)
    check_uniques(keys, backend)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64"])
@pytest.mark.parametrize("size", [35, 1000])
def test_gpu_keys_and_out_at_every_offset(gpu, dtype, size):
    memory = keys_below(4, size + 16, dtype)
    for start in range(16 // memory.itemsize):
        keys = memory[start : start + size]
        out = mirror_on_gpu(np.zeros_like(memory)[start : start + size])
        assert_same(counting.sort(mirror_on_gpu(keys), out=out), np.sort(keys))


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("name", NAMES)
def test_results_are_of_the_keys_kind(library, name):
    need_real_gpu()
    keys = keys_below(50)
    given = need_module(library).from_dlpack(gpukit.to_device(keys))
    result = getattr(counting, name)(given)
    assert all(
        type(part) is type(given) for part in (result if isinstance(result, tuple) else [result])
    )
    assert gpukit.validate(getattr(counting, name), given)


def test_host_keys_with_gpu_weights(gpu):
    sums = counting.bincount([1, 1], gpukit.to_device([0.5, 2]))
    assert isinstance(sums, gpukit.DeviceArray)
    assert_same(sums, np.array([0, 2.5]))


@pytest.mark.parametrize("name", ["group", "unique_counts", "unique_inverse"])
def test_results_pickle_by_their_public_names(name):
    result = getattr(counting, name)([1, 1])
    stored = pickle.dumps(result)
    assert b"counting._" not in stored
    assert repr(pickle.loads(stored)) == repr(result)


def test_four_threads_at_once(backend):
    def work(span):
        check_sorts(keys_below(span, 20000), backend)
        check_uniques(keys_below(span, 20000), backend)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [3, 300, 3000, 2**31] * 2))


# ---- Errors ----


@CORE_AND_REFERENCE
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["longdouble", "complex128", "object", "<U1", "m8[s]"])
def test_keys_of_other_dtypes(module, name, dtype):
    with pytest.raises(TypeError, match=f"keys must .* not {re.escape(str(np.dtype(dtype)))}"):
        getattr(module, name)(np.ones(3, dtype))


@CORE_AND_REFERENCE
@pytest.mark.parametrize(
    ("name", "arguments", "options", "error", "message"),
    [
        ("bincount", [[1.5]], {}, TypeError, "integer or bool dtype, not float64"),
        ("group", [[1.0]], {}, TypeError, "integer or bool dtype, not float64"),
        ("sort", [[-1, 2**63]], {}, ValueError, "from -1 to 9223372036854775808"),
        ("sort", [[1]], {"axis": 1}, ValueError, "axis 1 is out of bounds"),
        ("sort", [3], {}, ValueError, "axis -1 is out of bounds"),
        ("argsort", [[1]], {"descending": "no"}, TypeError, "descending must be True or False"),
        ("bincount", [[[1]]], {}, ValueError, r"1-D unless axis is given, but have shape \(1, 1\)"),
        ("bincount", [[1]], {"axis": 0.0}, TypeError, "axis must be an integer"),
        ("bincount", [[1], [1, 2]], {}, ValueError, r"what they weigh, \(1,\), not \(2,\)"),
        ("bincount", [[1], [1j]], {}, TypeError, "weights must have a real dtype, not complex128"),
        ("bincount", [[1], None, -1], {}, ValueError, "minlength must be at least 0"),
        ("bincount", [[1, -3]], {}, ValueError, "must not be negative, but the least is -3"),
        ("group", [[[1]]], {}, ValueError, "keys must be 1-D"),
        ("group", [[1], -1], {}, ValueError, "num_groups must be at least 0"),
        ("group", [[1, 3], 3], {}, ValueError, "num_groups, which is 3, but the greatest is 3"),
    ],
)
def test_bad_arguments(module, name, arguments, options, error, message):
    with pytest.raises(error, match=message):
        getattr(module, name)(*arguments, **options)


@pytest.mark.parametrize("function", [counting.bincount, counting.group])
@pytest.mark.parametrize("on_gpu", [False, True])
def test_negative_and_huge_keys(backend, request, function, on_gpu):
    if on_gpu:
        request.getfixturevalue("gpu")
    place = gpukit.to_device if on_gpu else np.asarray
    before = live_gpu_bytes()
    for dtype in ("int8", "int32", "int64"):
        least = np.iinfo(dtype).min
        with pytest.raises(ValueError, match=f"the least is {least}"):
            function(place(np.array([1, least], dtype)), backend=backend)
    for key in (2**45, 2**56, 2**63 - 1, 2**64 - 1):
        with pytest.raises(MemoryError, match=f"greatest key, {key}, .* bytes"):
            function(place(np.array([1, key], np.uint64)), backend=backend)
    assert live_gpu_bytes() == before
    assert gpukit.validate(function, place([1, 1]), backend=backend)


def test_huge_results(backend):
    for call in (
        partial(counting.bincount, [1], minlength=2**63 - 1),
        partial(counting.bincount, np.ones((1000, 1), int), minlength=2**55, axis=1),
        partial(counting.group, [1], 2**63 - 1),
        partial(counting.argsort, np.broadcast_to(np.int8(1), 2**62)),
        partial(counting.unique_counts, np.broadcast_to(np.int8(1), 2**62)),
    ):
        with pytest.raises(MemoryError, match="bytes"):
            call(backend=backend)


@pytest.mark.parametrize("span", [100, 2**31])
def test_every_shortage_of_gpu_memory_leaves_out_alone(gpu, tunables, span):
    keys = keys_below(span, 20000)
    given, out = gpukit.to_device(keys), gpukit.to_device(np.zeros_like(keys))
    before = live_gpu_bytes()
    for spare in range(0, 10**6, 3000):
        tunables(gpu_budget_bytes=before + spare)
        try:
            counting.sort(given, out=out)
            break
        except MemoryError:
            assert not gpukit.to_numpy(out).any()
            assert live_gpu_bytes() == before
    assert spare > 0
    assert_same(out, np.sort(keys))


# ---- Host keys in chunks ----


def test_keys_that_fit_cross_the_link_once(gpu, tunables):
    tunables(input_chunk_bytes=3000)
    for keys in (keys_below(100), keys_below(2**31), keys_below(30, (10, 500))):
        sort = partial(counting.sort, keys, backend="cuda")
        assert increase("input_bytes_uploaded", sort) == keys.nbytes


def test_keys_larger_than_the_card(gpu, tunables):
    keys = keys_below(700, 100000, "int64")
    tunables(input_chunk_bytes=50000, gpu_budget_bytes=live_gpu_bytes() + keys.nbytes // 2)
    assert_same(counting.sort(keys, backend="cuda"), np.sort(keys))
    rows = keys.reshape(10, -1)
    assert_same(counting.sort(rows, backend="cuda"), np.sort(rows))
    assert_same(counting.bincount(keys, backend="cuda"), np.bincount(keys))
    assert_same(counting.bincount(keys, keys / 4, backend="cuda"), np.bincount(keys, keys / 4))
    assert_same(counting.unique_counts(keys, backend="cuda").counts, np.bincount(keys))
    assert_same(
        counting.histogram(keys, 7, (0, 700), backend="cuda").hist, np.bincount(keys // 100)
    )
    assert_same(
        counting.aggregate(keys % 3, keys, "max", backend="cuda"), np.array([699, 697, 698])
    )
    assert counting.median(keys**3, backend="cuda") == np.median(keys**3)
    with pytest.raises(MemoryError, match="800000 bytes"):
        counting.sort(keys**3, backend="cuda")
