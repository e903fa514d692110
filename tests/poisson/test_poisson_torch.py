"""Gradients through a solve in PyTorch, eager and compiled."""

import functools

import numpy as np
import pytest
from gradient_support import FRAMEWORK_CASES, framework_cases
from poisson_support import assert_close
from support import need_module, need_real_gpu

from gpukit.counting import sort
from gpukit.poisson import Dirichlet, Neumann, PerAxis, Solver, solve

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:the source does not balance"
)

each_case = pytest.mark.parametrize("name", FRAMEWORK_CASES)
RHS, K = np.random.default_rng(0).uniform(1, 2, (2, 4, 5))


@pytest.fixture
def torch():
    torch = need_module("torch")
    torch.compiler.reset()
    return torch


@pytest.fixture(params=["cpu", "cuda"])
def tensor(request, torch):
    if request.param == "cuda":
        need_real_gpu()
    return functools.partial(torch.tensor, device=request.param)


def case(tensor, name, grid="cell"):
    function, arrays = framework_cases(grid, tensor)[name]
    return function, [array.requires_grad_() for array in arrays]


def gradients(torch, function, arrays):
    return torch.autograd.grad(function(*arrays).square().sum(), arrays)


@each_case
@pytest.mark.parametrize("grid", ["vertex", "cell"])
def test_gradcheck(torch, tensor, name, grid):
    assert torch.autograd.gradcheck(*case(tensor, name, grid))


# PyTorch reads `.grad` of each tensor that crosses a break in the graph.
@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor")
@each_case
@pytest.mark.parametrize("fullgraph", [False, True])
def test_compiled_gradients_are_the_eager_ones(torch, tensor, name, fullgraph):
    function, arrays = case(tensor, name)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=fullgraph)
    if fullgraph and name == "on_solver":
        with pytest.raises(RuntimeError, match="without fullgraph"):
            compiled(*arrays)
        return
    for got, expected in zip(
        *(gradients(torch, each, arrays) for each in (compiled, function)), strict=True
    ):
        assert torch.equal(got, expected)


@each_case
def test_float32(torch, tensor, name):
    function, arrays = case(tensor, name)
    narrow = [array.detach().float().requires_grad_() for array in arrays]
    found = gradients(torch, function, narrow)
    for got, expected in zip(found, gradients(torch, function, arrays), strict=True):
        assert (got.dtype, got.device) == (torch.float32, expected.device)
        assert_close(got.cpu().numpy(), expected.cpu().numpy(), 1e-4)


def test_one_tensor_in_several_places(torch, tensor):
    def function(k):
        return solve(k, coefficient=PerAxis(k, k), shift=k, boundary=k[0, 0], x0=k, rtol=1e-13).u

    assert torch.autograd.gradcheck(function, tensor(K, requires_grad=True))


def test_steps_in_time_on_one_solver(torch, tensor):
    solver = Solver(K.shape, coefficient=K, shift=2.0, boundary="periodic")

    def three_steps(u):
        for _ in range(3):
            u = solver.solve(2 * u, x0=u, rtol=1e-13).u
        return u

    assert torch.autograd.gradcheck(three_steps, tensor(RHS, requires_grad=True))


def test_the_other_arguments_may_be_numpys(torch, tensor):
    def function(k):
        return solve(RHS, coefficient=k, fixed=K > 1.8, fixed_values=RHS, rtol=1e-13).u

    assert torch.autograd.gradcheck(function, tensor(K, requires_grad=True))


def test_a_later_change_to_an_argument_never_gives_a_wrong_gradient(torch, tensor):
    def gradient(k, change):
        rhs = tensor(RHS, requires_grad=True)
        u = solve(rhs, coefficient=k).u
        k *= change
        return torch.autograd.grad(u.sum(), rhs)[0]

    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        gradient(tensor(K), 2)
    assert torch.equal(gradient(K.copy(), 2), gradient(K.copy(), 1))


def test_buffers_for_the_source_and_the_guess_may_be_reused(torch, tensor):
    k, rhs, guess = tensor(K, requires_grad=True), tensor(RHS), tensor(0 * RHS)
    expected = torch.autograd.grad(solve(rhs, coefficient=k, x0=guess).u.sum(), k)[0]
    u = solve(rhs, coefficient=k, x0=guess).u
    guess.copy_(u.detach())
    rhs.zero_()
    assert torch.equal(torch.autograd.grad(u.sum(), k)[0], expected)


