"""Differentiable operations under PyTorch's autograd, outside any graph."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from gpukit._tracing import _templates
from gpukit._tracing._templates import Template
from gpukit._tracing._traits import Operation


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


@dataclasses.dataclass
class _Call:
    operation: Operation
    templates: Mapping[str, Template]
    places: Sequence[int]


class _Function(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: _Call, results: list[Any], *tensors: Any) -> Any:
        """The function's whole result is added to `results`."""
        operation = call.operation
        assert operation.derivative is not None
        arguments = _templates.fill(operation, call.templates, tensors)
        result, ctx.kept = operation.derivative.forward(
            _templates.with_defaults(operation, arguments)
        )
        results.append(result)
        array = _as_tensor(operation.array_in(result))
        ctx.call = call
        ctx.save_for_backward(array, *tensors)
        return array

    @staticmethod
    def backward(ctx: Any, cotangent: Any) -> tuple[Any, ...]:
        call, (result, *tensors) = ctx.call, ctx.saved_tensors
        if torch.is_grad_enabled():
            raise RuntimeError(
                f"gpukit.{call.operation.name} has no second derivatives: leave out create_graph"
            )
        found = gradients(
            call.operation, call.templates, tensors, result, cotangent, call.places, ctx.kept
        )
        return None, None, *_templates.at_places(found, call.places, len(tensors))


def call(operation: Operation, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The usual result, whose array has its place in autograd's graph."""
    tensors = []

    def leaf(value: Any) -> Template:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
            return "array", len(tensors) - 1
        # Autograd would not notice a change to any other array before the backward pass.
        return "constant", copy.copy(value) if hasattr(value, "dtype") else value

    arguments = _templates.by_name(operation, args, kwargs)
    templates = {name: _templates.split(operation, arguments[name], leaf) for name in arguments}
    needs_gradient = [tensor.requires_grad for tensor in tensors]
    places = _templates.wanted_places(operation, templates, needs_gradient)
    inputs = [tensor if at in places else tensor.detach() for at, tensor in enumerate(tensors)]
    results: list[Any] = []
    array = _Function.apply(_Call(operation, templates, places), results, *inputs)
    if operation.attribute is None:
        return array
    vars(results[0])[operation.attribute[0]] = array
    return results[0]
