"""Calls inside torch.compile, torch.jit.trace, torch.export and make_fx."""

import functools

import numpy as np
import pytest
from every_function import CASES
from support import DRIFT, need_module, need_real_gpu, random_spins, run_python
from traceable import five

import gpukit
from gpukit.counting import bincount, sort
from gpukit.ising import evolve
from gpukit.modular import matmul
from gpukit.poisson import Dirichlet, Neumann, PerAxis, Robin, solve

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

PRIME = 65521
WEIGHTS = np.arange(9.0).reshape(3, 3)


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


def inputs(tensor, n, seed=0):
    rng = np.random.default_rng(seed)
    keys, spins = rng.integers(-99, 99, (n, n + 1), np.int32), random_spins((n, n + 2), seed)
    return tensor(keys), tensor(spins), tensor(rng.random((n, n + 3), np.float32))


def with_options(keys, spins, rhs):
    sides = [(Dirichlet(rhs[0]), Neumann(0.25)), "periodic"]
    medium = {"coefficient": 1 + rhs, "fixed": rhs < 0.1, "fixed_values": rhs, "x0": rhs}
    batch = rhs[:, None].expand(-1, 2, -1).double()
    return (
        sort(keys=keys, axis=0, descending=True, backend="cpu"),
        matmul(keys, keys[0], 2**64, alpha=-(2**70), beta=3, c=keys[:, 0]),
        matmul(keys.T, keys, 7, dtype=np.uint8),
        matmul(keys.T, keys, 1000, dtype="float32"),
        matmul(spins, spins.T, 1000, out=rhs.new_empty((len(spins), len(spins)))),
        evolve(spins, keys.new_tensor(3), weights=rhs[:3, :3], threshold=0.5),
        evolve(spins, weights=WEIGHTS),
        evolve(spins.float(), steps=3, weights=DRIFT, progress=False),
        solve(rhs, boundary=sides, grid="cell", spacing=(0.5, 2), rtol=1e-6, **medium).u,
        solve(batch, axes=(0, 2), method="direct", shift=rhs[0, 0]).u,
        solve(keys[1:-1, 1:-1], boundary=keys).u,
        solve(rhs, boundary=Robin(2.0), coefficient=PerAxis(1 + rhs, 2), shift=rhs).u,
        solve(rhs, spacing=(1, 1 + rhs[0]), grid="cell").u,
        solve(rhs, boundary="open").u,
    )


def assert_equal(got, expected):
    for one, other in zip(got, expected, strict=True):
        assert (type(one), one.device) == (type(other), other.device)
        np.testing.assert_array_equal(one.cpu().numpy(), other.cpu().numpy(), strict=True)


class Graphs(list):
    """A back end that keeps the graphs."""

    def __call__(self, graph, example_inputs):
        self.append(graph)
        return graph

    __hash__, __eq__ = object.__hash__, object.__eq__


def test_one_graph_serves_every_shape(torch, tensor):
    graphs = Graphs()
    compiled = torch.compile(five, backend=graphs, fullgraph=True, dynamic=True)
    for n in (6, 9, 40):
        assert_equal(compiled(*inputs(tensor, n)), five(*inputs(tensor, n)))
    assert len(graphs) == 1


def test_options_in_a_full_graph(torch, tensor):
    compiled = torch.compile(with_options, backend="aot_eager", fullgraph=True)
    for seed in range(2):
        assert_equal(compiled(*inputs(tensor, 7, seed)), with_options(*inputs(tensor, 7, seed)))


def test_traced_types_are_those_of_the_results(torch, tensor):
    make_fx = need_module("torch.fx.experimental.proxy_tensor").make_fx
    arrays = inputs(tensor, 7)
    graph = make_fx(with_options, tracing_mode="fake", _allow_non_fake_inputs=True)(*arrays).graph
    fakes = [node.meta["val"] for node in graph.output_node().args[0]]
    for fake, real in zip(fakes, with_options(*arrays), strict=True):
        assert (fake.shape, fake.dtype, fake.device) == (real.shape, real.dtype, real.device)
        assert fake.stride() == real.stride()


@pytest.mark.large
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("options", [{"dynamic": True}, {"mode": "reduce-overhead"}], ids=str)
def test_inductor(torch, tensor, options):
    compiled = torch.compile(five, fullgraph=True, **options)
    for seed in range(4):
        arrays = inputs(tensor, 8 + seed * ("dynamic" in options), seed)
        assert_equal(compiled(*arrays), five(*arrays))
    with pytest.raises(ValueError, match=r"spins must hold only -1 and \+1"):
        compiled(arrays[0], 0 * arrays[1], arrays[2])


