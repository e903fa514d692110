"""The parts of nested sequences and of tables, whose types `numpy.asarray` would lose."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

_MOST_AXES = 64
_PLAIN = (int, float, complex, str, bytes, np.integer, np.bool)
# How pandas, Polars and Arrow go through a table's columns.
_COLUMN_READERS: dict[str, Callable[[Any], Iterable[Any]]] = {
    "iloc": lambda table: (column for _, column in table.items()),
    "iter_columns": lambda table: table.iter_columns(),
    "itercolumns": lambda table: table.itercolumns(),
}


def is_sequence(value: object) -> TypeGuard[Sequence[Any]]:
    """Whether NumPy reads it item by item."""
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview)


def arrays_in(name: str, value: object, depth: int = 0) -> Iterator[Any]:
    """`value` if it is an array, or else those in its nested sequences, float32 scalars too."""
    if not is_sequence(value):
        if hasattr(value, "__array__") and not isinstance(value, _PLAIN):
            yield value
    elif depth == _MOST_AXES:
        raise ValueError(f"{name} is nested more than {_MOST_AXES} deep")
    elif not all(issubclass(kind, _PLAIN) for kind in set(map(type, value))):
        for item in value:
            yield from arrays_in(name, item, depth + 1)


def is_dask_collection(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None


def is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def columns_of(value: Any) -> list[Any]:
    """Empty unless `value` is a table."""
    for attribute, read in _COLUMN_READERS.items():
        if hasattr(type(value), attribute) and len(value.shape) == 2:
            return list(read(value))
    return []


def exact_objects(value: Any) -> NDArray[Any]:
    """Each entry as it was given. A common dtype would round int64 beside uint64 or floats."""
    columns = [np.asarray(column).astype(object) for column in columns_of(value)]
    return np.stack(columns, axis=1) if columns else np.array(value, object)
