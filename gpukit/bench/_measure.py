"""Timing, input data, and a row of the table."""

import importlib
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

HEADING = (
    "A ratio is the peer's time over gpukit's. In brackets is gpukit's time over a yardstick's.\n\n"
    f"{'work':64}{'gpukit':>11}  {'peer':24}{'':>11}{'ratio':>9}  result"
)

_MIN_CALLS, _MAX_CALLS = 3, 1000


def format_seconds(seconds: float) -> str:
    if seconds >= 999.5:
        return f"{seconds:,.0f} s"
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} us"


@dataclass(frozen=True)
class Point:
    """Where a row lies in the chart of ratio against size."""

    job: str
    curve: str
    elements: int


class Yardstick(str):
    """The name of other work, which gives a time its scale but is no rival."""


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    peer: str
    peer_seconds: float | None  # None if the peer is not installed.
    correct: bool
    point: Point | None = None
    updates: int | None = None  # Of spins, where their rate is the usual figure.

    @property
    def ratio(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds

    @property
    def has_yardstick(self) -> bool:
        return isinstance(self.peer, Yardstick)

    def __str__(self) -> str:
        peer = "absent" if self.peer_seconds is None else format_seconds(self.peer_seconds)
        ratio = "" if self.ratio is None else f"{self.ratio:.{1 if self.ratio > 3 else 2}f}x"
        if self.has_yardstick and self.ratio is not None:
            ratio = f"({1 / self.ratio:.3g})"
        rate = f", {self.updates / self.seconds / 1e9:.4g} G updates/s" if self.updates else ""
        return (
            f"{self.work:64}{format_seconds(self.seconds):>11}  {self.peer:24}{peer:>11}{ratio:>9}"
            f"  {'ok' if self.correct else 'WRONG'}{rate}"
        )


def median_seconds(call: Callable[[], object], quick: bool) -> float:
    """The median wall time of a call that returns when done, after a warm-up as long as the run."""
    budget = 0.01 if quick else 0.2
    for _ in ("warm-up", "run"):
        times: list[float] = []
        while len(times) < _MIN_CALLS or (sum(times) < budget and len(times) < _MAX_CALLS):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
            del result  # Freeing it is not part of the call.
    return statistics.median(times)


def seconds_in_loop(wait: Callable[[], None], call: Callable[[], object], quick: bool) -> float:
    """The time of a call that may only queue work: the median of five loops, each waited for."""

    def loop(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    loop(2)
    count = max(1, min(300, int((0.001 if quick else 0.02) / loop(2))))
    return statistics.median(loop(count) for _ in range(5))


def optional_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def gpu_library(name: str) -> Any:
    """CuPy or PyTorch, or None if it is absent or sees no GPU."""
    library = optional_module(name)
    return library if library is not None and library.cuda.is_available() else None


def finished(library: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result of a call that queues work for CuPy or PyTorch, once that is done."""
    result = function(*args, **kwargs)
    (library.cuda.Device() if library.__name__ == "cupy" else library.cuda).synchronize()
    return result


def random_spins(shape: tuple[int, ...]) -> NDArray[np.int8]:
    count = math.prod(shape)
    noise = np.frombuffer(np.random.default_rng(0).bytes(-(-count // 8)), np.uint8)
    spins = np.unpackbits(noise, count=count).view(np.int8)
    spins *= 2
    spins -= 1
    return spins.reshape(shape)
