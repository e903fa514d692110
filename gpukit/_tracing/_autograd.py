"""Differentiable operations under PyTorch's autograd, outside any graph."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import torch

from gpukit._tracing import _templates
from gpukit._tracing._guard import guard
from gpukit._tracing._templates import Template
from gpukit._tracing._traits import NO_ARRAYS, Operation


def _as_tensor(array: Any) -> Any:
    return array if isinstance(array, torch.Tensor) else torch.from_dlpack(array)


def gradients(
    operation: Operation,
    templates: Mapping[str, Template],
    tensors: Sequence[Any],
    result: Any,
    cotangent: Any,
    places: Sequence[int],
    kept: Any = None,
) -> list[Any]:
    """Each has the dtype and device of its tensor."""
    arrays = [tensor.detach() for tensor in tensors]
    found = _templates.gradients(
        operation, templates, arrays, result.detach(), cotangent.detach(), places, kept
    )
    return [
        _as_tensor(gradient).to(tensors[place]).contiguous()
        for gradient, place in zip(found, places, strict=True)
    ]


def refuse_second_order(name: str) -> NoReturn:
    raise RuntimeError(f"gpukit.{name} has no second derivatives: leave out create_graph")


@dataclasses.dataclass
class _Call:
    operation: Operation
    templates: Mapping[str, Template]
    places: Sequence[int]
    unread: Sequence[int]  # The places of tensors that may change before the backward pass.


def _backward(ctx: Any, cotangent: Any) -> tuple[Any, ...]:
    call, (result, *tensors) = ctx.call, ctx.saved_tensors
    if torch.is_grad_enabled():
        refuse_second_order(call.operation.name)
    found = gradients(
        call.operation, call.templates, tensors, result, cotangent, call.places, ctx.kept
    )
    return None, None, *_templates.at_places(found, call.places, len(tensors))


class _Function(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: _Call, results: list[Any], *tensors: Any) -> Any:
        """The function's whole result is added to `results`."""
        result, ctx.kept = _templates.forward(call.operation, call.templates, tensors)
        results.append(result)
        array, ctx.call = _as_tensor(call.operation.array_in(result)), call
        saved = (
            tensor.new_zeros(()).expand(tensor.shape) if place in call.unread else tensor
            for place, tensor in enumerate(tensors)
        )
        ctx.save_for_backward(array, *saved)
        return array

    # A compiled function may be what calls it.
    backward = staticmethod(guard(_backward, NO_ARRAYS))


def call(operation: Operation, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The usual result, whose array has its place in autograd's graph."""
    assert operation.derivative is not None
    if torch._C._are_functorch_transforms_active():
        raise TypeError(
            f"gpukit.{operation.name} cannot run inside torch.func: use backward() or autograd.grad"
        )
    tensors: list[Any] = []
    unread: list[int] = []

    def leaf(is_read: bool, value: Any) -> Template:
        if isinstance(value, torch.Tensor):
            unread.extend([] if is_read else [len(tensors)])
            tensors.append(value)
            return "array", len(tensors) - 1
        # Autograd would not notice a change to any other array before the backward pass.
        is_array = hasattr(value, "dtype") or hasattr(value, "__array__")
        return "constant", copy.copy(value) if is_array and is_read else value

    templates = {
        name: _templates.split(
            operation, value, partial(leaf, name not in operation.derivative.unread)
        )
        for name, value in _templates.by_name(operation, args, kwargs).items()
    }
    needs_gradient = [tensor.requires_grad for tensor in tensors]
    places = _templates.wanted_places(operation, templates, needs_gradient)
    inputs = [tensor if at in places else tensor.detach() for at, tensor in enumerate(tensors)]
    results: list[Any] = []
    array = _Function.apply(_Call(operation, templates, places, unread), results, *inputs)
    if operation.attribute is None:
        return array
    vars(results[0])[operation.attribute[0]] = array
    return results[0]
