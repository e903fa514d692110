"""Whether a tracer may be active in this thread.

Every public call asks, so the frameworks' own flags are read directly: their public functions
would take several times as long. A false alarm costs only time.
"""

import contextlib
import importlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

_unseen: tuple[str, ...] = ("torch", "jax")

# Until its framework is imported, each of these finds nothing.
dynamo_callback: Callable[[], object] = bool
_is_jit_tracing: Callable[[], bool] = bool
_dispatch: Any = SimpleNamespace(_is_in_torch_dispatch_mode=False)
_jax_trace: Any = SimpleNamespace(value=None)
_jax_evaluation: object = None


def _attach_torch() -> None:
    global dynamo_callback, _is_jit_tracing, _dispatch
    torch = importlib.import_module("torch")  # Waits, if another thread is importing it.
    dynamo_callback = torch._C._dynamo.eval_frame.get_eval_frame_callback
    _is_jit_tracing = torch._C._is_tracing
    if hasattr(torch.utils._python_dispatch, "_is_in_torch_dispatch_mode"):
        _dispatch = torch.utils._python_dispatch
    importlib.import_module("gpukit._tracing._torch")  # A saved program needs the operators.


def _attach_jax() -> None:
    global _jax_trace, _jax_evaluation
    core = importlib.import_module("jax")._src.core

    class SlowTrace:  # For releases that have only this way to it.
        value = property(lambda _: core.trace_ctx.trace)

    _jax_evaluation = core.eval_trace
    _jax_trace = getattr(core, "trace_state_strong_ref", SlowTrace())


def attach() -> None:
    """Starts to watch the frameworks that have been imported."""
    global _unseen
    for name, attach_one in (("torch", _attach_torch), ("jax", _attach_jax)):
        if name in _unseen and sys.modules.get(name):
            # A release without these names must not stop calls that are not traced.
            with contextlib.suppress(AttributeError, ImportError):
                attach_one()
            _unseen = tuple(other for other in _unseen if other != name)


def may_torch_be_tracing() -> bool:
    """Dynamo aside."""
    return bool(_is_jit_tracing() or _dispatch._is_in_torch_dispatch_mode)


def is_jax_tracing() -> bool:
    """JAX has no trace at all while it runs a primitive, and so perhaps a callback."""
    return _jax_trace.value not in (_jax_evaluation, None)


def may_be_traced() -> object:
    if _unseen:
        if "torch" not in sys.modules and "jax" not in sys.modules:
            return False
        for name in _unseen:
            if name in sys.modules:
                attach()
    return (
        _jax_trace.value is not _jax_evaluation
        or dynamo_callback()
        or _is_jit_tracing()
        or _dispatch._is_in_torch_dispatch_mode
    )


# Dynamo traces this in the function's place, and so depends on none of this module's state.
vars(may_be_traced)["_torchdynamo_inline"] = lambda: True
