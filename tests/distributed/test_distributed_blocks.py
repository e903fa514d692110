"""Any chunking gives the one-machine result. The tasks run in this process."""

import dataclasses
import itertools
import math
import pickle

import numpy as np
import pytest
from counter_support import draw_parameters
from counting_support import DTYPES, SEEDS, draw_any_values, draw_keys
from monte_carlo_support import model_named
from support import DRIFT, assert_same, need_module, need_real_gpu, random_spins

import gpukit
from gpukit import reference
from gpukit.ising._monte_carlo._design import Design
from gpukit.ising._monte_carlo._scan import Job, run_scan
from gpukit.random._laws import METHODS

dask, da = need_module("dask"), need_module("dask.array")
distributed = gpukit.distributed


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def any_chunks(rng, shape):
    """Uneven, and now and then empty."""
    cuts = [np.sort(rng.integers(0, length + 1, rng.integers(3))) for length in shape]
    return tuple(
        tuple(np.diff(at, prepend=0, append=length).tolist())
        for at, length in zip(cuts, shape, strict=True)
    )


def chunked(rng, array):
    return da.from_array(array, any_chunks(rng, array.shape))


def check(got, expected):
    """What Dask was told of the blocks is true too."""
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    whole, blocks = dask.compute(got, got.to_delayed().ravel().tolist())
    assert_same(whole, expected)
    for index, block in zip(np.ndindex(got.numblocks), blocks, strict=True):
        assert (block.shape, block.dtype) == (got.blocks[index].shape, got.dtype)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((9, 14), (14, 5)),
        ((14,), (14, 5)),
        ((9, 14), (14,)),
        ((14,), (14,)),
        ((3, 1, 4, 6), (2, 6, 5)),
        ((6,), (3, 6, 2)),
        ((4, 0), (0, 3)),
        ((0, 2, 3), (1, 3, 2)),
    ],
)
def test_products(backend, left, right):
    rng = np.random.default_rng([*left, *right])
    for modulus in (1, 256, 65521, 2**64 - 59, 2**64):
        a, b = rng.integers(-(2**63), 2**63, left), rng.integers(0, 2**64, right, np.uint64)
        product = np.asarray(a.astype(object) @ b.astype(object), object)
        c = rng.integers(-99, 99, product.shape[-1:])
        dtype = np.int64 if modulus < 2**63 else np.uint64
        blocks = chunked(rng, a), chunked(rng, b), modulus
        check(distributed.matmul(*blocks, backend=backend), np.array(product % modulus, dtype))
        got = distributed.matmul(*blocks, alpha=-3, beta=2**70, c=chunked(rng, c), backend=backend)
        check(got, np.array((-3 * product + 2**70 * c.astype(object)) % modulus, dtype))


def test_products_take_plain_arrays_and_keep_dtypes():
    octets = da.full((2, 600), 250, dtype=np.uint8, chunks=77)
    check(distributed.matmul(octets, octets.T, 251), np.full((2, 2), 600 % 251, np.uint8))
    check(distributed.matmul(octets, octets[0], 251, dtype="f4"), np.full(2, 600 % 251, "f4"))
    got = distributed.matmul([[-1, 2**63 + 1]], da.ones(2, dtype=int, chunks=1), 1001, c=2**80)
    check(got, np.array([(2**63 + 2**80) % 1001]))


