"""A model as named arrays, for pickles and checkpoints. docs/ising.md gives the format."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import whole_number
from gpukit.ising._model._lattice import Lattice
from gpukit.ising._model._terms import (
    Terms,
    broadcasts,
    check_energies,
    check_size,
    without_repeats,
)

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
    """Its samples may be more than the arrays show, if both were broadcast over them."""
    parts = (entry(arrays, name) for name in ("shape", "coupling", "field", "periodic"))
    lattice = Lattice.checked(*parts)
    samples = tuple(whole_number("sample_shape", n) for n in entry(arrays, "sample_shape"))
    if not broadcasts(lattice.sample_shape, samples):
        raise ValueError("its sample_shape does not agree with its coupling and field")
    return dataclasses.replace(lattice, sample_shape=samples)


def _are_bonds(ends: NDArray[Any], sites: int) -> bool:
    if ends.dtype.kind not in "iu":
        return False
    first, second = ends.astype(np.int64).T
    are_pairs = ((first >= 0) & (first < second) & (second < sites)).all()
    return bool(are_pairs and (np.diff(first * sites + second) > 0).all())


def _terms_from(arrays: Arrays) -> Terms:
    """The core trusts the bonds, so they must be as `Model` makes them."""
    couplings, fields = (check_energies(n, entry(arrays, n)) for n in ("coupling", "field"))
    ends, constant = entry(arrays, "bonds"), float(entry(arrays, "constant"))
    are_lists = couplings.ndim == fields.ndim == 1 and fields.size > 0
    if not are_lists or ends.shape != (len(couplings), 2):
        raise ValueError("the shapes of its bonds, couplings and fields do not agree")
    check_size(len(fields), len(ends))
    if not _are_bonds(ends, len(fields)):
        raise ValueError("its bonds are not distinct pairs of sites, in order")
    if not math.isfinite(constant):
        raise ValueError("its constant is not finite")
    return Terms(ends.astype(np.int32, order="C"), couplings[None], fields[None], constant)


def from_arrays(arrays: Arrays) -> Lattice | Terms:
    if "bonds" not in arrays and "shape" not in arrays:
        raise ValueError("it has no entry 'bonds' or 'shape'")
    return _terms_from(arrays) if "bonds" in arrays else _lattice_from(arrays)
