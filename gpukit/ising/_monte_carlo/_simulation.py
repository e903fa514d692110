"""`Simulation`: the public face of a Markov chain, with its checks, lock and checkpoints."""

import copy
import dataclasses
import math
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit._arguments import whole_number
from gpukit._arrays import check_room
from gpukit._locks import with_lock
from gpukit._progress import Progress
from gpukit.ising._model._model import Model
from gpukit.ising._model._packing import InitialState, packed_shape
from gpukit.ising._model._terms import Floats, single_value
from gpukit.ising._monte_carlo import _checkpoint
from gpukit.ising._monte_carlo._batch import Batch
from gpukit.ising._monte_carlo._chain import MarkovChain
from gpukit.ising._monte_carlo._checkpoint import AnyPath, Checkpoint
from gpukit.ising._monte_carlo._parameters import (
    MAX_SWEEPS,
    Parameters,
    check_model,
    check_temperature,
)
from gpukit.ising._monte_carlo._recording import Recording
from gpukit.ising._monte_carlo._results import Series

_BUSY = "a simulation in the middle of a run or a read"


def _number_or_copy(values: Floats, shape: tuple[int, ...]) -> Any:
    if (value := single_value(values)) is not None:
        return value
    check_room(math.prod(shape), 8)
    return np.broadcast_to(values, shape).copy()


