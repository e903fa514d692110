"""Exchange with CuPy, PyTorch and JAX, on a real GPU."""

import gc

import numpy as np
import pytest
from support import (
    InterfaceArray,
    assert_same,
    live_gpu_bytes,
    need_module,
    need_real_gpu,
    random_spins,
    run_python,
)

import gpukit
from gpukit import reference
from gpukit.ising import evolve, settle

SPINS = random_spins((3, 70, 130))
EVOLVED = reference.ising.evolve(SPINS)
# Long enough that gpukit would finish first if it did not wait.
DELAY_CYCLES = 400_000_000


@pytest.fixture(autouse=True)
def real_gpu():
    need_real_gpu()


@pytest.fixture
def cupy():
    return need_module("cupy")


@pytest.fixture
def torch():
    return need_module("torch")


@pytest.fixture
def jax():
    return need_module("jax")


@pytest.fixture(params=["cupy", "torch", "jax"])
def library(request):
    """Its array for a NumPy one, its from_dlpack, and an array's address."""
    module = need_module(request.param)
    if request.param == "cupy":
        return module.asarray, module.from_dlpack, lambda array: array.data.ptr
    if request.param == "torch":
        return lambda a: module.tensor(a, device="cuda"), module.from_dlpack, module.Tensor.data_ptr
    return module.numpy.asarray, module.numpy.from_dlpack, lambda a: a.unsafe_buffer_pointer()


@pytest.mark.parametrize("dtype", ["i1", "i4", "f2", "f4"])
def test_results_are_of_the_library_that_came_in(library, backend, dtype):
    spins = library[0](SPINS.astype(dtype))
    result = evolve(spins, backend=backend)
    assert type(result) is type(spins)
    assert result.device == spins.device
    assert_same(result, EVOLVED.astype(dtype))
    assert_same(spins, SPINS.astype(dtype))
    assert gpukit.validate(settle, spins, weights=library[0](np.ones((3, 3), "f4")))


def test_empty_arrays(library):
    spins = library[0](np.ones((0, 4, 4), "f4"))
    result = evolve(spins)
    assert (type(result), tuple(result.shape)) == (type(spins), (0, 4, 4))


def test_nothing_is_copied(library):
    make, from_dlpack, address = library
    array = gpukit.to_device(SPINS)
    assert address(from_dlpack(array)) == array.__cuda_array_interface__["data"][0]

    spins = make(SPINS)
    live, scratch = live_gpu_bytes(), gpukit._core.counter("scratch_bytes_used")
    result = evolve(spins)
    assert gpukit._core.counter("scratch_bytes_used") - scratch < SPINS.size / 2
    allocates_results = not type(spins).__module__.startswith("jax")
    assert live_gpu_bytes() - live == (0 if allocates_results else result.nbytes)


def test_cupy_views(cupy):
    wide = SPINS.astype("f4")
    for view in (lambda a: a[:, ::-1, ::-2], lambda a: a.transpose(2, 0, 1), lambda a: a[1:, 1:]):
        assert_same(evolve(view(cupy.asarray(wide))), reference.ising.evolve(view(wide)))
    odd = cupy.zeros(SPINS.size + 1, "i1")[1:].reshape(SPINS.shape)
    odd[...] = cupy.asarray(SPINS)
    assert evolve(odd, out=odd) is odd
    assert_same(odd, EVOLVED)
    assert_same(cupy.asarray(gpukit.to_device(SPINS)), SPINS)


def test_torch_views_and_refusals(torch):
    spins = torch.tensor(SPINS, device="cuda", dtype=torch.float32)
    assert_same(
        evolve(spins[0, 0].expand(5, -1)), evolve(np.tile(SPINS[0, 0], (5, 1)).astype("f4"))
    )
    assert_same(evolve((spins * 1j).conj().imag), -EVOLVED.astype("f4"))
    out = torch.empty(SPINS.shape[::-1], device="cuda").permute(2, 1, 0)
    assert evolve(spins, out=out) is out
    assert_same(out, EVOLVED.astype("f4"))
    with pytest.raises(ValueError, match=r"spins requires gradients: pass spins.detach\(\)"):
        evolve(spins.requires_grad_())
    with pytest.raises(TypeError, match=r"spins has dtype torch\.float8_e5m2"):
        evolve(out.to(torch.float8_e5m2))


