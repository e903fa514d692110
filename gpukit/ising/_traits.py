"""What tracers need to know of the Ising functions."""

import operator
from typing import Any

from gpukit._memory import to_numpy
from gpukit._tracing import STATEFUL, UNGUARDED, Indices, Operation, Traits
from gpukit.ising._majority._evolve import evolve
from gpukit.ising._majority._results import Settled


def _most_steps(spins: Any, settled: Settled) -> int:
    return int(to_numpy(settled.steps).max(initial=0))


_EVOLVE = Operation(
    name="ising.evolve",
    function=evolve,
    result_type=operator.itemgetter("spins"),
    arrays=("spins",),
    constants=("progress",),
)

TRAITS = {
    "evolve": Traits(operation=_EVOLVE),
    "settle": Traits(indices=Indices("spins", ("steps", "period"), _most_steps)),
    "anneal": STATEFUL,
    "scan": STATEFUL,
    "Simulation": STATEFUL,
    **dict.fromkeys(
        (
            f"Simulation.{constant}"
            for constant in ("algorithm", "exchange_every", "model", "seed", "shape")
        ),
        UNGUARDED,
    ),
    "Model.shape": UNGUARDED,
    "Model.sample_shape": UNGUARDED,
}
