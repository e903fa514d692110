"""Checks of plain arguments, with messages that name them."""

import decimal
import math
import numbers
import operator
from typing import Any

import numpy as np

from gpukit._arrays import as_operand, dtype_kind, refuse_masked
from gpukit._messages import brief, unreadable
from gpukit._places import on_host

INT64_MAX = 2**63 - 1


def any_integer(name: str, value: Any) -> int:
    if isinstance(value, np.ndarray):
        refuse_masked(name, value)
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {brief(value)}") from None


def whole_number(name: str, value: Any, low: int = 0, high: int = INT64_MAX) -> int:
    number = any_integer(name, value)
    if not low <= number <= high:
        bound = f"at least {low}" if number < low else f"at most {high}"
        bits = number.bit_length()  # Python refuses to print a very long one.
        shown = number if bits <= 256 else f"a number of {bits} bits"
        raise ValueError(f"{name} must be {bound}, not {shown}")
    return number


def real_number(name: str, value: Any) -> float:
    if not isinstance(value, float | int | numbers.Real | decimal.Decimal):
        scalar = on_host(as_operand(name, value))
        if scalar.shape != () or dtype_kind(scalar) not in "biuf":
            raise TypeError(f"{name} must be a real number, not {brief(value)}")
        value = scalar[()]
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def nonnegative_number(name: str, value: Any) -> float:
    number = real_number(name, value)
    if not number >= 0:
        raise ValueError(f"{name} must be at least 0, not {brief(value)}")
    return number


def any_dtype(name: str, value: Any) -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = np.dtype(value)
    except (TypeError, ValueError) as error:
        raise unreadable(name, "a dtype", error) from None
    return dtype


def axis_number(axis: Any, ndim: int) -> int:
    """The axis counted from the front."""
    return np.lib.array_utils.normalize_axis_index(
        whole_number("axis", axis, -(2**31), 2**31 - 1), ndim
    )


def one_of(name: str, value: object, allowed: tuple[str, ...]) -> str:
    if not (isinstance(value, str) and value in allowed):
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, allowed))}, not {brief(value)}")
    return str(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {brief(value)}")
    return bool(value)


def pickle_version(state: dict[str, Any], newest: int) -> int:
    version: int = state["version"]
    if version > newest:
        raise ValueError("this pickle is from a newer gpukit: upgrade gpukit")
    return version
