"""Gradients through a solve in JAX, under grad, jit, vmap and scan."""

import functools

import numpy as np
import pytest
from gradient_support import FRAMEWORK_CASES, framework_cases
from poisson_support import assert_close
from support import need_module, need_real_gpu

from gpukit.poisson import Dirichlet, Neumann, PerAxis, Solver, solve

pytestmark = pytest.mark.filterwarnings("ignore:the source does not balance")

each_case = pytest.mark.parametrize("name", FRAMEWORK_CASES)
RHS, K = np.random.default_rng(0).uniform(1, 2, (2, 4, 5))


@pytest.fixture
def jax():
    jax = need_module("jax")
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield jax
    jax.config.update("jax_enable_x64", before)


@pytest.fixture(params=["cpu", "cuda"])
def array(request, jax):
    if request.param == "cuda":
        need_real_gpu()
    device = jax.devices(request.param)[0]
    with jax.default_device(device):
        yield functools.partial(jax.device_put, device=device)


def check_grads(function, arrays):
    need_module("jax.test_util").check_grads(function, arrays, 1, modes=["rev"])


def gradient_of(jax, function):
    return jax.grad(lambda arrays: (function(*arrays) ** 2).sum())


@each_case
@pytest.mark.parametrize("grid", ["vertex", "cell"])
def test_check_grads(jax, array, name, grid):
    function, arrays = framework_cases(grid, array)[name]
    check_grads(jax.jit(function), arrays)


@each_case
def test_eager_jit_and_vmap_agree(jax, array, name):
    function, arrays = framework_cases("cell", array)[name]
    gradient, others = gradient_of(jax, function), [each + 0.5 for each in arrays]
    both = jax.tree.map(lambda *pair: jax.numpy.stack(pair), arrays, others)
    expected = zip(gradient(arrays), jax.jit(gradient)(others), strict=True)
    mapped, summed = jax.vmap(gradient)(both), gradient_of(jax, jax.vmap(function))(both)
    for one, other, pair in zip(mapped, summed, expected, strict=True):
        assert_close(np.asarray(one), np.array(pair), 1e-10)
        assert_close(np.asarray(other), np.array(pair), 1e-10)


@each_case
def test_float32_without_x64(jax, array, name):
    function, arrays = framework_cases("vertex", array)[name]
    expected = list(map(np.asarray, jax.jit(gradient_of(jax, function))(arrays)))
    jax.config.update("jax_enable_x64", False)
    function, arrays = framework_cases("vertex", array)[name]
    for got, wanted in zip(jax.jit(gradient_of(jax, function))(arrays), expected, strict=True):
        assert got.dtype == np.float32
        assert_close(np.asarray(got), wanted, 1e-4)


def test_steps_in_time_under_scan(jax, array):
    def three_steps(u, k):
        def step(u, _):
            return solve(2 * u, coefficient=k, shift=2.0, x0=u, rtol=1e-13).u, None

        return jax.lax.scan(step, u, length=3)[0]

    check_grads(three_steps, (array(RHS), array(K)))


def test_a_guess_gets_no_gradient(jax, array):
    assert not jax.grad(lambda x0: solve(array(RHS), x0=x0).u.sum())(array(K)).any()


def test_what_has_no_gradient_is_refused(jax, array):
    rhs, k = array(RHS), array(K)

    def total(k):
        return solve(rhs, coefficient=k).u.sum()

    with pytest.raises((TypeError, ValueError), match="spacing"):
        jax.grad(lambda h: solve(rhs, spacing=(1, h), grid="cell").u.sum())(k[0])
    with pytest.raises(TypeError, match="outside the transformed function"):
        jax.grad(lambda k: Solver(K.shape, coefficient=k).solve(rhs).u.sum())(k)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(total, (k,), (k,))
    with pytest.raises((TypeError, ValueError), match=r"twice|second|JVP|differentiat"):
        jax.grad(lambda k: jax.grad(total)(k).sum())(k)


def test_one_array_in_several_places(jax, array):
    def function(k):
        return solve(k, coefficient=PerAxis(k, k), shift=k, x0=k, rtol=1e-13).u

    check_grads(function, [array(K)])
    check_grads(lambda k: solve(RHS, coefficient=k, shift=k).u, [2.0])


def test_grad_alone_compiles_no_callback(jax, array, monkeypatch):
    """Each would stay in JAX's cache."""
    monkeypatch.delattr(need_module("gpukit._tracing._jax"), "buffer_callback")
    assert_close(np.asarray(jax.grad(lambda rhs: solve(rhs).u.sum())(array(RHS))), solve(K / K).u)


def test_a_list_of_tracers_is_refused(jax):
    with pytest.raises(TypeError, match="join them with stack"):
        jax.grad(lambda a: solve(RHS, coefficient=[[a] * 5] * 4).u.sum())(1.0)


def test_an_offset_in_float32_costs_a_compiled_gradient_nothing(jax, array):
    sides = [(Dirichlet(300.0), Dirichlet(300.01)), Neumann()]
    gradient = jax.jit(jax.grad(lambda k: solve(0 * k, coefficient=k, boundary=sides).u[1, 2]))
    narrow, wide = (np.asarray(gradient(array(K.astype(each)))) for each in (np.float32, float))
    assert_close(narrow, wide, 1e-4)
