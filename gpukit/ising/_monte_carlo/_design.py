"""The design of a scan: which lattices run, for how long, and when they are measured."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import one_of, whole_number
from gpukit._arrays import check_room, check_room_to_convert
from gpukit.ising._model._model import Model
from gpukit.ising._model._packing import InitialState, packed_shape
from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo._excitations import CLUSTER_EVERY, CleanScan, clusters_help
from gpukit.ising._monte_carlo._parameters import (
    ALGORITHMS,
    MAX_SWEEPS,
    Parameters,
    check_exchanges,
    check_temperature,
)

MIN_BLOCKS = 32
PROBES = 8
_MAX_REPLICAS = 2**40
# For the moments of every sample, and for one sample at the height of the jackknife.
_KEPT_BYTES_PER_BLOCK, _BYTES_PER_BLOCK = 256, 640
_MIN_ENERGY = 1e-100  # Its squares do not underflow.
# Order parameters take a pass of their own, so they are measured this many sweeps apart, as far as
# that leaves a block this many.
_ORDER_SWEEPS, _MIN_BLOCK_ORDERS = 10, 16
# Opposed fields pin a cluster of this many spins if their sizes add up to this many times T.
_USEFUL_CLUSTER, _PINNING_RATIO = 64, 10
_PROBE_SEED_STEP = 0x9E3779B97F4A7C15


class BlockSchedule(NamedTuple):
    burn_in: int
    every: int
    ends: list[int]  # The total of sweeps at the end of each block.

    @property
    def block_sweeps(self) -> int:
        """From the measurement before a block to its last. No block is shorter than the first."""
        return self.ends[0] - self.burn_in // self.every * self.every


def schedule_blocks(sweeps: Any, burn_in: Any, replicas: int, measure_every: Any) -> BlockSchedule:
    """Each replica has at least two blocks, so that a drift shows."""
    sweeps = whole_number("sweeps", sweeps, 1, MAX_SWEEPS // 2)
    burn_in = sweeps // 5 if burn_in is None else burn_in
    burn_in = whole_number("burn_in", burn_in, high=MAX_SWEEPS // 2)
    every = whole_number("measure_every", measure_every, 1, sweeps)
    skipped = burn_in // every
    count = (burn_in + sweeps) // every - skipped
    blocks = min(max(-(-MIN_BLOCKS // replicas), 2), count)
    ends = [(skipped + count * (block + 1) // blocks) * every for block in range(blocks)]
    return BlockSchedule(burn_in, every, ends)


def _in_batch_order(values: NDArray[Any], ladder: int, tail: tuple[int, ...] = ()) -> NDArray[Any]:
    """From (samples, replicas, *temperature.shape, *tail) to a `Batch`'s order of lattices."""
    temperatures = math.prod(values.shape[2 : values.ndim - len(tail)])
    return values.reshape(*values.shape[:2], temperatures // ladder, ladder, *tail).swapaxes(1, 2)


@dataclasses.dataclass(frozen=True)
class Design:
    """Its `params` have temperatures shaped (any, replicas, ladder), as a `Batch` orders them."""

    params: Parameters
    initial: InitialState
    starts_in_ground_state: bool
    temperature: Floats  # As the user shaped them.
    schedule: BlockSchedule

    @classmethod
    def checked(
        cls,
        model: Model,
        temperatures: Any,
        sweeps: Any,
        *,
        burn_in: Any,
        replicas: Any,
        measure_every: Any,
        algorithm: Any,
        exchange_every: Any,
        start: Any = ...,
        seed: Any = None,
    ) -> Self:
        check_room_to_convert(temperatures, _BYTES_PER_BLOCK)
        temperature = check_temperature("temperatures", temperatures)
        replicas = whole_number("replicas", replicas, 1, _MAX_REPLICAS)
        schedule = schedule_blocks(sweeps, burn_in, replicas, measure_every)
        samples = math.prod(model.sample_shape)
        blocks = replicas * temperature.size * len(schedule.ends)
        check_room(blocks, samples * _KEPT_BYTES_PER_BLOCK + _BYTES_PER_BLOCK)
        every = check_exchanges(exchange_every, temperature)
        is_auto = one_of("algorithm", algorithm, ("auto", *ALGORITHMS)) == "auto"
        by_replica = np.broadcast_to(temperature, (replicas, *temperature.shape))
        params = Parameters.checked(
            model, by_replica, "metropolis" if is_auto else algorithm, seed, every
        )
        if 0 < model._strength < _MIN_ENERGY:
            raise ValueError("coupling or field must be at least 1e-100 in size: use larger units")

        initial = params.ground_state() if start is ... else params.initial_state(start)
        is_ground = initial is not None and (start is ... or isinstance(start, str))
        ladder = max(temperature.shape[-1], 1) if every else 1
        if isinstance(initial, np.ndarray):
            check_room(initial.size, 8)
            packed = packed_shape(model.shape)
            moved = _in_batch_order(
                initial.reshape(samples, *by_replica.shape, *packed), ladder, packed
            )
            initial = moved.reshape(*model.sample_shape, *moved.shape[1:])
        ordered = _in_batch_order(by_replica[None], ladder)[0].copy()
        design = cls(
            dataclasses.replace(params, temperature=ordered),
            initial,
            is_ground,
            temperature,
            schedule,
        )
        if is_auto and design._clusters_help():
            return dataclasses.replace(
                design, params=dataclasses.replace(design.params, cluster_every=CLUSTER_EVERY)
            )
        return design

    def _clusters_help(self) -> bool:
        """In a frustrated model they span the system far above any transition."""
        if clean := self.clean:
            return clusters_help(clean, self.temperature)
        model, terms = self.params.model, self.params.model._terms
        if self.temperature.min(initial=math.inf) >= terms.bond_strengths.max(initial=0):
            return False  # That is the mean-field bound on any transition.
        if model._satisfying_spins(with_fields=True) is not None:
            return True
        pinning = abs(terms.fields).mean() * min(terms.sites, _USEFUL_CLUSTER)
        is_pinned = pinning > _PINNING_RATIO * self.temperature.max()
        return not is_pinned and model._satisfying_spins(with_fields=False) is not None

    @property
    def clean(self) -> CleanScan | None:
        params = self.params
        if (lattice := params.model._clean) is None:
            return None
        cluster_every = 1 if params.algorithm == "swendsen_wang" else params.cluster_every
        return CleanScan(
            lattice.shape,
            lattice.coupling,
            lattice.field,
            cluster_every,
            self.starts_in_ground_state,
        )

    @property
    def samples(self) -> int:
        return math.prod(self.params.model.sample_shape)

    @property
    def replicas(self) -> int:
        return int(self.params.temperature.shape[1])

    @property
    def order_every(self) -> int:
        """The sweeps between measurements of order parameters and the fields' energy, or 0."""
        model = self.params.model
        if model._lattice is None and self.replicas == 1 and not model._terms.fields.any():
            return 0
        every = self.schedule.every
        in_block = self.schedule.block_sweeps // every
        return every * max(min(-(-_ORDER_SWEEPS // every), in_block // _MIN_BLOCK_ORDERS), 1)

    def probe(self) -> Self | None:
        """Independent runs from random starts, which burn in for one block and measure the next.

        The jackknife needs a chain that forgets its state within a block. If it does, these runs
        look like any other block; if it stays in one valley, they land in others. A clean lattice's
        slow modes are known, and enough replicas from random starts are their own probes.
        """
        if self.clean or (self.replicas >= PROBES and self.initial is None):
            return None
        params, every, length = self.params, self.schedule.every, self.schedule.block_sweeps
        changed = dataclasses.replace(
            params,
            temperature=params.temperature[:, :1].repeat(PROBES, axis=1),
            seed=(params.seed + _PROBE_SEED_STEP) % 2**64,
        )
        return type(self)(
            changed, None, False, self.temperature, BlockSchedule(length, every, [2 * length])
        )

    def by_replica(self, values: NDArray[Any]) -> NDArray[Any]:
        """From (blocks, lattices) to (blocks, replicas, samples, *temperature.shape)."""
        nested = values.reshape(len(values), self.samples, *self.params.temperature.shape)
        return np.moveaxis(nested, 3, 1).reshape(
            len(values), self.replicas, self.samples, *self.temperature.shape
        )

    def exchange_attempts(self) -> NDArray[np.int64]:
        """For each pair of neighbours, over the sweeps that are measured. Even pairs go first."""
        before, last = (
            sweep // self.params.exchange_every
            for sweep in (self.schedule.burn_in, self.schedule.ends[-1])
        )
        odd = last // 2 - before // 2
        return np.where(
            np.arange(max(self.temperature.shape[-1] - 1, 0)) % 2, odd, last - before - odd
        )
