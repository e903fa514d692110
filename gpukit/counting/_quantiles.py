"""`quantile` and `median`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpukit import _core
from gpukit._arguments import flag
from gpukit._arrays import dense_order, view_transposed
from gpukit._dispatch import Call
from gpukit.counting._checks import checked_real, native_name
from gpukit.counting._cost import estimate_reduction
from gpukit.counting._levels import Levels, median_levels, quantile_levels, reduced_axes


def _order_statistics(
    a: Any,
    levels_for: Callable[[int, str], Levels],
    axis: object,
    keepdims: object,
    backend: object,
) -> Any:
    call = Call()
    array = checked_real("a", call.input("a", a))
    lengths, reduced = array.shape, reduced_axes(array, axis)
    kept = [each for each in range(array.ndim) if each not in reduced]
    row_length = math.prod([lengths[each] for each in reduced])
    levels = levels_for(row_length, native_name(array))
    shape = tuple([lengths[each] for each in kept])
    if flag("keepdims", keepdims):
        shape = tuple([1 if each in reduced else length for each, length in enumerate(lengths)])
    if array.ndim > 1:  # A row's order does not matter, so one that needs no copy will do.
        array = view_transposed(array, kept + reduced[:: -1 if dense_order(array) == "F" else 1])
    arguments = (array, row_length, levels.table, levels.rule, levels.shape + shape, levels.dtype)
    cost = partial(estimate_reduction, "sort_rows" if kept else "select", array)
    result = call.result(call.run(_core.counting.quantile, arguments, backend, cost))
    return result[()] if type(result) is np.ndarray and result.ndim == 0 else result


def quantile(
    a: Any,
    q: Any,
    *,
    axis: int | tuple[int, ...] | None = None,
    method: str = "linear",
    keepdims: bool = False,
    backend: str | None = None,
) -> Any:
    """The values below which the shares `q` of the data lie, as `numpy.quantile` gives them.

    Parameters
    ----------
    a : array_like
        Real values. Any NaN among them makes their quantiles NaN.
    q : float or array_like
        From 0 to 1.
    axis : int or tuple of ints, optional
        By default all of them.
    method : {"linear", "lower", "higher", "nearest", "midpoint"}
        What to take between two values.
    keepdims : bool
        Leave the axes in the result, with a length of 1.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        As for `sort`.

    Returns
    -------
    array or scalar
        With the axes of `q`, and then those that remain of `a`.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.quantile([4, 1, 3, 2], [0, 0.5, 0.9])
    array([1. , 2.5, 3.7])
    """
    return _order_statistics(a, partial(quantile_levels, q, method), axis, keepdims, backend)


def median(
    a: Any,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    backend: str | None = None,
) -> Any:
    """The middle value, or the mean of the middle two, as `numpy.median` gives it.

    Parameters
    ----------
    a, axis, keepdims, backend
        As for `quantile`.

    Returns
    -------
    array or scalar
        Of the values' dtype if they are floats, and else float64.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.median([[4, 1, 3], [2, 2, 9]], axis=0)
    array([3. , 1.5, 6. ])
    """
    return _order_statistics(a, median_levels, axis, keepdims, backend)
