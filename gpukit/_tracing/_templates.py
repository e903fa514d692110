"""A call, split into the arrays that a graph passes and a template of everything else.

A template is a tree of pairs: ("array", its place among the arrays), ("constant", a value), or the
name of a list, tuple or dataclass with the templates of its parts. Dynamo traces `split`.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from gpukit._tracing._traits import ArrayType, Operation

Template: TypeAlias = Sequence[Any]


def split(operation: Operation, value: Any, leaf: Callable[[Any], Template]) -> Template:
    """`leaf` gives the template of an array or a constant."""
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return kind, [split(operation, part, leaf) for part in value]
    for container in operation.containers:
        if isinstance(value, container):
            parts = [getattr(value, field) for field in container.__match_args__]  # type: ignore[attr-defined]
            return container.__name__, [split(operation, part, leaf) for part in parts]
    return leaf(value)


def _filled(operation: Operation, template: Template, arrays: Sequence[Any]) -> Any:
    kind, content = template
    if kind == "constant":
        return content
    if kind == "array":
        return arrays[content]
    parts = [_filled(operation, part, arrays) for part in content]
    if kind in ("list", "tuple"):
        return parts if kind == "list" else tuple(parts)
    return next(each for each in operation.containers if each.__name__ == kind)(*parts)


def fill(
    operation: Operation, templates: Mapping[str, Template], arrays: Sequence[Any]
) -> dict[str, Any]:
    return {name: _filled(operation, template, arrays) for name, template in templates.items()}


def leaves(template: Template) -> list[Template]:
    kind, content = template
    if kind in ("array", "constant"):
        return [template]
    return [leaf for part in content for leaf in leaves(part)]


def by_name(operation: Operation, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return inspect.signature(operation.function).bind(*args, **kwargs).arguments
    except TypeError as error:
        raise TypeError(f"{operation.function.__name__}() {error}") from None


def check_constants(operation: Operation, templates: Mapping[str, Template], cure: str) -> None:
    for name in operation.constants:
        if name in templates and any(kind == "array" for kind, _ in leaves(templates[name])):
            raise TypeError(f"{name} must be a constant, not a traced array: {cure}")


def result_type(operation: Operation, arguments: Mapping[str, Any]) -> ArrayType:
    """`arguments` has an ArrayType in the place of each array, and may leave out defaults."""
    call = inspect.signature(operation.function).bind(**arguments)
    call.apply_defaults()
    return operation.result_type(call.arguments)
