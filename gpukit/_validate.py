"""Runs a gpukit function beside its NumPy reference."""

import copy
import dataclasses
import inspect
import math
import time
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import gpukit
from gpukit._arrays import host_if_array, is_on_gpu
from gpukit._containers import is_dask_collection
from gpukit._frameworks import Jax, library_of
from gpukit._memory import to_device, to_numpy
from gpukit._messages import brief, position

# These say where and how a call runs, not what it computes.
_NOT_FOR_REFERENCES = ("backend", "chunks", "client", "progress")
_DISTRIBUTED_JOBS = ("counting", "ising", "modular")  # Whose functions have versions for Dask.


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """What `validate` found. It is true if the results agree, floats within their stated bound.

    Attributes
    ----------
    ok : bool
    max_error : float
        The largest absolute difference; infinite if shapes or dtypes differ.
    seconds, reference_seconds : float
        The time of the one call of the function, and of its reference.
    difference : str or None
        Where the results first differ.
    """

    ok: bool
    max_error: float
    seconds: float
    reference_seconds: float
    difference: str | None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        verdict = "agrees with NumPy" if self.ok else f"differs from NumPy: {self.difference}"
        return f"<Report: {verdict}; {self.seconds:.3g} s, NumPy {self.reference_seconds:.3g} s>"


def _reference_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """An object lists the methods to check, and its `_reference()` is in the same state as it."""
    name = getattr(function, "__name__", "")
    owner: Any = function.__self__ if inspect.ismethod(function) else None
    if name in getattr(owner, "_VALIDATED_METHODS", ()):
        method: Callable[..., Any] = getattr(owner._reference(), name)
        return method
    if name in ("pack", "unpack") and (owner is gpukit.modular.Bits or _is_bits(owner)):
        return types.MethodType(getattr(gpukit.reference.modular, f"_{name}"), owner)
    package, _, job = (getattr(function, "__module__", None) or "").partition(".")
    if job == "distributed":
        job = next((each for each in _DISTRIBUTED_JOBS if hasattr(getattr(gpukit, each), name)), "")
    reference = getattr(getattr(gpukit.reference, job, None), name, None)
    if package != "gpukit" or not inspect.isfunction(reference) or name == "default_rng":
        raise TypeError(
            f"function must have a reference in gpukit.reference, as gpukit.ising.evolve and a "
            f"generator's normal have, but {brief(function)} has none"
        )
    return reference


def _is_bits(value: object) -> bool:
    return isinstance(value, gpukit.modular.Bits)


def _on_a_copy(shuffle: Callable[..., Any]) -> Callable[..., Any]:
    def shuffled(x: Any, axis: int = 0) -> Any:
        # A foreign GPU array may be only a pointer, which its own copy would share.
        x = to_device(x) if is_on_gpu("x", x) else copy.deepcopy(host_if_array("x", x))
        shuffle(x, axis)
        return x

    return shuffled


