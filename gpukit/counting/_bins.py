"""The edges of a histogram's bins, from NumPy's `bins` and `range`."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import any_integer, real_number
from gpukit._arrays import as_operand, check_room, host_if_array
from gpukit._containers import is_sequence
from gpukit._messages import brief
from gpukit._places import NO_GPU, Operand, constant_on_gpu
from gpukit.counting._checks import checked_real, native_name

MAX_AXES = 16
_MAX_BINS = 2**31 - 1
_MAX_CACHED_EDGES = 2**20

# The least and the greatest coordinate, or None if there are none.
Extremes: TypeAlias = Callable[[], tuple[Any, Any] | None]
Reader: TypeAlias = Callable[[str, Any], Operand]


class Axis(TypedDict):
    """The bins of one axis, for the core."""

    edges: Operand
    cuts: Operand | None  # What decides in place of the edges, if they are rounded.


class Bins(NamedTuple):
    """The same, before it is known where they are needed."""

    edges: Operand
    cuts: NDArray[Any] | None = None
    contents: bytes | None = None  # Of edges that are worth keeping on a GPU.

    def axis(self, gpu: int) -> Axis:
        if gpu == NO_GPU or self.contents is None:
            return {"edges": self.edges, "cuts": self.cuts}
        cuts = self.cuts
        return {
            "edges": constant_on_gpu(gpu, self.contents, self.edges.dtype),
            "cuts": None if cuts is None else constant_on_gpu(gpu, cuts.tobytes(), cuts.dtype),
        }


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The dtype that NumPy's rules see."""
    return np.dtype({"bfloat16": "float32", "bool": "uint8"}.get(name, name))


# ---- Even bins ----


def _limit(value: Any) -> Any:
    """Keeps the type of a number, since NumPy's edges depend on it."""
    if type(value) is float or (type(value) is int and -(2**63) <= value < 2**64):
        return value
    number = real_number("range", value)
    scalar = host_if_array("range", value)
    if not isinstance(scalar, np.ndarray | np.generic):
        return number
    return numpy_dtype(native_name(checked_real("range", np.asarray(scalar)))).type(scalar)


def _given_limits(limits: Any, is_flat: bool) -> tuple[Any, Any]:
    if type(limits) is not tuple:
        limits = host_if_array("range", limits)
    try:
        low, high = limits
    except (TypeError, ValueError):
        each = "" if is_flat else " for each axis"
        raise ValueError(f"range must be a pair (min, max){each}, not {brief(limits)}") from None
    low, high = _limit(low), _limit(high)
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"the range [{low}, {high}] is not finite")
    if low > high:
        raise ValueError(f"max must be larger than min in range, but it is [{low}, {high}]")
    return low, high


