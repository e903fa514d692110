"""Calls under JAX's transformations and in its callbacks, and its int32 indices."""

import functools

import numpy as np
import pytest
from support import DRIFT, assert_same, counter, need_module, need_real_gpu, random_spins
from traceable import five

import gpukit
from gpukit import counting, reference
from gpukit.counting import argsort, bincount, sort
from gpukit.ising import evolve, settle
from gpukit.modular import matmul, rref
from gpukit.poisson import Dirichlet, Neumann, PerAxis, Robin, solve

PRIME = 65521
WEIGHTS = np.arange(9.0).reshape(3, 3) / 7
_rng = np.random.default_rng(0)
KEYS, SPINS = _rng.integers(0, 99, (7, 8), np.int32), random_spins((7, 9))
RHS = _rng.random((7, 10), np.float32)
# Long enough that gpukit would finish first if it did not wait.
DELAY_PRODUCTS = 40


@pytest.fixture
def jax():
    return need_module("jax")


@pytest.fixture(params=["cpu", "cuda"])
def array(request, jax):
    if request.param == "cuda":
        need_real_gpu()
    device = jax.devices(request.param)[0]
    with jax.default_device(device):
        yield functools.partial(jax.device_put, device=device)


def with_options(keys, spins, rhs):
    sides = [(Dirichlet(rhs[0]), Neumann(0.25)), "periodic"]
    medium = {"coefficient": 1 + rhs, "fixed": rhs < 0.1, "fixed_values": rhs, "x0": rhs}
    return (
        sort(keys=keys > 50, axis=0, descending=True),
        sort(keys[:0], backend="cpu"),
        argsort(keys, axis=0, backend="cpu"),
        matmul(keys, keys[0], 2**32, alpha=-(2**70), beta=3, c=keys[:, 0], dtype=np.uint32),
        matmul(keys[1], KEYS[0], PRIME),
        evolve(spins, keys[0, 0], weights=rhs[:3, :3], threshold=rhs[0, 0]),
        evolve(spins.astype("bfloat16"), weights=WEIGHTS),
        evolve(spins, steps=3, weights=DRIFT),
        solve(rhs, boundary=sides, grid="cell", spacing=(0.5, 2), rtol=1e-6, **medium).u,
        solve(rhs[:, None].repeat(2, 1), axes=(0, 2), shift=rhs[0, 0]).u,
        solve(rhs[1:-1, 1:-1].astype("float16"), boundary=rhs).u,
        solve(rhs, boundary=Robin(2.0), coefficient=PerAxis(1 + rhs, 2), shift=rhs).u,
        solve(rhs, spacing=(1, 1 + rhs[0]), grid="cell").u,
        solve(rhs, boundary="open").u,
    )


def assert_equal(got, expected):
    for one, other in zip(got, expected, strict=True):
        assert (one.device, one.dtype, one.shape) == (other.device, other.dtype, other.shape)
        assert np.asarray(one).tobytes() == np.asarray(other).tobytes()


@pytest.mark.parametrize("function", [five, with_options])
def test_jit(jax, array, function):
    compiled = jax.jit(function)
    for step in (1, -1):
        arrays = [array(values[::step]) for values in (KEYS, SPINS, RHS)]
        assert_equal(compiled(*arrays), function(*arrays))


def test_scan_and_vmap(jax, array):
    def step(spins, _):
        return evolve(spins, weights=DRIFT), argsort(spins[0])

    last, orders = jax.lax.scan(step, array(SPINS), length=4)
    assert_same(last, reference.ising.evolve(SPINS, 4, weights=DRIFT))
    assert_same(orders[0], np.argsort(SPINS[0], kind="stable").astype("i4"))
    assert_same(jax.vmap(sort, in_axes=1, out_axes=1)(array(KEYS)), np.sort(KEYS, axis=0))


def test_64_bit_results(jax, array):
    wide = jax.jit(lambda keys: (matmul(keys, keys.T, 2**61 - 1), solve(keys).u, argsort(keys)))
    with pytest.raises(TypeError, match="int64, which JAX would narrow: turn on jax_enable_x64"):
        wide(array(KEYS))
    with jax.enable_x64():
        product, u, order = wide(array(KEYS))
        assert_same(product, KEYS.astype("i8") @ KEYS.T)
        np.testing.assert_allclose(u, reference.poisson.solve(KEYS).u, 1e-6, strict=True)
        assert_same(order, np.argsort(KEYS, kind="stable"))
        assert_same(argsort(array(KEYS)), np.argsort(KEYS, kind="stable"))


