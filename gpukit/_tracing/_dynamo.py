"""Calls inside torch.compile: an operator where there is one, and otherwise a break in the graph.

Dynamo traces `call`. The functions whose results it assumes to be constant really run, as it does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._C._dynamo import eval_frame
from torch._dynamo.symbolic_convert import InstructionTranslator

from gpukit._tracing import _templates, _torch
from gpukit._tracing._guard import code_to_skip
from gpukit._tracing._probes import may_be_traced
from gpukit._tracing._traits import Traits

Function = Callable[..., Any]

_CONSTANTS = (int, float, str, type, np.generic, np.dtype, torch.dtype)

_SKIP = eval_frame._FrameAction.SKIP
for _code in code_to_skip():
    eval_frame.set_code_exec_strategy(_code, eval_frame._FrameExecStrategy(_SKIP, _SKIP))
torch._dynamo.eval_frame.skip_code(may_be_traced.__code__)  # This leaves Dynamo on, for it to see.


def _call(function: Function, *args: Any) -> Any:
    return function(*args)


call_outside_graph = torch.compiler.disable(
    _call,
    reason="of gpukit's functions only sort, argsort, modular.matmul, ising.evolve and "
    "poisson.solve can be in a graph: call this one outside, or compile without fullgraph",
)


def _needs_full_graph() -> bool:
    translator = InstructionTranslator.current_tx()
    return bool(translator.one_graph or translator.error_on_graph_break)


def _other_object(templates: list[_templates.Template]) -> str | None:
    """Dynamo can hand only its own kinds of constant to `_encode`, and so no Bits or DataFrame."""
    for template in templates:
        for kind, value in _templates.leaves(template):
            if kind == "constant" and not (value is None or isinstance(value, _CONSTANTS)):
                return "its arguments must hold tensors or plain numbers"
    return None


def _encode(name: str, args: Any, kwargs: Any) -> tuple[str, str]:
    """The operator's string, or else the reason for none. Dynamo would bury an exception."""
    try:
        return _torch.encode(name, args, kwargs), ""
    except (TypeError, ValueError) as error:
        return "", str(error)


torch.compiler.assume_constant_result(_needs_full_graph)
torch.compiler.assume_constant_result(_encode)


def call(untraced: Function, function: Function, traits: Traits, args: Any, kwargs: Any) -> Any:
    """`untraced` takes the other four arguments, and makes the call outside the graph."""
    operation = traits.operator
    if traits.substitute is not None and _needs_full_graph():
        return traits.substitute(*args, **kwargs)
    # An operator gives only one attribute of such a result, so a break serves better if allowed.
    if operation is not None and (operation.attribute is None or _needs_full_graph()):
        tensors, positional, named = _torch.split(operation, args, kwargs)
        reason = _torch.obstacle(operation, args, kwargs, tensors)
        reason = reason or _other_object([*positional, *named.values()])
        if not reason:
            text, reason = _encode(operation.name, positional, named)
            if text:
                return _torch.apply(operation, tensors, text, kwargs.get("out"))
        torch._dynamo.graph_break(msg=f"gpukit.{operation.name} cannot be in the graph: {reason}")
    return call_outside_graph(untraced, function, traits, args, kwargs)
