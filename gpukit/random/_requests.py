"""A call of one of the seven parallel samplers, and the reading of its arguments."""

import sys
from typing import Any, NamedTuple

import numpy as np

from gpukit._arrays import as_operand, dense_order, host_if_array, refuse_masked
from gpukit._containers import is_dask_collection
from gpukit._places import Operand
from gpukit.random._laws import broadcast_to_size

# These have no parameters, and NumPy's own rules for `out`: contiguous, and filled in memory order.
METHODS_WITH_NUMPY_OUT = ("random", "standard_normal", "standard_exponential")
# The other four, with the names of their parameters.
PARAMETER_NAMES = {
    "uniform": ("low", "high"),
    "integers": ("low", "high"),
    "normal": ("loc", "scale"),
    "exponential": ("scale",),
}
# For the methods that take array parameters in parallel.
STANDARD_PARAMETERS = {"uniform": (0.0, 1.0), "normal": (0.0, 1.0), "exponential": (1.0,)}
BUILTIN_TYPES = frozenset([int, float, type(None)])
# NumPy reads these as the numbers that they are, so only their values can be wrong.
NUMBER_TYPES = BUILTIN_TYPES | {np.int32, np.int64, np.float32, np.float64}
_ZERO_BYTE_DTYPE = np.dtype([])


class Request(NamedTuple):
    """A method's name, with the arguments that NumPy takes before `size` and after it."""

    method: str
    parameters: tuple[Any, ...]
    options: tuple[Any, ...]

    def call_on(self, generator: np.random.Generator, size: Any) -> Any:
        return getattr(generator, self.method)(*self.parameters, size, *self.options)


def read_parameter(name: str, value: Any) -> Any:
    """Brings an array to the host. Anything else stays as it is, for NumPy to read or refuse."""
    if isinstance(value, int | float | np.generic):
        return value
    value = as_operand(name, value) if is_dask_collection(value) else host_if_array(name, value)
    refuse_masked(name, value)
    return value


def are_scalars(parameters: tuple[Any, ...]) -> bool:
    return all(
        isinstance(value, int | float | np.generic | None)
        or (isinstance(value, np.ndarray) and value.ndim == 0)
        for value in parameters
    )


def is_plain_scalar(value: object) -> bool:
    """A subclass may have its own idea of its value, which only NumPy's own code will follow."""
    is_array = type(value) is np.ndarray and value.ndim == 0
    return is_array or type(value) in BUILTIN_TYPES or isinstance(value, bool | np.generic)


def shape_of(size: Any) -> tuple[int, ...] | None:
    """The shape as NumPy reads it, with no allocation. None if `size` is None or invalid."""
    if type(size) is int and 0 <= size <= sys.maxsize:
        return (size,)
    try:
        return None if size is None else np.empty(size, _ZERO_BYTE_DTYPE).shape
    except (TypeError, ValueError):
        return None


def broadcast_shape(parameters: tuple[Any, ...], size: Any, out: Any) -> tuple[int, ...] | None:
    """For numbers and at least one array. None for anything else, which NumPy reads or refuses."""
    arrays = [value for value in parameters if type(value) not in NUMBER_TYPES or value is None]
    try:
        shapes = [tuple(array.shape) for array in arrays]
        if not any(shapes):
            return None
        wanted = shape_of(size) if size is not None else None if out is None else tuple(out.shape)
        return None if size is not None and not wanted else broadcast_to_size(shapes, wanted)
    except (AttributeError, TypeError, ValueError):
        return None


def fills_transposed(method: str, out: Operand | None) -> bool:
    """Whether NumPy would fill `out` in Fortran order."""
    if out is None or method not in METHODS_WITH_NUMPY_OUT:
        return False
    if (order := dense_order(out)) is None:
        raise ValueError(
            f"out must be contiguous, aligned and in native byte order, as NumPy's {method} asks"
        )
    return order == "F"
