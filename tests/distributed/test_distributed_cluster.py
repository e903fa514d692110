"""Two worker processes on the loopback interface."""

import dataclasses
import os
import signal
import threading
import time

import numpy as np
import pytest
from support import assert_same, need_module, need_real_gpu, random_spins

import gpukit
from gpukit import _core, _progress

dask, da, clusters = map(need_module, ["dask", "dask.array", "distributed"])
distributed = gpukit.distributed

pytestmark = pytest.mark.large

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
MEMORY_LIMIT = 600 * 2**20


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        # The kills of the tests would otherwise count against whichever task they hit.
        dask.config.set({"distributed.scheduler.allowed-failures": 100}),
        dask.config.set({"distributed.scheduler.no-workers-timeout": "60s"}),
        # Or the timer of one kill closes a worker for good, if it finds it down from a later one.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        dask.config.set(temporary_directory=tmp_path_factory.mktemp("dask")),
        clusters.LocalCluster(n_workers=2, memory_limit=MEMORY_LIMIT, **LOOPBACK) as cluster,
        clusters.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def both_workers(client):
    client.wait_for_workers(2, timeout=60)


def jobs(prepare, backend=None):
    """Each job's result from uneven chunks, and its answer on one machine."""
    rng, on = np.random.default_rng(0), {"backend": backend}
    a, b = rng.integers(0, 2**64, (2, 90, 90), np.uint64)
    keys, weights, spins = (
        rng.integers(0, 999, 10_000),
        rng.normal(size=10_000),
        random_spins((99, 70)),
    )
    left, right, key_blocks, weight_blocks, spin_blocks = (
        prepare(da.from_array(array, chunks))
        for array, chunks in [(a, 37), (b, (50, 41)), (keys, 1777), (weights, 3001), (spins, 40)]
    )
    product = a.astype(object) @ b.astype(object) % (2**64 - 59)
    yield distributed.matmul(left, right, 2**64 - 59, **on), product.astype(np.uint64)
    yield distributed.sort(key_blocks, **on), np.sort(keys)
    yield distributed.bincount(key_blocks, **on), np.bincount(keys)
    sums = gpukit.counting.bincount(keys, weights, backend="cpu")
    yield distributed.bincount(key_blocks, weight_blocks, **on), sums
    yield distributed.evolve(spin_blocks, 20, **on), gpukit.reference.ising.evolve(spins, 20)
    values = distributed.default_rng(1, **on).random((300, 200), chunks=(77, 130))
    yield prepare(values), np.random.default_rng(1).random((300, 200))


def assert_same_scan(got, expected):
    for field in dataclasses.fields(expected):
        np.testing.assert_array_equal(getattr(got, field.name), getattr(expected, field.name))


def check_scan(sweeps, **options):
    arguments = (16, 16), np.linspace(3, 5, 5), sweeps
    got = distributed.scan(*arguments, replicas=3, seed=1, **options)
    expected = gpukit.ising.scan(*arguments, replicas=3, seed=1, backend="cpu")
    assert_same_scan(got, expected)


def test_results_equal_one_machines(client):
    for got, expected in jobs(lambda blocks: blocks):
        assert_same(got.compute(), expected)
    check_scan(5000)
    check_scan(5000, client=client)


@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
@pytest.mark.parametrize(
    ("draw", "shape", "sweeps"),
    [(np.sign, (4, 4, 4), 200), (np.positive, (4, 3, 4), 200), (np.positive, (64, 64, 32), 1)],
    ids=["signs", "gaussian", "large"],
)
def test_samples_and_ladders_equal_one_machines(draw, shape, sweeps):
    """Dask warns of a graph of tasks as large as the last of these."""
    coupling = draw(np.random.default_rng(0).normal(size=(3, 3, *shape)))
    arguments = gpukit.ising.Model.lattice(shape, coupling), [1.5, 1.7, 2.0], sweeps
    options = {"replicas": 3, "exchange_every": 5, "seed": 1, "backend": "cpu"}
    got, expected = (job.scan(*arguments, **options) for job in (distributed, gpukit.ising))
    assert_same_scan(got, expected)


