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


def _is_unweighted(
    a: Any, bins: Any = 0, range: Any = None, density: Any = False, weights: Any = None, **_: Any
) -> bool:
    return weights is None


def _gives_indices(keys: Any, values: Any, how: str = "sum", **_: Any) -> bool:
    return how.startswith("arg")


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
    "histogram": Traits(indices=Indices("a", ("hist",), applies=_is_unweighted)),
    "aggregate": Traits(indices=Indices("keys", applies=_gives_indices)),
    "unique_counts": Traits(indices=Indices("keys", ("counts",))),
    "unique_inverse": Traits(indices=Indices("keys", ("inverse_indices",))),
}