def _with_spare_out(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments with a stand-in for the user's `out`, which may set the size or the dtype."""
    signature = inspect.signature(function)
    if "out" not in signature.parameters:
        return args, {key: kwargs[key] for key in kwargs if key != "out"}
    call = signature.bind(*args, **kwargs)
    out: Any = call.arguments.get("out")
    if _is_bits(out):
        call.arguments["out"] = type(out)(np.empty_like(to_numpy(out.data)), out.shape[-1])
    elif out is not None:
        like = to_numpy(out)
        call.arguments["out"] = np.empty_like(like, like.dtype.newbyteorder("="))
    return call.args, call.kwargs


def _for_reference(name: str, value: Any) -> Any:
    """Also brings to the host a plain list or tuple of arrays, such as a sample's columns."""
    if type(value) in (list, tuple) and not all(np.isscalar(item) for item in value):
        return type(value)(host_if_array(name, item) for item in value)
    return host_if_array(name, value)


def _computed(result: Any) -> Any:
    if isinstance(result, tuple):
        return type(result)(*map(_computed, result))
    return result.compute() if is_dask_collection(result) else result


def _tolerance(reference: Callable[..., Any], expected: Any, /, *args: Any, **kwargs: Any) -> Any:
    """If floats may differ, the reference's result says how far, or `_<name>_tolerance` does.

    A dict has the tolerances of the parts that have any.
    """
    allowed = getattr(inspect.getmodule(reference), f"_{reference.__name__}_tolerance", None)
    return allowed(*args, **kwargs) if allowed else getattr(expected, "tolerance", 0)


def _part_names(result: Any) -> Sequence[str]:
    if dataclasses.is_dataclass(result):
        return [field.name for field in dataclasses.fields(result) if field.compare]
    return getattr(result, "_fields", ())


def _differences(
    name: str, got: Any, expected: Any, tolerance: Any
) -> Iterator[tuple[float, str | None]]:
    """The largest error of each part of a result, and a description if it is too large."""
    if parts := _part_names(expected):
        for part in parts:
            allowed = tolerance.get(part, 0) if isinstance(tolerance, dict) else tolerance
            yield from _differences(part, getattr(got, part), getattr(expected, part), allowed)
        return
    if isinstance(expected, list):
        for index, pair in enumerate(zip(got, expected, strict=True)):
            yield from _differences(f"{name}[{index}]", *pair, tolerance)
        return
    if _is_bits(got) != _is_bits(expected):
        yield math.inf, f"{name} is a {type(got).__name__}, not a {type(expected).__name__}"
        return
    is_jax = isinstance(library_of(got), Jax)
    got, expected = to_numpy(got), np.asarray(expected)
    if is_jax and (got.dtype, expected.dtype) == (np.int32, np.int64):  # As JAX has its indices.
        got = got.astype(np.int64)
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        yield math.inf, f"{name} is {got.dtype} {got.shape}, not {expected.dtype} {expected.shape}"
        return
    unequal = (got != expected) & ((got == got) | (expected == expected))  # Two NaNs agree.
    if not unequal.any():
        return
    errors = np.zeros(got.shape)
    errors[unequal] = np.abs(got[unequal].astype(float) - expected[unequal].astype(float))
    errors[np.isnan(errors)] = math.inf
    wrong = unequal if got.dtype == bool else unequal & ~(errors < tolerance)
    first = position(wrong.argmax(), wrong.shape)
    place = f"{name}{first or ''} is {got[*first]}, not {expected[*first]}"
    description = f"{place} ({wrong.sum()} of {wrong.size} differ)"
    yield float(errors.max()), description if wrong.any() else None


def validate(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Run a gpukit function or method and its reference in `gpukit.reference`, and compare results.

    Parameters
    ----------
    function : callable
        Such as ``gpukit.ising.evolve``, or a method such as ``rng.normal``, whose object is not
        advanced.
    *args, **kwargs
        Its arguments. ``out=`` is left untouched, and so is what a generator would shuffle.

    Returns
    -------
    Report

    Examples
    --------
    >>> import gpukit
    >>> gpukit.validate(gpukit.counting.sort, [3, 1, 2], descending=True).ok
    True
    """
    reference = _reference_of(function)
    if inspect.ismethod(function):
        function = getattr(copy.deepcopy(function.__self__), function.__name__)
    if function.__name__ == "shuffle":
        function, reference = _on_a_copy(function), _on_a_copy(reference)
    args, kwargs = _with_spare_out(function, args, kwargs)
    start = time.perf_counter()
    got = function(*args, **kwargs)
    if function.__module__.startswith("gpukit.distributed"):  # The time must include the work.
        got = _computed(got)
    seconds = time.perf_counter() - start

    for_reference = {key: kwargs[key] for key in kwargs if key not in _NOT_FOR_REFERENCES}
    args, kwargs = _with_spare_out(reference, args, for_reference)
    host_args = [_for_reference("an argument", value) for value in args]
    host_kwargs = {key: _for_reference(key, kwargs[key]) for key in kwargs}
    start = time.perf_counter()
    expected = reference(*host_args, **host_kwargs)
    reference_seconds = time.perf_counter() - start

    tolerance = _tolerance(reference, expected, *host_args, **host_kwargs)
    differences = list(_differences("result", got, expected, tolerance))
    faults = [description for _, description in differences if description]
    return Report(
        ok=not faults,
        max_error=max((error for error, _ in differences), default=0.0),
        seconds=seconds,
        reference_seconds=reference_seconds,
        difference="; ".join(faults) or None,
    )
