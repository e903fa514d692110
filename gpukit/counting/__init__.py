"""Sorting, counting and grouping integer keys."""

from gpukit import _public
from gpukit.counting._functions import (
    argsort,
    bincount,
    group,
    sort,
    unique_counts,
    unique_inverse,
)
from gpukit.counting._results import Groups, UniqueCounts, UniqueInverse
from gpukit.counting._traits import TRAITS as _TRAITS

__all__ = [
    "Groups",
    "UniqueCounts",
    "UniqueInverse",
    "argsort",
    "bincount",
    "group",
    "sort",
    "unique_counts",
    "unique_inverse",
]

_public.publish(globals(), _TRAITS)
