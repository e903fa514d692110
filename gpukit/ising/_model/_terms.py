"""A model as a list of bonds and fields, and the checks of such numbers."""

import functools
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import real_number
from gpukit._arrays import (
    as_operand,
    check_room_to_convert,
    real_array,
)
from gpukit._messages import brief, position
from gpukit._places import on_host
from gpukit.ising._model._resident import Resident

Floats: TypeAlias = NDArray[np.float64]

MAX_ENERGY = 1e100  # Sums of its squares stay finite.
MAX_SITES, MAX_BONDS = 2**30, 2**30 - 1  # The core counts edges in int32.
_BLOCK_BONDS = 2**16  # Enough to repay a call of NumPy, and few enough to stay in the cache.


def sum_by_index(indices: NDArray[Any], values: Floats, length: int) -> Floats:
    """NumPy gives integers if there are no values."""
    return np.asarray(np.bincount(indices, values, length), np.float64)


@dataclass(frozen=True, eq=False)
class Terms(Resident):
    """H = constant - sum(couplings s_i s_j) - sum(fields s_i). Two bonds may join the same pair."""

    ends: NDArray[np.int32]  # [bond][2]
    couplings: Floats  # [sample][bond]
    fields: Floats  # [sample][site]
    constant: float = 0.0

    @property
    def samples(self) -> int:
        return len(self.fields)

    @property
    def sites(self) -> int:
        return int(self.fields.shape[1])

    @property
    def samples_per_block(self) -> int:
        return max(min(_BLOCK_BONDS // (len(self.ends) + self.sites), self.samples), 1)

    def _for_core(self) -> dict[str, Any]:
        sizes = {"samples": self.samples, "sites": self.sites, "bonds": len(self.ends)}
        return sizes | super()._for_core()

    def sums_at_sites(self, at_first: Floats, at_second: Floats) -> Floats:
        """Adds up two values for each bond of one sample, at its two ends."""
        first, second = self.ends.T
        return sum_by_index(first, at_first, self.sites) + sum_by_index(
            second, at_second, self.sites
        )

    @functools.cached_property
    def bond_strengths(self) -> Floats:
        """Many small samples are added up at once, as if they were parts of one graph."""
        sums, step = np.empty(self.fields.shape), self.samples_per_block
        offsets = np.arange(step)[:, None] * self.sites
        ends = (self.ends.T[:, None] + offsets).reshape(2, -1)
        for start in range(0, self.samples, step):
            sizes, block = abs(self.couplings[start : start + step]).ravel(), sums[start:][:step]
            first, second = (sum_by_index(end[: sizes.size], sizes, block.size) for end in ends)
            np.add(first, second, out=block.reshape(-1))
        return sums

    def site_strengths(self) -> Floats:
        """For each sample and site, the sizes of its field and couplings together."""
        return self.bond_strengths + abs(self.fields)

    def with_fields(self, fields: Floats) -> Self:
        changed = self.replaced(fields=fields)
        if "bond_strengths" in vars(self):
            vars(changed)["bond_strengths"] = self.bond_strengths
        return changed


def check_size(sites: int, bonds: int) -> None:
    for count, limit, name in ((sites, MAX_SITES, "spins"), (bonds, MAX_BONDS, "bonds")):
        if count > limit:
            raise ValueError(
                f"the model has {count} {name}, but the limit is {limit}: use a smaller one. "
                "Only a simulation of an even periodic lattice, with one field and one strength "
                "of bond, can be larger"
            )


def read_reals(name: str, value: Any) -> NDArray[Any]:
    """On the host, in its own dtype. It may be a view."""
    check_room_to_convert(value, 9)
    given = on_host(as_operand(name, value))
    if given.dtype == object and given.ndim == 0 and np.iterable(given[()]):
        raise TypeError(f"{name} must be a number or a dense array, not {brief(value)}")
    if given.dtype == object:  # Such as fractions, or a frame with columns of several types.
        numbers = (real_number(name, item) for item in given.flat)
        given = np.fromiter(numbers, np.float64, given.size).reshape(given.shape)
    return on_host(real_array(name, given))


def first_failure(name: str, values: NDArray[Any], passes: NDArray[np.bool]) -> str:
    """The end of a message, such as "but name[2] is nan"."""
    index = position(passes.argmin(), values.shape)
    return f"{f'but {name}{index} is' if index else 'not'} {values[*index]}"


def broadcasts(shape: tuple[int, ...], whole: tuple[int, ...]) -> bool:
    lengths = zip(shape[::-1], whole[::-1], strict=False)
    return len(shape) <= len(whole) and all(given in (1, full) for given, full in lengths)


def without_repeats(values: Floats) -> Floats:
    """A view in which each axis that is broadcast has the length 1."""
    return values[(*(slice(None if stride else 1) for stride in values.strides), ...)]


def single_value(values: Floats) -> float | None:
    """The value that all elements have, if there is one."""
    distinct = without_repeats(values)
    first = float(distinct.flat[0]) if distinct.size else 0.0
    return first if (distinct == first).all() else None


def single_size(values: Floats) -> float | None:
    """The absolute value that all elements have, if there is one."""
    distinct = without_repeats(values)
    first = abs(float(distinct.flat[0])) if distinct.size else 0.0
    return first if ((distinct == first) | (distinct == -first)).all() else None


def are_energies(values: Floats) -> bool:
    return bool(values.min(initial=0) >= -MAX_ENERGY and values.max(initial=0) <= MAX_ENERGY)


def check_energies(name: str, value: Any) -> Floats:
    """A read-only copy, which is broadcast where `value` was."""
    given = value if type(value) is np.ndarray else read_reals(name, value)
    values = np.array(read_reals(name, without_repeats(given)), np.float64, order="C")
    if not are_energies(values):
        failure = first_failure(name, values, abs(values) <= MAX_ENERGY)
        raise ValueError(
            f"{name} must be finite and at most 1e100 in size, {failure}: replace such values"
        )
    return np.broadcast_to(values, given.shape)
