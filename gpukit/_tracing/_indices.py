"""Indices and counts as int32 arrays, where JAX has its 64-bit types off."""

import dataclasses
from typing import Any

import numpy as np

from gpukit._core import DeviceArray
from gpukit._frameworks import library_of
from gpukit._frameworks._jax import Jax, view_dense
from gpukit._places import Operand, copy_to
from gpukit._tracing._traits import Indices


def _as_int32(wide: Operand) -> Operand:
    """On a GPU, copies the low half of each element. JAX would compile a cast for each shape."""
    if not isinstance(wide, DeviceArray):
        return wide.astype(np.int32)
    halves = view_dense(wide, wide.shape, "int32", wide._gpu, step=2)
    narrow: DeviceArray = copy_to(wide._gpu, halves)
    return narrow


def narrowed(indices: Indices, args: Any, kwargs: dict[str, Any], result: Any) -> Any:
    """`Jax.convert` has left as they were the arrays that JAX would narrow."""
    source = args[0] if args else kwargs[indices.source]
    jax = library_of(source)
    if not (isinstance(jax, Jax) and indices.applies(*args, **kwargs)):
        return result
    if indices.bound(source, result) >= 2**31:
        return result

    def converted(part: Any) -> Any:
        is_wide = isinstance(part, DeviceArray | np.ndarray) and part.dtype == np.int64
        return jax.convert(_as_int32(part)) if is_wide else part

    if not indices.fields:
        return converted(result)
    changes = {field: converted(getattr(result, field)) for field in indices.fields}
    if hasattr(result, "_replace"):
        return result._replace(**changes)
    return dataclasses.replace(result, **changes)
