from collections.abc import Mapping
from typing import TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit._core.monte_carlo import Batch, Run
from gpukit._places import Dispatch, Operand

# The fields of a gk_mc_graph or a gk_mc_terms, with their arrays where the work is.
Fields: TypeAlias = Mapping[str, object]

class System(TypedDict):
    batch: Batch
    graph: Fields

def start(dispatch: Dispatch, system: System, spins: NDArray[np.int8] | None, /) -> Operand:
    """A new state, from spins or the seed."""

def read(dispatch: Dispatch, system: System, state: Operand, /) -> Operand:
    """The spins, as a vector of int8."""

def simulate(dispatch: Dispatch, system: System, state: Operand, run: Run, /) -> None: ...
def anneal(dispatch: Dispatch, system: System, temperatures: NDArray[np.float64], /) -> Operand:
    """A state with the best spins of each lattice."""

def energy(
    dispatch: Dispatch, terms: Fields, spins: Operand, lattices: int, /
) -> NDArray[np.float64]: ...
def colour(
    sites: int,
    edge_starts: NDArray[np.int32],
    neighbours: NDArray[np.int32],
    order: NDArray[np.int32],
    /,
) -> NDArray[np.int32]: ...
def satisfy(graph: Fields, samples: int, with_fields: bool, /) -> NDArray[np.int8] | None:
    """Spins that satisfy every bond, in the graph's order of sites; or None if there are none."""
