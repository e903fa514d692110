"""`scan`: equilibrium averages at many temperatures, from one batch of lattices."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from gpukit import _core
from gpukit._dispatch import checked_backend
from gpukit._messages import brief, warn
from gpukit._progress import Progress
from gpukit.ising._model._packing import InitialState, packed_shape
from gpukit.ising._monte_carlo._batch import Batch
from gpukit.ising._monte_carlo._chain import MarkovChain
from gpukit.ising._monte_carlo._design import BlockSchedule, Design
from gpukit.ising._monte_carlo._equilibrium import blocking_temperatures
from gpukit.ising._monte_carlo._estimates import Moments, estimate
from gpukit.ising._monte_carlo._parameters import check_model
from gpukit.ising._monte_carlo._results import Scan, ShortRunWarning

_TEMPERATURES_SHOWN = 6
_LOW_EXCHANGE_RATE = 0.1
_MOMENTS_DTYPE = np.dtype([(name, np.float64) for name in _core.monte_carlo.moments_fields()])

Report = Callable[[int], None]


@dataclasses.dataclass(frozen=True)
class Job:
    """The lattices of a design, or a slice of them, with all that a worker needs to run them."""

    batch: Batch
    initial: InitialState  # An array has one axis of lattices.
    backend: str | None
    schedule: BlockSchedule
    order_every: int

    @classmethod
    def of(cls, design: Design, backend: str | None) -> Self:
        batch, initial = Batch.of(design.params, design.replicas), design.initial
        if isinstance(initial, np.ndarray):
            initial = initial.reshape(
                len(batch.temperatures), *packed_shape(design.params.model.shape)
            )
        return cls(batch, initial, backend, design.schedule, design.order_every)

    def split(self, count: int) -> Iterator[Self]:
        """At most `count` slices, whose lattices each run as they would in the whole."""
        for lattices in self.batch.cuts(count):
            initial = (
                self.initial[lattices] if isinstance(self.initial, np.ndarray) else self.initial
            )
            yield dataclasses.replace(self, batch=self.batch.part(lattices), initial=initial)

    def measure(self, report: Report) -> Moments:
        """The moments of each lattice in each block, with the blocks first. Reports the sweeps."""
        chain = MarkovChain(self.batch, self.initial, self.backend)
        burn_in, every, ends = self.schedule
        blocks = np.empty((len(ends), len(self.batch.temperatures)), _MOMENTS_DTYPE)
        chain.advance(burn_in, 0, blocks[0], report, ends[-1])
        for end, moments in zip(ends, blocks, strict=True):
            chain.advance(end, every, moments, report, ends[-1], self.order_every)
            report(end)
        return blocks


def _tempering_cures(design: Design, found: Scan) -> Iterator[str]:
    blocking, temperature = blocking_temperatures(design).max(), found.temperature
    above = f" above {blocking:.3g}, where the strongest bond can break"
    if found.exchange_rate is None:
        top = f"temperature{above}" if blocking > temperature.min() else "high temperature"
        yield f"parallel tempering (exchange_every=10) up to a {top}"
        return
    if np.isnan(found.exchange_rate).any():
        yield "a smaller exchange_every"
    if (found.exchange_rate < _LOW_EXCHANGE_RATE).any():
        yield "closer temperatures"
    if blocking > temperature.max(axis=-1).min():
        yield f"a top temperature{above}"
    elif not found.trusted.any(axis=-1).all():
        yield "perhaps a higher top temperature"


def _cures(design: Design, found: Scan, algorithm: str) -> Iterator[str]:
    yield "more sweeps"
    if design.schedule.every > 1:
        yield "a smaller measure_every"
    if algorithm in ("heat_bath", "metropolis") and (design.clean or design.starts_in_ground_state):
        yield 'algorithm="auto"'
    if not design.clean:
        yield from _tempering_cures(design, found)
    elif not design.starts_in_ground_state:
        yield 'start="ground"'


def _warn(design: Design, found: Scan, algorithm: str) -> None:
    samples = tuple(range(len(design.params.model.sample_shape)))
    temperatures = found.temperature[~found.trusted.all(axis=samples)]
    shown = ", ".join(f"{value:.4g}" for value in temperatures[:_TEMPERATURES_SHOWN])
    if (more := len(temperatures) - _TEMPERATURES_SHOWN) > 0:
        shown += f" and {more} more"
    if samples:
        doubtful = ~found.trusted.all(axis=tuple(range(len(samples), found.trusted.ndim)))
        shown += f", in {doubtful.sum()} of {doubtful.size} samples"
    cures = ", or ".join(_cures(design, found, algorithm))
    warn(f"the run is too short to trust at T = {shown}: use {cures}", ShortRunWarning)


def run_scan(
    measure: Callable[[Job, Report], Moments],
    shape: Any,
    temperatures: Any,
    sweeps: Any,
    *,
    progress: bool | None,
    coupling: Any = 1.0,
    field: Any = 0.0,
    backend: str | None = None,
    **options: Any,
) -> Scan:
    """`measure` gives what a job's own method does, from wherever it likes."""
    for name in options.keys() - inspect.signature(Design.checked).parameters:
        cure = ": pass it to Model.lattice" if name == "periodic" else ""
        raise TypeError(f"scan() got an unexpected keyword argument {brief(name)}{cure}")
    design = Design.checked(check_model(shape, coupling, field), temperatures, sweeps, **options)
    backend, probe, done = checked_backend(backend), design.probe(), design.schedule.ends[-1]
    with Progress(progress, done + (probe.schedule.ends[-1] if probe else 0), "sweep") as bar:
        moments = measure(Job.of(design, backend), bar)
        probes = (
            measure(Job.of(probe, backend), lambda sweeps: bar(done + sweeps)) if probe else None
        )
    found = estimate(design, moments, probes)
    if not found.trusted.all():
        _warn(design, found, options["algorithm"])
    return found


