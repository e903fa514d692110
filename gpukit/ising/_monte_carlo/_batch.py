"""A flat batch of lattices, as an engine takes it, and its slices."""

import dataclasses
import itertools
from typing import Self

import numpy as np

from gpukit import _core
from gpukit._arrays import check_room
from gpukit.ising._model._graph import Graph
from gpukit.ising._model._multispin import MultiSpin
from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo._parameters import Parameters


@dataclasses.dataclass(frozen=True, slots=True)
class Batch:
    """Its lattices are ordered as [sample][any][replica][ladder]."""

    engine: MultiSpin | Graph
    temperatures: Floats
    algorithm: str
    seed: int
    exchange_every: int
    cluster_every: int
    ladder: int  # The temperatures that exchange, or 1.
    replicas: int
    sample_lattices: int
    first_lattice: int = 0  # In a slice of a larger batch, whose random numbers it draws.

    @classmethod
    def of(cls, params: Parameters, replicas: int = 1) -> Self:
        temperatures = np.broadcast_to(params.temperature, params.batch_shape)
        check_room(temperatures.size, 8)
        return cls(
            engine=params.model._engine(params.flips_clusters),
            temperatures=temperatures.ravel(),
            algorithm=params.algorithm,
            seed=params.seed,
            exchange_every=params.exchange_every,
            cluster_every=params.cluster_every,
            ladder=params.temperature.shape[-1] if params.exchange_every else 1,
            replicas=replicas,
            sample_lattices=params.temperature.size,
        )

    def for_core(self) -> "_core.monte_carlo.Batch":
        return {
            "lattices": len(self.temperatures),
            "first_lattice": self.first_lattice,
            "sample_lattices": self.sample_lattices,
            "seed": self.seed,
            "algorithm": self.algorithm,
        }

    def cuts(self, count: int) -> list[slice]:
        """At most `count` ranges of like length, which part no ladder and no pair of replicas."""
        ladders = len(self.temperatures) // self.ladder
        even = np.arange(count + 1) * ladders // count
        ends = np.unique(even - even % self.replicas % 2) * self.ladder
        return [slice(int(start), int(end)) for start, end in itertools.pairwise(ends)]

    def part(self, lattices: slice) -> Self:
        """Its lattices run as they would in the whole."""
        each = self.sample_lattices
        engine = self.engine.for_samples(slice(lattices.start // each, -(-lattices.stop // each)))
        return dataclasses.replace(
            self,
            engine=engine,
            temperatures=self.temperatures[lattices],
            first_lattice=lattices.start,
        )
