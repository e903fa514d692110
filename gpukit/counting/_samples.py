"""The forms that the sample of `histogramdd` may take."""

from collections.abc import Callable
from typing import Any, TypeVar

from gpukit._containers import is_sequence
from gpukit.counting._bins import MAX_AXES, length_of

Array = TypeVar("Array", bound=Any)


def read_sample(read: Callable[[str, Any], Array], sample: Any) -> list[Array]:
    """Either a 1-D array for each axis, or one with a column for each."""
    if is_sequence(sample) and sample and length_of(sample[0]) is not None:
        _check_axes(
            len(sample),
            ": a list holds the coordinates of each axis, so pass the points as one array",
        )
        arrays = [read(f"sample[{axis}]", each) for axis, each in enumerate(sample)]
        shapes = [array.shape for array in arrays]
        if len(shapes[0]) != 1 or len(set(shapes)) > 1:
            raise ValueError(
                f"the coordinates must be 1-D and of one length, not of shapes {shapes}"
            )
        return arrays
    array = read("sample", sample)
    if array.ndim not in (1, 2):
        raise ValueError(f"sample must have a row for each point, not the shape {array.shape}")
    if array.ndim == 2:
        _check_axes(array.shape[1], ": an array holds a point in each row")
    return [array]


def _check_axes(axes: int, hint: str) -> None:
    if not 1 <= axes <= MAX_AXES:
        raise ValueError(f"sample must have from 1 to {MAX_AXES} dimensions, not {axes}{hint}")
