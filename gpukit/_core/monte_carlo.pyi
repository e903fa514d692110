from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpukit._places import Dispatch, Operand

# ---- What both engines take ----

class Batch(TypedDict):
    lattices: int
    first_lattice: int  # Its index in a larger batch, of which this is a slice.
    sample_lattices: int  # Of each sample, in that whole.
    seed: int
    algorithm: str

class SeriesBuffers(TypedDict):
    energy: NDArray[np.float64]  # A row of lattices for each measurement, as is the next.
    magnetization: NDArray[np.float64]
    rows_done: NDArray[np.int64]  # Counts the rows as they are written.

class Run(TypedDict):
    temperatures: NDArray[np.float64]
    sweeps_done: NDArray[np.int64]  # It advances in place, with the state.
    last_sweep: int
    measure_every: int
    cluster_every: int
    exchange_every: int
    order_every: int
    replicas: int
    ladder: int
    measurements: SeriesBuffers | NDArray[np.void]  # The series, or each lattice's moments.

def moments_fields() -> tuple[str, ...]:
    """The names of the doubles in a gk_mc_moments."""

# ---- The multi-spin engine ----

class System(TypedDict):
    batch: Batch
    shape: tuple[int, ...]
    coupling: float
    field: float
    signs: Operand | None  # A state with a lattice for each sample and neighbour.

def start(
    dispatch: Dispatch, system: System, initial: NDArray[np.uint32] | int | None, /
) -> Operand:
    """A new multi-spin coded state, from packed spins, a pattern of 32 spins, or the seed."""

def read(dispatch: Dispatch, system: System, state: Operand, packed: bool, /) -> NDArray[Any]:
    """The spins as a vector: of int8, or with each row packed into uint32."""

def simulate(dispatch: Dispatch, system: System, state: Operand, run: Run, /) -> None: ...
