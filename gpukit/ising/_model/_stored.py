"""A model as named arrays, for pickles and checkpoints. docs/ising.md gives the format."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._lattice import Lattice
from gpukit.ising._model._terms import Terms, check_energies, check_size, without_repeats

Arrays: TypeAlias = Mapping[str, NDArray[Any]]


def entry(arrays: Arrays, name: str) -> Any:
    if name not in arrays:
        raise ValueError(f"it has no entry {name!r}")
    return np.asarray(arrays[name])[()]


def to_arrays(definition: Lattice | Terms) -> dict[str, NDArray[Any]]:
    if isinstance(definition, Lattice):
        return {
            "shape": np.array(definition.shape, np.int64),
            "periodic": np.array(definition.periodic),
            "sample_shape": np.array(definition.sample_shape, np.int64),
            "coupling": without_repeats(definition.coupling),
            "field": without_repeats(definition.field),
        }
    return {
        "bonds": definition.ends,
        "coupling": definition.couplings[0],
        "field": definition.fields[0],
        "constant": np.array(definition.constant),
    }


def _lattice_from(arrays: Arrays) -> Lattice:
    shape, samples = entry(arrays, "shape"), tuple(entry(arrays, "sample_shape"))
    field = np.asarray(entry(arrays, "field"))
    if samples:  # Both arrays may have been broadcast over them.
        field = np.broadcast_to(
            field, np.broadcast_shapes(field.shape, (*samples, *[1] * len(shape)))
        )
    return Lattice.checked(shape, entry(arrays, "coupling"), field, entry(arrays, "periodic"))


def _terms_from(arrays: Arrays) -> Terms:
    """The core trusts the bonds, so they must be as `Model` makes them."""
    couplings, fields = (
        check_energies(name, entry(arrays, name)) for name in ("coupling", "field")
    )
    ends, constant = entry(arrays, "bonds"), float(entry(arrays, "constant"))
    if (
        couplings.ndim != 1
        or fields.ndim != 1
        or not fields.size
        or ends.shape != (len(couplings), 2)
    ):
        raise ValueError("the shapes of its bonds, couplings and fields do not agree")
    check_size(len(fields), len(ends))
    first, second = ends.astype(np.int64, casting="safe").T
    is_valid = (first >= 0) & (first < second) & (second < len(fields))
    if not (
        is_valid.all()
        and (np.diff(first * len(fields) + second) > 0).all()
        and np.isfinite(constant)
    ):
        raise ValueError(
            "its bonds are not distinct pairs of sites in order, or its constant is not finite"
        )
    return Terms(ends.astype(np.int32), couplings[None], fields[None], constant)


def from_arrays(arrays: Arrays) -> Lattice | Terms:
    return _terms_from(arrays) if "bonds" in arrays else _lattice_from(arrays)
