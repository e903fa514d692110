"""The result types, which the counting functions share with their references."""

from typing import Any, NamedTuple


class UniqueCounts(NamedTuple):
    """The distinct keys in ascending order, and how often each occurs.

    Attributes
    ----------
    values : array
    counts : array of int64
    """

    values: Any
    counts: Any


class UniqueInverse(NamedTuple):
    """The distinct keys in ascending order, and the index among them of every key.

    Attributes
    ----------
    values : array
    inverse_indices : array of int64
        Shaped like the keys.
    """

    values: Any
    inverse_indices: Any


class Groups(NamedTuple):
    """The members of group ``g`` are ``order[offsets[g]:offsets[g + 1]]``.

    Attributes
    ----------
    order : array of int64
        The members of every group in turn, each in input order.
    offsets : array of int64
        One more than there are groups.
    """

    order: Any
    offsets: Any


class Histogram(NamedTuple):
    """The count or weight in each bin, and the bins' edges.

    Attributes
    ----------
    hist : array
    bin_edges : array
        One more than there are bins.
    """

    hist: Any
    bin_edges: Any


class Histogram2D(NamedTuple):
    """The count or weight in each bin, with `x` along the first axis, and the bins' edges.

    Attributes
    ----------
    hist : array of float64
    x_edges, y_edges : array
    """

    hist: Any
    x_edges: Any
    y_edges: Any


class HistogramDD(NamedTuple):
    """The count or weight in each bin, and the bins' edges.

    Attributes
    ----------
    hist : array of float64
    edges : list of arrays
        One for each axis.
    """

    hist: Any
    edges: list[Any]
