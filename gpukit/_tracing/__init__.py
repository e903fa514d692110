"""Public calls under the compilers and tracers of PyTorch and JAX.

A tracer records what its own framework does, so it would take gpukit's result for a constant, and
Dynamo would try to compile gpukit's Python. Every public function is therefore wrapped in a guard,
which asks whether a tracer may be active. If one is, a function that has an `Operation` becomes a
node of the graph, and any other runs outside the graph, or is refused.

    _guard      the wrapper
    _probes     whether a tracer may be active; this runs in every call
    _traits     what the jobs declare about their functions
    _templates  a call as its arrays and its constants
    _indices    int32 indices for JAX, traced or not
    _dynamo     torch.compile
    _torch      PyTorch's operators, and its other tracers
    _autograd   PyTorch's gradients
    _jax        JAX's transformations

The last four import their framework, and are loaded only after the user has imported it.
"""

from gpukit._tracing._guard import guard
from gpukit._tracing._probes import attach
from gpukit._tracing._traits import (
    NO_ARRAYS,
    PURE,
    STATEFUL,
    UNGUARDED,
    ArrayType,
    Derivative,
    Indices,
    Operation,
    Traits,
)

__all__ = [
    "NO_ARRAYS",
    "PURE",
    "STATEFUL",
    "UNGUARDED",
    "ArrayType",
    "Derivative",
    "Indices",
    "Operation",
    "Traits",
    "attach",
    "guard",
]
