"""CounterGenerator's elementary functions in NumPy, with the same roundings as in the core."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

LN2, HALF_PI = math.log(2), math.pi / 2


def horner(coefficients: Sequence[float], x: Any) -> Any:
    """The constant term is first. The arithmetic is in the dtype of `x`."""
    total = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _is_wide(x: Any) -> bool:
    return bool(x.dtype == np.float64)


def _split_for_log(x: Any) -> tuple[Any, Any]:
    """x is 2**exponent * (1 + fraction), with 1 + fraction within a factor of sqrt(2) of 1."""
    root_of_half = float.fromhex("0x1.6a09ep-1" if _is_wide(x) else "0x1.6a09e6p-1")
    mantissa, exponent = np.frexp(np.maximum(x, np.finfo(x.dtype).tiny))
    is_low = mantissa < root_of_half
    return (exponent - is_low).astype(x.dtype), np.where(is_low, 2 * mantissa, mantissa) - 1


def _log_remainder(f: Any) -> Any:
    """f - log(1 + f)."""
    s = f / (2 + f)
    series = [2 / (2 * k + 3) for k in range(9 if _is_wide(f) else 4)]
    return s * (f - horner(series, s * s) * (s * s))


def log(x: Any, x_minus_1: Any = None) -> Any:
    exponent, f = _split_for_log(x)
    f = f if x_minus_1 is None else np.where(exponent == 0, x_minus_1, f)
    return exponent * LN2 + (f - _log_remainder(f))


def log1pmx(x: Any) -> Any:
    exponent, f = _split_for_log(1 + x)
    f = np.where(exponent == 0, x, f)
    return (exponent * LN2 + (f - x)) - _log_remainder(f)


def _reduced_expm1(x: Any) -> tuple[Any, Any]:
    exponent = np.rint(x * (1 / LN2))
    high, low = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
    r = (x - exponent * high) - exponent * low
    series = horner([1 / math.factorial(k) for k in range(2, 14)], r)
    return r + r * r * series, np.nan_to_num(exponent).astype(np.int32)


def exp(x: Any) -> Any:
    reduced, exponent = _reduced_expm1(np.clip(x, -750, 750))
    return np.ldexp(1 + reduced, exponent)


def expm1(x: Any) -> Any:
    reduced, exponent = _reduced_expm1(x)
    return np.ldexp(reduced, exponent) + (np.ldexp(1.0, exponent) - 1)


def sin(x: Any) -> Any:
    terms = range(8 if _is_wide(x) else 5)
    return horner([(-1) ** k / math.factorial(2 * k + 1) for k in terms], x * x) * x


def cos(x: Any) -> Any:
    terms = range(9 if _is_wide(x) else 5)
    return horner([(-1) ** k / math.factorial(2 * k) for k in terms], x * x)
