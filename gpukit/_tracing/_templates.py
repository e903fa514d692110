"""A call, split into the arrays that a graph passes and a template of everything else.

A template is a tree of pairs: ("array", its place among the arrays), ("constant", a value), or the
name of a list, tuple or dataclass with the templates of its parts. Dynamo traces `split`.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from gpukit._tracing._traits import ArrayType, Operation

Template: TypeAlias = Sequence[Any]

_signature = functools.cache(inspect.signature)


def split(operation: Operation, value: Any, leaf: Callable[[Any], Template]) -> Template:
    """`leaf` gives the template of an array or a constant."""
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return kind, [split(operation, part, leaf) for part in value]
    for container in (*operation.containers, *operation.variadic_containers):
        if isinstance(value, container):
            parts = [getattr(value, field) for field in container.__match_args__]  # type: ignore[attr-defined]
            parts = parts[0] if container in operation.variadic_containers else parts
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
    containers = (*operation.containers, *operation.variadic_containers)
    return next(each for each in containers if each.__name__ == kind)(*parts)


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
        return _signature(operation.function).bind(*args, **kwargs).arguments
    except TypeError as error:
        raise TypeError(f"{operation.function.__name__}() {error}") from None


def check_constants(operation: Operation, templates: Mapping[str, Template], cure: str) -> None:
    for name in operation.constants:
        if name in templates and any(kind == "array" for kind, _ in leaves(templates[name])):
            raise TypeError(f"{name} must be a constant, not a traced array: {cure}")


def _with_defaults(operation: Operation, arguments: Mapping[str, Any]) -> dict[str, Any]:
    parameters = _signature(operation.function).parameters
    return {name: arguments.get(name, each.default) for name, each in parameters.items()}


def result_type(operation: Operation, arguments: Mapping[str, Any]) -> ArrayType:
    """`arguments` has an ArrayType in the place of each array, and may leave out defaults."""
    return operation.result_type(_with_defaults(operation, arguments))


def _listed_places(template: Template) -> list[int]:
    """Those of the arrays that are items of a list or tuple, and so only parts of a value."""
    kind, content = template
    if kind in ("array", "constant"):
        return []
    own = [part[1] for part in content if part[0] == "array" and kind in ("list", "tuple")]
    return own + [place for part in content for place in _listed_places(part)]


def wanted_places(
    operation: Operation, templates: Mapping[str, Template], needs_gradient: Sequence[bool]
) -> list[int]:
    """Those of the arrays that need a gradient, and that the result depends on."""
    assert operation.derivative is not None
    places = []
    for name, template in templates.items():
        found = [at for kind, at in leaves(template) if kind == "array" and needs_gradient[at]]
        if name in operation.derivative.parameters:
            if set(found) & set(_listed_places(template)):
                raise TypeError(
                    f"{name} has a list of arrays that require gradients: join them with stack"
                )
            places += found
        elif found and name not in operation.derivative.ignored:
            raise ValueError(
                f"{name} requires gradients, but gpukit.{operation.name} has none in it: pass "
                f"{name}.detach(), or in JAX lax.stop_gradient({name})"
            )
    return places


def at_places(values: Sequence[Any], places: Sequence[int], count: int) -> list[Any]:
    """With None in the other places."""
    by_place = dict(zip(places, values, strict=True))
    return [by_place.get(place) for place in range(count)]


def forward(
    operation: Operation, templates: Mapping[str, Template], arrays: Sequence[Any]
) -> tuple[Any, Any]:
    assert operation.derivative is not None
    return operation.derivative.forward(
        _with_defaults(operation, fill(operation, templates, arrays))
    )


def gradients(
    operation: Operation,
    templates: Mapping[str, Template],
    arrays: Sequence[Any],
    result: Any,
    cotangent: Any,
    places: Sequence[int],
    kept: Any = None,
) -> list[Any]:
    assert operation.derivative is not None
    arguments = _with_defaults(operation, fill(operation, templates, arrays))
    wanted = [arrays[place] for place in places]
    return operation.derivative.backward(arguments, result, cotangent, wanted, kept)
