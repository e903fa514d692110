"""PyTorch's tensors. Their attributes take a tenth of the time of ``__dlpack__``."""

import functools
import importlib
from typing import Any

import numpy as np

from gpukit import _core
from gpukit._core import DeviceArray
from gpukit._frameworks._library import DTYPE_NAMES, LEGACY_STREAM, StreamLibrary
from gpukit._places import Operand

# No tensor starts this far into its storage, so an address beyond needs no more checking.
_MAX_OFFSET_BYTES = 1 << 40


class RequiresGradientsError(ValueError):
    """A differentiable function's guard catches it, and calls again by way of autograd."""


def _address_of(tensor: Any) -> int | None:
    """None for a tensor with no memory. Some of those give their offset from a null address."""
    try:
        address: int = tensor.data_ptr()
    except RuntimeError:
        return None
    if address > _MAX_OFFSET_BYTES or tensor.numel() == 0:
        return address
    return None if address == tensor.storage_offset() * tensor.element_size() else address


def _no_plain_memory(name: str) -> TypeError:
    return TypeError(
        f"{name} is a tensor with no plain memory, as a sparse, nested or distributed one is, or "
        "one inside torch.func: pass a dense tensor, outside any transformed function"
    )


class PyTorch(StreamLibrary):
    MODULE, ARRAY_CLASS = "torch", "Tensor"

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.OUT_OF_MEMORY = module.cuda.OutOfMemoryError
        self._dtypes = {name: getattr(module, name, None) for name in DTYPE_NAMES}
        self._names = {dtype: name for name, dtype in self._dtypes.items()}
        self._device = functools.cache(functools.partial(module.device, "cuda"))
        self._increment_version = module.autograd.graph.increment_version
        self._forward_ad = module.autograd.forward_ad
        # As Triton reads it. The public `current_stream` takes longer than a launch.
        self._raw_stream: Any = getattr(module._C, "_cuda_getCurrentRawStream", None)

    def _has_tangent(self, array: Any) -> bool:
        return self._forward_ad.unpack_dual(array).tangent is not None

    def checked(self, name: str, array: Any, writing: bool) -> Any:
        if self._forward_ad._current_level >= 0 and self._has_tangent(array):
            raise ValueError(
                f"{name} has a tangent, but gpukit has no forward-mode derivatives: pass its "
                ".detach(), or use reverse mode"
            )
        if array.requires_grad:
            if writing or self.module.is_grad_enabled():
                detached = f"{name}.detach()" if name.isidentifier() else "its .detach()"
                cure = "" if writing else ", or call this under torch.no_grad()"
                raise RequiresGradientsError(
                    f"{name} requires gradients: pass {detached} instead{cure}"
                )
            array = array.detach()
        if not (array.is_neg() or array.is_conj()):
            return array
        if writing:
            raise ValueError(f"{name} is a negated or conjugated view: pass a plain tensor")
        return array.resolve_conj().resolve_neg()

    def view(self, name: str, array: Any) -> DeviceArray | None:
        if not array.is_cuda:
            if array.is_cpu and _address_of(array) is None:  # NumPy could read stray memory.
                raise _no_plain_memory(name)
            return None
        if (dtype := self._names.get(array.dtype)) is None:
            raise TypeError(
                f"{name} has dtype {array.dtype}, but gpukit takes only bool, integers and floats "
                "of 16 bits or more"
            )
        if array.is_nested or (address := _address_of(array)) is None:
            raise _no_plain_memory(name)
        shape, strides = array.shape, array.stride()
        gpu = array.get_device()
        stream = self.current_stream(gpu)
        return _core.view_memory(array, address, shape, strides, True, dtype, gpu, stream)

    def for_numpy(self, name: str, array: Any) -> Any:
        """PyTorch and NumPy exchange no bfloat16, so its bits go as int16 either way."""
        if array.dtype is not self.module.bfloat16 or not array.is_cpu:
            return array
        try:
            bfloat16 = importlib.import_module("ml_dtypes").bfloat16
        except ModuleNotFoundError:
            raise TypeError(
                f"{name} is bfloat16 on the host, where NumPy has no such dtype: pass its "
                ".float(), or pip install ml_dtypes"
            ) from None
        return array.view(self.module.int16).numpy().view(bfloat16)

    def convert(self, result: Operand) -> Any:
        if isinstance(result, np.ndarray) and result.dtype.type.__name__ == "bfloat16":
            return self.module.from_dlpack(result.view(np.int16)).view(self.module.bfloat16)
        return self.module.from_dlpack(result)

    def mark_written(self, array: Any) -> None:
        try:  # A backward pass that saved the old values can then object.
            self._increment_version(array)
        except RuntimeError:
            if not array.is_inference():  # Those have no version, and older releases say so.
                raise

    def current_stream(self, gpu: int) -> int:
        return self._raw_stream(gpu) or LEGACY_STREAM

    def is_capturing(self, gpu: int) -> bool:
        cuda = self.module.cuda
        return bool(cuda.is_initialized() and cuda.is_current_stream_capturing())

    def empty(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str, gpu: int
    ) -> tuple[Any, int]:
        tensor = self.module.empty_strided(
            shape, strides, dtype=self._dtypes[dtype], device=self._device(gpu)
        )
        if (address := _address_of(tensor)) is None:
            raise TypeError(
                "PyTorch makes tensors with no plain memory here, as it does under torch.func: "
                "call gpukit outside the transformed function"
            )
        return tensor, address
