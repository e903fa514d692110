"""Matrices modulo 2 at one bit an entry, and the inputs and results that may be such."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukit import _core
from gpukit._arguments import whole_number
from gpukit._arrays import as_operand, dtype_name
from gpukit._containers import arrays_in, is_sequence
from gpukit._core import DeviceArray
from gpukit._dispatch import Call
from gpukit._frameworks import library_of
from gpukit._memory import to_numpy
from gpukit._places import Operand
from gpukit.modular._entries import Entries, as_galois, read_plain_or_sparse
from gpukit.modular._rules import checked_dtype

_BYTE = np.dtype(np.uint8)


def _check_bytes(name: str, array: Operand, columns: int) -> None:
    if dtype_name(array) != "uint8":
        raise TypeError(
            f"{name} must be uint8, as numpy.packbits gives, not {dtype_name(array)}: "
            "use Bits.pack for an array with one entry in each element"
        )
    if array.ndim == 0:
        raise ValueError(f"{name} must have an axis along which it is packed")
    if (width := array.shape[-1]) != -(-columns // 8):
        raise ValueError(
            f"columns is {columns}, which takes {-(-columns // 8)} bytes, but each row of {name} "
            f"has {width}, which hold from {max(8 * width - 7, 0)} to {8 * width} columns"
        )


class Bits:
    """A matrix modulo 2, at one bit an entry. It may also be a vector, or a stack of matrices.

    Every modular function takes it with the modulus 2, and then gives its matrices as `Bits`.

    Parameters
    ----------
    data : array of uint8
        On the host or a GPU, and laid out as by ``numpy.packbits(a, axis=-1, bitorder="little")``,
        as stim's packed samples are. It is not copied. Bits past the last column are ignored.
    columns : int, optional
        By default 8 for each byte of a row.

    Attributes
    ----------
    data : array of uint8
    shape : tuple of int
        In entries.
    ndim : int
    T : Bits
        A copy with the last two axes swapped.

    Examples
    --------
    >>> bits = Bits.pack([[1, 1, 0], [0, 1, 1]])
    >>> bits.shape, bits.data.tolist()
    ((2, 3), [[3], [6]])
    >>> Bits(bits.data, 3).unpack()
    array([[1, 1, 0],
           [0, 1, 1]], dtype=uint8)
    """

    __slots__ = ("_data", "_shape")
    __array_ufunc__ = None  # Or an array's operators would unpack it, and not reduce modulo 2.

    def __init__(self, data: Any, columns: int | None = None) -> None:
        if isinstance(data, Bits) or hasattr(type(data), "characteristic"):
            raise TypeError(f"data must be packed bytes, not {type(data).__name__}: use Bits.pack")
        array = as_operand("data", data)
        if columns is None:
            columns = 8 * array.shape[-1] if array.ndim else 0
        self._shape = (*array.shape[:-1], whole_number("columns", columns))
        _check_bytes("data", array, self._shape[-1])
        self._data = data if isinstance(array, DeviceArray) or library_of(data) else array

    @classmethod
    def pack(cls, a: Any, *, backend: str | None = None) -> "Bits":
        """Pack the entries of an array, or of a sparse matrix, modulo 2.

        Parameters
        ----------
        a : array_like
            With entries as for `matmul`.
        backend : str, optional

        Returns
        -------
        Bits
            Whose data is where `a` is, and of its kind.
        """
        call = Call()
        entries = read_matrix(call, "a", a, 2)
        if not entries.shape:
            raise ValueError("a must be a vector or a matrix, not a scalar")
        if entries.is_bits or entries.packed_columns is None:
            entries = converted(call, entries, 2, None, backend)
        return _bits_of(call.result(entries.array), entries.shape[-1])

    def unpack(self, *, dtype: DTypeLike = np.uint8, backend: str | None = None) -> Any:
        """Give each entry an element of its own.

        Parameters
        ----------
        dtype : dtype, optional
        backend : str, optional

        Returns
        -------
        array
            Of 0 and 1, where `data` is, and of its kind.
        """
        call, dtype = Call(), checked_dtype("dtype", dtype, 2)
        return call.result(converted(call, _read_bits(call, "data", self), 2, dtype, backend).array)

    @property
    def data(self) -> Any:
        """The bytes."""
        return self._data

    @property
    def shape(self) -> tuple[int, ...]:
        """In entries."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def T(self) -> "Bits":  # noqa: N802
        """A copy with the last two axes swapped."""
        call = Call()
        entries = _read_bits(call, "data", self)
        entries = converted(call, entries, 2, None, None, transposes=self.ndim > 1)
        return _bits_of(call.result(entries.array), entries.shape[-1])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("Bits cannot be unpacked without a copy")
        return np.asarray(Bits(to_numpy(self._data), self._shape[-1]).unpack(backend="cpu"), dtype)

    def __eq__(self, other: object) -> bool:
        """Whether two `Bits` have the same shape and entries."""
        if not isinstance(other, Bits):
            if hasattr(other, "__array__") or is_sequence(other):
                raise TypeError("Bits can be compared only with Bits: pack or unpack one first")
            return NotImplemented
        if self._shape != other._shape:
            return False
        # Packing again clears the padding.
        ours, theirs = (to_numpy(Bits.pack(bits).data) for bits in (self, other))
        return np.array_equal(ours, theirs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bits, (self._data, self._shape[-1])

    def __repr__(self) -> str:
        return f"<Bits: shape {self.shape}, in {type(self._data).__name__}>"


def _bits_of(data: Any, columns: int) -> Bits:
    """With no checks."""
    bits = object.__new__(Bits)
    bits._data, bits._shape = data, (*data.shape[:-1], columns)
    return bits


def check_modulus_of_bits(name: str, modulus: int) -> None:
    if modulus != 2:
        raise ValueError(
            f"{name} is Bits, whose entries are modulo 2, but the modulus is {modulus}: pass "
            f"{name}.unpack() for its entries as plain integers"
        )


def _read_bits(call: Call, name: str, bits: Bits) -> Entries:
    array = call.input(name, bits._data)
    view = array.view() if isinstance(array, np.ndarray) else array  # Nobody else can reshape it.
    _check_bytes(name, view, bits._shape[-1])
    return Entries(view, _BYTE, packed_columns=bits._shape[-1], is_bits=True)


def read_matrix(call: Call, name: str, given: Any, modulus: int) -> Entries:
    """Any input of a modular function. `Bits` and sparse matrices modulo 2 come packed."""
    if not isinstance(given, Bits):
        if is_sequence(given) and any(isinstance(part, Bits) for part in arrays_in(name, given)):
            check_modulus_of_bits(f"{name}[...]", modulus)
        return read_plain_or_sparse(call, name, given, modulus)
    check_modulus_of_bits(name, modulus)
    return _read_bits(call, name, given)


def converted(
    call: Call,
    entries: Entries,
    modulus: int,
    dtype: np.dtype[Any] | None,
    backend: str | None,
    *,
    transposes: bool = False,
) -> Entries:
    """A copy of the residues, which is packed if `dtype` is None."""
    shape = entries.shape
    shape = (*shape[:-2], shape[-1], shape[-2]) if transposes else shape
    arguments = (modulus, entries.for_core, transposes, dtype, shape)
    # One pass over a host array is quicker than its trip to a GPU.
    array = call.run(_core.modular.convert, arguments, backend)
    return entries._replace(array=array, packed_columns=shape[-1] if dtype is None else None)


def matrix_result(
    call: Call,
    array: Operand,
    packed_columns: int | None,
    inputs: Sequence[Entries],
    *,
    keeps_dtype: bool,
) -> Any:
    """The user's kind of matrix. It `keeps_dtype` if the user chose that."""
    if packed_columns is not None:
        return _bits_of(call.result(array), packed_columns)
    return as_galois(call.result(array), *inputs, keeps_dtype=keeps_dtype)
