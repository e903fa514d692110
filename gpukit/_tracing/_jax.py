"""Calls under JAX's transformations. An operation becomes a `buffer_callback`.

XLA hands the callback its own buffers. On a GPU they are viewed as memory that is ordered on XLA's
stream, so the call runs there, after the work that writes them.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from gpukit import _core
from gpukit._arrays import as_operand
from gpukit._core import DeviceArray
from gpukit._frameworks._jax import is_on_host, view_dense
from gpukit._places import Operand, dispatch_to, home_of, on_host
from gpukit._tracing import _templates
from gpukit._tracing._templates import Template
from gpukit._tracing._traits import ArrayType, Operation, Traits


def _has_tracer(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_tracer, value))
    if dataclasses.is_dataclass(value):
        return any(map(_has_tracer, getattr(value, "__dict__", {}).values()))
    return isinstance(value, jax.core.Tracer)


def _is_staging() -> bool:
    """As `jit` and `scan` are. `grad` and `vmap` alone run their function at every call."""
    return isinstance(jax.lax.add(0, 0), jax.core.Tracer)


def concerns(traits: Traits, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Any other call gives a true constant."""
    return _has_tracer([*args, *kwargs.values()]) or (traits.is_stateful and _is_staging())


def _view(context: Any, buffer: Any, kind: ArrayType) -> Operand:
    if is_on_host(buffer):
        dtype: np.dtype[Any] = jax.numpy.dtype(kind.dtype)
        return np.asarray(buffer).reshape(-1).view(dtype).reshape(kind.shape)
    return view_dense(buffer, *kind, buffer.__dlpack_device__()[1], context.stream)


def _views(context: Any, buffers: Sequence[Any], types: Sequence[ArrayType]) -> list[Operand]:
    views = map(functools.partial(_view, context), buffers, types)
    return [view if view.ndim else on_host(view) for view in views]


def _store(array: Any, target: Operand) -> None:
    _core.copy(dispatch_to(home_of(target)), as_operand("result", array), target)


def _carried(array: Any) -> Any:
    return array.view(np.uint16) if array.dtype.name == "bfloat16" else array


@dataclasses.dataclass(frozen=True, eq=False)
class _Callback:
    operation: Operation
    templates: Mapping[str, Template]
    input_types: Sequence[ArrayType]
    result_type: ArrayType
    takes_out: bool

    def __call__(self, context: Any, output: Any, *inputs: Any) -> None:
        arrays = _views(context, inputs, self.input_types)
        arguments = _templates.fill(self.operation, self.templates, arrays)
        target = _view(context, output, self.result_type)
        if self.takes_out:
            self.operation.compute(arguments | {"out": target})
        else:
            _store(self.operation.compute(arguments), target)


@dataclasses.dataclass(frozen=True, eq=False)
class _BackwardCallback:
    """It takes the result, its cotangent, and then the forward call's arrays."""

    forward: _Callback
    places: Sequence[int]

    @property
    def gradient_types(self) -> list[ArrayType]:
        types = [self.forward.input_types[place] for place in self.places]
        return [
            ArrayType(shape, dtype if dtype == "float64" else "float32") for shape, dtype in types
        ]

    def __call__(self, context: Any, outputs: Sequence[Any], *inputs: Any) -> None:
        forward = self.forward
        types = [forward.result_type, forward.result_type, *forward.input_types]
        result, cotangent, *arrays = _views(context, inputs, types)
        found = _templates.gradients(
            forward.operation, forward.templates, arrays, result, cotangent, self.places
        )
        for gradient, output, kind in zip(found, outputs, self.gradient_types, strict=True):
            _store(gradient, _view(context, output, kind))


def _is_wide(dtype: str) -> bool:
    return bool(jax.dtypes.canonicalize_dtype(dtype) != dtype)


def _run(callback: _Callback, arrays: Sequence[Any], is_index: bool) -> Any:
    """A buffer can describe no bfloat16, and perhaps no int64, so those pass as other integers."""
    shape, dtype = callback.result_type
    is_wide = _is_wide(dtype)
    if is_wide and not is_index:
        raise TypeError(
            f"the result of gpukit.{callback.operation.name} has dtype {dtype}, which JAX would "
            "narrow: turn on jax_enable_x64, or pass arguments that give a narrower one"
        )
    carrier = (
        jax.ShapeDtypeStruct((*shape, 2), np.int32)
        if is_wide
        else jax.ShapeDtypeStruct(shape, np.uint16 if dtype == "bfloat16" else dtype)
    )
    output = buffer_callback(callback, carrier, vmap_method="sequential")(*map(_carried, arrays))
    return output[..., 0] if is_wide else output.view(dtype)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, eq=False)
class _Saved:
    """As a residual, it stays a Python value."""

    places: Sequence[int]
    kept: Any