def test_a_worker_that_dies_in_each_job(tmp_path):
    def dying(blocks):
        grave = tmp_path / blocks.name

        def die_once(block, block_id=None):
            if sum(block_id) == 2 and not grave.exists():
                grave.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return block

        return blocks.map_blocks(die_once, meta=blocks._meta)

    for got, expected in jobs(dying):
        assert_same(got.compute(), expected)
    assert len(list(tmp_path.iterdir())) == 6


def test_a_worker_that_dies_in_a_scan(client):
    processes = client.run(os.getpid)

    def kill_a_busy_one():
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            time.sleep(0.005)
        os.kill(processes[busy[0]], signal.SIGKILL)

    killer = threading.Thread(target=kill_a_busy_one, daemon=True)
    killer.start()
    check_scan(100_000, backend="cpu")
    killer.join(10)
    assert not set(processes.values()) <= set(client.run(os.getpid).values())


def test_an_interrupted_scan_frees_the_workers(client, monkeypatch):
    def interrupt(self, sweeps):
        if sweeps > 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(_progress.Progress, "__call__", interrupt)
    with pytest.raises(KeyboardInterrupt):
        distributed.scan((16, 16), [2.0, 3.0], 10**12, backend="cpu")
    for worker in client.nthreads():
        assert client.submit(len, worker, workers=worker).result(60) == len(worker)


def test_scans_inside_tasks(client):
    def energy(side):
        return gpukit.distributed.scan((side, side), [0.0, 0.1], 1000).energy.tolist()

    assert [future.result(60) for future in client.map(energy, [4, 6, 8])] == [[-2, -2]] * 3


def test_arrays_larger_than_the_workers_memory():
    side, step = 13_000, 1000
    values = distributed.default_rng(2, backend="cpu").random((side, side), chunks=(step // 4, -1))
    assert values.nbytes > 2 * MEMORY_LIMIT
    keys, vector = (values * 256).astype(np.int64), np.arange(side)
    rng, counts, product = np.random.default_rng(2), 0, []
    for _ in range(side // step):
        rows = (rng.random((step, side)) * 256).astype(np.int64)
        counts += np.bincount(rows.ravel())
        product += list(rows @ vector % 65521)

    on = {"backend": "cpu"}
    assert_same(distributed.matmul(keys, vector, 65521, **on).compute(), np.array(product))
    ordered = distributed.sort(keys, axis=None, **on)
    assert_same(distributed.bincount(ordered, **on).compute(), counts)
    assert_same(ordered[counts.cumsum() - 1].compute(), np.arange(256))


def test_a_lattice_larger_than_the_workers_memory():
    tile, copies = random_spins((250, 260)), 50
    spins = da.tile(da.from_array(np.tile(tile, (5, 5))), (copies // 5,) * 2).astype(float)
    assert spins.nbytes > 2 * MEMORY_LIMIT
    got = distributed.evolve(spins, 3, backend="cpu").sum(axis=0).compute()
    assert_same(
        got, float(copies) * np.tile(gpukit.reference.ising.evolve(tile, 3).sum(axis=0), copies)
    )


def test_workers_use_the_gpu():
    need_real_gpu()
    # CUDA's libraries alone pass the limit of the other cluster's workers.
    with (
        clusters.LocalCluster(n_workers=2, **LOOPBACK) as cluster,
        clusters.Client(cluster) as client,
    ):
        assert not any(client.run(_core.cuda_started).values())
        for got, expected in jobs(lambda blocks: blocks, "cuda"):
            assert_same(got.compute(), expected)
        check_scan(5000, backend="cuda")
        assert list(client.run(_core.cuda_started).values()) == [True, True]
