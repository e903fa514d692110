"""What a job declares about its public functions, for tracers."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class ArrayType(NamedTuple):
    """All that is known of an array while it is traced. Its lengths may be symbolic."""

    shape: tuple[Any, ...]
    dtype: str


class Derivative(NamedTuple):
    """How an operation's result is differentiated, in reverse mode."""

    parameters: tuple[str, ...]  # Those that it is differentiable in.
    ignored: tuple[str, ...]  # Those that it does not depend on.
    unread: tuple[str, ...]  # Those whose values the backward pass does not need.
    # Takes all the arguments by name. Gives the function's result, and anything that is worth
    # keeping for the backward pass. A graph calls the function itself, and keeps None.
    forward: Callable[[Mapping[str, Any]], tuple[Any, Any]]
    # Takes those arguments, the result's array, a loss's gradient in that, the arrays among the
    # arguments whose gradients are wanted, each an object of its own, and what was kept. Gives an
    # array of any kind for each: float32 for a narrow float, and otherwise float64.
    backward: Callable[[Mapping[str, Any], Any, Any, Sequence[Any], Any], list[Any]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Operation:
    """A function whose result is one array, of a type that follows from its arguments' types.

    When the graph runs, the function itself is called, and makes all its usual checks.
    """

    name: str  # The job's and the function's, as in "counting.sort".
    function: Callable[..., Any]
    # Takes all the arguments by name, with an ArrayType in the place of each array.
    result_type: Callable[[Mapping[str, Any]], ArrayType]
    arrays: tuple[str, ...]  # The parameters whose types set the result's, the function's first.
    constants: tuple[str, ...] = ()  # The parameters that cannot be traced arrays.
    # The strings that parameters take, other than `backend` and `dtype`.
    words: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    containers: tuple[type, ...] = ()  # Dataclasses whose fields may be arrays.
    variadic_containers: tuple[type, ...] = ()  # Those whose one field is all their arguments.
    # If the array is an attribute of the result: its name, and a class that holds it alone.
    attribute: tuple[str, type] | None = None
    derivative: Derivative | None = None
    is_method: bool = False  # Then it is no operator of PyTorch, which could not hold its object.

    def compute(self, arguments: Mapping[str, Any]) -> Any:
        return self.array_in(self.function(**arguments))

    def array_in(self, result: Any) -> Any:
        return result if self.attribute is None else getattr(result, self.attribute[0])

    def result_for(self, array: Any) -> Any:
        return array if self.attribute is None else self.attribute[1](array)


class Indices(NamedTuple):
    """Where a result has int64 indices or counts, which JAX may want as int32."""

    source: str  # The first parameter, whose kind the results have.
    fields: tuple[str, ...] = ()  # With none, the result itself.
    # Takes the source and the result, and gives a number that no index exceeds.
    bound: Callable[[Any, Any], int] = lambda source, result: source.size
    # Takes the call's arguments, and tells whether its int64 results are such numbers.
    applies: Callable[..., bool] = lambda *args, **kwargs: True


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Traits:
    operation: Operation | None = None
    indices: Indices | None = None
    is_stateful: bool = False  # Then its result is no constant, even if its arguments are.
    uses_arrays: bool = True
    # What Dynamo traces in its place, where the graph may not break.
    substitute: Callable[..., Any] | None = None
    # For calls that must take under a microsecond. It gets the arguments, if all are positional and
    # nothing is traced, and gives the result or else None.
    shortcut: Callable[[tuple[Any, ...]], Any] | None = None

    @property
    def operator(self) -> Operation | None:
        """The operation, if PyTorch can have it in a graph."""
        return None if self.operation is None or self.operation.is_method else self.operation


PURE = Traits()
STATEFUL = Traits(is_stateful=True)
NO_ARRAYS = Traits(uses_arrays=False)
UNGUARDED = Traits()  # For a member that only reads or stores attributes, on a hot path.