@pytest.mark.parametrize("seed", SEEDS)
def test_sorts(backend, seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(DTYPES[seed % len(DTYPES)])
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for shape in [(200,), (7, 30), (4, 1, 9), (0, 5), ()]:
        span = min(int(rng.choice([3, 100, 2**24])), most - least + 1)
        keys = draw_keys(rng, shape, dtype, span, [least, most + 1 - span][rng.integers(2)])
        given = keys.astype(dtype.newbyteorder(rng.choice(["<", ">"])))
        for axis in (None, *range(keys.ndim)):
            descending, expected = bool(rng.integers(2)), np.sort(keys, axis)
            options = {"axis": axis, "descending": descending, "backend": backend}
            got = distributed.sort(chunked(rng, given), **options)
            check(got, np.flip(expected, axis) if descending else expected)


@pytest.mark.parametrize("chunks", [1, 2])
def test_a_wide_range_is_sorted_only_within_a_chunk(chunks):
    keys = np.array([2**24, 0, 5])
    with pytest.raises(ValueError, match=r"range of 2\*\*24, but include 0 and 16777216.*shuffle"):
        distributed.sort(da.from_array(keys, chunks)).compute()
    with dask.config.set({"array.chunk-size": "8B"}):
        check(distributed.sort(keys), np.sort(keys))


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_and_sums_to_the_bit(backend, seed):
    rng = np.random.default_rng(seed)
    for shape, axis in [((300,), None), ((40, 5), 0), ((2, 3, 20), -1), ((0,), None), ((0, 4), 1)]:
        keys = rng.integers(0, rng.choice([3, 40]), shape, np.uint16) + rng.choice([0, 9])
        weights = rng.normal(size=shape) * 2.0 ** rng.integers(-70, 70, shape)
        if seed % 2:
            weights[rng.random(shape) < 0.02] = np.inf
            weights[rng.random(shape) < 0.02] = -np.inf
            weights[rng.random(shape) < 0.005] = np.nan
        options = {"minlength": int(rng.choice([0, 20])), "axis": axis}
        got = distributed.bincount(chunked(rng, keys), **options, backend=backend)
        check(got, reference.counting.bincount(keys, **options))
        blocks = chunked(rng, keys), chunked(rng, weights)
        got = distributed.bincount(*blocks, **options, backend=backend)
        check(got, gpukit.counting.bincount(keys, weights, **options, backend="cpu"))


def test_a_sum_that_each_chunk_would_round():
    weights = da.from_array(np.array([2.0**55, 1, -(2.0**55), 1]), 2)
    check(distributed.bincount(da.zeros(4, dtype=int, chunks=2), weights), np.array([2.0]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("how", ["sum", "mean", "var", "min", "max", "argmin", "argmax"])
def test_aggregate(backend, how, seed):
    rng = np.random.default_rng(seed)
    shape = [(200,), (30, 5), (20, 2, 3), (0,)][seed % 4]
    keys, values = (
        rng.integers(1, 9, shape[0]),
        draw_any_values(rng, (shape[0] + 1, *shape[1:]))[1:],
    )
    options = {"num_groups": [None, 12][rng.integers(2)], "fill_value": 1}
    got = distributed.aggregate(
        chunked(rng, keys), chunked(rng, values), how, **options, backend=backend
    )
    check(got, gpukit.counting.aggregate(keys, values, how, **options, backend="cpu"))


@pytest.mark.parametrize(
    "sums",
    [
        lambda keys, weights: distributed.bincount(keys, weights),
        lambda keys, weights: distributed.aggregate(keys, weights),
        lambda keys, weights: distributed.histogram(keys, 2, (0, 1), weights=weights).hist,
    ],
)
def test_blocks_that_lack_their_declared_dtype(sums):
    keys = da.arange(6, chunks=3) % 2
    assert sums(keys, keys.map_blocks(np.copy, dtype=float)).compute().tolist() == [0, 3]
    with pytest.raises(TypeError, match="declared as int64, but a block of it is float64"):
        sums(keys, keys.map_blocks(lambda block: block / 2, dtype=int)).compute()


@pytest.mark.parametrize("method", METHODS)
def test_counter_generator(backend, method):
    rng = np.random.default_rng(list(method.encode()))
    lazy = distributed.CounterGenerator(7, backend=backend)
    eager = gpukit.random.CounterGenerator(7, backend="cpu")
    for shape, size in [((), (37,)), ((9,), (4, 3, 9)), ((5, 1), (5, 7)), ((), ()), ((), (0, 2))]:
        parameters = draw_parameters(rng, method, shape)
        given = [chunked(rng, each) if np.ndim(each) > 1 else each for each in parameters]
        chunks = tuple(rng.integers(1, 8, len(size)).tolist())
        got = getattr(lazy, method)(*given, size=size, chunks=chunks)
        check(got, np.asarray(getattr(eager, method)(*parameters, size=size)))
        lazy = pickle.loads(pickle.dumps(lazy))


def test_a_lazy_counter_generator_follows_its_parameters():
    lazy, means = distributed.CounterGenerator(7), da.arange(-1, 9, chunks=3)
    assert lazy.poisson(means + 1).chunks == means.chunks
    with pytest.raises(ValueError, match="lam < 0"):
        lazy.poisson([-1, 2], (5, 2))
    with pytest.raises(ValueError, match="lam < 0"):
        lazy.poisson(means).compute()
    child = gpukit.random.CounterGenerator(lazy.seed).spawn(1)[0]
    check(lazy.spawn(1)[0].normal(size=5, dtype="f4", chunks=3), child.normal(size=5, dtype="f4"))


def test_a_lazy_histogram_keeps_its_own_edges():
    edges = np.array([0.0, 1, 2])
    hist, _ = distributed.histogram([0.5, 1.5], edges)
    edges *= 10
    assert hist.compute().tolist() == [1, 1]


def test_nans_have_the_bits_that_one_machine_gives():
    for got, expected in zip(
        *(
            [
                kit.histogram([1.0], 2, (8, 9), density=True).hist,
                kit.aggregate([0, 2], [1.0, 1.0], "max", fill_value=-np.nan),
            ]
            for kit in (distributed, gpukit.counting)
        ),
        strict=True,
    ):
        assert got.compute().tobytes() == expected.tobytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_histograms(backend, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(90, 2)).round(1).astype(rng.choice(["f4", "f8", "i2"]))
    bins, limits = [(5, None), (7, (-1, 2)), ([-2, 0, 0.5, 3], None)][seed % 3]
    for weights, density in itertools.product(
        (None, draw_any_values(rng, points.shape)), (False, True)
    ):
        blocks = None if weights is None else chunked(rng, weights)
        got = distributed.histogram(
            chunked(rng, points), bins, limits, density, blocks, backend=backend
        )
        expected = gpukit.counting.histogram(points, bins, limits, density, weights, backend="cpu")
        check(got.hist, expected.hist)
        assert_same(got.bin_edges, expected.bin_edges)

        options = ([bins] * 2, [limits] * 2, density, None if weights is None else weights[:, 0])
        sample = chunked(rng, points) if density else [chunked(rng, column) for column in points.T]
        got = distributed.histogramdd(sample, *options, backend=backend)
        expected = gpukit.counting.histogramdd(points, *options, backend="cpu")
        check(got.hist, expected.hist)
        assert_same(got.edges[1], expected.edges[1])


def test_bad_blocks_are_refused_as_on_one_machine():
    eye, masked = np.eye(2, dtype=int), np.ma.array(np.ones((40, 2)), mask=np.eye(40, 2))
    with pytest.raises(ValueError, match="c has masked entries"):
        distributed.matmul(eye, eye, 7, c=da.from_array(masked[0])).compute()
    with pytest.raises(ValueError, match=r"c\[1, 1\] is 0.5"):
        distributed.matmul(eye, eye, 7, c=[[1, 1], [1, 0.5]]).compute()
    with pytest.raises(ValueError, match="spins has masked entries"):
        distributed.evolve(da.from_array(masked, 20)).compute()


@pytest.mark.parametrize("shape", [(90, 70), (2, 40, 37), (2, 50), (3, 3), (1, 1), (0, 4)])
def test_halos(backend, shape):
    rng = np.random.default_rng(shape)
    for steps, weights in [(0, DRIFT), (35, DRIFT), (1, None), (19, rng.normal(size=(5, 5)))]:
        spins = random_spins(shape, steps, rng.choice(["i1", "f4"]))
        options = {} if weights is None else {"weights": weights, "threshold": 0.3}
        got = distributed.evolve(chunked(rng, spins), steps, **options, backend=backend)
        check(got, reference.ising.evolve(spins, steps, **options))


def test_an_exchange_serves_many_steps_and_chunks_are_kept():
    spins = da.ones((2048, 2053), chunks=1024, dtype=np.int8)
    one, many = distributed.evolve(spins, 16), distributed.evolve(spins, 32)
    assert len(one.dask) == len(many.dask)
    assert many.chunks == spins.chunks


@pytest.mark.parametrize("seed", SEEDS)
def test_chunks_enter_the_stream_at_their_place(backend, seed):
    rng, numpys = np.random.default_rng(100 + seed), np.random.default_rng(seed)
    ours, pairs = distributed.default_rng(seed, backend=backend), []
    for _ in range(10):
        shape = [(), (0, 3), (1,), (2,), (33,), (7, 9), (5, 9001), (3, 2, 5001)][rng.integers(8)]
        chunks, kind = any_chunks(rng, shape), rng.integers(5)
        if kind < 3:
            dtype = [np.float64, np.float32, np.float32][kind]
            pairs.append(
                (ours.random(shape, dtype=dtype, chunks=chunks), numpys.random(shape, dtype))
            )
        else:
            low = -3.7 if kind == 3 else -rng.random(shape[-1:])
            pairs.append(
                (ours.uniform(low, 9.1, shape, chunks=chunks), numpys.uniform(low, 9.1, shape))
            )
        assert ours.bit_generator.state == numpys.bit_generator.state
    for got, expected in reversed(pairs):
        check(got, expected)


def test_bounds_are_read_at_the_call():
    for low in (np.zeros(()), np.zeros(3)):
        values = distributed.default_rng(0).uniform(low, 1, 3)
        low[...] = -100
        check(values, np.random.default_rng(0).random(3))


def test_a_far_corner_of_a_vast_draw():
    rng = distributed.default_rng(5)
    corner = pickle.loads(pickle.dumps(rng)).random((10**5, 10**5), chunks=2000)[-1, -3:]
    check(corner, np.random.Generator(rng.bit_generator.advance(10**10 - 3)).random(3))


@pytest.mark.parametrize("algorithm", ["heat_bath", "auto", "swendsen_wang"])
@pytest.mark.parametrize("start", ["random", "spins"])
def test_slices_of_a_scan_run_as_in_the_whole(monte_carlo_backend, algorithm, start):
    for shape in [(8, 8), (4, 2, 66)]:
        spins = random_spins((2, *shape)) if start == "spins" else start
        options = {"burn_in": 1, "replicas": 3, "measure_every": 1, "exchange_every": 0, "seed": 1}
        model = gpukit.ising.Model.lattice(shape, field=0.1)
        design = Design.checked(model, [2.0, 5.0], 4, algorithm=algorithm, start=spins, **options)
        whole, slices = (
            Job.of(design, "cpu").measure(int),
            Job.of(design, monte_carlo_backend).split(4),
        )
        got = np.concatenate([part.measure(int) for part in slices], axis=1)
        assert_same(got.reshape(whole.shape), whole)


def as_a_worker_gets_it(value):
    """Its arrays are read-only parts of a message, at odd addresses."""
    buffers = []
    pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[memoryview(b"." + each.raw())[1:] for each in buffers])


@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
@pytest.mark.parametrize("name", ["dense", "chain", "gaussian", "signs, in bands", "signs, 3D"])
@pytest.mark.parametrize(("replicas", "exchange_every"), [(1, 0), (3, 2)])
def test_slices_part_no_ladder_and_no_pair_of_replicas(backend, name, replicas, exchange_every):
    """They do begin inside samples, and inside groups of eight lattices."""
    model, sizes = model_named(name), []

    def in_slices(job, report):
        job = dataclasses.replace(job, backend=backend)
        slices = [as_a_worker_gets_it(part) for part in job.split(5)]
        sizes.append(len(slices))
        return np.concatenate([part.measure(report) for part in slices], axis=1)

    start = random_spins((*model.sample_shape, replicas, 2, 3, *model.shape))
    arguments = model, [[1.0, 1.2, 2.0], [3.0, 4.0, 5.0]], 4
    options = {"burn_in": 1, "replicas": replicas, "measure_every": 1, "progress": False}
    options |= {"algorithm": "auto", "exchange_every": exchange_every, "start": start, "seed": 1}
    got = run_scan(in_slices, *arguments, **options)
    expected = gpukit.ising.scan(*arguments, **options, backend="cpu")
    for field in dataclasses.fields(expected):
        np.testing.assert_array_equal(getattr(got, field.name), getattr(expected, field.name))
    assert min(sizes) > 2


def test_a_slice_carries_only_its_own_samples():
    model = gpukit.ising.Model.lattice((9, 9), np.random.default_rng(0).normal(size=(64, 2, 9, 9)))
    options = {"burn_in": 1, "replicas": 2, "measure_every": 1, "exchange_every": 1}
    job = Job.of(Design.checked(model, [2.0, 5.0], 4, algorithm="auto", **options), None)
    sizes = [len(pickle.dumps(part)) for part in job.split(8)]
    assert len(sizes) == 8
    assert max(sizes) < len(pickle.dumps(job)) / 6


def test_a_scan_with_no_cluster_runs_here_and_warns_its_caller():
    with pytest.warns(gpukit.ising.ShortRunWarning) as caught:
        scans = [job.scan((4, 4), [2.5], 5, seed=1) for job in (distributed, gpukit.ising)]
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert_same(scans[0].energy, scans[1].energy)


UNKNOWN = da.arange(4, chunks=2)[da.arange(4, chunks=2) > 1]
SPINS = da.ones((64, 64), chunks=32)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("sort", [UNKNOWN], ValueError, r"keys\.compute_chunk_sizes\(\)"),
        ("sort", [SPINS], TypeError, "integer or bool dtype, not float64"),
        ("sort", [np.broadcast_to(1, 2**50)], MemoryError, "bytes of host memory"),
        ("bincount", [SPINS.astype(int)], ValueError, "1-D unless axis"),
        ("bincount", [[1, -1]], ValueError, "must not be negative"),
        ("bincount", [[1, 2**50]], MemoryError, "greatest key"),
        ("bincount", [[1, 2], [1.0]], ValueError, "same shape"),
        ("matmul", [SPINS, SPINS[1:], 7], ValueError, "64 is not 63"),
        ("matmul", [SPINS, SPINS, 0], ValueError, "modulus must be at least 1"),
        ("matmul", [SPINS * 1j, SPINS, 7], TypeError, "a must hold integers"),
        ("evolve", [np.ones((2, 2), object)], TypeError, "signed or float dtype"),
        ("evolve", [SPINS[0]], ValueError, "rows, columns"),
        ("evolve", [SPINS, 10**15], ValueError, "at most 8000 with these chunks"),
    ],
)
def test_refusals_come_at_once(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(distributed, name)(*arguments)


def test_refusals_of_options():
    with pytest.raises(ValueError, match="backend must be"):
        distributed.sort([1], backend="gpu")
    with pytest.raises(ValueError, match="weights must be finite"):
        distributed.evolve(SPINS, weights=np.full((3, 3), math.nan))
    with pytest.raises(TypeError, match="client must be"):
        distributed.scan((4, 4), 2.0, 10, client="threads")


def test_a_refused_draw_leaves_the_stream():
    rng = distributed.default_rng(1)
    for draw in (
        lambda: rng.random(-1),
        lambda: rng.random(3, dtype=int),
        lambda: rng.random(3, chunks=((1, 1),)),
        lambda: rng.uniform(0, math.inf, 3),
        lambda: rng.uniform([0, 0], 1, 3),
        lambda: rng.uniform([[0], [0]], 1, 3),
    ):
        with pytest.raises((TypeError, ValueError, OverflowError)):
            draw()
    check(rng.random(3), np.random.default_rng(1).random(3))


def test_results_are_lazy_and_bad_values_are_found_later():
    zeros = da.zeros((64, 64), chunks=32)
    for result in (distributed.evolve(zeros), distributed.matmul(zeros + 0.5, zeros, 7)):
        with pytest.raises(ValueError, match=r"(?s)must hold.*start of one block"):
            result.compute()


def test_cupy_blocks_stay_on_the_gpu():
    need_real_gpu()
    cupy, keys = need_module("cupy"), np.random.default_rng(0).integers(0, 50, (70, 70))
    for call in (
        lambda keys: distributed.sort(keys, descending=True),
        lambda keys: distributed.sort(keys, axis=None),
        lambda keys: distributed.bincount(keys, axis=0),
        lambda keys: distributed.bincount(keys, keys / 7, axis=0),
        lambda keys: distributed.matmul(keys, np.ones((70, 3), int), 17, c=np.arange(3)),
        lambda keys: distributed.evolve(keys % 2 * 2 - 1, 20),
    ):
        got = call(da.from_array(cupy.asarray(keys), 30)).compute()
        assert isinstance(got, cupy.ndarray)
        assert_same(got, call(da.from_array(keys, 30)).compute())
