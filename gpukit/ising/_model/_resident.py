"""Arrays that never change, with a copy on each back end that has used them."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpukit._places import NO_GPU, copy_to


def _aligned(array: NDArray[Any]) -> NDArray[Any]:
    """The core reads it in place, but one that came in a message may lie at any address."""
    return array if array.flags.c_contiguous and array.ctypes.data % 8 == 0 else array.copy()


@dataclasses.dataclass(frozen=True, eq=False)
class Resident:
    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _for_core(self) -> dict[str, Any]:
        return self.__getstate__()

    @functools.cached_property
    def _copies(self) -> dict[tuple[int, str], Any]:
        """By place and name."""
        return {}

    @functools.cached_property
    def _records(self) -> dict[int, dict[str, Any]]:
        return {}

    def _copy(self, place: int, name: str, array: NDArray[Any]) -> Any:
        if (place, name) not in self._copies:
            copy = _aligned(array) if place == NO_GPU else copy_to(place, array)
            self._copies[place, name] = copy
        return self._copies[place, name]

    def on(self, place: int) -> dict[str, Any]:
        """The record that the core takes."""
        if place not in self._records:
            self._records[place] = {
                name: self._copy(place, name, value) if isinstance(value, np.ndarray) else value
                for name, value in self._for_core().items()
            }
        return self._records[place]

    def replaced(self, **changes: Any) -> Self:
        """It shares the copies of the arrays that stay."""
        changed = dataclasses.replace(self, **changes)
        copies = self._copies.copy()  # Another thread may add one.
        changed._copies.update({key: copies[key] for key in copies if key[1] not in changes})
        return changed
