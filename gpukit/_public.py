"""What happens to a name when a package publishes it.

Pickles record where a name lives, and only its public place is promised to last. Each function and
method is also guarded against compilers and tracers, as `gpukit._tracing` explains.
"""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

from gpukit._tracing import NO_ARRAYS, PURE, UNGUARDED, Traits, guard

_SPECIAL_METHODS = {
    "__init__": PURE,
    **dict.fromkeys(
        ["__getattr__", "__getstate__", "__reduce__", "__repr__", "__setstate__"], NO_ARRAYS
    ),
}


def _member_traits(kind: type, name: str, traits: Mapping[str, Traits]) -> Traits:
    if (declared := traits.get(f"{kind.__name__}.{name}")) is not None:
        return declared
    if name == "__init__" and dataclasses.is_dataclass(kind):  # It only stores its arguments.
        return UNGUARDED
    if name.startswith("_"):
        return _SPECIAL_METHODS.get(name, UNGUARDED)
    return traits.get(kind.__name__, PURE) if inspect.isfunction(vars(kind)[name]) else PURE


def _guard_members(kind: type, traits: Mapping[str, Traits]) -> None:
    for name, member in list(vars(kind).items()):
        if (own := _member_traits(kind, name, traits)) is UNGUARDED:
            continue
        if inspect.isfunction(member):
            setattr(kind, name, guard(member, own))
        elif isinstance(member, classmethod):
            setattr(kind, name, classmethod(guard(member.__func__, own)))
        elif isinstance(member, property):
            getter, setter = (part and guard(part, own) for part in (member.fget, member.fset))
            setattr(kind, name, property(getter, setter, member.fdel, member.__doc__))


def publish(namespace: dict[str, Any], traits: Mapping[str, Traits] = {}) -> None:
    """Makes a package the home of the functions and classes in its `__all__`, and guards them.

    `traits` names what is not PURE: a function, a class for its methods, or "Class.member".
    """
    package = namespace["__name__"]
    for name in namespace["__all__"]:
        member = namespace.get(name)
        if inspect.isfunction(member):
            member = namespace[name] = guard(member, traits.get(name, PURE))
        elif inspect.isclass(member) and not issubclass(member, tuple):
            _guard_members(member, traits)
        if callable(member) and member.__module__ != package:  # The core's types are immutable.
            member.__module__ = package