def _found_limits(extremes: Extremes, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if (found := extremes()) is None:
        return 0, 1
    low, high = found
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(
            f"the range of the values, [{low}, {high}], is not finite: pass range= or the edges, "
            "and what lies outside is left out"
        )
    return dtype.type(low), dtype.type(high)


def _integer_cuts(edges: NDArray[Any], low: Any, high: Any, dtype: np.dtype[Any]) -> Any:
    """NumPy compares 64-bit integers exactly with the range, but as floats with the inner edges."""
    if dtype.kind not in "iu" or not all(isinstance(end, int | np.integer) for end in (low, high)):
        return None
    low, high, bounds = int(low), int(high), np.iinfo(dtype)
    if max(-low, high) < 2**53 or not bounds.min <= low < high <= bounds.max:
        return None
    inner = edges[1:-1]
    half_gaps = (inner - np.nextafter(inner, -np.inf)) // 2
    cuts = np.ceil(inner).astype(dtype) - half_gaps.astype(dtype)
    cuts += cuts.astype(np.float64) < inner  # The tie rounds down.
    return np.concatenate([np.array([low], dtype), cuts, np.array([high], dtype)])


def _even_bins(count: int, low: Any, high: Any, dtype: np.dtype[Any] | None) -> Bins:
    """With `dtype` as `numpy.histogram` makes them, and without as `numpy.histogramdd` does."""
    check_room(count, 32)
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype is not None:
            edges = np.histogram_bin_edges(np.empty(0, dtype), count, (low, high))
        else:
            edges = np.linspace(
                *((low - 0.5, high + 0.5) if low == high else (low, high)), count + 1
            )
    if not np.isfinite(edges).all():
        raise ValueError(f"the range [{low}, {high}] is too wide for edges of {edges.dtype}")
    return Bins(edges, None if dtype is None else _integer_cuts(edges, low, high, dtype))


@functools.lru_cache(maxsize=32, typed=True)
def _kept_even_bins(count: int, low: Any, high: Any, dtype: np.dtype[Any] | None) -> Bins:
    bins = _even_bins(count, low, high, dtype)
    assert isinstance(bins.edges, np.ndarray)
    return bins._replace(contents=bins.edges.tobytes())


# ---- Any bins ----


def length_of(value: Any) -> int | None:
    """None for a number or a name."""
    if is_sequence(value):
        return len(value)
    shape = value.shape if hasattr(value, "shape") else as_operand("an argument", value).shape
    return shape[0] if shape else None


def _count_or_edges(read: Reader, name: str, bins: Any) -> int | Operand:
    if isinstance(bins, str):
        raise TypeError(
            f"{name} must be a count or the edges, not the name of a rule: pass "
            f"numpy.histogram_bin_edges(a, {brief(bins)})"
        )
    if type(bins) is int and bins >= 1:
        return bins
    if length_of(bins) is None:
        if not real_number(name, bins) >= 1:
            raise ValueError(f"{name} must be positive, not {brief(bins)}")
        return any_integer(name, host_if_array(name, bins))
    edges = checked_real(name, read(name, bins))
    if edges.ndim != 1 or edges.size < 2:
        raise ValueError(f"{name} must be 1d, with two edges or more, not of shape {edges.shape}")
    return edges


def _given_edges(name: str, edges: Operand) -> Bins:
    """The core checks those on a GPU."""
    if not isinstance(edges, np.ndarray):
        return Bins(edges)
    if not (ascend := edges[:-1] <= edges[1:]).all():
        first = int(ascend.argmin())
        raise ValueError(
            f"{name} must increase monotonically, but {edges[first + 1]} follows {edges[first]}"
        )
    return Bins(edges, None, edges.tobytes() if edges.size <= _MAX_CACHED_EDGES else None)


def _check_total(requests: Sequence[int | Operand]) -> None:
    total = math.prod(each if isinstance(each, int) else each.size - 1 for each in requests)
    if total > _MAX_BINS:
        raise ValueError(f"too many bins: there must be fewer than 2**31, not {brief(total)}")


def _bins_of(
    name: str,
    request: int | Operand,
    limits: Any,
    extremes: Extremes,
    dtype: np.dtype[Any],
    is_flat: bool,
) -> Bins:
    if not isinstance(request, int):
        return _given_edges(name, request)
    low, high = _found_limits(extremes, dtype) if limits is None else _given_limits(limits, is_flat)
    is_kept = limits is not None and request < _MAX_CACHED_EDGES
    make = _kept_even_bins if is_kept else _even_bins
    return make(request, low, high, dtype if is_flat else None)


def flat_bins(
    read: Reader, bins: Any, limits: Any, extremes: Extremes, dtype: np.dtype[Any]
) -> Bins:
    """For the arguments of `histogram`."""
    request = _count_or_edges(read, "bins", bins)
    _check_total([request])
    return _bins_of("bins", request, limits, extremes, dtype, True)


def _for_each_axis(name: str, value: Any, axes: int) -> Sequence[Any]:
    if (length := length_of(value)) != axes:
        given = brief(value) if length is None else length
        raise ValueError(
            f"{name} must have one entry for each of the {axes} dimensions, not {given}"
        )
    return value if is_sequence(value) else list(host_if_array(name, value))


def grid_bins(
    read: Reader, bins: Any, limits: Any, extremes: Sequence[Extremes], dtype: np.dtype[Any]
) -> list[Bins]:
    """For the arguments of `histogramdd`."""
    axes = len(extremes)
    bins = [bins] * axes if length_of(bins) is None else _for_each_axis("bins", bins, axes)
    limits = [None] * axes if limits is None else _for_each_axis("range", limits, axes)
    names = [f"bins[{axis}]" for axis in range(axes)]
    requests = [_count_or_edges(read, name, each) for name, each in zip(names, bins, strict=True)]
    _check_total(requests)
    return [
        _bins_of(*arguments, dtype, False)
        for arguments in zip(names, requests, limits, extremes, strict=True)
    ]
