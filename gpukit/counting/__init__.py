"""Sorting, counting and grouping integer keys."""

from gpukit.counting._functions import (
    argsort,
    bincount,
    group,
    sort,
    unique_counts,
    unique_inverse,
)
from gpukit.counting._keys import Groups, UniqueCounts, UniqueInverse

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

# Pickles record where a name lives, and only its public place is promised to last.
for _name in __all__:
    globals()[_name].__module__ = __name__
