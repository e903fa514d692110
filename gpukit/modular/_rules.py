"""The checks and result types that the modular functions share with their references."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpukit._arguments import any_dtype, whole_number
from gpukit._messages import position, shortened

# No composite below 2**64 passes the Miller-Rabin test to all these bases.
_MILLER_RABIN_BASES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)


class RowEchelon(NamedTuple):
    """The reduced row echelon form, and the column of the leading 1 in each row that has one.

    Attributes
    ----------
    reduced : array
        Shaped like the matrix.
    pivot_columns : array of int64
        As many as the rank. In a stack, each member's are padded with -1 to ``min(m, n)``.
    """

    reduced: Any
    pivot_columns: Any


def checked_modulus(modulus: Any) -> int:
    return whole_number("modulus", modulus, 1, 2**64)


@functools.lru_cache(maxsize=256)
def is_prime(number: int) -> bool:
    """Deterministic Miller-Rabin, with number - 1 = odd * 2**twos."""
    if number < 2 or any(number % base == 0 for base in _MILLER_RABIN_BASES):
        return number in _MILLER_RABIN_BASES
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    return all(
        pow(base, odd, number) == 1
        or any(pow(base, odd << r, number) == number - 1 for r in range(twos))
        for base in _MILLER_RABIN_BASES
    )


def checked_prime(function: str, modulus: Any) -> int:
    modulus = checked_modulus(modulus)
    if not is_prime(modulus):
        raise ValueError(
            f"{function} needs a prime modulus, but {modulus} is not prime; "
            "det, inv and matrix_power take any"
        )
    return int(modulus)


@functools.cache
def max_exact_integer(dtype: np.dtype[Any]) -> int:
    """The dtype holds every integer from 0 to this."""
    if dtype.kind == "f":
        return 2 << np.finfo(dtype).nmant
    return 1 if dtype.kind == "b" else np.iinfo(dtype).max


@functools.lru_cache(maxsize=256)
def result_dtype(modulus: int, *dtypes: np.dtype[Any]) -> np.dtype[Any]:
    common = np.result_type(*dtypes)
    may_keep = common.kind in "iu" or all(dtype.kind == "f" for dtype in dtypes)
    if may_keep and modulus - 1 <= max_exact_integer(common):
        return common.newbyteorder("=")
    return np.dtype(np.int64 if modulus <= 2**63 else np.uint64)


@functools.lru_cache(maxsize=256)
def residue_dtype(modulus: int) -> np.dtype[Any]:
    """The smallest that holds the residues."""
    return np.min_scalar_type(modulus - 1)


def checked_dtype(name: str, dtype: DTypeLike, modulus: int) -> np.dtype[Any]:
    dtype = any_dtype(name, dtype).newbyteorder("=")
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise TypeError(
            f"{name} must be an integer, bool or float of up to 8 bytes, not {shortened(dtype)}"
        )
    wraps = modulus == 2**64 and dtype == np.int64
    if modulus - 1 > max_exact_integer(dtype) and not wraps:
        raise ValueError(
            f"{name} is {dtype}, which cannot hold every integer below the modulus {modulus}: "
            f"use {np.min_scalar_type(modulus - 1)}"
        )
    return dtype


def _broadcast(one: tuple[int, ...], other: tuple[int, ...]) -> tuple[int, ...] | None:
    """numpy.broadcast_shapes is slow, and stops at 32 axes."""
    extra = len(one) - len(other)
    pairs = list(zip((1,) * -extra + one, (1,) * extra + other, strict=True))
    if any(1 != left != right != 1 for left, right in pairs):
        return None
    return tuple(left if right == 1 else right for left, right in pairs)


@functools.lru_cache(maxsize=256)
def product_shape(
    a: tuple[int, ...], b: tuple[int, ...], c: tuple[int, ...] | None
) -> tuple[int, ...]:
    if not a or not b:
        raise ValueError(f"{'b' if a else 'a'} must be a vector or a matrix, not a scalar")
    if a[-1] != (rows := b[-min(2, len(b))]):
        raise ValueError(f"a has shape {a} and b has shape {b}, but {a[-1]} is not {rows}")
    batch = _broadcast(a[:-2], b[:-2]) if a[:-2] != b[:-2] else a[:-2]
    if batch is None:
        raise ValueError(f"a has shape {a} and b has shape {b}, whose batches do not broadcast")
    shape = (*batch, *a[-2:-1], *b[1:][-1:])
    if c is not None and _broadcast(c, shape) != shape:
        raise ValueError(f"c has shape {c}, which does not broadcast to the result's {shape}")
    return shape


def check_matrices(shape: tuple[int, ...], *, square: bool = False) -> None:
    if len(shape) < 2 or (square and shape[-2] != shape[-1]):
        raise ValueError(
            f"a must be a {'square ' * square}matrix or a stack of them, but has shape {shape}"
        )


def stack_of_system(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which both stacks broadcast. `b` is a vector only if it has one axis."""
    if not b or b[-min(2, len(b))] != a[-2]:
        hint = ": give a stack of vectors as b[..., None]" * (len(a) > 2 and b == a[:-1])
        raise ValueError(
            f"b must be a vector or a matrix with a's {a[-2]} rows, but has shape {b}{hint}"
        )
    stack = a[:-2] if len(b) <= 2 else _broadcast(a[:-2], b[:-2])
    if stack is None:
        raise ValueError(f"a has shape {a} and b has shape {b}, whose stacks do not broadcast")
    return stack


def singular_error(modulus: int, member: int, stack: tuple[int, ...]) -> Exception:
    """`member` is a flat index into the stack."""
    cause = "is 0" if is_prime(modulus) else "shares a factor with it"
    name = f"a{position(member, stack)}" if stack else "a"
    return np.linalg.LinAlgError(f"{name} is singular modulo {modulus}: its determinant {cause}")


def inconsistent_error(modulus: int, member: int, stack: tuple[int, ...]) -> Exception:
    place = f" at {position(member, stack)} of the stack" if stack else ""
    return np.linalg.LinAlgError(
        f"a @ x = b has no solution modulo {modulus}{place}: b is not in the span of a's columns"
    )
