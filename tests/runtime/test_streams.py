"""Asynchronous blocks on the streams of PyTorch and CuPy, on a real GPU."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from every_function import CASES, KEYS, SPINS
from never_waiting import NEVER_WAITING, each_never_waiting
from support import (
    assert_same,
    child_environment,
    live_gpu_bytes,
    need_module,
    need_real_gpu,
    resident_bytes,
)

import gpukit
from gpukit.counting import sort
from gpukit.ising import evolve

# Long enough that gpukit would finish first if it did not wait, and would return first if it did.
DELAY_CYCLES = 400_000_000
VALUES = np.arange(5000)


@pytest.fixture(autouse=True)
def torch():
    need_real_gpu()
    return need_module("torch")


@pytest.fixture
def cupy():
    return need_module("cupy")


def tensors(torch, arrays):
    return [torch.tensor(array.copy(), device="cuda") for array in arrays]


def test_the_library_allocates_the_result(torch, cupy):
    keys, live = torch.tensor(KEYS, device="cuda"), live_gpu_bytes()
    before = torch.cuda.memory_allocated()
    result = sort(keys)
    assert torch.cuda.memory_allocated() - before >= result.nbytes
    assert isinstance(sort(cupy.asarray(KEYS)).data.mem, cupy.cuda.memory.PooledMemory)
    assert live_gpu_bytes() == live
    result.resize_(2 * KEYS.size)  # Which only PyTorch's own storage allows.


@pytest.mark.large
def test_a_result_goes_to_another_process(tmp_path):
    code = """
        import gpukit, torch, torch.multiprocessing

        def show(tensor):
            print(tensor.tolist())

        if __name__ == "__main__":
            result = gpukit.counting.sort(torch.tensor([3, 1, 2], device="cuda"))
            child = torch.multiprocessing.get_context("spawn").Process(target=show, args=(result,))
            child.start()
            child.join()
    """
    script = tmp_path / "send.py"  # The child imports it again.
    script.write_text(textwrap.dedent(code))
    command = [sys.executable, script]
    done = subprocess.run(command, env=child_environment(), capture_output=True, text=True)
    assert done.stdout == "[1, 2, 3]\n", done.stderr


def test_a_backward_pass_objects_to_a_saved_tensor_used_as_out(torch):
    spins = torch.tensor(SPINS, device="cuda", dtype=torch.float32)
    loss = (torch.ones_like(spins, requires_grad=True) * spins).sum()
    evolve(spins, out=spins)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_with_no_plain_memory_are_refused(torch):
    keys = torch.tensor([[3, 1], [0, 2]], device="cuda")
    freed = keys.clone()
    second_row = freed[1:]
    freed.untyped_storage().resize_(0)  # As sharded training does.
    for tensor in (keys.to_sparse(), freed, second_row):
        with pytest.raises(TypeError, match="keys is a tensor with no plain memory"):
            sort(tensor)
    with pytest.raises((TypeError, RuntimeError), match="gpukit"):
        torch.func.functionalize(lambda: gpukit.counting.bincount(keys[0]))()
    assert_same(sort(keys), np.array([[1, 3], [0, 2]]))


def test_a_library_that_is_out_of_memory_gives_a_memory_error(torch, cupy):
    for key in (torch.ones(1, device="cuda", dtype=torch.int8), cupy.ones(1, "i1")):
        with pytest.raises(MemoryError, match=r"cannot allocate \d+ elements of int64 on cuda:0"):
            gpukit.counting.bincount(key, minlength=2**40)


@each_never_waiting
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_it_returns_while_its_input_is_still_being_written(torch, cupy, case, library):
    wanted = tensors(torch, case.arrays)
    written = [torch.ones_like(tensor) for tensor in wanted]
    arrays = written if library == "torch" else list(map(cupy.from_dlpack, written))
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), cupy.cuda.Stream.from_external(stream):
        with gpukit.asynchronous():
            case.run("cuda", arrays)  # Loading a kernel may wait, and so may a new allocation.
        with gpukit.asynchronous():
            torch.cuda._sleep(DELAY_CYCLES)
            for to, tensor in zip(written, wanted, strict=True):
                to.copy_(tensor)
            result = case.run("cuda", arrays)
            assert not stream.query()
        assert stream.query()
    case.check(result)


def test_draws_are_ordered_on_the_stream(torch):
    rng, numpys = gpukit.random.default_rng(5), np.random.default_rng(5)
    out = torch.zeros(3, 1000, dtype=torch.float64, device="cuda")
    with gpukit.asynchronous():
        rng.random(out=out[0])
    with gpukit.asynchronous():
        torch.cuda._sleep(DELAY_CYCLES)
        rng.random(out=out[1])
        rng.uniform(2, 3, out=out[2])
        assert not torch.cuda.current_stream().query()
    assert_same(out, np.vstack([numpys.random((2, 1000)), numpys.uniform(2, 3, 1000)]))


def test_arrays_of_two_libraries_on_two_streams(torch, cupy):
    wanted, stream = torch.tensor(KEYS, device="cuda"), torch.cuda.Stream()
    written = torch.zeros_like(wanted)
    weights = cupy.from_dlpack(written)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(DELAY_CYCLES)
        written.copy_(wanted)
    with cupy.cuda.Stream.from_external(stream), gpukit.asynchronous():
        sums = gpukit.counting.bincount(wanted, weights)
    assert_same(sums, np.bincount(KEYS, KEYS))


def test_streams_that_are_destroyed_with_work_queued(torch, cupy):
    sources, copies = [cupy.asarray(VALUES + i) for i in range(4)], []
    cupy.cuda.Device().synchronize()
    with gpukit.asynchronous():
        for i, source in enumerate(sources):
            with cupy.cuda.Stream(non_blocking=True) as stream:
                with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                    torch.cuda._sleep(DELAY_CYCLES if i == 0 else 0)
                copies.append(gpukit.to_device(source))
            del stream  # The next may get its handle.
    for i, copied in enumerate(copies):
        assert_same(copied, VALUES + i)


def test_cupys_per_thread_stream(cupy, tunables, threads):
    threads(4)
    tunables(ring_min_bytes=1000, ring_min_chunk_bytes=100)
    with cupy.cuda.Stream.ptds:
        keys = cupy.asarray(VALUES[::-1].copy())
        for _ in range(200):
            keys += 1
        assert_same(sort(keys, backend="cpu"), VALUES + 200)


@pytest.mark.parametrize("use", ["download", "export", "another thread", "another stream"])
def test_a_device_array_is_safe_while_its_work_is_queued(torch, use):
    source, target = torch.tensor(VALUES, device="cuda"), torch.zeros(VALUES.size, dtype=int).cuda()
    with gpukit.asynchronous():
        gpukit.to_device(source)
        torch.cuda._sleep(DELAY_CYCLES)
        array = gpukit.to_device(source.add_(1))
        if use == "export":
            with torch.cuda.stream(torch.cuda.Stream()):
                array = torch.from_dlpack(array).cpu()
        elif use == "another thread":
            array = ThreadPoolExecutor(1).submit(gpukit.to_numpy, array).result()
        elif use == "another stream":
            with torch.cuda.stream(torch.cuda.Stream()):
                array = sort(array, out=target).cpu()
        assert_same(array, VALUES + 1)


def test_arrays_dropped_while_queued_work_reads_them(torch):
    spins, out = torch.tensor(SPINS, device="cuda"), torch.tensor(SPINS, device="cuda")
    ours = gpukit.to_device(SPINS)
    evolve(spins)
    with gpukit.asynchronous():
        torch.cuda._sleep(DELAY_CYCLES)
        twice = evolve(evolve(spins))
        evolve(ours, 2, out=out)
        del ours
        rubbish = [gpukit.to_device(0 * SPINS) for _ in range(4)], torch.zeros_like(spins)
    for result in (twice, out):
        assert_same(result, gpukit.reference.ising.evolve(SPINS, 2))
    assert_same(rubbish[1], 0 * SPINS)


@pytest.mark.large
def test_eight_threads_with_their_own_streams_and_blocks(torch):
    cases = [*CASES.values(), *NEVER_WAITING.values(), *NEVER_WAITING.values()] * 4

    def mix(seed):
        order = np.random.default_rng(seed).permutation(len(cases))
        with torch.cuda.stream(torch.cuda.Stream()), gpukit.asynchronous():
            return [
                (cases[i], cases[i].run("cuda", tensors(torch, cases[i].arrays))) for i in order
            ]

    with ThreadPoolExecutor(8) as pool:
        for results in list(pool.map(mix, range(8))):
            for case, result in results:
                case.check(result)


@pytest.mark.large
@pytest.mark.parametrize("kind", ["tensor", "DeviceArray"])
def test_memory_is_flat_over_ten_thousand_asynchronous_calls(torch, kind):
    cases = list(NEVER_WAITING.values())
    inputs = [tensors(torch, case.arrays) for case in cases]
    if kind == "DeviceArray":
        inputs = [list(map(gpukit.to_device, arrays)) for arrays in inputs]

    def usage_after(calls):
        for i in range(calls):
            cases[i % len(cases)].run("cuda", inputs[i % len(cases)])
        return live_gpu_bytes(), torch.cuda.memory_reserved(), resident_bytes()

    with gpukit.asynchronous():
        *on_gpu, resident = usage_after(10_000)
        *later_on_gpu, later_resident = usage_after(10_000)
    assert later_on_gpu == on_gpu
    assert later_resident - resident < 2**21


def test_an_exception_inside_the_block_waits_and_keeps_the_earlier_error(torch):
    spins = torch.tensor(SPINS, device="cuda")
    evolve(spins)
    with pytest.raises(KeyError) as caught, gpukit.asynchronous():  # noqa: PT012
        torch.cuda._sleep(DELAY_CYCLES)
        evolve(0 * spins)
        raise KeyError
    assert torch.cuda.current_stream().query()
    assert "spins" in caught.value.__notes__[0]
    with gpukit.asynchronous():
        assert_same(evolve(spins), gpukit.reference.ising.evolve(SPINS))
