"""A model as a list of bonds and fields, and the checks of such numbers."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import real_number
from gpukit._arrays import (
    as_operand,
    check_room_to_convert,
    dtype_kind,
    dtype_name,
    without_long_double,
)
from gpukit._places import on_host
from gpukit.ising._model._resident import Resident

Floats: TypeAlias = NDArray[np.float64]

MAX_ENERGY = 1e100  # Sums of its squares stay finite.
MAX_SITES, MAX_BONDS = 2**30, 2**30 - 1  # The core counts edges in int32.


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

    def _for_core(self) -> dict[str, Any]:
        sizes = {"samples": self.samples, "sites": self.sites, "bonds": len(self.ends)}
        return sizes | super()._for_core()

    def sums_at_sites(self, at_first: Floats, at_second: Floats) -> Floats:
        """Adds up two values for each bond of one sample, at its two ends."""
        first, second = self.ends.T
        return sum_by_index(first, at_first, self.sites) + sum_by_index(
            second, at_second, self.sites
        )

    def site_strengths(self) -> Floats:
        """For each sample and site, the sizes of its field and couplings together."""
        sums = [self.sums_at_sites(sizes, sizes) for sizes in map(np.abs, self.couplings)]
        strengths: Floats = np.reshape(sums, self.fields.shape) + abs(self.fields)
        return strengths


def check_size(sites: int, bonds: int) -> None:
    for count, limit, name in ((sites, MAX_SITES, "spins"), (bonds, MAX_BONDS, "bonds")):
        if count > limit:
            raise ValueError(
                f"the model has {count} {name}, but the limit is {limit}: use a smaller one. Only "
                "even periodic lattices with one strength of bond can be larger"
            )


def real_array(name: str, value: Any) -> NDArray[Any]:
    """On the host, in its own dtype. It may be a view."""
    check_room_to_convert(value, 9)
    given = on_host(as_operand(name, value))
    if given.dtype == object and given.ndim == 0:
        given = np.asarray(real_number(name, value))
    if dtype_kind(given) not in "biuf":
        raise TypeError(f"{name} must be real numbers, not {dtype_name(given)}")
    return on_host(without_long_double(given))


def first_failure(name: str, values: NDArray[Any], passes: NDArray[np.bool]) -> str:
    """The end of a message, such as "but name[2] is nan"."""
    index = list(map(int, np.unravel_index(passes.argmin(), values.shape)))
    return f"{f'but {name}{index} is' if index else 'not'} {values[tuple(index)]}"


def without_repeats(values: Floats) -> Floats:
    """A view in which each axis that is broadcast has the length 1."""
    return values[(*(slice(None if stride else 1) for stride in values.strides), ...)]


def single_value(values: Floats) -> float | None:
    """The value that all elements have, if there is one."""
    distinct = without_repeats(values)
    first = float(distinct.flat[0]) if distinct.size else 0.0
    return first if (distinct == first).all() else None


def check_energies(name: str, value: Any) -> Floats:
    """A read-only copy, which is broadcast where `value` was."""
    given = value if type(value) is np.ndarray else real_array(name, value)
    values = np.array(real_array(name, without_repeats(given)), np.float64, order="C")
    if not (valid := abs(values) <= MAX_ENERGY).all():
        raise ValueError(
            f"{name} must be finite and at most 1e100 in size, {first_failure(name, values, valid)}: "
            "replace such values"
        )
    return np.broadcast_to(values, given.shape)
