"""What errors and warnings say, and where warnings point."""

import inspect
import reprlib
import warnings
from typing import Any

import numpy as np

_LONGEST = 120
_INNER_PACKAGES = ("gpukit", "contextlib")

_repr = reprlib.Repr()
_repr.maxlevel, _repr.maxstring, _repr.maxother = 3, _LONGEST, _LONGEST


def shortened(text: object, longest: int = _LONGEST) -> str:
    """On one line."""
    words = " ".join(str(text)[: 10 * longest].split())
    return words if len(words) <= longest else f"{words[: longest - 3]}..."


def brief(value: object) -> str:
    """The repr of a user's value, which may be a list of millions."""
    try:
        return shortened(_repr.repr(value))
    except ValueError:  # Python refuses to print a very long integer.
        return f"a huge {type(value).__name__}"


def position(flat: Any, shape: tuple[int, ...]) -> list[int]:
    """Of an element, from its index in C order. It prints as a subscript."""
    return [int(index) for index in np.unravel_index(flat, shape)]


def unreadable(name: str, meaning: str, error: TypeError | ValueError) -> Exception:
    """In the place of NumPy's error, which does not name the argument, and may quote all of it."""
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"{name} cannot be read as {meaning}: {shortened(error, 240)}")


def warn(message: str, category: type[Warning]) -> None:
    """Points at the first caller outside gpukit, or at the `with` of a block that is ending."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _INNER_PACKAGES:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