def test_numbers_that_change(torch, tensor):
    def step(spins, rhs, steps, shift):
        return evolve(spins, steps, weights=DRIFT), solve(rhs, shift=shift).u

    compiled = torch.compile(step, backend="aot_eager", fullgraph=True)
    arrays = inputs(tensor, 6)[1:]
    for numbers in ((1, 0.1), (2, 0.2), (3, 0.2), (3, 0.3)):
        assert_equal(compiled(*arrays, *numbers), step(*arrays, *numbers))


def test_out_may_be_an_input(torch, tensor):
    keys = inputs(tensor, 6)[0]
    expected = keys.sort().values
    compiled = torch.compile(lambda k: sort(k, out=k), backend="aot_eager", fullgraph=True)
    assert compiled(keys) is keys
    assert_equal([keys], [expected])


def test_a_function_itself_may_be_compiled_or_decorated(torch, tensor):
    @functools.wraps(sort)
    def negated(keys):
        return -sort(keys)

    keys = inputs(tensor, 6)[0]
    compile_whole = functools.partial(torch.compile, backend="eager", fullgraph=True)
    assert_equal([compile_whole(sort)(keys)], [keys.sort().values])
    assert_equal([compile_whole(lambda keys: negated(keys))(keys)], [-keys.sort().values])


def test_every_function_runs_outside_the_graph(torch, tensor, monkeypatch):
    traced = set()
    translator = torch._dynamo.symbolic_convert.InstructionTranslatorBase
    run = translator.run

    def record(self):
        traced.add(self.f_globals.get("__name__", ""))
        return run(self)

    monkeypatch.setattr(translator, "run", record)
    for case in CASES.values():
        torch.compiler.reset()
        compiled = torch.compile(functools.partial(case.call, gpukit, {}), backend="eager")
        case.check(compiled(*map(tensor, case.arrays)))
    ours = {name for name in traced if name.startswith("gpukit")}
    ours -= {"gpukit.poisson._sides", "gpukit.poisson._medium"}  # Their classes only hold values.
    assert {name.split(".")[1] for name in ours} == {"_tracing"}


def test_an_operand_that_is_no_tensor_breaks_the_graph(torch, tensor):
    entries = np.eye(3, dtype=np.uint8)[::-1].copy()
    for other in (gpukit.modular.Bits.pack(entries), need_module("pandas").DataFrame(entries)):
        torch.compiler.reset()
        multiply = torch.compile(lambda a, b=other: matmul(a, b, 2, dtype=int), backend="eager")
        assert multiply(tensor(entries)).tolist() == np.eye(3).tolist()


def test_state_and_reports_survive_a_break(torch, tensor):
    def step(rng, simulation, rhs):
        with gpukit.asynchronous():
            solution = solve(rhs + 1, coefficient=1 + rhs)
            slope = solution.gradient()[0] * 2
        simulation.temperature = simulation.temperature + 1
        simulation.run(2)
        counts = gpukit.reference.counting.bincount([1, 3, 1])
        return slope, solution.iterations, rng.normal(size=3), simulation.spins, counts

    def three_steps(step):
        state = gpukit.random.default_rng(0), gpukit.ising.Simulation((4, 4), 2.0, seed=1)
        return [part for _ in range(3) for part in step(*state, inputs(tensor, 6)[2])]

    compiled = torch.compile(step, backend="eager")
    for got, expected in zip(three_steps(compiled), three_steps(step), strict=True):
        np.testing.assert_array_equal(gpukit.to_numpy(got), gpukit.to_numpy(expected), strict=True)


def test_asynchronous_blocks_in_and_around_a_full_graph(torch, tensor):
    def step(spins):
        with gpukit.asynchronous():
            return evolve(spins)

    spins = inputs(tensor, 6)[1]
    compiled = torch.compile(step, backend="eager", fullgraph=True)
    with gpukit.asynchronous():
        evolved = compiled(compiled(spins))
    assert_equal([evolved], [evolve(spins, 2)])


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda keys: bincount(keys[0].abs()), "compile without fullgraph"),
        (lambda keys: solve(keys).iterations, "gives only u"),
        (lambda keys: matmul(keys, [1] * 7, 5), "b must be a tensor"),
    ],
)
def test_what_needs_a_break_says_so(torch, call, reason):
    keys = inputs(torch.tensor, 6)[0]
    with pytest.raises(RuntimeError, match=reason):
        torch.compile(call, backend="eager", fullgraph=True)(keys)
    torch.compiler.reset()
    assert np.array_equal(torch.compile(call, backend="eager")(keys), call(keys))


