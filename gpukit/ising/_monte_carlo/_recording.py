"""The buffers of a run's measurements, which outlast Ctrl-C."""

import functools
import math

import numpy as np

from gpukit import _core
from gpukit._arrays import check_room
from gpukit.ising._monte_carlo._results import Series


class Recording:
    """Room for the measurements after sweep `done`, up to `last`. The core counts its rows."""

    def __init__(self, done: int, last: int, every: int, batch: tuple[int, ...]) -> None:
        self._first, self._every = done // (every or 1) + 1, every
        rows = last // every - done // every if every else 0
        check_room(rows, 8 + 16 * math.prod(batch))
        self._shape = (rows, *batch)
        self._rows_done = np.array(rows if 0 in batch else 0, np.int64)
        self._series: Series | None = None

    @functools.cached_property
    def buffers(self) -> "_core.monte_carlo.SeriesBuffers":
        """Made once the last run's are dropped, so that they can reuse those pages."""
        both = np.empty((2, *self._shape))
        return {"energy": both[0], "magnetization": both[1], "rows_done": self._rows_done}

    def series(self) -> Series:
        """The rows that are done so far."""
        rows = int(self._rows_done)
        if self._series is None or len(self._series.sweep) != rows:
            self._series = Series(
                sweep=np.arange(self._first, self._first + rows, dtype=np.int64) * self._every,
                energy=self.buffers["energy"][:rows],
                magnetization=self.buffers["magnetization"][:rows],
            )
        return self._series
