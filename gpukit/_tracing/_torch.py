"""Operations as PyTorch's operators, for torch.compile, torch.jit.trace, torch.export and make_fx.

Each operator takes the call's tensors, and the templates of its arguments as JSON. PyTorch writes
that string into the source that it generates, so it holds only numbers and checked names.
"""

import functools
import importlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from gpukit._arguments import any_dtype, one_of
from gpukit._dispatch import checked_backend
from gpukit._frameworks._library import DTYPE_NAMES
from gpukit._messages import brief
from gpukit._tracing import _autograd, _templates
from gpukit._tracing._templates import Template
from gpukit._tracing._traits import ArrayType, Operation, Traits

# Named here, since a saved program needs its operators before any job is loaded.
_OPERATORS = {
    "counting.sort": "sort",
    "counting.argsort": "argsort",
    "ising.evolve": "evolve",
    "modular.matmul": "modular_matmul",
    "poisson.solve": "poisson_solve",
}
_DIFFERENTIABLE = ("poisson.solve",)


def _operation_named(name: str) -> Operation:
    job, function = name.split(".")
    operation: Operation = importlib.import_module(f"gpukit.{job}")._TRAITS[function].operation
    return operation


@functools.lru_cache(maxsize=256)
def _decoded(name: str, text: str) -> tuple[Operation, dict[str, Template]]:
    return _operation_named(name), json.loads(text)


def _result_device(tensors: Sequence[Any]) -> Any:
    return next((tensor for tensor in tensors if tensor.is_cuda), tensors[0]).device


def _run(name: str, tensors: Sequence[Any], text: str) -> Any:
    operation, templates = _decoded(name, text)
    arguments = _templates.fill(operation, templates, tensors)
    if (out := arguments.get("out")) is not None:  # An operator leaves its inputs alone.
        arguments["out"] = out.new_empty(out.shape)
        return operation.compute(arguments)
    return operation.compute(arguments).to(_result_device(tensors)).contiguous()


def _fake_result(name: str, tensors: Sequence[Any], text: str) -> Any:
    operation, templates = _decoded(name, text)
    if (out := _templates.fill(operation, templates, tensors).get("out")) is not None:
        return out.new_empty(out.shape)
    types = [ArrayType(tuple(t.shape), str(t.dtype).removeprefix("torch.")) for t in tensors]
    shape, dtype = _templates.result_type(operation, _templates.fill(operation, templates, types))
    return torch.empty(shape, dtype=getattr(torch, dtype), device=_result_device(tensors))


