"""The wrapper around each public function, and the choice of what to do under a tracer."""

import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from gpukit._frameworks._jax import ARRAY_CLASSES
from gpukit._frameworks._torch import RequiresGradientsError
from gpukit._tracing import _probes
from gpukit._tracing._indices import narrowed
from gpukit._tracing._probes import may_be_traced
from gpukit._tracing._traits import Traits

Function = Callable[..., Any]


def _call_differentiable(traits: Traits, args: Any, kwargs: dict[str, Any]) -> Any:
    """Reading the arguments finds a tensor that requires gradients, so no call has to search."""
    assert traits.operation is not None
    try:
        return traits.operation.function(*args, **kwargs)
    except RequiresGradientsError:
        pass
    from gpukit._tracing import _autograd

    return _autograd.call(traits.operation, args, kwargs)


def _is_differentiable(traits: Traits) -> bool:
    return traits.operation is not None and traits.operation.derivative is not None


def _call_traced(function: Function, traits: Traits, args: Any, kwargs: dict[str, Any]) -> Any:
    if _probes.dynamo_callback():
        from gpukit._tracing import _dynamo

        return _dynamo.call_outside_graph(_call_traced, function, traits, args, kwargs)
    if traits.uses_arrays and _probes.may_torch_be_tracing():
        from gpukit._tracing import _torch

        if _torch.is_tracing():
            return _torch.call(function, traits, args, kwargs)
    if traits.uses_arrays and _probes.is_jax_tracing():
        from gpukit._tracing import _jax

        if _jax.concerns(traits, args, kwargs):
            return _jax.call(function, traits, args, kwargs)
    if _is_differentiable(traits):
        return _call_differentiable(traits, args, kwargs)
    result = function(*args, **kwargs)
    return narrowed(traits.indices, args, kwargs, result) if traits.indices else result


def _call_in_dynamo(function: Function, traits: Traits, args: Any, kwargs: dict[str, Any]) -> Any:
    from gpukit._tracing import _dynamo  # Dynamo really runs an import that it traces.

    return _dynamo.call(_call_traced, function, traits, args, kwargs)


vars(_call_traced)["_torchdynamo_inline"] = _call_in_dynamo


def guard(function: Function, traits: Traits) -> Function:
    indices, shortcut = traits.indices, traits.shortcut
    is_differentiable = _is_differentiable(traits)

    # Dynamo's attributes cannot go on this one: a user's `functools.wraps` would copy them.
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if may_be_traced():
            return _call_traced(function, traits, args, kwargs)
        if shortcut is not None and not kwargs and (result := shortcut(args)) is not None:
            return result
        if is_differentiable:
            return _call_differentiable(traits, args, kwargs)
        result = function(*args, **kwargs)
        if indices is None or not ARRAY_CLASSES or (args and type(args[0]) not in ARRAY_CLASSES):
            return result
        return narrowed(indices, args, kwargs, result)

    if traits.operator is not None:  # Its own copy, which Dynamo does not skip, and may compile.
        guarded.__code__ = guarded.__code__.replace(co_name=function.__name__)
    return functools.update_wrapper(guarded, function)


def code_to_skip() -> list[CodeType]:
    """Dynamo need not compile these on their own, and must not compile what they call."""
    return [_call_traced.__code__, guard(guard, Traits()).__code__]
