"""Asynchronous blocks and graph capture, with the stand-in library."""

import threading

import numpy as np
import pytest
from every_function import CASES, parts
from stream_support import Array, Graph, waits_of
from support import DLPackArray, assert_same, live_gpu_bytes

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
        seen = []
        thread = threading.Thread(target=lambda: seen.append(waits_of(copy)))
        thread.start()
        thread.join()
        assert seen == [(0, 1, 0)]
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


def test_a_graph_keeps_what_it_uses():
    before = live_gpu_bytes()
    with Graph() as graph:
        source = Array(VALUES)
        with graph.capture():
            copied = gpukit.to_device(source)
        for values in (VALUES, -VALUES):
            source.assign(values)
            graph.replay()
            assert_same(copied, values)
        del copied
        assert live_gpu_bytes() - before == 2 * VALUES.nbytes
        graph.replay()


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
