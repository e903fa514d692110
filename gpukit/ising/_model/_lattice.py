"""A lattice model, kept as compactly as it was given."""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import flag, whole_number
from gpukit._arrays import check_room
from gpukit._messages import brief
from gpukit.ising._model._terms import (
    Floats,
    Terms,
    broadcasts,
    check_energies,
    check_size,
    single_size,
    single_value,
)


def _check_shape(shape: Any) -> tuple[int, ...]:
    cure = "for a matrix of couplings, use Model(couplings)"
    try:
        sides = tuple(itertools.islice(shape, 4))
    except TypeError:
        raise TypeError(
            f"shape must be 1 to 3 sides, such as (64, 64) or (1000,), not {brief(shape)}"
        ) from None
    if sides and (isinstance(sides[0], list | tuple) or getattr(sides[0], "shape", ())):
        raise TypeError(f"shape must be 1 to 3 sides, not rows of numbers: {cure}")
    if len(sides) not in (1, 2, 3):
        raise ValueError(f"shape must have 1 to 3 sides, not {brief(shape)}: {cure}")
    return tuple(whole_number(f"shape[{axis}]", side, 2) for axis, side in enumerate(sides))


def _check_periodic(periodic: Any, axes: int) -> tuple[bool, ...]:
    each = (
        list(periodic)
        if np.iterable(periodic) and not isinstance(periodic, str)
        else [periodic] * axes
    )
    if len(each) != axes:
        raise ValueError(f"periodic must be one bool, or {axes} of them, not {len(each)}")
    return tuple(flag("periodic", wraps) for wraps in each)


def _leading_axes(name: str, values: Floats, tail: tuple[int, ...], axes: str) -> tuple[int, ...]:
    if not broadcasts(values.shape[-len(tail) :], tail):
        raise ValueError(
            f"{name} must broadcast to {tail}, which is (..., {axes}), not have shape "
            f"{values.shape}: keep every axis, with a length of 1 where the values do not vary, as "
            f"in {(tail[0], *[1] * (len(tail) - 1))}"
        )
    return values.shape[: -len(tail)]


@dataclass(frozen=True, eq=False)
class Lattice:
    shape: tuple[int, ...]
    periodic: tuple[bool, ...]
    sample_shape: tuple[int, ...]
    coupling: Floats  # It broadcasts to (*sample_shape, axes, *shape),
    field: Floats  # and this to (*sample_shape, *shape).
    uniform_coupling: float | None  # What every bond has, if they are all alike,
    coupling_size: float | None  # or alike but for their signs.

    @classmethod
    def checked(cls, shape: Any, coupling: Any, field: Any, periodic: Any) -> Self:
        sides = _check_shape(shape)
        couplings, fields = check_energies("coupling", coupling), check_energies("field", field)
        leading = (
            _leading_axes("coupling", couplings, (len(sides), *sides), "len(shape), *shape"),
            _leading_axes("field", fields, sides, "*shape"),
        )
        try:
            samples = np.broadcast_shapes(*leading)
        except ValueError:
            raise ValueError(
                f"coupling has samples of shape {leading[0]}, but field has {leading[1]}: they "
                "must broadcast"
            ) from None
        lattice = cls(
            shape=sides,
            periodic=_check_periodic(periodic, len(sides)),
            sample_shape=samples,
            coupling=couplings,
            field=fields,
            uniform_coupling=single_value(couplings),
            coupling_size=single_size(couplings),
        )
        lattice._check_size()
        return lattice

    def _check_size(self) -> None:
        if self.bond_strength is None:
            check_size(math.prod(self.shape), len(self.shape) * math.prod(self.shape))

    def with_field(self, field: Any) -> Self:
        fields, whole = check_energies("field", field), (*self.sample_shape, *self.shape)
        if not broadcasts(fields.shape, whole):
            raise ValueError(f"field must broadcast to {whole}, not have shape {fields.shape}")
        changed = replace(self, field=fields)
        changed._check_size()
        return changed

    @functools.cached_property
    def bond_strength(self) -> float | None:
        """The size of every coupling, if multi-spin coding suits the lattice; otherwise None."""
        is_checkerboard = (
            len(self.shape) > 1 and all(self.periodic) and not any(n % 2 for n in self.shape)
        )
        suits = is_checkerboard and single_value(self.field) is not None
        return self.coupling_size if suits else None

    def all_fields(self) -> Floats:
        """As (samples, sites)."""
        fields = self._by_sample(self.field, self.shape)
        return fields.reshape(len(fields), math.prod(self.shape))

    def all_couplings(self) -> Floats:
        """As (samples, axes, *shape)."""
        return self._by_sample(self.coupling, (len(self.shape), *self.shape))

    def _by_sample(self, values: Floats, tail: tuple[int, ...]) -> Floats:
        return np.broadcast_to(values, (*self.sample_shape, *tail)).reshape(
            math.prod(self.sample_shape), *tail
        )

    def terms(self) -> Terms:
        """The bonds are in the order of `coupling`, but for those across an open side."""
        sites, axes, samples = math.prod(self.shape), len(self.shape), math.prod(self.sample_shape)
        check_size(sites, axes * sites)
        check_room(sites * (axes + 1), 24 + 16 * samples)
        own = np.arange(sites, dtype=np.int32).reshape(self.shape)
        beyond = np.stack([np.roll(own, -1, axis) for axis in range(axes)])
        exists = np.stack(
            [(beyond[axis] > own) | wraps for axis, wraps in enumerate(self.periodic)]
        ).ravel()
        ends = np.stack([np.broadcast_to(own, beyond.shape), beyond], axis=-1).reshape(-1, 2)
        couplings = self.all_couplings().reshape(samples, axes * sites)
        if not all(self.periodic):
            ends, couplings = ends.compress(exists, axis=0), couplings.compress(exists, axis=1)
        return Terms(ends, couplings, self.all_fields())

    def parities(self) -> NDArray[np.uint8]:
        """1 at each site whose indices have an odd sum."""
        each = np.ix_(*((np.arange(side) % 2).astype(np.uint8) for side in self.shape))
        return functools.reduce(np.bitwise_xor, each).ravel()
