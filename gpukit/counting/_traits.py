"""What tracers need to know of the counting functions."""

import math
from collections.abc import Mapping
from typing import Any

from gpukit._tracing import ArrayType, Indices, Operation, Traits
from gpukit.counting._functions import argsort, sort


def _sorted_type(arguments: Mapping[str, Any]) -> ArrayType:
    shape, dtype = arguments["keys"]
    return ArrayType((math.prod(shape),) if arguments["axis"] is None else shape, dtype)


def _order_type(arguments: Mapping[str, Any]) -> ArrayType:
    return _sorted_type(arguments)._replace(dtype="int64")


_SORT = Operation(
    name="counting.sort",
    function=sort,
    result_type=_sorted_type,
    arrays=("keys",),
    constants=("axis", "descending"),
)
_ARGSORT = Operation(
    name="counting.argsort",
    function=argsort,
    result_type=_order_type,
    arrays=("keys",),
    constants=("axis", "descending"),
)

TRAITS = {
    "sort": Traits(operation=_SORT),
    "argsort": Traits(operation=_ARGSORT, indices=Indices("keys")),
    "bincount": Traits(indices=Indices("keys")),
    "group": Traits(indices=Indices("keys", ("order", "offsets"))),
    "unique_counts": Traits(indices=Indices("keys", ("counts",))),
    "unique_inverse": Traits(indices=Indices("keys", ("inverse_indices",))),
}
