"""Checks of plain arguments, with messages that name them."""

import math
import numbers
import operator
from typing import Any

import numpy as np

INT64_MAX = 2**63 - 1


def whole_number(name: str, value: Any, low: int = 0, high: int = INT64_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < low:
        raise ValueError(f"{name} must be at least {low}, not {number}")
    if number > high:
        raise ValueError(f"{name} must be at most {high}, not {number}")
    return number


def nonnegative_number(name: str, value: Any) -> float:
    is_scalar = isinstance(value, float | numbers.Number) or getattr(value, "shape", None) == ()
    if not is_scalar or isinstance(value, complex | np.complexfloating):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf if value > 0 else -math.inf
    if not number >= 0:
        raise ValueError(f"{name} must be at least 0, not {value!r}")
    return number
