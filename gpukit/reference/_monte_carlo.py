"""The references of Monte Carlo: `gpukit.ising.Model`, `Simulation`, `scan` and `anneal`."""

import dataclasses
import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit import ising
from gpukit._arguments import whole_number
from gpukit.ising._model._packing import InitialState, unpack
from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo import _schedule
from gpukit.ising._monte_carlo._anneal import check_counts, lowest_first
from gpukit.ising._monte_carlo._design import Design
from gpukit.ising._monte_carlo._estimates import Moments, estimate
from gpukit.ising._monte_carlo._parameters import (
    Parameters,
    check_model,
    check_seed,
    check_temperature,
)
from gpukit.ising._monte_carlo._results import Annealed, Scan, Series
from gpukit.reference._ising_graph import GraphEngine, satisfying_spins
from gpukit.reference._ising_multispin import MultiSpinEngine
from gpukit.reference._ising_trials import FOR_EXCHANGES, boltzmann_factor, draw, trial_succeeds


class Model(ising.Model):
    """The reference of `gpukit.ising.Model`."""

    def energy(self, spins: Any, *, backend: str | None = None) -> Any:
        """The reference of `gpukit.ising.Model.energy`, which adds its terms in the same order."""
        given, terms = self._spins_by_sample(np.asarray(spins)), self._terms
        batch = given.shape[: given.ndim - len(self.shape)]
        by_sample = given.reshape(
            terms.samples, math.prod(batch[len(self.sample_shape) :]), terms.sites
        )
        products = (
            terms.couplings[:, None] * by_sample[..., terms.ends].prod(axis=-1),
            terms.fields[:, None] * by_sample,
        )
        parts, total = min(-(-terms.sites // 16), 16384), np.zeros(by_sample.shape[:2])
        for part in range(parts):
            shares = [
                each[..., each.shape[-1] * part // parts : each.shape[-1] * (part + 1) // parts]
                for each in products
            ]
            total += np.concatenate(shares, axis=-1).cumsum(axis=-1)[..., -1]
        return (terms.constant - total).reshape(batch)[()]

    def _satisfying_spins(self, with_fields: bool) -> NDArray[np.int8] | None:
        return satisfying_spins(self._terms, with_fields)


def _model_of(shape: Any, coupling: Any = 1.0, field: Any = 0.0) -> Model:
    return Model._of(check_model(shape, coupling, field)._definition)


def _check_seed_is_given(seed: Any) -> None:
    if seed is None:
        raise ValueError(
            "seed must be given, or a function and its reference draw different numbers"
        )


class _Chain:
    """Spins shaped (lattices, sites), and their sweeps."""

    def __init__(self, params: Parameters, initial: InitialState) -> None:
        self.sweeps, self.swaps = 0, np.zeros(math.prod(params.batch_shape))
        self.set_parameters(params)
        if isinstance(initial, np.ndarray):
            spins = unpack(initial, params.model.shape[-1])
        else:
            spins = np.where(self.engine.start(initial), -1, 1).astype(np.int8)
        self.spins = spins.reshape(len(self.swaps), math.prod(params.model.shape))

    def set_parameters(self, params: Parameters) -> None:
        self.params, model, each = params, params.model, params.temperature.size
        self.temperatures = np.broadcast_to(params.temperature, params.batch_shape).ravel()
        lattice = model._lattice
        self.engine: MultiSpinEngine | GraphEngine
        if (
            lattice
            and lattice.bond_strength is not None
            and (model._clean or not params.flips_clusters)
        ):
            self.engine = MultiSpinEngine(lattice, each, params.seed)
        else:
            self.engine = GraphEngine(model._terms, each, params.seed)

    def sweep(self) -> None:
        params = self.params
        self.sweeps += 1
        if params.algorithm == "swendsen_wang" or (
            params.cluster_every and self.sweeps % params.cluster_every == 0
        ):
            self.engine.flip_clusters(self.spins, self.temperatures, self.sweeps)
        else:
            self.engine.flip_spins(self.spins, self.temperatures, self.sweeps, params.algorithm)
        if params.exchange_every and self.sweeps % params.exchange_every == 0:
            self._exchange(parity=(self.sweeps // params.exchange_every - 1) % 2)

    @np.errstate(all="ignore")
    def _exchange(self, parity: int) -> None:
        lattices = np.arange(len(self.spins)).reshape(self.params.batch_shape)
        low, energy = lattices[..., parity:-1:2].ravel(), self.engine.energy(self.spins)
        coldness = 1 / self.temperatures[low] - 1 / self.temperatures[low + 1]
        cost = coldness * ((energy[low + 1] - energy[low]) * self.spins.shape[1])
        words = draw(self.params.seed, low.astype(np.uint64), self.sweeps, FOR_EXCHANGES, 0)
        low = low[trial_succeeds(words[1] << 32 | words[0], np.where(cost > 0, np.exp(-cost), 1))]
        self.spins[low], self.spins[low + 1] = self.spins[low + 1], self.spins[low]
        self.swaps[low] += 1


class Simulation:
    """The reference of `gpukit.ising.Simulation`, without checkpoints."""

    def __init__(
        self,
        shape: Any,
        temperature: ArrayLike,
        *,
        coupling: Any = 1.0,
        field: Any = 0.0,
        algorithm: str = "heat_bath",
        exchange_every: int = 0,
        start: Any = "random",
        seed: int | None = None,
    ) -> None:
        model = _model_of(shape, coupling, field)
        self._params = params = Parameters.checked(
            model, temperature, algorithm, seed, exchange_every
        )
        self.temperature: ArrayLike = params.temperature
        fields = model._lattice.field if model._lattice else model._terms.fields[0]
        self.field: Any = fields.copy() if fields.ndim else float(fields)
        self.seed, self.sweeps = params.seed, 0
        self.spins = _Chain(params, params.initial_state(start)).spins.reshape(params.spins_shape)

    def _present_parameters(self) -> Parameters:
        temperature = np.broadcast_to(
            check_temperature("temperature", self.temperature), self._params.temperature.shape
        )
        return dataclasses.replace(
            self._params, model=self._params.model._with_field(self.field), temperature=temperature
        )

    def __getstate__(self) -> dict[str, Any]:
        """The arguments that would start here, and the sweeps."""
        params = self._present_parameters()
        names = ("temperature", "algorithm", "exchange_every", "seed")
        return {name: getattr(params, name) for name in names} | {
            "shape": params.model,
            "start": self.spins,
            "sweeps": self.sweeps,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Simulation.__init__(self, **{name: state[name] for name in state.keys() - {"sweeps"}})
        self.sweeps = state["sweeps"]

    def run(self, sweeps: int, *, measure_every: int = 1) -> Series:
        """The reference of `gpukit.ising.Simulation.run`."""
        params, every, measured = (
            self._present_parameters(),
            whole_number("measure_every", measure_every),
            {},
        )
        chain, model = _Chain(params, params.packed("spins", self.spins)), params.model
        chain.sweeps, sites = self.sweeps, chain.spins.shape[1]
        constant = 0 if model._lattice else model._terms.constant / sites
        for _ in range(whole_number("sweeps", sweeps)):
            chain.sweep()
            if every and chain.sweeps % every == 0:
                measured[chain.sweeps] = (
                    chain.engine.energy(chain.spins) + constant,
                    chain.spins.sum(1) / sites,
                )
        self.spins, self.sweeps = chain.spins.reshape(params.spins_shape), chain.sweeps
        both = np.array(list(measured.values())).reshape(len(measured), 2, *params.batch_shape)
        return Series(
            sweep=np.array(list(measured), np.int64), energy=both[:, 0], magnetization=both[:, 1]
        )


# ---- scan ----


def _thermal_terms(chain: _Chain, firsts: dict[str, Floats]) -> dict[str, Any]:
    """What one measurement adds to a block's moments. It sets `firsts`, if they are not set."""
    m = chain.spins.mean(1)
    terms: dict[str, Any] = {"count": 1, "m_fourth": m**4}
    for name, values in (("energy", chain.engine.energy(chain.spins)), ("abs_m", abs(m))):
        shifted = values - firsts.setdefault(f"first_{name}", values)
        terms |= {name: shifted, f"{name}_squared": shifted**2}
    return terms


def _reversal_excess(chain: _Chain) -> Floats:
    total = chain.engine.field_sum(chain.spins)
    weight = boltzmann_factor(total, chain.temperatures)
    excess: Floats = 2 * abs(total) / chain.spins.shape[1] * ((total < 0) - weight / (1 + weight))
    return excess


def _order_terms(chain: _Chain) -> dict[str, Any]:
    """Only the first replica of a pair has an overlap that is used."""
    lattice, ladder = chain.params.model._lattice, chain.params.temperature.shape[-1]
    staggered = abs(
        np.where(lattice.parities() if lattice else 0, -chain.spins, chain.spins).mean(1)
    )
    q = (chain.spins * np.roll(chain.spins, -ladder, axis=0)).mean(1)
    return {
        "order_count": 1,
        "reversal_excess": _reversal_excess(chain),
        "staggered": staggered,
        "staggered_squared": staggered**2,
        "q_squared": q**2,
        "q_fourth": q**4,
    }


def _measure(design: Design) -> Moments:
    chain, (burn_in, every, ends), blocks = (
        _Chain(design.params, design.initial),
        design.schedule,
        [],
    )
    while chain.sweeps < burn_in:
        chain.sweep()
    for end in ends:
        sums: dict[str, Any] = defaultdict(float, order_count=0, reversal_excess=0)
        sums["exchanges"] = -chain.swaps
        firsts: dict[str, Floats] = {}
        while chain.sweeps < end:
            chain.sweep()
            terms = _thermal_terms(chain, firsts) if chain.sweeps % every == 0 else {}
            if design.order_every and chain.sweeps % design.order_every == 0:
                terms |= _order_terms(chain)
            for name, term in terms.items():
                sums[name] = sums[name] + term
        sums["exchanges"] += chain.swaps
        blocks.append(sums | firsts)
    moments = np.zeros((len(ends), len(chain.spins)), [(name, np.float64) for name in blocks[0]])
    for row, block in zip(moments, blocks, strict=True):
        for name, values in block.items():
            row[name] = values
    return moments


def scan(
    shape: Any,
    temperatures: ArrayLike,
    sweeps: int,
    *,
    burn_in: int | None = None,
    replicas: int = 1,
    measure_every: int = 1,
    algorithm: str = "auto",
    exchange_every: int = 0,
    **options: Any,
) -> Scan:
    """The reference of `gpukit.ising.scan`. It does not warn, and needs a seed."""
    _check_seed_is_given(options.get("seed"))
    model = _model_of(shape, options.pop("coupling", 1.0), options.pop("field", 0.0))
    options |= {"burn_in": burn_in, "replicas": replicas, "measure_every": measure_every}
    design = Design.checked(
        model, temperatures, sweeps, algorithm=algorithm, exchange_every=exchange_every, **options
    )
    probe = design.probe()
    return estimate(design, _measure(design), _measure(probe) if probe else None)


def _scan_tolerance(shape: Any, temperatures: ArrayLike, *_: Any, **options: Any) -> Any:
    """Sums in another order differ by rounding, which the responses magnify."""
    model = _model_of(shape, options.get("coupling", 1.0), options.get("field", 0.0))
    temperature = check_temperature("temperatures", temperatures)
    coldness = 1 / np.clip(temperature[temperature > 0].min(initial=1), 1e-30, 1)
    return 1e-12 * math.prod(model.shape) * ((1 + 2 * model._strength) * coldness) ** 2


# ---- anneal ----


def _best_states(model: Model, temperatures: Floats, reads: int, seed: int) -> NDArray[np.int8]:
    engine = GraphEngine(model._terms, reads, seed)
    spins = np.where(engine.start(None), -1, 1).astype(np.int8)
    best, least = spins.copy(), engine.whole_energy(spins)
    for sweep, temperature in enumerate(temperatures, 1):
        engine.flip_spins(spins, np.full(len(spins), temperature), sweep, "metropolis")
        energy = engine.whole_energy(spins)
        best[energy < least], least = spins[energy < least], np.minimum(energy, least)
    return best.reshape(model._terms.samples, reads, model._terms.sites)


def anneal(
    model: ising.Model,
    sweeps: int = 1000,
    *,
    reads: int = 128,
    temperatures: Any = None,
    seed: int | None = None,
) -> Annealed:
    """The reference of `gpukit.ising.anneal`. It needs a seed."""
    _check_seed_is_given(seed)
    sweeps, reads = check_counts(model, sweeps, reads)
    plain = _model_of(model)
    if temperatures is None:
        pilot = _schedule.pilot_temperatures(plain._strength)
        minima = _best_states(plain, pilot, _schedule.PILOT_READS, _schedule.PILOT_SEED)
        schedule = _schedule.default_temperatures(
            _schedule.flip_costs(plain._terms, minima), sweeps
        )
    else:
        schedule = _schedule.given_temperatures(temperatures, sweeps)
    spins = _best_states(plain, schedule, reads, check_seed(seed))
    energy = plain.energy(spins.reshape(*plain.sample_shape, reads, *plain.shape))
    return lowest_first(plain, spins, energy.reshape(len(spins), reads))
