"""Which axes are spatial, and the arrays that lie over them."""

import functools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpukit._arguments import axis_number, nonnegative_number, real_number
from gpukit._arrays import (
    dtype_kind,
    dtype_name,
    real_array,
    view_transposed,
)
from gpukit._messages import brief, position
from gpukit._places import Operand, on_host

# A constant, or an array with the axes of any batch first.
Values: TypeAlias = float | Operand


def real_values(name: str, operand: Operand) -> Values:
    if operand.ndim:
        return real_array(name, operand)
    if dtype_kind(operand) != "O":  # A Fraction is an object, and so is a long int.
        operand = real_array(name, operand)
    number = real_number(name, on_host(operand)[()])
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def number_in(name: str, value: Any, low: float, high: float) -> float:
    if type(value) is float and low <= value <= high:
        return value
    if shape := getattr(value, "shape", ()):
        raise TypeError(f"{name} must be one number, not an array of shape {tuple(shape)}")
    number = nonnegative_number(name, value)
    if not low <= number <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {brief(value)}")
    return number


def has_axes(value: Any) -> bool:
    """Tells an array from a number, without reading it."""
    return isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0


def is_narrow(dtype: str) -> bool:
    """Then results are float32, and otherwise float64."""
    return dtype in ("bfloat16", "float16", "float32")


def check_grid_shape(name: str, array: Operand, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        hint = (
            ": name the spatial axes of a batch with axes=" if array.ndim < len(shape) == 3 else ""
        )
        raise ValueError(f"{name} has shape {array.shape}, but must have the grid's, {shape}{hint}")


def check_mask(name: str, mask: Operand, shape: tuple[int, ...]) -> None:
    if dtype_kind(mask) != "b":
        raise TypeError(
            f"{name} must be a bool array, not {dtype_name(mask)}: pass {name} != 0 instead"
        )
    check_grid_shape(name, mask, shape)


def check_everywhere(
    name: str, values: Values, rule: str = "finite", test: Any = np.isfinite
) -> None:
    """Names the first element that fails. This is slow, so the core first finds that one does."""
    if isinstance(values, float):
        return
    array = on_host(values).astype(np.float64)
    if not (passes := test(array)).all():
        index = position(passes.argmin(), array.shape)
        raise ValueError(
            f"{name} must be {rule}, but {name}{index} is {array[*index]}: replace such values"
        ) from None


class Layout(NamedTuple):
    """The shape of a right-hand side, and its spatial axes, which ascend."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes)

    @property
    def order(self) -> list[int]:
        """The axes, with the batch's first."""
        return [*(axis for axis in range(len(self.shape)) if axis not in self.axes), *self.axes]

    @property
    def is_batch_first(self) -> bool:
        return self.axes[0] + len(self.axes) == len(self.shape)

    def batch_first(self, operand: Operand) -> Operand:
        return operand if self.is_batch_first else view_transposed(operand, self.order)

    def batch_in_place(self, operand: Operand) -> Operand:
        order = self.order
        return view_transposed(operand, [order.index(axis) for axis in range(len(order))])

    def arrange(self, name: str, values: Values, meaning: str = "") -> Values:
        """Takes a constant, an array over the grid, or one over the whole batch."""
        if isinstance(values, float) or values.shape == self.grid_shape:
            return values
        if values.shape == self.shape:
            return self.batch_first(values)
        allowed = " or ".join(map(str, dict.fromkeys([self.grid_shape, self.shape])))
        raise ValueError(
            f"{name} has shape {values.shape}, but must be a number "
            f"or have shape {allowed}{meaning}"
        )

    def with_ring(self) -> "Layout":
        grown = (length + 2 * (axis in self.axes) for axis, length in enumerate(self.shape))
        return Layout(tuple(grown), self.axes)

    def side_across(self, number: int) -> "Layout":
        gone = self.axes[number]
        axes = tuple(axis - (axis > gone) for axis in self.axes if axis != gone)
        return Layout(self.shape[:gone] + self.shape[gone + 1 :], axes)


def layout_of(shape: tuple[int, ...], axes: Any) -> Layout:
    if axes is None:
        if len(shape) not in (2, 3):
            cure = "name those with axes=" if len(shape) > 3 else "add an axis with Neumann sides"
            raise ValueError(f"rhs has shape {shape}, but needs 2 or 3 spatial axes: {cure}")
        return Layout(shape, tuple(range(len(shape))))
    if not np.iterable(axes):
        raise TypeError(f"axes must be a tuple of 2 or 3 axes, not {brief(axes)}")
    numbers = tuple(axis_number(axis, len(shape)) for axis in axes)
    if len(numbers) not in (2, 3) or numbers != tuple(sorted(set(numbers))):
        raise ValueError(
            f"axes must name 2 or 3 different axes in increasing order, not {brief(axes)}"
        )
    return Layout(shape, numbers)


@functools.lru_cache(64)
def layout_after_batch(shape: tuple[int, ...], grid_shape: tuple[int, ...]) -> Layout:
    if shape[-len(grid_shape) :] != grid_shape:
        raise ValueError(f"rhs has shape {shape}, but must end with the solver's, {grid_shape}")
    return Layout(shape, tuple(range(len(shape) - len(grid_shape), len(shape))))