def scan(
    shape: Any,
    temperatures: Any,
    sweeps: int,
    *,
    burn_in: int | None = None,
    replicas: int = 1,
    measure_every: int = 1,
    progress: bool | None = None,
    algorithm: str = "auto",
    exchange_every: int = 0,
    **options: Any,
) -> Scan:
    """Measure equilibrium averages at many temperatures at once, with error bars.

    Parameters
    ----------
    shape : Model or tuple of int
        As for `Simulation`.
    temperatures : array_like
    sweeps : int
        The sweeps that are measured.
    burn_in : int, optional
        Further sweeps that come first, and are not. By default a fifth of `sweeps`.
    replicas : int
        Independent lattices at each temperature, which are pooled. Pairs of them give the overlap.
    measure_every : int
        From 1 to `sweeps`.
    progress : bool, optional
        As for `evolve`.
    algorithm : {"auto", "heat_bath", "metropolis", "swendsen_wang"}
        The first is Metropolis, with every fourth sweep one of clusters if the couplings are not
        frustrated, and that helps at any of the temperatures.
    exchange_every : int
        As for `Simulation`: parallel tempering along the last axis of `temperatures`.
    **options
        For `Simulation`. Here `start` is ``"ground"`` by default, unless the model is frustrated.

    Returns
    -------
    Scan

    Warns
    -----
    ShortRunWarning
        If there are too few measurements, they are correlated for too long, they still drift, or
        they depend on the start.
        The result's `trusted` is False at those temperatures.

    Examples
    --------
    >>> found = scan((16, 16), [1.5, 2.5], 20_000, seed=1)
    >>> found.energy.round(1)
    array([-2. , -1.1])
    """
    options |= {"burn_in": burn_in, "replicas": replicas, "measure_every": measure_every}
    options |= {"algorithm": algorithm, "exchange_every": exchange_every}
    return run_scan(Job.measure, shape, temperatures, sweeps, progress=progress, **options)
