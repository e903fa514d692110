"""`histogram`, `histogram2d` and `histogramdd`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from gpukit import _core
from gpukit._arguments import flag
from gpukit._arrays import Cut, dense_order, view_part, view_transposed
from gpukit._dispatch import Call
from gpukit._messages import warn
from gpukit._places import Operand, home_of
from gpukit.counting._bins import Bins, flat_bins, grid_bins, length_of, numpy_dtype
from gpukit.counting._checks import checked_real, native_name
from gpukit.counting._cost import estimate_reduction
from gpukit.counting._operands import read_weights
from gpukit.counting._results import Histogram, Histogram2D, HistogramDD
from gpukit.counting._samples import read_sample


def find_extremes(call: Call, array: Operand, backend: str | None) -> tuple[float, float] | None:
    """The CPU reads a host array sooner than the link could carry it."""
    if array.size == 0:
        return None
    if dense_order(array) == "F":
        array = view_transposed(array)
    backend = "cpu" if isinstance(array, np.ndarray) else backend
    return call.run(_core.counting.extremes, (array,), backend)


def fill_bins(
    call: Call,
    coordinates: Sequence[Operand],
    bins: Sequence[Bins],
    weights: Operand | None,
    dtype: str,
    form: Literal["totals", "density", "partial_sums"],
    backend: str | None,
) -> dict[str, Operand]:
    gpu = home_of(coordinates[0])
    arguments = (tuple(coordinates), tuple([each.axis(gpu) for each in bins]), weights, dtype, form)
    cost = partial(estimate_reduction, "histogram", *coordinates, weights)
    return call.run(_core.counting.histogram, arguments, backend, cost)


def form_of(density: object) -> Literal["totals", "density"]:
    return "density" if density is not None and flag("density", density) else "totals"


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    backend: str | None = None,
) -> Histogram:
    """Count values in bins, exactly as `numpy.histogram` does.

    Parameters
    ----------
    a : array_like
        Real values, of any shape.
    bins : int or array_like
        The number of even bins, or edges that ascend. A bin holds its lower edge, and the last
        holds its upper edge too. NaNs, and values outside the bins, are left out.
    range : (float, float), optional
        Of even bins. By default it is that of the values, which takes another read of them.
    density : bool
        Divide by the bins' widths and by the total, so that the integral is 1.
    weights : array_like, optional
        Real, and shaped like `a`. Their sums are exact until they are rounded once.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        As for `sort`.

    Returns
    -------
    Histogram
        `hist` and `bin_edges`. `hist` is int64, or has the weights' dtype, or as a density is
        float64.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.histogram([0.1, 0.5, 0.7, 1.0], 2, (0, 1))
    Histogram(hist=array([1, 3]), bin_edges=array([0. , 0.5, 1. ]))
    """
    call = Call()
    values = checked_real("a", call.input("a", a))
    name, form = native_name(values), form_of(density)
    if name == "bool":
        warn("Converting input from bool to uint8, as NumPy does", RuntimeWarning)
    if weights is not None:
        weights = read_weights(call, weights, values.shape)
    extremes = partial(find_extremes, call, values, backend)
    edges = flat_bins(call.input, bins, range, extremes, numpy_dtype(name))
    if values.ndim > 1 and dense_order(values) == "F":
        values = view_transposed(values)
        weights = None if weights is None else view_transposed(weights)
    dtype = "int64" if weights is None else "float64" if form == "density" else native_name(weights)
    results = fill_bins(call, (values,), (edges,), weights, dtype, form, backend)
    return Histogram(call.result(results["histogram"]), call.result(results["edges0"]))


def column_of(table: Operand, column: int) -> Operand:
    rows: Cut = {"axis": 0, "start": 0, "length": table.shape[0]}
    return view_part(table, (rows, {"axis": 1, "start": column, "length": 1}))


def _histogram_of_points(
    call: Call,
    arrays: list[Operand],
    bins: Any,
    limits: Any,
    density: object,
    weights: Any,
    backend: str | None,
) -> HistogramDD:
    form, points, columns = form_of(density), arrays[0].shape[0], arrays
    if weights is not None:
        weights = read_weights(call, weights, (points,))
    if arrays[0].ndim == 2:
        columns = [column_of(arrays[0], column) for column in range(arrays[0].shape[1])]
        arrays = arrays if dense_order(arrays[0]) == "C" else columns
    dtype = np.result_type(*[numpy_dtype(native_name(array)) for array in arrays])
    extremes = [partial(find_extremes, call, column, backend) for column in columns]
    edges = grid_bins(call.input, bins, limits, extremes, dtype)
    results = fill_bins(call, arrays, edges, weights, "float64", form, backend)
    return HistogramDD(
        call.result(results["histogram"]),
        [call.result(results[f"edges{axis}"]) for axis in range(len(edges))],
    )


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    backend: str | None = None,
) -> Histogram2D:
    """Count points in a grid of bins, exactly as `numpy.histogram2d` does.

    Parameters
    ----------
    x, y : array_like
        The points' real coordinates, 1-D.
    bins : int, array_like or a pair of those
        A number of even bins or edges that ascend, for both axes or for each.
    range : ((float, float), (float, float)), optional
    density, weights, backend
        As for `histogram`.

    Returns
    -------
    Histogram2D
        The float64 `hist`, with `x` along its first axis, and `x_edges` and `y_edges`.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.histogram2d([0, 0, 1], [0, 1, 1], 2).hist
    array([[1., 1.],
           [0., 1.]])
    """
    call = Call()
    arrays = [checked_real("x", call.input("x", x)), checked_real("y", call.input("y", y))]
    if arrays[0].ndim != 1 or arrays[0].shape != arrays[1].shape:
        raise ValueError(
            f"x and y must have the same length and be 1-D, but have shapes {arrays[0].shape} and "
            f"{arrays[1].shape}"
        )
    if length_of(bins) not in (None, 1, 2):
        bins = (bins, bins)
    hist, edges = _histogram_of_points(call, arrays, bins, range, density, weights, backend)
    return Histogram2D(hist, *edges)


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    backend: str | None = None,
) -> HistogramDD:
    """Count points in a grid of up to 16 dimensions, exactly as `numpy.histogramdd` does.

    Parameters
    ----------
    sample : array or sequence of array_like
        An array with a row for each point, or a sequence with the coordinates of each axis.
    bins : int or sequence
        A number of even bins for all axes, or for each axis a number or edges that ascend.
    range : sequence, optional
        For each axis, a pair or None.
    density, weights, backend
        As for `histogram`.

    Returns
    -------
    HistogramDD
        The float64 `hist`, and a list of `edges`.

    Examples
    --------
    >>> import gpukit, numpy as np
    >>> points = np.random.default_rng(0).random((1000, 3))
    >>> gpukit.counting.histogramdd(points, (4, 5, 6)).hist.shape
    (4, 5, 6)
    """
    call = Call()
    arrays = read_sample(lambda name, value: checked_real(name, call.input(name, value)), sample)
    return _histogram_of_points(call, arrays, bins, range, density, weights, backend)
