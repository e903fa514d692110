"""The core's sampler for each of NumPy's methods."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from gpukit._core.random import _Distribution, _Sampler

# These change nothing, where adding +0.0 would turn -0.0 into +0.0.
_NO_SHIFT, _NO_SCALE = -0.0, 1.0

DISTRIBUTIONS: dict[str, "_Distribution"] = {
    "random": "uniform",
    "uniform": "uniform",
    "integers": "integers",
    "standard_normal": "normal",
    "normal": "normal",
    "standard_exponential": "exponential",
    "exponential": "exponential",
}


@functools.cache
def integer_limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def cdf_of(p: Any) -> NDArray[np.float64] | None:
    """With the roundings of NumPy's `choice`, which has accepted `p`."""
    if p is None:
        return None
    cdf = np.asarray(p, np.float64).cumsum()
    cdf /= cdf[-1]
    return cdf


def standard_sampler(sampler: "_Sampler") -> "_Sampler":
    return sampler[0], sampler[1], {"shift": _NO_SHIFT, "scale": _NO_SCALE}


def sampler_for(
    method: str, parameters: tuple[Any, ...], options: tuple[Any, ...], dtype: np.dtype[Any]
) -> "_Sampler | None":
    """For numbers as parameters, and options that NumPy accepts.

    None if NumPy may refuse the parameters, or they could give a NaN, whose bits vary.
    """
    try:
        if method == "integers":
            return _integer_sampler(parameters, options[1], dtype)
        shift, scale = _NO_SHIFT, _NO_SCALE
        if len(parameters) == 2:
            shift, scale = float(parameters[0]), float(parameters[1])
        elif parameters:
            scale = float(parameters[0])
    except (TypeError, ValueError, OverflowError):
        return None
    if method == "uniform":
        scale -= shift
    if math.isfinite(shift) and math.isfinite(scale) and math.copysign(1.0, scale) > 0:
        is_inversion = method == "standard_exponential" and options[1] != "zig"
        return (
            "exponential_inv" if is_inversion else DISTRIBUTIONS[method],
            dtype,
            {"shift": shift, "scale": scale},
        )
    return None


def _integer_sampler(
    bounds: tuple[Any, ...], endpoint: object, dtype: np.dtype[Any]
) -> "_Sampler | None":
    low, high = bounds
    low, high = (0, int(low)) if high is None else (int(low), int(high))
    largest = high if endpoint else high - 1
    least, most = integer_limits(dtype)
    if least <= low <= largest <= most:
        return "integers", dtype, {"low": low % 2**64, "range": largest - low}
    return None
