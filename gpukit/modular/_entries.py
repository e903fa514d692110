"""Reading a matrix's entries as exact integers, whatever holds them."""

import math
import numbers
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._arrays import dtype_kind, dtype_name, refuse_masked, unwrapped
from gpukit._containers import arrays_in, columns_of, exact_objects, is_sparse
from gpukit._core import DeviceArray
from gpukit._dispatch import Call
from gpukit._frameworks import library_of
from gpukit._messages import brief, position
from gpukit._places import Operand
from gpukit.modular._foreign import as_dense, check_room_to_expand
from gpukit.modular._rules import max_exact_integer

if TYPE_CHECKING:
    from gpukit._core.modular import _Packed

_OBJECT = np.dtype(object)
_SPARSE_CHUNK = 1 << 20  # Entries between two chances for Ctrl-C.


class Entries(NamedTuple):
    """An array that the core can read, and the dtype that stands for the input in promotion."""

    array: Operand
    dtype: np.dtype[Any]
    field: Any = None  # The class of a galois array.
    packed_columns: int | None = None  # If `array` is the bytes of packed bits.
    is_bits: bool = False  # The user gave them packed, and gets results that are.

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self.array.shape
        return shape if self.packed_columns is None else (*shape[:-1], self.packed_columns)

    @property
    def for_core(self) -> "Operand | _Packed":
        columns = self.packed_columns
        return self.array if columns is None else {"bytes": self.array, "columns": columns}


def checked_field(name: str, given: object, modulus: int) -> Any:
    """The galois class of `given`, or None. Only in GF(modulus) are its integers residues."""
    field = None
    for cls in {type(array) for array in arrays_in(name, given)}:
        if hasattr(cls, "characteristic"):
            field = cls
            if field.degree > 1:
                raise ValueError(
                    f"{name} is over GF({field.characteristic}^{field.degree}), whose arithmetic "
                    "is not that of integers modulo any number: use galois's own functions"
                )
            if field.order != modulus:
                raise ValueError(
                    f"{name} is over GF({brief(field.order)}), but the modulus is {modulus}: pass "
                    f"that field's order, or {name}.view(numpy.ndarray) for its plain integers"
                )
    return field


def as_galois(result: Any, *inputs: Any, keeps_dtype: bool = False) -> Any:
    """`result` in the class of a galois input, if there is one and it can hold the result."""
    if type(result) is not np.ndarray:
        return result
    if not (fields := [entries.field for entries in inputs if entries.field]):
        return result
    field = fields[0]
    if result.dtype in field.dtypes:
        return result.view(field)
    return result if keeps_dtype else field(result.astype(object))


def _refuse_rounded(name: str, place: str, floats: NDArray[Any]) -> None:
    largest = max_exact_integer(floats.dtype)
    if (beyond := floats[np.isfinite(floats) & (abs(floats) > largest)]).size:
        raise ValueError(
            f"{place} {beyond[0]}, a float beyond 2**{largest.bit_length() - 1} that has probably "
            f"been rounded: keep {name} in an integer dtype from the start"
        )


def _exact_integer(name: str, shape: tuple[int, ...], index: int, value: Any, modulus: int) -> int:
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        refuse_masked(name, value)
        checked_field(name, value, modulus)
        value = np.asarray(value)[()]
    if isinstance(value, np.bool) or hasattr(value, "__index__"):
        return int(value)
    place = f"{name}{position(index, shape) or ''} is"
    if not isinstance(value, numbers.Number) or isinstance(value, complex | np.complexfloating):
        fix = "pass a dense array" if not shape else "convert its entries with int"
        raise TypeError(f"{name} must hold integers, but {place} a {type(value).__name__}: {fix}")
    number: Any = value
    if number != number or abs(number) == float("inf") or number != int(number):
        shown = value if isinstance(value, np.floating) else brief(value)
        raise ValueError(f"{name} must hold whole numbers, but {place} {shown}")
    if isinstance(value, float | np.floating):
        _refuse_rounded(name, place, np.asarray(value))
    return int(number)


def residues_of_objects(name: str, array: NDArray[Any], modulus: int) -> NDArray[np.uint64]:
    residues = [
        (value if type(value) is int else _exact_integer(name, array.shape, i, value, modulus))
        % modulus
        for i, value in enumerate(array.ravel())
    ]
    return np.array(residues, np.uint64).reshape(array.shape)


