"""Random numbers: NumPy's own values in parallel, and cuRAND's XORWOW streams on any machine."""

from gpukit import _public, _tracing
from gpukit.random._generator import Generator, default_rng
from gpukit.random._xorwow import Xorwow

__all__ = ["Generator", "Xorwow", "default_rng"]

_public.publish(globals(), {"Generator": _tracing.STATEFUL, "Xorwow": _tracing.STATEFUL})
