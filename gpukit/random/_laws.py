"""Reads the arguments of a law, whose parameters may be arrays. The core checks their values."""

import functools
import operator
from typing import Any, TypeAlias

import numpy as np

from gpukit._arguments import any_dtype, whole_number
from gpukit._arrays import dtype_kind, dtype_name, is_long_double
from gpukit._dispatch import Call
from gpukit._messages import brief
from gpukit._places import Operand

# The name of a row of csrc/core/random/laws.h, the result's dtype, and two parameters.
Law: TypeAlias = tuple[str, np.dtype[Any], Any, Any]

METHODS = (
    *("random", "uniform", "integers", "standard_normal", "normal", "lognormal"),
    *("standard_exponential", "exponential", "standard_gamma", "gamma", "beta", "chisquare"),
    *("standard_t", "poisson", "binomial"),
)
PARAMETER_NAMES = {
    **dict.fromkeys(["uniform", "integers", "closed_integers"], ("low", "high")),
    **dict.fromkeys(["chisquare", "standard_t"], ("df",)),
    "normal": ("loc", "scale"),
    "lognormal": ("mean", "sigma"),
    "exponential": ("scale",),
    "gamma": ("shape", "scale"),
    "beta": ("a", "b"),
    "poisson": ("lam",),
    "binomial": ("n", "p"),
}
_INTEGER_PARAMETERS = {"integers": 2, "closed_integers": 2, "binomial": 1}  # The first so many.
_INTEGER_LAWS = frozenset([*_INTEGER_PARAMETERS, "poisson"])
_FLOAT32_LAWS = {"uniform": "uniform32", "normal": "normal32"}  # The others round a float64.


def is_real(operand: Operand) -> bool:
    return dtype_kind(operand) in "biuf" and not is_long_double(operand)


def number_if_scalar(operand: Operand) -> float | Operand:
    return float(operand) if isinstance(operand, np.ndarray) and operand.ndim == 0 else operand


# ---- Parameters ----


def _read_real(call: Call, name: str, value: Any) -> float | Operand:
    if isinstance(value, float | int):
        return float(value)
    operand = call.parameter(name, value, sets_kind_on_gpu=True)
    if not is_real(operand):
        raise TypeError(f"{name} must be real, with up to 64 bits, not {dtype_name(operand)}")
    return number_if_scalar(operand)


def _read_integer(call: Call, name: str, value: Any) -> int | Operand:
    """As in NumPy, a single float is truncated."""
    if not isinstance(value, float | int):
        value = call.parameter(name, value, sets_kind_on_gpu=True)
        is_scalar = isinstance(value, np.ndarray) and value.ndim == 0
        if dtype_kind(value) not in ("biuf" if is_scalar or value.size == 0 else "biu"):
            raise TypeError(f"{name} must be integers of up to 64 bits, not {dtype_name(value)}")
        if not is_scalar:
            operand: Operand = value
            return operand
    if not -(2**63) <= (whole := int(value)) < (2**63 if name == "n" else 2**64):
        error = OverflowError if name == "n" else ValueError
        raise error(f"{name} is out of bounds for 64 bits: it is {brief(whole)}")
    return whole


@functools.lru_cache(maxsize=256, typed=True)
def _variant(name: str, given: Any, of_out: np.dtype[Any] | None) -> tuple[str, np.dtype[Any]]:
    """The law and dtype for a given dtype, or else for that of `out`."""
    is_integer, source = name in _INTEGER_LAWS, "dtype"
    if given is not None:
        dtype = any_dtype("dtype", given)
    elif of_out is not None:
        dtype, source = of_out.newbyteorder("="), "the dtype of out"
    else:
        dtype = np.dtype(np.int64 if is_integer else np.float64)
    if not (dtype.isnative and (dtype.kind in "biu" if is_integer else dtype.char in "fd")):
        allowed = "an integer or bool dtype" if is_integer else "float32 or float64"
        raise TypeError(f"{source} must be {allowed}, not {dtype}")
    return _FLOAT32_LAWS.get(name, name) if dtype.char == "f" else name, dtype


def read_law(
    call: Call, name: str, given: tuple[Any, ...], dtype: Any, out: Any
) -> tuple[Law, Operand | None]:
    """Also gives the operand of `out`."""
    first, second = given[0], given[1] if len(given) > 1 else 0.0
    integers = _INTEGER_PARAMETERS.get(name, 0)
    if integers or type(first) is not float:
        read = _read_integer if integers else _read_real
        first = read(call, PARAMETER_NAMES[name][0], first)
    if integers or type(second) is not float:
        read = _read_integer if integers == 2 else _read_real
        second = read(call, PARAMETER_NAMES[name][1], second)
    target = call.output(out)
    name, dtype = _variant(name, dtype, None if target is None else target.dtype)
    return (name, dtype, first, second), target


# ---- The result ----


def read_size(size: Any) -> tuple[int, ...]:
    if type(size) is int and size >= 0:
        return (size,)
    try:
        lengths: Any = [operator.index(size)]
    except TypeError:
        lengths = size if np.iterable(size) else [size]
    return tuple(whole_number("size", length) for length in lengths)


def broadcast_to_size(
    shapes: list[tuple[int, ...]], size: tuple[int, ...] | None
) -> tuple[int, ...]:
    """For one shape or two."""
    if size is None:
        return shapes[0] if shapes[0] == shapes[-1] else np.broadcast_shapes(*shapes)
    for shape in shapes:
        if shape != size and np.broadcast_shapes(shape, size) != size:
            raise ValueError(f"a parameter has shape {shape}, which must broadcast to size {size}")
    return size


def result_shape(law: Law, size: Any, target: Operand | None) -> tuple[int, ...] | None:
    """None for one number."""
    wanted = read_size(size) if size is not None else None if target is None else target.shape
    if type(law[2]) is type(law[3]) is float:
        return wanted
    shapes = [each.shape for each in law[2:] if not isinstance(each, float | int)]
    return broadcast_to_size(shapes, wanted) if shapes else wanted


def as_scalar(law: Law, values: Any) -> Any:
    """Of the type that NumPy gives."""
    return values[()] if law[0].endswith("integers") else values.item()
