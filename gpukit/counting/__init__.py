"""Sorting, counting and grouping; histograms and quantiles."""

from gpukit import _public
from gpukit.counting._aggregate import aggregate
from gpukit.counting._functions import (
    argsort,
    bincount,
    group,
    sort,
    unique_counts,
    unique_inverse,
)
from gpukit.counting._histograms import histogram, histogram2d, histogramdd
from gpukit.counting._quantiles import median, quantile
from gpukit.counting._results import (
    Groups,
    Histogram,
    Histogram2D,
    HistogramDD,
    UniqueCounts,
    UniqueInverse,
)
from gpukit.counting._traits import TRAITS as _TRAITS

__all__ = [
    "Groups",
    "Histogram",
    "Histogram2D",
    "HistogramDD",
    "UniqueCounts",
    "UniqueInverse",
    "aggregate",
    "argsort",
    "bincount",
    "group",
    "histogram",
    "histogram2d",
    "histogramdd",
    "median",
    "quantile",
    "sort",
    "unique_counts",
    "unique_inverse",
]

_public.publish(globals(), _TRAITS)