@pytest.mark.parametrize("name", ["backend", "boundary", "grid", "method", "shift", "unknown"])
def test_no_unchecked_text_reaches_a_graph(torch, name):
    def call(rhs):
        return solve(rhs, **{name: "'''); print('"}).u

    graphs, rhs = Graphs(), torch.ones(4, 4)
    with pytest.raises(RuntimeError, match=f"cannot be in the graph.*{name}"):
        torch.compile(call, backend=graphs, fullgraph=True)(rhs)
    assert not graphs


def test_errors_are_the_usual_ones(torch, tensor):
    keys, spins, rhs = inputs(tensor, 6)
    with pytest.raises(ValueError, match=r"spins must hold only -1 and \+1"):
        torch.compile(evolve, backend="eager", fullgraph=True)(0 * spins)
    with pytest.raises(ValueError, match="spins requires gradients"):
        torch.compile(lambda x: evolve(x), backend="eager")(rhs.requires_grad_())
    with pytest.raises(ValueError, match='backend must be "cpu"'):
        torch.compile(lambda x: sort(x, backend="gpu"), backend="eager")(keys)


def trace(torch, tracer, function, arrays):
    class Module(torch.nn.Module):
        def forward(self, keys, spins, rhs):
            return function(keys, spins, rhs)

    if tracer == "jit":
        return torch.jit.trace(function, arrays, check_trace=False)
    if "export" in tracer:
        return torch.export.export(Module(), arrays, strict="strict" in tracer).module()
    make_fx = need_module("torch.fx.experimental.proxy_tensor").make_fx
    mode = "symbolic" if tracer == "symbolic" else "real"
    return make_fx(function, tracing_mode=mode, pre_dispatch=tracer == "pre-dispatch")(*arrays)


TRACERS = ["jit", "export", "strict export", "make_fx", "symbolic", "pre-dispatch"]


@pytest.mark.parametrize("tracer", TRACERS)
def test_other_tracers_record_operators(torch, tensor, tracer):
    traced = trace(torch, tracer, five, inputs(tensor, 6))
    assert_equal(traced(*inputs(tensor, 6, seed=1)), five(*inputs(tensor, 6, seed=1)))


@pytest.mark.parametrize("tracer", TRACERS)
def test_other_tracers_keep_no_result_as_a_constant(torch, tracer):
    rng = gpukit.random.default_rng(0)
    for function in (
        lambda keys, spins, rhs: bincount(keys[0].abs()),
        lambda keys, spins, rhs: rhs + torch.from_numpy(rng.random(1)),
    ):
        with pytest.raises(RuntimeError, match=r"call (it|this one) outside"):
            trace(torch, tracer, function, inputs(torch.tensor, 6))


@pytest.mark.parametrize("transform", ["functionalize", "vmap"])
def test_the_tensors_of_torch_func_are_refused(torch, tensor, transform):
    with pytest.raises(TypeError, match="keys is a tensor with no plain memory"):
        getattr(torch.func, transform)(lambda keys: sort(keys + 1))(tensor([[3, 1, 2]]))


def test_a_mode_that_records_no_graph_is_no_tracer(torch):
    with need_module("torch.utils.flop_counter").FlopCounterMode(display=False):
        assert bincount(torch.tensor([1, 1])).tolist() == [0, 2]


@pytest.mark.large
@pytest.mark.parametrize("imports", ["gpukit.counting, torch", "torch, gpukit"])
@pytest.mark.parametrize(
    "first_call",
    [
        "compile(lambda x: gpukit.counting.sort(x), fullgraph=True)(x)",
        "compile(lambda x: gpukit.counting.unique_counts(x).values)(x)",
        "compile(torch.compiler.disable(lambda: gpukit.counting.sort([3, 1]), False))()",
    ],
    ids=["operator", "break", "skipped frame"],
)
def test_the_first_call_may_be_compiled(torch, imports, first_call):
    code = f"""
        import functools, {imports}
        compile, x = functools.partial(torch.compile, backend="eager"), torch.tensor([3, 1])
        print({first_call}.tolist())
    """
    done = run_python(code)
    assert (done.stdout, done.stderr) == ("[1, 3]\n", "")


@pytest.mark.large
def test_a_saved_program_loads_in_another_process(torch, tmp_path):
    torch.jit.trace(lambda keys: sort(keys), torch.tensor([2, 1])).save(f"{tmp_path}/sort.pt")
    code = f"""
        import torch, gpukit
        print(torch.jit.load("{tmp_path}/sort.pt")(torch.tensor([9, 7, 8])).tolist())
    """
    assert run_python(code).stdout == "[7, 8, 9]\n"
