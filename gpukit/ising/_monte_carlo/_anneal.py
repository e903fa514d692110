"""`anneal`: low-energy states by simulated annealing."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arguments import whole_number
from gpukit._arrays import check_room
from gpukit._dispatch import Call, checked_backend
from gpukit._messages import brief
from gpukit._places import Dispatch, kept_at_work, on_host
from gpukit._progress import Progress
from gpukit.ising._model._model import Model
from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo import _schedule
from gpukit.ising._monte_carlo._cost import anneal_cost
from gpukit.ising._monte_carlo._parameters import MAX_SWEEPS, check_seed, check_spin_count
from gpukit.ising._monte_carlo._results import Annealed

# What each model's quench found.
_flip_costs: WeakKeyDictionary[Model, _schedule.FlipCosts | None] = WeakKeyDictionary()


def check_counts(model: Any, sweeps: Any, reads: Any) -> tuple[int, int]:
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a Model, not {brief(model)}: use Model(couplings), Model.lattice or "
            "Model.from_qubo"
        )
    sweeps, reads = whole_number("sweeps", sweeps, 1, MAX_SWEEPS), whole_number("reads", reads, 1)
    shape = (*model.sample_shape, reads, *model.shape)
    check_spin_count(shape)
    check_room(2 * math.prod(shape) + 32 * math.prod(shape[: -len(model.shape)]) + 32 * sweeps, 1)
    return sweeps, reads


def lowest_first(model: Model, spins: NDArray[np.int8], energy: Floats) -> Annealed:
    """From arrays that begin with an axis for all samples, and one for the reads."""
    order = np.argsort(energy, axis=1, kind="stable")
    samples, batch = np.arange(len(order))[:, None], (*model.sample_shape, order.shape[1])
    return Annealed(
        spins=spins[samples, order].reshape(*batch, *model.shape),
        energy=energy[samples, order].reshape(batch),
    )


def _run(
    model: Model,
    temperatures: Floats,
    reads: int,
    seed: int,
    backend: str | None,
    progress: Callable[[int], None] | None = None,
) -> tuple[NDArray[np.int8], Floats]:
    graph = model._graph
    samples, sites = graph.fields.shape
    batch: _core.monte_carlo.Batch = {
        "lattices": samples * reads,
        "first_lattice": 0,
        "sample_lattices": reads,
        "seed": seed,
        "algorithm": "metropolis",
    }

    def run(dispatch: Dispatch) -> tuple[NDArray[np.int8], Floats]:
        there = kept_at_work(dispatch)
        system = graph.system(there, batch)
        reporting = there | {"progress": dispatch["progress"]}
        state = _core.ising_graph.anneal(reporting, system, temperatures)
        spins = _core.ising_graph.read(there, system, state)
        energy = model._energies(there, spins, samples * reads)
        return on_host(spins).reshape(samples, reads, sites), energy.reshape(samples, reads)

    cost = partial(anneal_cost, graph, reads, len(temperatures))
    return Call().run(run, (), backend, cost, progress, steady=True)


def _default_temperatures(model: Model, sweeps: int, backend: str | None) -> Floats:
    if model not in _flip_costs:
        pilot = _schedule.pilot_temperatures(model._strength)
        spins, _ = _run(model, pilot, _schedule.PILOT_READS, _schedule.PILOT_SEED, backend)
        _flip_costs[model] = _schedule.flip_costs(model._terms, spins)
    return _schedule.default_temperatures(_flip_costs[model], sweeps)


def anneal(
    model: Model,
    sweeps: int = 1000,
    *,
    reads: int = 128,
    temperatures: Any = None,
    seed: int | None = None,
    progress: bool | None = None,
    backend: str | None = None,
) -> Annealed:
    """Look for a model's ground state, by many independent runs of simulated annealing.

    Parameters
    ----------
    model : Model
    sweeps : int
        Of Metropolis, in each read. Larger and harder models need more.
    reads : int
        The runs, for each sample. On a GPU, a thousand of a small model take no longer than one.
    temperatures : array_like, optional
        A ``(hot, cold)`` pair, between which they fall geometrically, or linearly to a cold of 0;
        or one for each sweep. By default they come from the model's own scales.
    seed : int, optional
        From 0 to 2**64 - 1. It fixes the result on every back end. By default a fresh one.
    progress : bool, optional
        As for `evolve`.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        By default whichever is expected to be faster.

    Returns
    -------
    Annealed

    Examples
    --------
    The largest cut of a ring of five nodes has four of its edges:

    >>> import numpy as np
    >>> weights = np.roll(np.eye(5), 1, axis=1)
    >>> found = anneal(Model(-(weights + weights.T)), seed=1)
    >>> float(weights.sum() - found.energy[0]) / 2
    4.0
    """
    sweeps, reads = check_counts(model, sweeps, reads)
    seed, backend = check_seed(seed), checked_backend(backend)
    given = None if temperatures is None else _schedule.given_temperatures(temperatures, sweeps)
    with Progress(progress, sweeps, "sweep") as bar:
        if 0 in model.sample_shape:
            return lowest_first(model, np.empty((0, reads), np.int8), np.empty((0, reads)))
        schedule = _default_temperatures(model, sweeps, backend) if given is None else given
        return lowest_first(model, *_run(model, schedule, reads, seed, backend, bar))
