"""Asynchronous blocks and graph capture, with the stand-in library."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from every_function import CASES, SPINS, parts
from never_waiting import NEVER_WAITING, each_never_waiting
from stream_support import Array, Graph, waits_of
from support import DLPackArray, assert_same, run_python

import gpukit

pytestmark = pytest.mark.usefixtures("gpu")

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_with_arrays = pytest.mark.parametrize(
    "case", [pytest.param(case, id=name) for name, case in CASES.items() if case.arrays]
)
VALUES = np.arange(1000)


@each_with_arrays
def test_the_library_allocates_every_result(case, backend):
    result = case.run(backend, [Array(array) for array in case.arrays])
    assert not any(isinstance(part, gpukit.DeviceArray) for part in parts(result))
    case.check(result)


@each_case
@pytest.mark.parametrize("kind", [Array, gpukit.to_device, np.copy])
def test_every_function_inside_a_block(case, kind):
    with gpukit.asynchronous():
        arrays = [kind(array) for array in case.arrays]
        first, second = case.run("cuda", arrays), case.run("cuda", arrays)
        case.check(first)
    case.check(second)


def test_only_the_outermost_block_and_only_this_thread_count():
    array = gpukit.to_device(VALUES)

    def copy():
        return gpukit.to_device(array)

    assert waits_of(copy) == (0, 1, 0)
    with gpukit.asynchronous():
        with gpukit.asynchronous():
            assert waits_of(copy) == (0, 0, 0)
        assert waits_of(copy) == (0, 0, 0)
        assert ThreadPoolExecutor(1).submit(waits_of, copy).result() == (0, 1, 0)
    assert waits_of(copy) == (0, 1, 0)


def test_a_call_completes_unless_every_array_is_ordered_on_its_stream():
    array, viewed = gpukit.to_device(VALUES), gpukit.to_device(VALUES)
    viewed.__dlpack__()
    with gpukit.asynchronous():
        for source in (VALUES, DLPackArray(array), viewed):
            assert waits_of(lambda source=source: gpukit.to_device(source))[1] >= 1


def test_an_exception_inside_the_block_ends_it():
    array = gpukit.to_device(VALUES)
    with pytest.raises(KeyError), gpukit.asynchronous():  # noqa: PT012
        copied = gpukit.to_device(array)
        raise KeyError
    assert waits_of(lambda: gpukit.to_device(array)) == (0, 1, 0)
    assert_same(copied, VALUES)


@each_never_waiting
@pytest.mark.parametrize("kind", [Array, gpukit.to_device])
def test_a_call_that_never_waits(case, kind):
    arrays = [kind(array) for array in case.arrays]
    case.run("cuda", arrays)
    is_own_block = case is NEVER_WAITING["open solve"]  # The end of a block is not counted.
    assert sum(waits_of(lambda: case.run("cuda", arrays))) == (not is_own_block)
    with gpukit.asynchronous():
        assert waits_of(lambda: case.run("cuda", arrays)) == (0, 0, 0)


@pytest.mark.parametrize("mailboxes", [1, 64])
def test_the_first_error_is_raised_at_the_end_of_the_outermost_block(tunables, mailboxes):
    tunables(mailbox_full_bytes=0, mailboxes_per_block=mailboxes)
    good, bad, worse = (gpukit.to_device(factor * SPINS) for factor in (1, 0, 3))
    results = []
    with pytest.raises(ValueError, match=r"\[0, 0, 0\] is 0"), gpukit.asynchronous():  # noqa: PT012
        with gpukit.asynchronous():
            results += [gpukit.ising.evolve(spins) for spins in (good, bad, good, worse)]
        results.append(gpukit.ising.evolve(good))
    assert_same(results[4], gpukit.reference.ising.evolve(SPINS))
    with gpukit.asynchronous():  # The error is spent.
        gpukit.ising.evolve(good)


def test_a_block_ends_on_the_thread_where_it_began():
    block = gpukit.asynchronous()
    ThreadPoolExecutor(1).submit(block.__enter__).result()
    with pytest.raises(gpukit.BackendError, match="on the thread where it began"):
        block.__exit__(None, None, None)


def test_a_signal_handler_may_open_a_block_while_one_ends():
    code = """
        import signal, numpy as np, gpukit
        gpukit._core.set_tunable("poll_microseconds", 0)
        ones, zeros = (gpukit.to_device(np.full((200, 200), spin, "i1")) for spin in (1, 0))

        def handler(number, frame):
            if frame.f_code.co_name == "_end_block":
                with gpukit.asynchronous():
                    gpukit.to_device(ones)

        signal.signal(signal.SIGALRM, handler)
        try:
            with gpukit.asynchronous():
                for spins in (zeros, ones):
                    gpukit.ising.evolve(spins, 9)
                signal.setitimer(signal.ITIMER_REAL, 2e-4)
        except ValueError:
            print("raised")
        signal.setitimer(signal.ITIMER_REAL, 0)  # A late alarm would kill the process as it exits.
    """
    assert run_python(code).stdout == "raised\n"


def test_a_child_forked_inside_a_block_can_leave_it():
    code = """
        import os, warnings, gpukit
        warnings.simplefilter("ignore", DeprecationWarning)  # Of a fork beside threads.
        with gpukit.asynchronous():
            copied = gpukit.to_device(gpukit.to_device([1, 2]))
            child = os.fork()
        if child:
            print(os.waitpid(child, 0)[1], gpukit.to_numpy(copied))
    """
    assert run_python(code).stdout == "0 [1 2]\n"


@each_never_waiting
def test_a_replay_reads_new_inputs(case):
    arrays = [Array(array) for array in case.arrays]
    case.run("cuda", arrays)
    with Graph() as graph:
        with graph.capture():
            result = case.run("cuda", arrays)
        flipped = [np.flip(array) for array in case.arrays]
        for array, values in zip(arrays, flipped, strict=True):
            array.assign(values)
        graph.replay()
        case.check(result, case.answer(flipped))


def test_a_graph_keeps_what_it_uses():
    """In a new process: CUDA tells of a graph's end later, so an earlier test's may hold memory."""
    code = """
        import time, numpy as np, gpukit
        from stream_support import Array, Graph
        from support import assert_same, live_gpu_bytes

        first = np.arange(1000)
        with Graph() as graph:
            source = Array(first)
            with graph.capture():
                copied = gpukit.to_device(source)
            for values in (first, -first):
                source.assign(values)
                graph.replay()
                assert_same(copied, values)
            del copied
            print(live_gpu_bytes() / first.nbytes)
            graph.replay()
        del source
        deadline = time.monotonic() + 10
        while live_gpu_bytes() and time.monotonic() < deadline:
            gpukit.release_memory()
        print(live_gpu_bytes())
    """
    assert run_python(code).stdout.split() == ["2.0", "0"]


def test_a_refused_call_leaves_the_capture_whole():
    source = Array(VALUES)
    with Graph() as graph:
        with graph.capture():
            with pytest.raises(gpukit.BackendError, match="since it waits for the GPU"):
                gpukit.counting.unique_counts(source)
            with pytest.raises(gpukit.BackendError, match="since it works on the CPU"):
                gpukit.counting.sort(source, backend="cpu")
            with pytest.raises(gpukit.BackendError, match="since an array is on the host"):
                gpukit.modular.matmul(source, VALUES, 7)
            copied = gpukit.to_device(source)
        graph.replay()
        assert_same(copied, VALUES)
