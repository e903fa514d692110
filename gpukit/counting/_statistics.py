"""What each statistic of `aggregate` gives, which its reference and Dask's version share."""

import math
from typing import Any, TypedDict

import numpy as np

from gpukit._arguments import one_of, real_number
from gpukit._arrays import host_if_array
from gpukit._messages import brief

STATISTICS = ("sum", "mean", "var", "min", "max", "argmin", "argmax")


class Output(TypedDict):
    dtype: str
    fill: float  # For an empty group.


def _result_dtype(how: str, dtype: str) -> str:
    if how.startswith("arg"):
        return "int64"
    if how in ("min", "max") or "float" in dtype:
        return dtype
    return "float64" if how != "sum" else "uint64" if dtype.startswith("u") else "int64"


def _float_fill(value: Any, dtype: str) -> float | None:
    number = real_number("fill_value", value)
    if not math.isfinite(number):
        return math.nan if math.isnan(number) else number  # The core's NaN has no sign.
    greatest = np.finfo("float32" if dtype == "bfloat16" else dtype).max
    return number if abs(number) <= float(greatest) else None


def _whole_fill(value: Any, dtype: str) -> int | None:
    number = real_number("fill_value", value)
    if not (math.isfinite(number) and number.is_integer()):
        return None
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    whole = int(host_if_array("fill_value", value))
    return whole if low <= whole <= high else None


def output_of(how: object, dtype: str, fill_value: Any) -> Output:
    """`dtype` is that of the values."""
    statistic = one_of("how", how, STATISTICS)
    result = _result_dtype(statistic, dtype)
    if statistic.startswith("arg"):
        return {"dtype": result, "fill": -1}
    if type(fill_value) is int and fill_value == 0:
        return {"dtype": result, "fill": 0}
    fill = _float_fill(fill_value, result) if "float" in result else _whole_fill(fill_value, result)
    if fill is None:
        raise ValueError(
            f"fill_value must fit the result's dtype, {result}, but is {brief(fill_value)}: "
            "convert the values to a dtype that holds it"
        )
    return {"dtype": result, "fill": fill}