def test_bad_data_and_arguments(jax, array):
    with pytest.raises(Exception, match=r"spins must hold only -1 and \+1"):
        jax.jit(evolve)(array(0 * SPINS)).block_until_ready()
    with pytest.raises(TypeError, match=r"modulus must be a constant.*static_argnames"):
        jax.jit(matmul)(array(KEYS), array(KEYS.T), PRIME)
    with pytest.raises(ValueError, match="out cannot be written to"):
        jax.jit(lambda keys: sort(keys, out=keys))(array(KEYS))
    with pytest.raises(AttributeError, match="gives only u, not converged"):
        jax.jit(lambda rhs: solve(rhs).converged)(array(RHS))


@pytest.mark.parametrize(
    "call",
    [
        bincount,
        gpukit.to_numpy,
        lambda keys: bincount([1], minlength=keys[0]),
        lambda keys: gpukit.poisson.Solver((8, 8), boundary=Dirichlet(keys)),
    ],
)
def test_other_functions_refuse_tracers(jax, call):
    for transform in (jax.jit, lambda call: lambda keys: jax.vmap(call)(keys[None])):
        with pytest.raises(TypeError, match="call it outside the transformed function"):
            transform(call)(KEYS[0])


def test_only_pure_calls_become_constants(jax):
    rng, simulation = gpukit.random.default_rng(0), gpukit.ising.Simulation((4, 4), 2.0)
    for draw in (rng.random, lambda: rng.poisson(3), lambda: simulation.run(1).energy):
        with pytest.raises(TypeError, match="has a state"):
            jax.jit(lambda x, draw=draw: x + draw())(1.0)
    assert jax.jit(lambda x: x + len(repr(rng)) + simulation.temperature)(1.0) > 3
    assert jax.grad(lambda x: x * rng.random())(1.0) == np.float32(
        np.random.default_rng(0).random()
    )
    assert jax.jit(lambda x: x + bincount([1, 1]))(1).tolist() == [1, 3]


def test_indices_are_int32(jax, array):
    keys, spins = KEYS[0], np.stack([SPINS, -SPINS])
    calls = [
        lambda kit, on: [kit.counting.argsort(keys=on(KEYS)), kit.counting.bincount(on(keys))],
        lambda kit, on: [kit.counting.argsort(on(keys[:0]))],
        lambda kit, on: kit.counting.group(on(keys)),
        lambda kit, on: kit.counting.unique_counts(on(keys)),
        lambda kit, on: kit.counting.unique_inverse(on(KEYS)),
        lambda kit, on: kit.modular.rref(on(KEYS), PRIME),
        lambda kit, on: vars(kit.ising.settle(on(spins), 2**40)).values(),
    ]
    for call in calls:
        for got, expected in zip(call(gpukit, array), call(reference, np.asarray), strict=True):
            assert got.device == array(keys).device
            assert_same(got, expected.astype("i4") if expected.dtype == "i8" else expected)
    assert_same(array(keys)[argsort(array(keys))], np.sort(keys))
    assert type(settle(array(SPINS)).steps) is int
    assert gpukit.validate(counting.group, array(keys))


def test_values_stay_wide(jax, array):
    keys = array(KEYS)
    wide = [rref(keys, 2**61 - 1).reduced, bincount(keys[0], array(RHS[0, :8])), solve(keys).u]
    for values in wide:
        assert not isinstance(values, jax.Array)
        assert values.dtype.itemsize == 8


def slowly_negated(jax, spins):
    """Queues tens of milliseconds of work on a GPU before it writes its result."""
    delay = jax.numpy.ones((4096, 4096)) * abs(spins[0, 0])
    for _ in range(DELAY_PRODUCTS):
        delay = delay @ delay / 4096
    return -spins * (delay.min() > 0)


def in_own_callback(jax, spins):
    def callback(context, out, spins):
        evolve(spins, out=out)

    buffer_callback = need_module("jax.experimental.buffer_callback").buffer_callback
    return buffer_callback(callback, jax.ShapeDtypeStruct(spins.shape, spins.dtype))(spins)


def test_a_callback_of_the_users(jax, array):
    evolved = jax.jit(functools.partial(in_own_callback, jax))(array(SPINS))
    assert_same(evolved, reference.ising.evolve(SPINS))


@pytest.mark.parametrize("route", ["jit", "callback"])
def test_an_input_that_xla_is_still_writing(jax, route):
    need_real_gpu()
    call = evolve if route == "jit" else functools.partial(in_own_callback, jax)
    compiled = jax.jit(lambda spins: call(slowly_negated(jax, spins)))
    for seed in range(5):
        spins, waits = random_spins((70, 130), seed), counter("whole_gpu_waits")
        evolved = np.asarray(compiled(spins))
        assert seed == 0 or (counter("whole_gpu_waits") > waits) == (route == "callback")
        assert_same(evolved, reference.ising.evolve(-spins))