class Simulation:
    """Monte Carlo simulation of an Ising model at a temperature. Boltzmann's constant is 1.

    A seed fixes the trajectory on every back end, however the sweeps are split over calls, or
    across `save` and `load`.

    Parameters
    ----------
    shape : Model or tuple of int
        One to three sides stand for ``Model.lattice(shape, coupling, field)``.
    temperature : float or array_like
        From 0 to infinity. An array runs that many lattices at once, for each sample of a model.
    coupling, field : float or array_like
        Of either sign, and only with a plain shape.
    algorithm : {"heat_bath", "metropolis", "swendsen_wang"}
        The first two flip single spins. Swendsen-Wang flips clusters, and is the fastest to
        equilibrate near the transition of a model that is not frustrated.
    exchange_every : int
        Parallel tempering: after every so many sweeps, neighbours along the last axis of
        `temperature` may swap their spins. With 0 they never do.
    start : {"random", "ground"} or array_like
        Spins of -1 and +1, for all lattices or for each.
    seed : int, optional
        From 0 to 2**64 - 1. By default a fresh one.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        By default the CPU, until the work so far or asked for makes a GPU faster.

    Examples
    --------
    >>> simulation = Simulation((64, 64), 1.5, start="ground", seed=1)
    >>> series = simulation.run(100, measure_every=50)
    >>> series.sweep, bool(series.magnetization[-1] > 0.95)
    (array([ 50, 100]), True)
    >>> simulation.temperature = 4.0
    >>> bool(abs(simulation.run(100).magnetization[-1]) < 0.2)
    True
    """

    # With these, a misspelt attribute is an error.
    __slots__ = ("__weakref__", "_chain", "_lock", "_params", "_recording")
    _VALIDATED_METHODS = ("run",)

    def __init__(
        self,
        shape: Any,
        temperature: Any,
        *,
        coupling: Any = 1.0,
        field: Any = 0.0,
        algorithm: str = "heat_bath",
        exchange_every: int = 0,
        start: Any = "random",
        seed: int | None = None,
        backend: str | None = None,
    ) -> None:
        model = check_model(shape, coupling, field)
        params = Parameters.checked(model, temperature, algorithm, seed, exchange_every)
        self._attach(params, params.initial_state(start), backend, 0)

    def _attach(
        self, params: Parameters, initial: InitialState, backend: str | None, sweeps: int
    ) -> None:
        self._params, self._chain = params, MarkovChain(Batch.of(params), initial, backend, sweeps)
        self._lock = threading.RLock()  # A signal handler may save in the middle of a run.
        self._recording: Recording | None = None

    def _change(self, **changes: Any) -> None:
        """Replaces some parameters. A new field may need the other engine."""

        def change() -> None:
            params, chain = dataclasses.replace(self._params, **changes), copy.copy(self._chain)
            chain.batch = Batch.of(params)
            if type(chain.batch.engine) is not type(self._chain.batch.engine):
                chain.initial, chain.state = self._checkpoint().spins, None
            self._params, self._chain = params, chain

        with_lock(self._lock, change, _BUSY)

    def __repr__(self) -> str:
        params, clean = self._params, self.model._clean
        temperature = np.array2string(params.temperature, threshold=6, separator=", ")
        model = repr(self.model)
        if clean and not self.model.sample_shape:
            model = f"coupling {clean.coupling}, field {clean.field}"
        exchanges = f", exchanges every {params.exchange_every}" * bool(params.exchange_every)
        return (
            f"<Simulation of {self.shape} at temperature {' '.join(temperature.split())}: "
            f"{model}, {params.algorithm}{exchanges}, seed {params.seed}, {self.sweeps} sweeps>"
        )

    @property
    def model(self) -> Model:
        """The model, with the present field."""
        return self._params.model

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one lattice's spins."""
        return self._params.model.shape

    @property
    def coupling(self) -> Any:
        """A lattice's: a float if all bonds are alike, or a copy of them all. None for a graph."""
        if (lattice := self._params.model._lattice) is None:
            return None
        bonds = (*lattice.sample_shape, len(lattice.shape), *lattice.shape)
        return _number_or_copy(lattice.coupling, bonds)

    @property
    def algorithm(self) -> str:
        """How the spins are updated."""
        return self._params.algorithm

    @property
    def exchange_every(self) -> int:
        """The sweeps from one exchange of parallel tempering to the next, or 0."""
        return self._params.exchange_every

    @property
    def seed(self) -> int:
        """The seed that was given, or drawn."""
        return self._params.seed

    @property
    def sweeps(self) -> int:
        """The sweeps done so far."""
        return self._chain.sweeps

    @property
    def temperature(self) -> Any:
        """A float, or a copy of the array of them. Assign to it to change it between runs."""
        temperature = self._params.temperature
        return temperature.copy() if temperature.ndim else float(temperature)

    @temperature.setter
    def temperature(self, value: Any) -> None:
        given, batch = check_temperature("temperature", value), self._params.temperature.shape
        try:
            broadcast = np.broadcast_to(given, batch)
        except ValueError:
            raise ValueError(
                f"temperature must broadcast to its present shape {batch}, not have {given.shape}"
            ) from None
        self._change(temperature=broadcast.copy())

    @property
    def field(self) -> Any:
        """A float if all spins have the same, or a copy of them all. Assign to it to change it."""
        model = self._params.model
        fields = model._lattice.field if model._lattice else model._terms.fields[0]
        return _number_or_copy(fields, (*model.sample_shape, *model.shape))

    @field.setter
    def field(self, value: Any) -> None:
        self._change(model=self._params.model._with_field(value))

    @property
    def spins(self) -> NDArray[np.int8]:
        """A copy, shaped ``(*sample_shape, *temperature.shape, *shape)``. It can be assigned."""
        spins = with_lock(self._lock, lambda: self._chain.read(packed=False), None)
        return spins.reshape(self._params.spins_shape)

    @spins.setter
    def spins(self, value: Any) -> None:
        packed = self._params.packed("spins", value)

        def restart() -> None:
            self._chain = MarkovChain(self._chain.batch, packed, self._chain.backend, self.sweeps)

        with_lock(self._lock, restart, _BUSY)

    @property
    def series(self) -> Series | None:
        """The latest run's measurements, also if Ctrl-C or an error ended it. None before a run."""
        return None if self._recording is None else self._recording.series()

    def run(self, sweeps: int, *, measure_every: int = 1, progress: bool | None = None) -> Series:
        """Do more sweeps. Ctrl-C stops between two of them, and keeps `sweeps` and `series`.

        Parameters
        ----------
        sweeps : int
        measure_every : int
            Measurements fall where the total of sweeps is a multiple of this; 0 takes none.
        progress : bool, optional
            As for `evolve`.

        Returns
        -------
        Series
        """
        every = min(whole_number("measure_every", measure_every), MAX_SWEEPS + 1)

        def record() -> Series:
            done = self.sweeps
            last = done + whole_number("sweeps", sweeps, high=MAX_SWEEPS - done)
            with Progress(progress, last - done, "sweep") as bar:
                recording = Recording(done, last, every, self._params.batch_shape)
                self._recording = recording
                self._chain.advance(
                    last, every, recording.buffers, lambda total: bar(total - done), last
                )
            return recording.series()

        return with_lock(self._lock, record, _BUSY)

    def save(self, path: AnyPath) -> None:
        """Write a checkpoint to exactly `path`. If that fails, an earlier one there survives.

        Parameters
        ----------
        path : str or path-like
        """
        _checkpoint.write(path, self._checkpoint())

    @classmethod
    def load(cls, path: AnyPath, *, backend: str | None = None) -> Self:
        """The simulation that `save` wrote to `path`, to be continued on any back end.

        Parameters
        ----------
        path : str or path-like
        backend : str, optional
            As for `Simulation`.

        Returns
        -------
        Simulation

        Raises
        ------
        ValueError
            If the file is truncated, damaged, foreign, or from a newer release.
        """
        simulation = cls.__new__(cls)
        simulation._restore(_checkpoint.read(path), backend)
        return simulation

    def __getstate__(self) -> dict[str, Any]:
        return {**_checkpoint.to_arrays(self._checkpoint()), "backend": self._chain.backend}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._restore(_checkpoint.from_arrays(state), state["backend"])

    def _restore(self, saved: Checkpoint, backend: str | None) -> None:
        self._attach(saved.params, saved.spins, backend, saved.sweeps)

    def _checkpoint(self) -> Checkpoint:
        def capture() -> Checkpoint:
            spins = self._chain.read(packed=True).reshape(packed_shape(self._params.spins_shape))
            return Checkpoint(self._params, self.sweeps, spins)

        return with_lock(self._lock, capture, None)

    def _reference(self) -> "gpukit.reference.ising.Simulation":
        with self._lock:
            options = {
                name: getattr(self, name) for name in ("algorithm", "exchange_every", "seed")
            }
            reference = gpukit.reference.ising.Simulation(
                self.model, self.temperature, start=self.spins, **options
            )
            reference.sweeps = self.sweeps
            return reference
