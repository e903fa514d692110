"""Threads, fork, Ctrl-C, progress bars and exit."""

import contextlib
import copy
import functools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import DRIFT, EMULATED, assert_same, random_spins, run_python

import gpukit
from gpukit import _dispatch, _progress, reference
from gpukit.ising import evolve, settle


def test_four_threads_at_once(majority_backend, tunables):
    tunables(ring_min_bytes=1000, ring_min_chunk_bytes=500, majority_simplify_words=1000)
    weights = np.random.default_rng(list(majority_backend.encode())).random((5, 5))
    lattices = [random_spins((60 + seed, 100), seed) for seed in range(4 if EMULATED else 40)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(
            lambda spins: evolve(spins, 5, weights=weights, backend=majority_backend), lattices
        )
    for spins, result in zip(lattices, results, strict=True):
        assert_same(result, reference.ising.evolve(spins, 5, weights=weights))


@pytest.fixture
def alarm():
    """Runs a signal handler soon, as Ctrl-C would."""

    def schedule(handler, delay=0.05, interval=0):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, delay, interval)

    yield schedule
    # The last signal may still be on its way to another thread, so it needs a harmless handler.
    schedule(lambda number, frame: None, 0)


def test_ctrl_c_stops_endless_calls(backend, alarm):
    spins = random_spins((40, 70))
    out = spins.copy()
    alarm(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        evolve(out, 10**15, weights=DRIFT, out=out, backend=backend)
    assert_same(out, spins)
    alarm(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        settle(spins, 10**15, weights=DRIFT, backend=backend)
    assert gpukit.validate(evolve, spins, backend=backend)


def test_an_interruption_at_any_poll_leaves_out_untouched(backend, tunables, threads, monkeypatch):
    threads(2)
    tunables(poll_microseconds=0, cpu_task_bytes=512, ring_min_bytes=1, ring_min_chunk_bytes=512)
    spins = random_spins((50, 70))
    expected = reference.ising.evolve(spins, 2)
    polls = {"allowed": 0, "seen": 0}

    def poll(self, done):
        polls["seen"] += 1
        if polls["seen"] > polls["allowed"]:
            raise KeyboardInterrupt

    monkeypatch.setattr(_progress.Progress, "__call__", poll)
    out = spins.copy(order="F")
    while True:
        try:
            evolve(out, 2, out=out, backend=backend)
            break
        except KeyboardInterrupt:
            assert_same(out, spins)
            polls.update(allowed=polls["allowed"] + 1, seen=0)
    assert polls["allowed"] > 2
    assert_same(out, expected)


@pytest.fixture
def interrupted(tunables, alarm):
    """Makes a call that Ctrl-C stops at a later poll each time. Returns whether it did."""
    tunables(poll_microseconds=0, cpu_task_bytes=4096)
    patience = seen = 0

    def interrupt(number, frame):
        nonlocal seen
        if frame.f_code.co_name in ("run", "run_on", "fill", "_fill"):  # The callers of the core.
            seen += 1
            if seen == patience + 1:
                raise KeyboardInterrupt

    def attempt(function, *args, **kwargs):
        nonlocal patience, seen
        try:
            alarm(interrupt, 50e-6, 50e-6)
            function(*args, **kwargs)
        except KeyboardInterrupt:
            patience, seen = 2 * patience + 1, 0
            return True
        finally:
            alarm(interrupt, 0)
        return False

    return attempt


@pytest.mark.parametrize("span", [1000, 2**31])
def test_an_interrupted_sort_in_place_loses_no_key(backend, tunables, interrupted, span):
    tunables(counting_max_chunk_keys=1000)
    keys = np.random.default_rng(0).integers(0, span, 30000, np.int32)
    out = keys.copy()
    while np.array_equal(out, keys):
        interrupted(gpukit.counting.sort, out, out=out, backend=backend)
    assert_same(out, np.sort(keys))


def test_an_interrupted_draw_leaves_the_state(backend, tunables, interrupted):
    tunables(random_round_tiles=4)
    rng, numpys = gpukit.random.default_rng(1, backend=backend), np.random.default_rng(1)
    out, stops = np.empty(200_000), 0
    while interrupted(rng.normal, out=out):
        assert rng.bit_generator.state == numpys.bit_generator.state
        stops += 1
    assert stops > 0
    assert_same(out, numpys.normal(size=out.size))


def test_an_interrupted_table_keeps_its_position(backend, tunables, interrupted):
    tunables(xorwow_round_values=5000)
    table, tables = gpukit.random.Xorwow(1, 100, backend=backend), []
    for _ in range(2):  # The second call starts from saved states.
        while interrupted(lambda: tables.append(table.raw(1000))):
            assert f"offset={1000 * len(tables)}," in repr(table)
    assert_same(np.concatenate(tables), reference.random.Xorwow(1, 100).raw(2000))


def test_an_interrupted_product_in_place_loses_nothing(backend, tunables, interrupted):
    tunables(modular_max_terms=8)
    a = np.random.default_rng(0).integers(0, 251, (60, 200))
    out, stops = a.copy(), 0
    while np.array_equal(out, a):
        stops += interrupted(
            gpukit.modular.matmul, out, np.eye(200), 251, alpha=2, out=out, backend=backend
        )
    assert stops > 0
    assert_same(out, 2 * a % 251)


@pytest.mark.parametrize("algorithm", ["metropolis", "swendsen_wang"])
@pytest.mark.parametrize("whole", [True, False])
def test_a_simulation_stops_and_saves_between_sweeps(
    backend, tunables, monkeypatch, algorithm, whole
):
    tunables(poll_microseconds=0, mc_round_sweeps=2, mc_worker_lattices=99)
    tunables(mc_task_words=16 if whole else 4, mc_block_strips=512 * whole)
    tunables(mc_tile_words=512 * whole, mc_cluster_tile_words=512 * whole)
    options = {"algorithm": algorithm, "seed": 0}
    model = reference.ising.Simulation((6, 70), 2.5, **options)
    energies = copy.deepcopy(model).run(6).energy
    expected = [model.spins] + [model.run(1) and model.spins for _ in range(6)]
    simulation = gpukit.ising.Simulation((6, 70), 2.5, **options, backend=backend)
    polls = {"allowed": 0, "seen": 0}

    def poll(self, done):
        assert_same(copy.copy(simulation).spins, expected[simulation.sweeps])
        with pytest.raises(RuntimeError, match="middle of a run"):
            simulation.run(1)
        polls["seen"] += 1
        if polls["seen"] > polls["allowed"]:
            raise KeyboardInterrupt

    monkeypatch.setattr(_progress.Progress, "__call__", poll)
    while simulation.sweeps < 6:
        done = simulation.sweeps
        with contextlib.suppress(KeyboardInterrupt):
            simulation.run(6 - done)
        assert_same(simulation.spins, expected[simulation.sweeps])
        assert_same(simulation.series.sweep, np.arange(done, simulation.sweeps) + 1)
        assert_same(simulation.series.energy, energies[done : simulation.sweeps])
        polls.update(allowed=polls["allowed"] + 1, seen=0)
    assert polls["allowed"] > 1


def test_ctrl_c_keeps_the_measurements_of_a_run(backend, alarm):
    simulation = gpukit.ising.Simulation((16, 16), 2.27, seed=1, backend=backend)
    assert simulation.series is None
    assert simulation.run(2) is simulation.series
    alarm(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        simulation.run(10**7)
    assert simulation.series.sweep[-1] == simulation.sweeps > 2
    again = gpukit.ising.Simulation((16, 16), 2.27, seed=1, backend="cpu").run(simulation.sweeps)
    assert_same(simulation.series.magnetization, again.magnetization[2:])


def stateful_calls(backend):
    """A long call of each object that keeps state, and what a handler might then try."""
    solver = gpukit.poisson.Solver((20, 20), method="multigrid", backend=backend)
    table, rng = (
        gpukit.random.Xorwow(1, 100, backend=backend),
        gpukit.random.default_rng(1, backend=backend),
    )
    simulation = gpukit.ising.Simulation((64, 64), 2.0, backend=backend)
    sharing = gpukit.random.default_rng(rng.bit_generator)
    changes = [functools.partial(setattr, simulation, name, 1) for name in ("temperature", "field")]
    draws = [rng.random, lambda: rng.poisson(3), lambda: rng.normal(size=10**5), sharing.random]
    return {
        "solver": (lambda: solver.solve(np.ones((20, 20))), [lambda: solver.solve(np.eye(20))]),
        "table": (lambda: table.raw(999), [lambda: table.raw(1)]),
        "generator": (lambda: rng.normal(size=10**5), draws),
        "simulation": (lambda: simulation.spins, [lambda: simulation.run(1), *changes]),
    }


@pytest.mark.parametrize("kind", ["solver", "table", "generator", "simulation"])
def test_a_signal_handler_cannot_reenter_an_object(backend, monkeypatch, kind):
    call, attempts = stateful_calls(backend)[kind]
    real, refusals = _dispatch.Call.run, []

    def handler(number, frame):
        for attempt in attempts:
            with pytest.raises(RuntimeError, match=f"a signal handler cannot use a {kind}"):
                attempt()
            refusals.append(attempt)

    def run(*arguments, **options):
        signal.raise_signal(signal.SIGUSR1)
        return real(*arguments, **options)

    previous = signal.signal(signal.SIGUSR1, handler)
    with monkeypatch.context() as patch:
        patch.setattr(_dispatch.Call, "run", run)
        call()
    signal.signal(signal.SIGUSR1, previous)
    assert refusals == attempts
    for attempt in attempts:
        attempt()


def test_a_draw_fails_if_its_stream_moved_meanwhile(monkeypatch):
    """As NumPy's own generator on that stream can make it do, from a signal handler."""
    rng, real = gpukit.random.default_rng(1), _dispatch.Call.run
    moved = np.random.PCG64(2).state

    def run(*arguments, **options):
        rng.bit_generator.state = moved
        return real(*arguments, **options)

    monkeypatch.setattr(_dispatch.Call, "run", run)
    with pytest.raises(RuntimeError, match="drew from the stream"):
        rng.random(10**5)
    assert rng.bit_generator.state == moved


def test_a_signal_handler_may_call_gpukit(majority_backend, alarm):
    spins, reports = random_spins((40, 70)), []

    def handler(number, frame):
        reports.append(gpukit.validate(evolve, spins, backend=majority_backend))
        raise TimeoutError

    alarm(handler)
    with pytest.raises(TimeoutError):
        evolve(spins, 10**15, weights=DRIFT, backend=majority_backend)
    assert reports[0]


def test_long_calls_release_the_gil(backend):
    code = f"""
        import threading, time, gpukit, support
        arguments = support.random_spins((40, 70)), 10**15
        options = dict(weights={DRIFT}, backend="{backend}")
        worker = threading.Thread(target=gpukit.ising.evolve, args=arguments, kwargs=options)
        worker.daemon = True
        worker.start()
        time.sleep(0.5)
        print(worker.is_alive())
    """
    assert run_python(code).stdout == "True\n"


def test_a_daemon_thread_stops_before_the_exit_handlers(backend):
    """Those of CUDA free what the thread would be using."""
    code = f"""
        import ctypes, os, threading, time, gpukit, support
        gpukit._core.set_tunable("poll_microseconds", 1_000_000)
        spins, options = support.random_spins((40, 70)), dict(weights={DRIFT}, backend="{backend}")
        gpukit.ising.evolve(spins, 1000, **options)
        worker = threading.Thread(target=gpukit.ising.evolve, args=(spins, 10**15), kwargs=options)
        worker.daemon = True
        worker.start()
        time.sleep(0.2)
        libc = ctypes.CDLL(None)
        libc.strdup.restype = ctypes.c_void_p
        status = f"/proc/{{os.getpid()}}/task/{{worker.native_id}}/status"
        command = f"sleep 0.2; grep -s '(running)' {{status}} || echo stopped"
        libc.__cxa_atexit(libc.system, ctypes.c_void_p(libc.strdup(command.encode())), None)
    """
    assert run_python(code).stdout == "stopped\n"


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [(True, False, True), (False, True, False), (None, False, False), (None, True, True)],
)
def test_progress_bar(backend, tunables, capsys, monkeypatch, progress, terminal, shown):
    tunables(poll_microseconds=0)
    monkeypatch.setattr(_progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    evolve(random_spins((8, 8)), 200, weights=DRIFT, progress=progress, backend=backend)
    assert ("200/200" in capsys.readouterr().err) == shown


FORK = """
    import os, gpukit, numpy as np
    gpukit.set_num_threads(3)
    spins = np.random.default_rng(0).choice(np.int8([-1, 1]), (600, 600))
    expected = gpukit.reference.ising.evolve(spins)

    def check(backend):
        assert (gpukit.ising.evolve(spins, backend=backend) == expected).all()

    def in_child(work):
        if (child := os.fork()) == 0:
            work()
            raise SystemExit(0)
        assert os.waitpid(child, 0)[1] == 0
"""


def test_fork_before_first_use(backend):
    code = f"""
    in_child(lambda: check("{backend}"))
    check("{backend}")
    print("done")
    """
    assert run_python(FORK + code).stdout == "done\n"


def test_fork_after_the_threads_started(backend):
    code = f"""
    check("cpu")
    assert gpukit._core.counter("parallel_loops")
    in_child(lambda: (check("cpu"), check("{backend}")))
    check("cpu")
    print("done")
    """
    assert run_python(FORK + code).stdout == "done\n"


def test_fork_after_cuda_started(gpu):
    code = """
    import pytest, support
    arrays = [gpukit.to_device(spins), gpukit.pinned_empty(10, "i1")]
    arrays[1][:] = 3

    def child():
        assert gpukit.backends() == ("cpu",)
        assert gpukit.ising.evolve(np.ones((1024, 1024)), 10**9, weights=support.DRIFT).all()
        with pytest.raises(gpukit.BackendError, match="spawn"):
            check("cuda")
        with pytest.raises(gpukit.BackendError, match="spawn"):
            gpukit.to_numpy(arrays[0])
        assert arrays[1].sum() == 30
        arrays.clear()
        gpukit.release_memory()

    in_child(child)
    check("cuda")
    print((gpukit.to_numpy(arrays[0]) == spins).all())
    """
    assert run_python(FORK + code).stdout == "True\n"


def test_exit_with_arrays_alive(gpu):
    code = """
        import gpukit, numpy as np
        gpukit._core.set_tunable("majority_compile_words", 0)
        array = gpukit.ising.evolve(gpukit.to_device(np.ones((9, 9))))
        cycle = [array, array.__dlpack__(), gpukit.pinned_empty(5, "f4")]
        cycle.append(cycle)
    """
    assert run_python(code).stderr == ""
