"""Every function on a real GPU that is crowded, busy, or used for long."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from every_function import CASES, parts
from support import (
    assert_same,
    live_gpu_bytes,
    need_module,
    need_real_gpu,
    resident_bytes,
    run_python,
)

import gpukit

pytestmark = pytest.mark.large

# Long enough that gpukit would finish first if it did not wait.
DELAY_CYCLES = 100_000_000
each_with_arrays = pytest.mark.parametrize(
    "case", [pytest.param(case, id=name) for name, case in CASES.items() if case.arrays]
)


@pytest.fixture(autouse=True)
def torch():
    need_real_gpu()
    return need_module("torch")


@each_with_arrays
def test_inputs_still_being_written_on_another_stream(torch, case):
    wanted = [torch.tensor(array, device="cuda") for array in case.arrays]
    arrays = [torch.zeros_like(tensor) for tensor in wanted]
    case.run("cuda", wanted)
    gpukit.release_memory()  # Or taking back a dropped buffer would wait for every stream.
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        for array, tensor in zip(arrays, wanted, strict=True):
            array.copy_(tensor)
        result = case.run("cuda", arrays)
    case.check(result)


@each_with_arrays
def test_results_dropped_while_another_stream_reads_them(torch, case):
    result = parts(case.run("cuda", list(map(gpukit.to_device, case.arrays))))
    result = [torch.from_dlpack(p) if isinstance(p, gpukit.DeviceArray) else p for p in result]
    with torch.cuda.stream(torch.cuda.Stream()):
        seen = [torch.empty_like(part) if torch.is_tensor(part) else part for part in result]
        torch.cuda._sleep(DELAY_CYCLES)
        seen = [
            to.copy_(part) if to is not part else part
            for to, part in zip(seen, result, strict=True)
        ]
    del result
    rubbish = [gpukit.to_device(np.full(1 << size, 77, np.int8)) for size in range(3, 15)]
    torch.cuda.synchronize()
    case.check(tuple(seen))
    assert_same(rubbish[0], np.full(8, 77, np.int8))


def test_eight_threads_beside_pytorch(torch):
    done = threading.Event()

    def keep_busy():
        with torch.cuda.stream(torch.cuda.Stream()):
            ones = torch.ones(2048, 2048, device="cuda")
            while not done.is_set():
                assert (ones @ ones).min().item() == 2048

    def mix(seed):
        cases, results = list(CASES.values()) * 5, []
        with torch.cuda.stream(torch.cuda.Stream()):
            for index in np.random.default_rng(seed).permutation(len(cases)):
                arrays = [torch.tensor(array, device="cuda") for array in cases[index].arrays]
                results.append(
                    (cases[index], cases[index].run("cuda", arrays if index % 2 else ()))
                )
        return results

    with ThreadPoolExecutor(10) as pool:
        rivals = [pool.submit(keep_busy) for _ in range(2)]
        try:
            results = list(pool.map(mix, range(8)))
        finally:
            done.set()
    assert [rival.exception() for rival in rivals] == [None, None]
    for case, result in itertools.chain(*results):
        case.check(result)


def test_memory_is_flat_over_ten_thousand_calls(torch):
    inputs = [(case, ()) for case in CASES.values()]
    inputs += [(case, [torch.tensor(a, device="cuda") for a in case.arrays]) for case, _ in inputs]

    def usage_after(calls):
        for case, arrays in itertools.islice(itertools.cycle(inputs), calls):
            case.run("cuda", arrays)
        return live_gpu_bytes(), torch.cuda.mem_get_info()[0], resident_bytes()

    live, unused, resident = usage_after(1000)
    later_live, later_unused, later_resident = usage_after(10_000)
    assert (later_live, later_unused) == (live, unused)
    assert later_resident - resident < 2**20


@pytest.mark.parametrize("spare", [0, 2**23, 2**26, 2**28])
def test_a_nearly_full_card(spare):
    """In a new process, so that kernels and libraries load with no room too."""
    code = f"""
        import contextlib, cupy, numpy as np, gpukit
        runtime, ballast = cupy.cuda.runtime, []
        for size in (2**30, 2**25, 2**21):
            while runtime.memGetInfo()[0] > {spare} + size + 2**22:
                ballast.append(runtime.malloc(size))
        from every_function import CASES
        from support import DRIFT

        def with_libraries():
            gpukit._core.set_tunable("majority_compile_words", 0)
            ones = np.ones((2048, 2048), np.int8)
            assert gpukit.ising.evolve(ones, weights=DRIFT, backend="cuda").all()
            assert (gpukit.modular.matmul(ones, ones, 101, backend="cuda") == 2048 % 101).all()

        calls = [lambda case=case: case.check(case.run("cuda")) for case in CASES.values()]
        calls.append(with_libraries)
        for call in calls:
            with contextlib.suppress(MemoryError):
                call()
        for pointer in ballast:
            runtime.free(pointer)
        print(len([call() for call in calls]) - len(CASES))
    """
    need_module("cupy")
    assert run_python(code).stdout == "1\n"
