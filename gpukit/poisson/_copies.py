"""gpukit's own copies of a solve's arrays, and where they are."""

from copy import copy

from gpukit import _core
from gpukit._core import DeviceArray
from gpukit._places import Dispatch, Operand, copy_to, home_of
from gpukit.poisson._layout import Layout, Values


def moved(values: Values, place: int) -> Values:
    return (
        values if isinstance(values, float) or home_of(values) == place else copy_to(place, values)
    )


class Replicated:
    """Values that the user cannot change, and their copies on each back end that has used them."""

    def __init__(self, values: tuple[Values, ...]) -> None:
        self.values = values
        self._copies: dict[int, tuple[Values, ...]] = {}

    @staticmethod
    def copy_of(values: tuple[Values, ...]) -> "Replicated":
        return Replicated(
            tuple(copy_to(home_of(v), v) if isinstance(v, DeviceArray) else copy(v) for v in values)
        )

    def on(self, place: int) -> tuple[Values, ...]:
        if place not in self._copies:
            self._copies[place] = tuple(moved(values, place) for values in self.values)
        return self._copies[place]


def dense_copy(dispatch: Dispatch, view: Operand) -> Operand:
    """Of a view of the result of a call that had this `dispatch`."""
    there = dispatch | {"work_on_gpu": dispatch["result_on_gpu"], "progress": None}
    dense: Operand = _core.copy(there, view, None)
    return dense


def with_batch_in_place(dispatch: Dispatch, result: Operand, layout: Layout) -> Operand:
    """For the result of a call that had this `dispatch`."""
    return result if layout.is_batch_first else dense_copy(dispatch, layout.batch_in_place(result))
