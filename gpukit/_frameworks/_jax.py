"""JAX's arrays."""

from typing import Any

from gpukit._core import DeviceArray
from gpukit._frameworks._library import Library
from gpukit._places import Operand


class Jax(Library):
    MODULE, ARRAY_CLASS = "jax", "Array"

    def checked(self, name: str, array: Any, writing: bool) -> Any:
        if writing:
            raise ValueError(f"{name} is a JAX array, which cannot be changed: leave {name} out")
        return array

    def convert(self, result: Operand) -> Any:
        jax = self.module
        if jax.dtypes.canonicalize_dtype(result.dtype) != result.dtype:
            return result  # JAX would narrow it.
        if not isinstance(result, DeviceArray):
            return jax.device_put(result, jax.devices("cpu")[0])
        return jax.numpy.from_dlpack(result)