def checked_entries(name: str, array: Operand, given: object, modulus: int) -> Entries:
    """`given` is the user's object, and `array` is NumPy's or the GPU's view of it."""
    field = None
    if array is not given and isinstance(array, np.ndarray):
        field = checked_field(name, given, modulus)
        if not hasattr(given, "dtype"):  # Its parts may have had narrower floats than the whole.
            for part in map(np.asarray, columns_of(given) or arrays_in(name, given)):
                if part.dtype.kind == "f":
                    _refuse_rounded(name, f"{name} holds", part)
    # The core trusts the shapes that were checked, and nobody else can reshape this view.
    view = array.view() if isinstance(array, np.ndarray) else array
    entries = _for_core(name, view, given, modulus)
    return entries._replace(field=field) if field else entries


def read_entries(call: Call, name: str, given: object, modulus: int) -> Entries:
    """The entries one by one, however they were stored."""
    if type(given) is not np.ndarray and library_of(given) is None:
        given = unwrapped(name, as_dense(name, given, modulus))
    array = call.input(name, given)
    if type(array) is DeviceArray and array._kind in "biu":  # The usual cases need no check.
        return Entries(array, array.dtype)
    if array is given and type(array) is np.ndarray and array.dtype.kind in "biu":
        return Entries(array.view(), array.dtype)
    return checked_entries(name, array, given, modulus)


def _add_parities(
    name: str, shape: tuple[int, ...], places: list[NDArray[Any]], values: Any, packed: NDArray[Any]
) -> None:
    """Repeated entries add up as in `toarray`, where the sum of bools is their OR."""
    if values.dtype.kind == "f":
        is_exact = (abs(values) <= max_exact_integer(values.dtype)) & (values == np.trunc(values))
        for index in np.flatnonzero(~is_exact)[:1]:
            flat = int(np.ravel_multi_index([axis[index] for axis in places], shape))
            _exact_integer(name, shape, flat, values[index], 2)
    is_odd = values % 2 != 0
    *rows, columns = (axis[is_odd] for axis in places)
    add = np.bitwise_or if values.dtype == bool else np.bitwise_xor
    flat_bytes = np.ravel_multi_index((*rows, columns >> 3), packed.shape)
    add.at(packed.reshape(-1), flat_bytes, (1 << (columns & 7)).astype(np.uint8))


def _read_sparse_bits(call: Call, name: str, given: Any) -> Entries:
    shape, sample = given.shape, np.empty(0, given.dtype)
    packed_shape = (*shape[:-1], -(-shape[-1] // 8))
    dtype = _for_core(name, sample, sample, 2).dtype
    check_room_to_expand(name, given, math.prod(packed_shape))
    listed, packed = given.tocoo(), np.zeros(packed_shape, np.uint8)
    for start in range(0, listed.nnz, _SPARSE_CHUNK):
        part = slice(start, start + _SPARSE_CHUNK)
        _add_parities(
            name, shape, [axis[part] for axis in listed.coords], listed.data[part], packed
        )
    return Entries(call.input(name, packed), dtype, packed_columns=shape[-1])


def read_plain_or_sparse(call: Call, name: str, given: object, modulus: int) -> Entries:
    if modulus == 2 and is_sparse(given):
        return _read_sparse_bits(call, name, given)
    return read_entries(call, name, given, modulus)


def _for_core(name: str, array: Operand, given: object, modulus: int) -> Entries:
    """Converts what the core cannot read exactly: objects, long doubles and large Python ints."""
    kind = dtype_kind(array)
    if kind not in "biufO":
        raise TypeError(
            f"{name} must hold integers, or floats that are whole, not {dtype_name(array)}"
        )
    if kind == "f" and dtype_name(array) == "bfloat16":
        return Entries(array, np.dtype(np.float32))
    if not isinstance(array, np.ndarray) or kind not in "fO":
        return Entries(array, array.dtype)
    if kind == "O":
        return Entries(residues_of_objects(name, array, modulus), _OBJECT)
    if array.dtype.itemsize > 8:
        fits = np.all((np.abs(array) < 2**63) & (array == np.trunc(array)))
        return Entries(
            array.astype(np.int64) if fits else residues_of_objects(name, array, modulus), _OBJECT
        )
    if hasattr(given, "dtype") or (array.size > 0 and np.all(np.abs(array) < np.float64(2**53))):
        return Entries(array, array.dtype)
    # NumPy may have rounded a list's integers to floats, so read the list again.
    exact = exact_objects(given)
    has_floats = any(isinstance(value, float | np.floating) for value in exact.ravel())
    return Entries(
        residues_of_objects(name, exact, modulus), array.dtype if has_floats else _OBJECT
    )
