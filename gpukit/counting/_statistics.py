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


def _whole_fill(value: Any, dtype: str) -> int:
    number = real_number("fill_value", value)
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if math.isfinite(number) and number.is_integer():
        whole = int(host_if_array("fill_value", value))
        if low <= whole <= high:
            return whole
    raise ValueError(
        f"fill_value must fit the result's dtype, {dtype}, but is {brief(value)}: convert the "
        "values to a dtype that holds it"
    )


def output_of(how: object, dtype: str, fill_value: Any) -> Output:
    """`dtype` is that of the values."""
    statistic = one_of("how", how, STATISTICS)
    result = _result_dtype(statistic, dtype)
    if statistic.startswith("arg"):
        return {"dtype": result, "fill": -1}
    if type(fill_value) is int and fill_value == 0:
        return {"dtype": result, "fill": 0}
    if "float" in result:
        return {"dtype": result, "fill": real_number("fill_value", fill_value)}
    return {"dtype": result, "fill": _whole_fill(fill_value, result)}
