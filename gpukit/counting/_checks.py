"""The checks of arguments that the counting functions share with their references."""

import numpy as np

from gpukit._arguments import axis_number
from gpukit._arrays import dtype_kind, dtype_name
from gpukit._containers import columns_of, exact_objects, is_sequence
from gpukit._messages import brief
from gpukit._places import Operand


def checked_keys(keys: Operand, given: object) -> Operand:
    """`keys` is `given` as an array."""
    if dtype_kind(keys) in "iub":
        return keys
    if is_sequence(given) or columns_of(given):
        # NumPy makes floats of an empty list, and of int64 keys beside uint64 ones.
        exact = exact_objects(given)
        if all(isinstance(key, int | np.integer) for key in exact.flat):
            if all(-(2**63) <= key < 2**63 for key in exact.flat):
                return exact.astype(np.int64)
            if all(0 <= key < 2**64 for key in exact.flat):
                return exact.astype(np.uint64)
            raise ValueError(
                f"keys must fit in int64 or uint64, but run from {brief(int(exact.min()))} to "
                f"{brief(int(exact.max()))}"
            )
    raise TypeError(f"keys must have an integer or bool dtype, not {dtype_name(keys)}")


def check_weights(weights: Operand, keys: Operand) -> None:
    if dtype_kind(weights) not in "biuf":
        raise TypeError(f"weights must have a real dtype, not {dtype_name(weights)}")
    if weights.shape != keys.shape:
        raise ValueError(f"weights must have the keys' shape {keys.shape}, not {weights.shape}")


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