def _are_concrete(arrays: Sequence[Any]) -> bool:
    """As under `grad` alone. Each callback would then be compiled, and stay in JAX's cache."""
    return not (_has_tracer(arrays) or _is_staging())


def _as_jax(array: Any) -> Any:
    return (
        jax.numpy.from_dlpack(array) if isinstance(array, DeviceArray) else jax.numpy.asarray(array)
    )


def _distinct(arrays: Sequence[Any]) -> list[Any]:
    """Each is an object of its own."""
    return [
        array.copy() if any(array is other for other in arrays[:place]) else array
        for place, array in enumerate(arrays)
    ]


def _forward(callback: _Callback, *primals: Any) -> tuple[Any, Any]:
    operation, templates = callback.operation, callback.templates
    values = [jax.numpy.asarray(primal.value) for primal in primals]
    places = _templates.wanted_places(operation, templates, [each.perturbed for each in primals])
    if _are_concrete(values) and not _is_wide(callback.result_type.dtype):
        whole, kept = _templates.forward(operation, templates, values)
        result = _as_jax(operation.array_in(whole))
    else:
        result, kept = _run(callback, values, False), None
    return result, (_Saved(places, kept), result, values)


def _backward(callback: _Callback, residuals: Any, cotangent: Any) -> tuple[Any, ...]:
    saved, result, values = residuals
    if not saved.places or isinstance(cotangent, jax.custom_derivatives.SymbolicZero):
        return (None,) * len(values)
    if _are_concrete([result, cotangent, *values]):
        arrays = _distinct(values)
        found = _templates.gradients(
            callback.operation,
            callback.templates,
            arrays,
            result,
            cotangent,
            saved.places,
            saved.kept,
        )
    else:
        adjoint = _BackwardCallback(callback, saved.places)
        carriers = [jax.ShapeDtypeStruct(*kind) for kind in adjoint.gradient_types]
        found = buffer_callback(adjoint, carriers, vmap_method="sequential")(
            result, cotangent, *map(_carried, values)
        )
    cast = [
        _as_jax(each).astype(values[at].dtype) for each, at in zip(found, saved.places, strict=True)
    ]
    return tuple(_templates.at_places(cast, saved.places, len(values)))


def _run_differentiably(callback: _Callback, arrays: Sequence[Any]) -> Any:
    run = jax.custom_vjp(lambda *values: _run(callback, values, False))
    forward, backward = (functools.partial(rule, callback) for rule in (_forward, _backward))
    run.defvjp(forward, backward, symbolic_zeros=True)
    return run(*arrays)


def _apply(operation: Operation, traits: Traits, arguments: Mapping[str, Any]) -> Any:
    if arguments.get("out") is not None:
        raise ValueError("out cannot be written to while JAX traces the call: leave it out")
    arrays: list[Any] = []

    def leaf(value: Any) -> Template:
        if isinstance(value, jax.core.Tracer) or (isinstance(value, jax.Array) and value.ndim):
            arrays.append(value)
            return "array", len(arrays) - 1
        if isinstance(value, np.ndarray | jax.Array):  # As an operand, JAX could narrow it.
            return "constant", np.array(value, subok=True)
        return "constant", value

    templates = {name: _templates.split(operation, arguments[name], leaf) for name in arguments}
    _templates.check_constants(operation, templates, "make it static, as with static_argnames")
    types = [ArrayType(array.shape, array.dtype.name) for array in arrays]
    described = _templates.fill(operation, templates, types)
    for name in operation.arrays:
        if not isinstance(described[name], ArrayType):
            if not hasattr(described[name], "dtype"):
                raise TypeError(f"{name} must be an array while JAX traces the call: use asarray")
            operand = as_operand(name, described[name])
            described[name] = ArrayType(operand.shape, operand.dtype.name)
    result_type = _templates.result_type(operation, described)
    takes_out = "out" in inspect.signature(operation.function).parameters
    callback = _Callback(operation, templates, types, result_type, takes_out)
    if operation.derivative is not None:
        return operation.result_for(_run_differentiably(callback, arrays))
    is_index = traits.indices is not None and traits.indices.bound(arrays[0], None) < 2**31
    return operation.result_for(_run(callback, arrays, is_index))


def call(function: Callable[..., Any], traits: Traits, args: Any, kwargs: dict[str, Any]) -> Any:
    """For a call that `concerns` JAX."""
    if (operation := traits.operation) is not None:
        return _apply(operation, traits, _templates.by_name(operation, args, kwargs))
    if traits.is_stateful:
        raise TypeError(
            f"gpukit's {function.__qualname__} has a state, so JAX would keep its result as a "
            "constant: call it outside the transformed function and pass the result in, or "
            "through jax.experimental.io_callback"
        )
    raise TypeError(
        f"gpukit's {function.__qualname__} cannot take JAX's tracers, as only sort, argsort, "
        "modular.matmul, ising.evolve, poisson.solve and Solver.solve do: call it outside the "
        "transformed function, or through jax.pure_callback"
    )
