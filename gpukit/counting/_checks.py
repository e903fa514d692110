"""The checks of arguments that the counting functions share with their references."""

import functools
from typing import Any

import numpy as np

from gpukit._arguments import axis_number
from gpukit._arrays import dtype_kind, dtype_name, is_long_double
from gpukit._containers import columns_of, exact_objects, is_sequence
from gpukit._messages import brief
from gpukit._places import Operand

# By the kind of a dtype that is refused.
_CONVERSIONS = {
    **dict.fromkeys("mM", ": pass its .view('int64')"),
    "O": ": convert numbers of mixed types with .astype(float)",
}


def _exact_integers(given: object) -> Operand | None:
    """NumPy makes floats of an empty list, and of int64 keys beside uint64 ones."""
    if not (is_sequence(given) or columns_of(given)):
        return None
    exact = exact_objects(given)
    if not all(isinstance(key, int | np.integer) for key in exact.flat):
        return None
    if all(-(2**63) <= key < 2**63 for key in exact.flat):
        return exact.astype(np.int64)
    if all(0 <= key < 2**64 for key in exact.flat):
        return exact.astype(np.uint64)
    raise ValueError(
        f"keys must fit in int64 or uint64, but run from {brief(int(exact.min()))} to "
        f"{brief(int(exact.max()))}"
    )


def checked_keys(keys: Operand, given: object) -> Operand:
    """Integer or bool keys. `keys` is `given` as an array."""
    if dtype_kind(keys) in "iub":
        return keys
    if (exact := _exact_integers(given)) is None:
        raise TypeError(f"keys must have an integer or bool dtype, not {dtype_name(keys)}")
    return exact


def checked_sort_keys(keys: Operand, given: object) -> Operand:
    """The same, or floats."""
    if dtype_kind(keys) in "iub":
        return keys
    has_floats = any(np.asarray(column).dtype.kind == "f" for column in columns_of(given))
    exact = None if has_floats else _exact_integers(given)
    return checked_real("keys", keys) if exact is None else exact


def checked_real(name: str, array: Operand) -> Operand:
    """For an array whose values must not be rounded."""
    if dtype_kind(array) not in "biuf" or is_long_double(array):
        raise TypeError(
            f"{name} must have a bool, integer or float dtype of up to 64 bits, "
            f"not {dtype_name(array)}{_CONVERSIONS.get(dtype_kind(array), '')}"
        )
    return array


def native_name(array: Operand) -> str:
    """The name of a real dtype, whatever its byte order."""
    return _name_of(array.dtype) if isinstance(array, np.ndarray) else dtype_name(array)


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name  # It takes NumPy a microsecond or two.


def check_weights(weights: Operand, shape: tuple[int, ...]) -> None:
    if dtype_kind(weights) not in "biuf":
        raise TypeError(f"weights must have a real dtype, not {dtype_name(weights)}")
    if weights.shape != shape:
        raise ValueError(
            f"weights must have the same shape as what they weigh, {shape}, not {weights.shape}"
        )


def check_values(values: Operand, keys: Operand) -> None:
    checked_real("values", values)
    if values.shape[:1] != keys.shape:
        raise ValueError(
            f"values must have a first axis of {keys.shape[0]}, the number of keys, but have shape "
            f"{values.shape}"
        )


def check_one_dimensional(keys: Operand, unless: str = "") -> None:
    if keys.ndim != 1:
        raise ValueError(f"keys must be 1-D{unless}, but have shape {keys.shape}")


def sort_axis(keys: Operand, axis: object) -> int | None:
    return None if axis is None else axis_number(axis, keys.ndim)


def bincount_axis(keys: Operand, axis: object) -> int:
    if axis is not None:
        return axis_number(axis, keys.ndim)
    check_one_dimensional(keys, " unless axis is given")
    return 0