def test_an_offset_in_float32_costs_the_gradient_nothing(torch, tensor):
    def gradient(dtype):
        k = tensor(K.astype(np.float32), dtype=dtype, requires_grad=True)
        sides = [(Dirichlet(300.0), Dirichlet(300.01)), Neumann()]
        u = solve(torch.zeros_like(k), coefficient=k, boundary=sides, grid="cell").u
        return torch.autograd.grad(u[1, 2], k)[0].cpu().numpy()

    assert_close(gradient(torch.float32), gradient(torch.float64), 1e-6)


def test_a_list_of_tensors_is_refused(tensor):
    a = tensor(1.0, requires_grad=True)
    with pytest.raises(TypeError, match="join them with stack"):
        solve(tensor(RHS, requires_grad=True), boundary=[Dirichlet([a] * 5), Dirichlet(0)])


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor")
def test_a_compiled_step_may_hold_the_backward_pass(torch, tensor):
    def step(k):
        solve(rhs, coefficient=k).u.square().sum().backward()

    rhs = tensor(RHS)
    eager, compiled = (tensor(K, requires_grad=True) for _ in range(2))
    step(eager)
    torch.compile(step, backend="aot_eager")(compiled)
    assert torch.equal(compiled.grad, eager.grad)


def test_other_kinds_of_derivative_are_refused(torch, tensor):
    rhs, forward_ad = tensor(RHS), torch.autograd.forward_ad
    with forward_ad.dual_level(), pytest.raises(ValueError, match="no forward-mode"):
        solve(forward_ad.make_dual(rhs, torch.ones_like(rhs)))
    with pytest.raises(TypeError, match=r"torch\.func"):
        torch.func.grad(lambda x: solve(x).u.sum())(rhs)


def test_an_exported_operator_drops_no_gradient(torch, tensor):
    def exported(function):
        module = type("Module", (torch.nn.Module,), {"forward": lambda _, x: function(x)})()
        return torch.export.export(module, (tensor(RHS),)).module()

    rhs = tensor(RHS, requires_grad=True)
    with pytest.raises(ValueError, match="keys requires gradients"):
        exported(sort)(rhs)
    loss = exported(lambda x: solve(x).u)(rhs).square().sum()
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.grad(loss, rhs, create_graph=True)[0].sum().backward()


def test_a_guess_gets_no_gradient(tensor):
    rhs, x0 = (tensor(values, requires_grad=True) for values in (RHS, K))
    solve(rhs, x0=x0).u.sum().backward()
    assert x0.grad is None
    assert_close(rhs.grad.cpu().numpy(), solve(np.ones(K.shape)).u)


def test_the_report_and_the_fluxes_are_there_too(tensor):
    solution = solve(tensor(RHS, requires_grad=True), coefficient=tensor(K))
    assert (solution.converged, solution.method) == (True, "multigrid")
    assert solution.u.requires_grad
    with pytest.raises(ValueError, match=r"its fluxes.*under torch\.no_grad"):
        solution.flux(K > 0)
    with need_module("torch").no_grad():
        assert solution.flux(K > 0) == pytest.approx(RHS.sum())


def test_what_has_no_gradient_is_refused_except_under_no_grad(torch, tensor):
    k = tensor(K, requires_grad=True)
    for name, call in {
        "spacing": lambda: solve(RHS, spacing=(1, k[0]), grid="cell").u,
        "coefficient": lambda: Solver(K.shape, coefficient=k).solve(RHS).u,
        "keys": lambda: sort(k),
    }.items():
        with pytest.raises(ValueError, match=f"{name}.* requires gradients"):
            call()
        with torch.no_grad():
            assert call().shape == K.shape


def test_a_second_derivative_is_refused(torch, tensor):
    k = tensor(K, requires_grad=True)
    loss = solve(tensor(RHS), coefficient=k).u.square().sum()
    with pytest.raises(RuntimeError, match=r"twice|second"):
        torch.autograd.grad(loss, k, create_graph=True)[0].sum().backward()


def test_a_hidden_coefficient_is_recovered(torch, tensor):
    sources = tensor(np.random.default_rng(0).normal(size=(4, *K.shape)))

    def measure(k):
        return solve(sources, coefficient=k, axes=(1, 2), grid="cell").u

    def misfit():
        optimiser.zero_grad()
        (loss := (measure(logs.exp()) - measured).square().sum()).backward()
        return loss

    measured, logs = measure(tensor(K)), tensor(0 * K, requires_grad=True)
    optimiser = torch.optim.LBFGS([logs], max_iter=100, line_search_fn="strong_wolfe")
    optimiser.step(misfit)
    assert_close(logs.detach().exp().cpu().numpy(), K, 1e-2)
