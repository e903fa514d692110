"""A lattice model, kept as compactly as it was given."""

import functools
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
    check_energies,
    check_size,
    single_value,
    without_repeats,
)


def _check_shape(shape: Any) -> tuple[int, ...]:
    try:
        sides = tuple(shape)
    except TypeError:
        raise TypeError(
            f"shape must be 1 to 3 sides, such as (64, 64), not {brief(shape)}"
        ) from None
    if len(sides) not in (1, 2, 3):
        raise ValueError(
            f"shape must have 1 to 3 sides, not {len(sides)}: for a matrix of couplings, use Model(couplings)"
        )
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


def _leading_axes(name: str, values: Floats, tail: tuple[int, ...]) -> tuple[int, ...]:
    lengths = zip(values.shape[::-1], tail[::-1], strict=False)
    if any(given not in (1, full) for given, full in lengths):
        raise ValueError(
            f"{name} must broadcast to {tail}, after any axes of samples, not have shape "
            f"{values.shape}: give an axis that does not vary the length 1"
        )
    return values.shape[: -len(tail)]


@dataclass(frozen=True, eq=False)
class Lattice:
    shape: tuple[int, ...]
    periodic: tuple[bool, ...]
    sample_shape: tuple[int, ...]
    coupling: Floats  # It broadcasts to (*sample_shape, axes, *shape),
    field: Floats  # and this to (*sample_shape, *shape).

    @classmethod
    def checked(cls, shape: Any, coupling: Any, field: Any, periodic: Any) -> Self:
        sides = _check_shape(shape)
        couplings, fields = check_energies("coupling", coupling), check_energies("field", field)
        leading = (
            _leading_axes("coupling", couplings, (len(sides), *sides)),
            _leading_axes("field", fields, sides),
        )
        try:
            samples = np.broadcast_shapes(*leading)
        except ValueError:
            raise ValueError(
                f"coupling has samples of shape {leading[0]}, but field has {leading[1]}: they must broadcast"
            ) from None
        lattice = cls(sides, _check_periodic(periodic, len(sides)), samples, couplings, fields)
        if lattice.bond_strength is None:
            check_size(math.prod(sides), len(sides) * math.prod(sides))
        return lattice

    def with_field(self, field: Any) -> Self:
        changed = self.checked(self.shape, self.coupling, field, self.periodic)
        lengths = zip(changed.sample_shape[::-1], self.sample_shape[::-1], strict=False)
        if len(changed.sample_shape) > len(self.sample_shape) or any(
            n not in (1, full) for n, full in lengths
        ):
            raise ValueError(
                f"field must broadcast to {(*self.sample_shape, *self.shape)}, not have shape {changed.field.shape}"
            )
        return replace(changed, sample_shape=self.sample_shape)

    @functools.cached_property
    def bond_strength(self) -> float | None:
        """The size of every coupling, if multi-spin coding suits the lattice; and otherwise None."""
        is_checkerboard = (
            len(self.shape) > 1 and all(self.periodic) and not any(n % 2 for n in self.shape)
        )
        if not is_checkerboard or single_value(self.field) is None:
            return None
        return single_value(np.asarray(abs(without_repeats(self.coupling))))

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
        )
        ends = np.stack([np.broadcast_to(own, beyond.shape)[exists], beyond[exists]], axis=1)
        couplings = (
            self.all_couplings().reshape(samples, axes * sites).compress(exists.ravel(), axis=1)
        )
        return Terms(
            ends, couplings, self._by_sample(self.field, self.shape).reshape(samples, sites)
        )

    def parities(self) -> NDArray[np.uint8]:
        """1 at each site whose indices have an odd sum."""
        each = np.ix_(*((np.arange(side) % 2).astype(np.uint8) for side in self.shape))
        return functools.reduce(np.bitwise_xor, each).ravel()