def _define(operator: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> None:
    qualified = f"gpukit::{operator}"
    # Whether a call waits for the GPU, and so whether it can be captured, is known only as it runs.
    torch.library.define(qualified, schema, tags=[torch.Tag.cudagraph_unsafe])
    torch.library.impl(qualified, ("cpu", "cuda"), run)
    torch.library.register_fake(qualified, fake)


def _define_backward(name: str) -> None:
    """A second operator, which takes the places of the tensors whose gradients are wanted."""
    operator = f"{_OPERATORS[name]}_backward"

    def run(tensors: Sequence[Any], text: str, result: Any, cotangent: Any, places: Any) -> Any:
        return _autograd.gradients(*_decoded(name, text), tensors, result, cotangent, places)

    def fake(tensors: Sequence[Any], _text: str, _result: Any, _cotangent: Any, places: Any) -> Any:
        return [tensors[place].new_empty(tensors[place].shape) for place in places]

    def keep(ctx: Any, inputs: Any, output: Any) -> None:
        tensors, ctx.text = inputs
        needs_gradient = [tensor.requires_grad for tensor in tensors]
        ctx.places = _templates.wanted_places(*_decoded(name, ctx.text), needs_gradient)
        ctx.save_for_backward(output, *tensors)

    def backward(ctx: Any, cotangent: Any) -> tuple[list[Any], None]:
        result, *tensors = ctx.saved_tensors
        found = (
            getattr(torch.ops.gpukit, operator)(tensors, ctx.text, result, cotangent, ctx.places)
            if ctx.places
            else []
        )
        return _templates.at_places(found, ctx.places, len(tensors)), None

    schema = "(Tensor[] tensors, str arguments, Tensor result, Tensor cotangent, int[] places)"
    _define(operator, f"{schema} -> Tensor[]", run, fake)
    torch.library.register_autograd(f"gpukit::{_OPERATORS[name]}", backward, setup_context=keep)
    torch.library.register_autograd(
        f"gpukit::{operator}", lambda *_: _autograd.refuse_second_order(name)
    )


for _name, _operator in _OPERATORS.items():
    _define(
        _operator,
        "(Tensor[] tensors, str arguments) -> Tensor",
        functools.partial(_run, _name),
        functools.partial(_fake_result, _name),
    )
    if _name in _DIFFERENTIABLE:
        _define_backward(_name)


def _checked_constant(operation: Operation, name: str, value: Any) -> Any:
    if value is None:
        return None
    if name == "backend":
        return str(checked_backend(value))
    if name == "dtype":
        return one_of(name, any_dtype(name, value).name, DTYPE_NAMES)
    if name in operation.words and isinstance(value, str):
        return one_of(name, value, operation.words[name])
    if isinstance(value, np.bool | np.number):
        value = value.item()
    if not isinstance(value, int | float):
        raise TypeError(f"{name} must hold tensors or plain numbers, not {brief(value)}")
    return value


def _checked(operation: Operation, name: str, template: Template) -> Template:
    kind, content = template
    if kind == "array":
        return template
    if kind == "constant":
        return kind, _checked_constant(operation, name, content)
    return kind, [_checked(operation, name, part) for part in content]


def encode(name: str, args: Sequence[Template], kwargs: dict[str, Template]) -> str:
    """Raises a TypeError or ValueError if the operator cannot take the call."""
    operation = _operation_named(name)
    templates = _templates.by_name(operation, args, kwargs)
    _templates.check_constants(operation, templates, "pass a Python value")
    for parameter in operation.arrays:
        if templates[parameter][0] != "array":
            raise TypeError(f"{parameter} must be a tensor")
    return json.dumps({key: _checked(operation, key, templates[key]) for key in templates})


def split(
    operation: Operation, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[list[Any], list[Template], dict[str, Template]]:
    """The tensors of a call, and its templates. Dynamo traces this and the next two."""
    from torch.fx.experimental.symbolic_shapes import guard_scalar  # It loads SymPy.

    tensors = []

    def leaf(value: Any) -> Template:
        if type(value) is np.ndarray:
            value = torch.from_numpy(value.copy())
        if isinstance(value, torch.Tensor):
            tensors.append(value)
            return "array", len(tensors) - 1
        if isinstance(value, bool | int | float | torch.SymInt | torch.SymFloat):
            value = guard_scalar(value)  # A number is a constant of the graph.
        return "constant", value

    positional = [_templates.split(operation, value, leaf) for value in args]
    named = {key: _templates.split(operation, value, leaf) for key, value in kwargs.items()}
    return tensors, positional, named


def obstacle(
    operation: Operation, args: Sequence[Any], kwargs: dict[str, Any], tensors: Sequence[Any]
) -> str | None:
    """What keeps a call with these tensors from being an operator."""
    first, out = args[0] if args else kwargs.get(operation.arrays[0]), kwargs.get("out")
    if not (isinstance(first, torch.Tensor) or any(tensor.is_cuda for tensor in tensors)):
        return f"{operation.arrays[0]} must be a tensor"
    if not (out is None or isinstance(out, torch.Tensor)):
        return "out must be a tensor"
    is_refused = operation.derivative is None and torch.is_grad_enabled()
    if is_refused and any(tensor.requires_grad for tensor in tensors):
        return "a tensor requires gradients: pass its .detach() instead"
    return None


def apply(operation: Operation, tensors: Sequence[Any], text: str, out: Any) -> Any:
    array = getattr(torch.ops.gpukit, _OPERATORS[operation.name])(tensors, text)
    return operation.result_for(array) if out is None else out.copy_(array)


def is_tracing() -> bool:
    """Dynamo aside. Other dispatch modes, such as a counter of operations, record no graph."""
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    modes = (get_proxy_mode(), torch._guards.active_fake_mode())
    return torch.jit.is_tracing() or any(mode is not None for mode in modes)


def call(function: Callable[..., Any], traits: Traits, args: Any, kwargs: dict[str, Any]) -> Any:
    """Under any tracer but Dynamo."""
    if (operation := traits.operator) is None:
        raise RuntimeError(
            f"gpukit's {function.__qualname__} cannot be traced by torch.jit.trace, torch.export "
            "or make_fx, which would keep its result as a constant: call it outside the traced "
            "function, or use torch.compile without fullgraph"
        )
    tensors, positional, named = split(operation, args, kwargs)
    if reason := obstacle(operation, args, kwargs, tensors):
        raise ValueError(f"gpukit.{operation.name} cannot be traced, since {reason}")
    return apply(operation, tensors, encode(operation.name, positional, named), kwargs.get("out"))
