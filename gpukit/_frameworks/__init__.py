"""The libraries whose arrays can be results too. gpukit imports none of them."""

import functools
import sys

from gpukit import _core
from gpukit._frameworks._cupy import CuPy
from gpukit._frameworks._jax import Jax, JaxBuffer
from gpukit._frameworks._library import Library, StreamLibrary
from gpukit._frameworks._torch import PyTorch

__all__ = ["Jax", "Library", "StreamLibrary", "capturing_stream", "library_of"]

_KINDS: tuple[type[Library], ...] = (CuPy, PyTorch, Jax, JaxBuffer)
_loaded: dict[type[Library], Library] = {}
_by_array_class: dict[type, Library] = {}
_gpu_count = functools.cache(_core.gpu_count)


def _if_imported(kind: type[Library]) -> Library | None:
    if kind not in _loaded:
        module = sys.modules.get(kind.MODULE)
        if not hasattr(module, kind.ARRAY_CLASS):
            return None
        _loaded[kind] = kind(module)
    return _loaded[kind]


def library_of(value: object) -> Library | None:
    if (library := _by_array_class.get(type(value))) is not None:
        return library
    for kind in _KINDS:
        if isinstance(value, getattr(sys.modules.get(kind.MODULE), kind.ARRAY_CLASS, ())):
            library = _if_imported(kind)
            assert library is not None
            return _by_array_class.setdefault(type(value), library)
    return None


def capturing_stream(gpu: int) -> int:
    """The stream on which a library is capturing this thread's work on that GPU, or else 0."""
    for kind in _KINDS:
        if kind.MODULE in sys.modules:
            library = _if_imported(kind)
            if not isinstance(library, StreamLibrary) or not 0 <= gpu < _gpu_count():
                continue
            if library.is_capturing(gpu):
                return library.current_stream(gpu)
    return 0
