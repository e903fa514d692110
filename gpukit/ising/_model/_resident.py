"""Arrays that never change, with a copy on each back end that has used them."""

import dataclasses
import functools
from typing import Any

import numpy as np

from gpukit._places import NO_GPU, copy_to


@dataclasses.dataclass(frozen=True, eq=False)
class Resident:
    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _for_core(self) -> dict[str, Any]:
        return self.__getstate__()

    def _copy_to(self, place: int) -> dict[str, Any]:
        move = np.ascontiguousarray if place == NO_GPU else functools.partial(copy_to, place)
        record = self._for_core()
        return record | {name: move(v) for name, v in record.items() if isinstance(v, np.ndarray)}

    def on(self, place: int) -> dict[str, Any]:
        """The record that the core takes."""
        copies: dict[int, dict[str, Any]] = vars(self).setdefault("_copies", {})
        if place not in copies:
            copies[place] = self._copy_to(place)
        return copies[place]
