"""A scan's blocks of measurements, and the jackknife over them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import whole_number
from gpukit.ising._model import MOST_SWEEPS
from gpukit.ising._results import QUANTITIES, Scan

Floats: TypeAlias = NDArray[np.float64]

_FEWEST_BLOCKS = 32
# The variance of a block's mean over that of one measurement is 2 tau / length. Blocks of 10
# autocorrelation times give error bars about 5% too small.
_MOST_CORRELATION = 0.2
_MOST_DRIFT_SIGMAS = 4.5


class Schedule(NamedTuple):
    burn_in: int
    every: int
    ends: list[int]  # The total of sweeps at the end of each block.


def plan_blocks(sweeps: Any, burn_in: Any, replicas: int, measure_every: Any) -> Schedule:
    """Each replica has at least two blocks, so that a drift shows."""
    sweeps = whole_number("sweeps", sweeps, 1, MOST_SWEEPS // 2)
    burn_in = sweeps // 5 if burn_in is None else burn_in
    burn_in = whole_number("burn_in", burn_in, high=MOST_SWEEPS // 2)
    every = whole_number("measure_every", measure_every, 1, sweeps)
    skipped = burn_in // every
    count = (burn_in + sweeps) // every - skipped
    blocks = min(max(-(-_FEWEST_BLOCKS // replicas), 2), count)
    ends = [(skipped + count * (block + 1) // blocks) * every for block in range(blocks)]
    return Schedule(burn_in, every, ends)


class Block(NamedTuple):
    """Averages over one block, shaped ``(replicas, *temperature.shape)``. The order is |m|."""

    size: Floats
    energy: Floats
    energy_variance: Floats
    order: Floats
    order_variance: Floats
    fourth_power: Floats


def _per_temperature(variance: Floats, temperature: Floats, power: int) -> Floats:
    """No fluctuation is no response, at T = 0 too."""
    for _ in range(power):
        variance = np.where(variance > 0, variance / temperature, 0 * variance + 0.0)
    return variance


def _is_unsettled(means: Floats, variance: Floats, first_half: int) -> NDArray[np.bool]:
    scatter = means.var(axis=0)
    drift = means[:first_half].mean(axis=0) - means[-first_half:].mean(axis=0)
    drifts = drift**2 > _MOST_DRIFT_SIGMAS**2 * scatter * 2 / first_half
    unsettled: NDArray[np.bool] = drifts | (scatter > _MOST_CORRELATION * variance)
    return unsettled


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def estimate(
    temperature: Floats, sites: int, blocks: Sequence[Block]
) -> tuple[Scan, NDArray[np.bool]]:
    """The averages, and the temperatures where their errors cannot be trusted."""
    rows = Block(*(np.concatenate(column) for column in zip(*blocks, strict=True)))
    count = len(rows.size)
    # Counting from the first block keeps the variances from cancelling.
    energy, order = rows.energy - rows.energy[0], rows.order - rows.order[0]
    squares = (rows.energy_variance + energy**2, rows.order_variance + order**2)
    sums = rows.size * np.stack([np.ones_like(energy), energy, order, *squares, rows.fourth_power])

    def quantities(totals: Floats) -> Floats:
        energy, order, energy_squared, order_squared, fourth_power = totals[1:] / totals[0]
        variances = np.maximum([energy_squared - energy**2, order_squared - order**2], 0)
        order = order + rows.order[0]
        binder = 1 - fourth_power / (3 * (variances[1] + order**2) ** 2)
        return np.stack([energy + rows.energy[0], order, *variances, binder])

    total = sums.sum(axis=1, keepdims=True)
    values, left_out = quantities(total)[:, 0], quantities(total - sums)
    errors = np.sqrt((count - 1) * (left_out - left_out[:, :1]).var(axis=1))

    doubtful = np.full(temperature.shape, count < _FEWEST_BLOCKS)
    if count >= _FEWEST_BLOCKS:
        doubtful |= _is_unsettled(energy, values[2], count // 2)
        doubtful |= _is_unsettled(order, values[3], count // 2)
    parts = {"temperature": temperature}
    for suffix, table in (("", values), ("_error", errors)):
        table[2] = _per_temperature(sites * table[2], temperature, 2)
        table[3] = _per_temperature(sites * table[3], temperature, 1)
        parts |= {name + suffix: np.array(row) for name, row in zip(QUANTITIES, table, strict=True)}
    return Scan(**parts), doubtful
