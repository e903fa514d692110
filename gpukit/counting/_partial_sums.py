"""Exact sums of values that come in blocks, which are added together and then rounded once.

csrc/core/counting/long_accumulator.h has the arithmetic.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arrays import check_room
from gpukit._dispatch import Call
from gpukit._places import Operand, on_host
from gpukit.counting._cost import estimate_aggregate
from gpukit.counting._statistics import Output


class PartialSums(NamedTuple):
    # [sum][accumulator][word], with the low word first. The last accumulator counts infinities.
    accumulators: NDArray[np.uint64]
    first_range: int  # Of exponents: that of each sum's first accumulator.

    @property
    def end_range(self) -> int:
        return self.first_range + int(self.accumulators.shape[1]) - 1


def partial_sums_in(results: dict[str, Operand]) -> PartialSums:
    return PartialSums(on_host(results["accumulators"]), int(on_host(results["first_range"])[0]))


def sum_by_key(
    keys: Any, values: Any, num_groups: int | None, means: Any, backend: str | None
) -> PartialSums:
    """Of the values; or, given their groups' `means`, of their squared distances from those."""
    call = Call()
    keys, values = call.input("keys", keys), call.input("values", values)
    arguments = (keys, values, num_groups, None if means is None else call.input("means", means))
    cost = partial(estimate_aggregate, keys, values)
    return partial_sums_in(call.run(_core.counting.partial_sums, arguments, backend, cost))


def _widened(sums: PartialSums, count: int, first_range: int, end_range: int) -> NDArray[np.uint64]:
    check_room(count * (end_range - first_range + 1), 16)
    wide = np.zeros((count, end_range - first_range + 1, 2), np.uint64)
    own = wide[: len(sums.accumulators)]
    own[:, -1] = sums.accumulators[:, -1]
    if sums.end_range > sums.first_range:
        own[:, sums.first_range - first_range : sums.end_range - first_range] = sums.accumulators[
            :, :-1
        ]
    return wide


def add(a: PartialSums, b: PartialSums) -> PartialSums:
    """The one that has fewer sums lacks the last ones."""
    with_ranges = [sums for sums in (a, b) if sums.end_range > sums.first_range] or [a]
    first_range = min(sums.first_range for sums in with_ranges)
    end_range = max(sums.end_range for sums in with_ranges)
    count = max(len(a.accumulators), len(b.accumulators))
    total, other = (_widened(sums, count, first_range, end_range) for sums in (a, b))
    total += other
    total[..., 1] += total[..., 0] < other[..., 0]  # The carry from each low word.
    return PartialSums(total, first_range)


def rounded(
    sums: PartialSums, summed: str, output: Output, counts: Any = None, divides: bool = False
) -> NDArray[Any]:
    """The flat sums of values of the dtype `summed`. `counts` has those of the groups' members."""
    arguments = (sums.accumulators, sums.first_range, summed, counts, divides, output)
    return on_host(Call().run(_core.counting.round_sums, arguments, "cpu")["sums"])
