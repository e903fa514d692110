"""CUDA graphs that PyTorch and CuPy capture, on a real GPU."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor

import flow
import numpy as np
import pytest
from every_function import CASES, KEYS, SPINS
from never_waiting import each_never_waiting, solver
from support import DLPackArray, InterfaceArray, assert_same, need_module, need_real_gpu

import gpukit
from gpukit.ising import evolve

VALUES = np.arange(5000)


@pytest.fixture(autouse=True)
def torch():
    need_real_gpu()
    return need_module("torch")


@contextlib.contextmanager
def unspoiled_capture(torch, mode="global"):
    graph, count = torch.cuda.CUDAGraph(), torch.zeros((), device="cuda")
    with torch.cuda.graph(graph, capture_error_mode=mode):
        count += 1
        yield
        count += 1
    graph.replay()
    assert count.item() == 2


@each_never_waiting
@pytest.mark.parametrize("block", [contextlib.nullcontext, gpukit.asynchronous])
def test_a_replay_in_pytorch_reads_new_inputs(torch, case, block):
    arrays = [torch.tensor(array, device="cuda") for array in case.arrays]
    case.run("cuda", arrays)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), block():
        result = case.run("cuda", arrays)
    solver.cache_clear()  # The graph keeps what it needs.
    gpukit.release_memory()
    rubbish = [gpukit.to_device(np.full(1 << size, 77, np.int8)) for size in range(3, 18)]
    for inputs in ([np.flip(array).copy() for array in case.arrays], case.arrays):
        for tensor, array in zip(arrays, inputs, strict=True):
            tensor.copy_(torch.tensor(array))
        graph.replay()
        case.check(result, case.answer(inputs))
    assert_same(rubbish[0], np.full(8, 77, np.int8))


@each_never_waiting
def test_a_replay_in_cupy(case):
    cupy = need_module("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        arrays = [cupy.asarray(np.flip(array).copy()) for array in case.arrays]
        case.run("cuda", arrays)
        stream.begin_capture()
        result = case.run("cuda", arrays)
        graph = stream.end_capture()
        for array, values in zip(arrays, case.arrays, strict=True):
            array.set(values)
        graph.launch()
        case.check(result)


def test_a_call_on_device_arrays_joins_the_capture(torch):
    spins = gpukit.to_device(SPINS)
    evolve(spins)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        evolve(spins, out=spins)
        copied = gpukit.to_device(spins)
    assert_same(spins, SPINS)
    graph.replay()
    graph.replay()
    assert_same(copied, gpukit.reference.ising.evolve(SPINS, 2))


def test_a_step_of_a_flow_replays_as_one_graph(torch):
    pressure = gpukit.poisson.Solver((64, 64), boundary="periodic")
    expected = flow.shear_layers(64)
    u, v = (torch.tensor(part, device="cuda") for part in expected)
    flow.step(torch, pressure, u, v)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for part, advanced in zip((u, v), flow.step(torch, pressure, u, v), strict=True):
            part.copy_(advanced)
    by_scipy = gpukit.reference.poisson.Solver((64, 64), boundary="periodic")
    for _ in range(20):
        graph.replay()
        expected = flow.step(np, by_scipy, *expected)
    np.testing.assert_allclose(torch.stack([u, v]).cpu(), expected, atol=1e-9)
    assert flow.divergence(torch, u, v).abs().max() < 1e-12


def test_what_cannot_be_captured_is_refused(torch):
    keys, floats = torch.tensor(KEYS, device="cuda"), torch.zeros(9, dtype=float, device="cuda")
    rng = gpukit.random.default_rng(0, device="cuda")
    simulation = gpukit.ising.Simulation((8, 8), 2.0, backend="cuda")
    simulation.run(1)
    before, ours = rng.bit_generator.state, gpukit.to_device(KEYS)

    def on_current_stream():
        return InterfaceArray(keys, version=3, stream=torch.cuda.current_stream().cuda_stream)

    causes = {
        lambda: gpukit.counting.unique_counts(keys): "waits for the GPU",
        lambda: simulation.run(1): "captured",
        lambda: gpukit.to_numpy(keys): "on the CPU",
        lambda: gpukit.to_numpy(ours): "on the CPU",
        lambda: gpukit.to_device(DLPackArray(keys)): "is not PyTorch's",
        lambda: gpukit.to_device(on_current_stream()): "is not PyTorch's",
        lambda: rng.random(out=floats): "repeat",
        lambda: rng.normal(size=9): "repeat",
        lambda: rng.shuffle(floats): "repeat",
        lambda: gpukit.random.CounterGenerator().random(out=floats): "repeat",
    }
    with unspoiled_capture(torch):
        for call, cause in causes.items():
            with pytest.raises(gpukit.BackendError, match=cause):
                call()
    assert rng.bit_generator.state == before


def test_nothing_that_is_dropped_spoils_a_capture(torch, tunables):
    tunables(gpu_kept_percent=0, majority_compile_words=0)
    spins = torch.tensor(SPINS, device="cuda")
    alive = [
        evolve(spins, weights=np.random.default_rng(3).random((3, 3))),
        gpukit.to_device(VALUES),
        torch.from_dlpack(gpukit.to_device(VALUES)),
        gpukit.pinned_empty(100),
        gpukit.poisson.Solver((64, 64), boundary="periodic", backend="cuda"),
    ]
    with unspoiled_capture(torch):
        alive.clear()
        gpukit.ising._majority._evolve._cached_rule.cache_clear()
        gc.collect()
        gpukit.release_memory()


@pytest.mark.parametrize("mode", ["global", "thread_local"])
def test_calls_on_another_thread_leave_a_capture_alone(torch, tunables, mode):
    tunables(ring_min_bytes=1000)
    keys = torch.tensor(KEYS, device="cuda")

    def work():
        for case in CASES.values():
            case.check(case.run("cuda"))
        assert_same(gpukit.counting.sort(keys), np.sort(KEYS))
        assert_same(InterfaceArray(gpukit.to_device(VALUES)), VALUES)
        gpukit.release_memory()

    with unspoiled_capture(torch, mode), ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
