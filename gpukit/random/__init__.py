"""Random numbers: NumPy's own in parallel, counter-based ones, and cuRAND's on any machine."""

from gpukit import _public, _tracing
from gpukit.random._counter import CounterGenerator
from gpukit.random._generator import TRAITS, Generator, default_rng
from gpukit.random._xorwow import Xorwow

__all__ = ["CounterGenerator", "Generator", "Xorwow", "default_rng"]

_public.publish(
    globals(),
    dict.fromkeys(["CounterGenerator", "Generator", "Xorwow"], _tracing.STATEFUL) | TRAITS,
)