def test_bfloat16(torch, jax, backend):
    result = evolve(torch.tensor(SPINS, device="cuda").bfloat16(), backend=backend)
    assert result.dtype == torch.bfloat16
    assert_same(result.char(), EVOLVED)
    assert_same(evolve(jax.numpy.asarray(SPINS, "bfloat16"), backend=backend).astype("i1"), EVOLVED)


def test_host_arrays_of_other_libraries(torch, jax, backend):
    on_host = jax.device_put(SPINS, jax.devices("cpu")[0])
    for spins in (torch.tensor(SPINS), torch.tensor(SPINS).pin_memory(), on_host):
        result = evolve(spins, backend=backend)
        assert (type(result), result.device) == (type(spins), spins.device)
        assert_same(result, EVOLVED)


def test_jax_gets_int32_counts_and_is_not_written_to(jax):
    spins = jax.numpy.asarray(SPINS)
    settled = settle(spins)
    assert isinstance(settled.spins, jax.Array)
    assert (type(settled.steps), settled.steps.dtype) == (type(spins), np.int32)
    with pytest.raises(ValueError, match="out is a JAX array"):
        evolve(spins, out=spins)


@pytest.mark.parametrize(
    "route", ["torch", "cupy", "interface", "old interface", "no stream", "device array"]
)
def test_an_input_still_being_written_on_another_stream(torch, cupy, route):
    array, wanted = gpukit.to_device(np.zeros_like(SPINS)), torch.tensor(SPINS, device="cuda")
    tensor = torch.from_dlpack(array) if route == "device array" else torch.zeros_like(wanted)
    stream = torch.cuda.Stream()
    spins = {
        "torch": tensor,
        "cupy": cupy.from_dlpack(tensor),
        "interface": InterfaceArray(tensor, version=3, stream=stream.cuda_stream),
        "old interface": InterfaceArray(tensor),
        "no stream": InterfaceArray(tensor, version=3, stream=None),
        "device array": array,
    }[route]
    evolve(wanted)
    gpukit.release_memory()  # Or taking back a dropped buffer would wait for every stream.
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), cupy.cuda.Stream.from_external(stream):
        torch.cuda._sleep(DELAY_CYCLES)
        tensor.copy_(wanted)
        result = evolve(spins)
    assert_same(result, EVOLVED)


def test_a_jax_input_still_being_computed(jax):
    @jax.jit
    def slowly(spins):
        return jax.lax.fori_loop(0, 20_001, lambda _, x: -x, spins)

    assert_same(evolve(slowly(jax.numpy.asarray(SPINS))), -EVOLVED)


def test_a_result_dropped_while_another_stream_reads_it(torch):
    opposite, seen = gpukit.to_device(-SPINS), torch.tensor(SPINS, device="cuda")
    gpukit.release_memory()
    result = torch.from_dlpack(evolve(gpukit.to_device(SPINS)))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        seen.copy_(result)
    del result
    gc.collect()
    others = [evolve(opposite) for _ in range(4)]
    torch.cuda.synchronize()
    assert_same(seen, EVOLVED)
    assert_same(others[0], -EVOLVED)


def test_the_pool_keeps_at_most_its_share(cupy, tunables):
    def free_bytes():
        return cupy.cuda.runtime.memGetInfo()[0]

    tunables(gpu_kept_percent=1)
    gpukit.release_memory()
    before, total = free_bytes(), cupy.cuda.runtime.memGetInfo()[1]
    array = gpukit.to_device(
        InterfaceArray(gpukit.to_device(1), shape=(total // 160,), strides=(0,))
    )
    assert before - free_bytes() > total // 25
    cupy.from_dlpack(array)
    del array
    assert before - free_bytes() < total // 80


def test_a_full_card_gives_a_memory_error(cupy):
    gpukit.release_memory()
    ballast = cupy.cuda.runtime.malloc(cupy.cuda.runtime.memGetInfo()[0] - 2**29)
    try:
        with pytest.raises(MemoryError, match="bytes on cuda:0"):
            gpukit.to_device(np.empty(2**30, "i1"))
    finally:
        cupy.cuda.runtime.free(ballast)
    assert_same(evolve(SPINS, backend="cuda"), EVOLVED)


@pytest.mark.large
def test_exit_with_their_arrays_alive(cupy, torch, jax):
    code = """
        import cupy, gpukit, jax, torch
        ones = cupy.ones((9, 9)), torch.ones(9, 9, device="cuda"), jax.numpy.ones((9, 9))
        alive = [gpukit.ising.evolve(spins) for spins in ones]
        print(sum(int(array.sum()) for array in alive))
    """
    assert run_python(code).stdout == "243\n"
