"""The Markov chain of a batch of lattices: its state, on whichever back end does the work."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._core import BackendError
from gpukit._dispatch import Call, checked_backend
from gpukit._places import NO_GPU, Dispatch, Operand, copy_to, dispatch_to, home_of, place_of
from gpukit.ising._model._packing import InitialState
from gpukit.ising._monte_carlo._batch import Batch
from gpukit.ising._monte_carlo._cost import sweeps_cost


class MarkovChain:
    """An engine's spins and a count of sweeps, which is all the state that Philox has.

    It takes no lock: a `Simulation` guards its chain, and a scan's is its own.
    """

    __slots__ = ("_sweeps_done", "backend", "batch", "initial", "state")

    def __init__(
        self, batch: Batch, initial: InitialState, backend: str | None, sweeps: int = 0
    ) -> None:
        self.batch, self.initial = batch, initial
        self.backend = checked_backend(backend)
        self.state: Operand | None = None  # Made from `initial` where it is first needed.
        self._sweeps_done = np.array(sweeps, np.int64)  # The core counts in place.

    @property
    def sweeps(self) -> int:
        return int(self._sweeps_done)

    def _state_for(self, dispatch: Dispatch) -> Operand:
        """A user's spins are laid out on the host, so that a GPU needs room for only one copy."""
        place, state = place_of(dispatch), self.state
        if state is None:
            first_place = NO_GPU if isinstance(self.initial, np.ndarray) else place
            self.state = state = self.batch.engine.start(
                dispatch_to(first_place), self.batch.for_core(), self.initial
            )
            self.initial = None
        if home_of(state) != place:
            self.state = state = copy_to(place, state)
        return state

    def read(self, packed: bool) -> NDArray[Any]:
        """The spins in C order, read where they are: int8, or with each row packed."""

        def read(dispatch: Dispatch) -> NDArray[Any]:
            return self.batch.engine.read(
                dispatch, self.batch.for_core(), self._state_for(dispatch), packed
            )

        if self.batch.temperatures.size == 0:
            return np.empty(0, np.uint32 if packed else np.int8)
        is_on_host = isinstance(self.state, np.ndarray) or isinstance(self.initial, np.ndarray)
        backend = "cpu" if is_on_host else self.backend
        return Call(home_of(self.state)).run(read, (), backend)

    def advance(
        self,
        last_sweep: int,
        measure_every: int,
        measurements: "_core.monte_carlo.SeriesBuffers | NDArray[np.void]",
        progress: Callable[[int], None],
        horizon: int,
        order_every: int = 0,
    ) -> None:
        """Sweeps on the back end that suits `horizon` sweeps in all."""
        batch, done = self.batch, self.sweeps
        run: _core.monte_carlo.Run = {
            "temperatures": batch.temperatures,
            "sweeps_done": self._sweeps_done,
            "last_sweep": last_sweep,
            "measure_every": measure_every,
            "cluster_every": batch.cluster_every,
            "exchange_every": batch.exchange_every,
            "order_every": order_every,
            "replicas": batch.replicas,
            "ladder": batch.ladder,
            "measurements": measurements,
        }

        def simulate(dispatch: Dispatch) -> None:
            if self.sweeps != done:  # The CPU is being tried after the GPU.
                raise BackendError("the GPU failed in the middle of a run")
            batch.engine.simulate(dispatch, batch.for_core(), self._state_for(dispatch), run)

        if batch.temperatures.size == 0:
            self._sweeps_done[()] = last_sweep
            return
        cost = functools.partial(sweeps_cost, batch, last_sweep - done, horizon)
        Call(home_of(self.state)).run(simulate, (), self.backend, cost, progress, steady=True)
