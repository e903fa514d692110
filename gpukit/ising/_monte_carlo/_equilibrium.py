"""Tests of whether a scan reached equilibrium, and ran long enough for its errors to be right.

A chain's own blocks show slow changes, but not what never changed. That takes independent chains,
compared by Gelman and Rubin's analysis of variance, and a look at the model's barriers.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit.ising._model._terms import Floats
from gpukit.ising._monte_carlo._design import Design
from gpukit.ising._monte_carlo._excitations import may_keep_walls, slows_critically

# The variance of a block's mean over that of one measurement is 2 tau / length. Blocks of 10
# autocorrelation times give error bars about 5% too small. A slow mode of small weight needs more.
_MAX_CORRELATION, _MAX_CRITICAL_CORRELATION = 0.2, 0.1
_MAX_PROBE_CORRELATION = 0.4  # There are few probes, so their own scatter is uncertain.
_MAX_DRIFT_SIGMAS = 4.5
_MAX_CHAIN_SIGMAS = 4
_ADJACENT_BLOCKS = 1.2  # How much their correlation may raise the variance between chains.

Flags: TypeAlias = NDArray[np.bool]


class Observable(NamedTuple):
    """One measured quantity. Its means may all be shifted alike."""

    blocks: Floats  # The means, shaped (blocks, chains, ...).
    probes: Floats  # The means of the probes, if any, shaped (probes, ...).
    variance: Floats  # Of one measurement.
    resolution: Floats  # The part of the error that the blocks need not show.


def _scatters_or_drifts(observable: Observable, max_correlation: Floats | float) -> Flags:
    """Whether the blocks vary too much to be independent, or the run's two halves differ."""
    blocks, chains, *rest = observable.blocks.shape
    means = observable.blocks.reshape(blocks * chains, *rest)
    scatter, half = means.var(axis=0), len(means) // 2
    drift = means[:half].mean(axis=0) - means[-half:].mean(axis=0)
    drifts = drift**2 > _MAX_DRIFT_SIGMAS**2 * scatter * 2 / half
    fails: Flags = drifts | (scatter > max_correlation * observable.variance)
    return fails


def _f_quantile(numerator: int, denominator: int, sigmas: float) -> float:
    """Of the F distribution with those degrees of freedom, by Paulson's approximation."""
    a, b = 2 / (9 * numerator), 2 / (9 * denominator)
    square, half_linear, constant = (1 - b) ** 2 - sigmas**2 * b, (1 - a) * (1 - b), (1 - a) ** 2
    discriminant = half_linear**2 - square * (constant - sigmas**2 * a)
    return ((half_linear + math.sqrt(discriminant)) / square) ** 3 if square > 0 else math.inf


def _chains_disagree(observable: Observable) -> Flags | bool:
    """Whether the replicas and probes differ by more than the blocks of one replica do."""
    means, probes, variance, resolution = observable
    means, probes = (each - observable.blocks.mean(axis=(0, 1)) for each in (means, probes))
    blocks, chains = means.shape[:2]
    others, count = chains + len(probes) - 1, blocks * chains
    if others == 0:
        return False
    within = means.var(axis=0, ddof=1).mean(axis=0)
    of_probes = (probes**2).sum(axis=0)
    between = blocks * (means.mean(axis=0) ** 2).sum(axis=0) + of_probes
    between -= probes.sum(axis=0) ** 2 / (count + len(probes))
    ratio = _ADJACENT_BLOCKS * _f_quantile(others, count - chains, _MAX_CHAIN_SIGMAS)
    disagree: Flags = between / others > ratio * within + 2 * count * resolution**2
    disagree |= of_probes > len(probes) * (_MAX_PROBE_CORRELATION * variance + resolution**2)
    return disagree


def fails_tests(design: Design, observables: list[Observable]) -> Flags:
    """For each of some samples, and each temperature."""
    correlation: Floats | float = _MAX_CORRELATION
    if clean := design.clean:
        is_slow = slows_critically(clean, design.temperature)
        correlation = np.where(is_slow, _MAX_CRITICAL_CORRELATION, _MAX_CORRELATION)
    fails = np.zeros(observables[0].variance.shape, bool)
    for observable in observables:
        if len(observable.blocks) < 2:
            return ~np.zeros_like(fails)
        fails |= _scatters_or_drifts(observable, correlation)
        if not clean:
            fails |= _chains_disagree(observable)
    return fails


def spread_along_ladders(untrusted: Flags, temperature: Floats) -> Flags:
    """A temperature gets its states from all the hotter ones, and returns from the next colder."""
    falling = np.broadcast_to(np.argsort(-temperature, axis=-1, kind="stable"), untrusted.shape)
    spread = np.logical_or.accumulate(np.take_along_axis(untrusted, falling, -1), axis=-1)
    spread[..., :-1] = spread[..., 1:]
    return np.take_along_axis(spread, np.argsort(falling, axis=-1), -1)


def blocking_temperatures(design: Design) -> Floats:
    """For each sample, from where on its strongest bond breaks about once in a block.

    It is 0 if nothing is frustrated and clusters flip, since they cross every barrier.
    """
    params, model = design.params, design.params.model
    if params.flips_clusters and model._satisfying_spins(with_fields=True) is not None:
        return np.zeros(design.samples)
    if model._lattice and (strength := model._lattice.bond_strength) is not None:
        strongest = np.full(design.samples, strength)
    else:
        couplings = model._terms.couplings
        strongest = np.maximum(couplings.max(axis=1, initial=0), -couplings.min(axis=1, initial=0))
    blocking: Floats = 2 * strongest / math.log(max(design.schedule.block_sweeps, 2))
    return blocking


def _hottest_in_reach(design: Design, exchange_rate: Floats) -> Floats:
    """The top of each temperature's stretch of the ladder, in which every pair often swaps."""
    swaps_in_block = exchange_rate * design.schedule.block_sweeps / design.params.exchange_every / 2
    is_first = np.ones((design.samples, *design.temperature.shape), bool)
    is_first[..., 1:] = ~(swaps_in_block >= 1)
    temperatures = np.broadcast_to(design.temperature, is_first.shape).ravel()
    tops = np.maximum.reduceat(temperatures, np.flatnonzero(is_first))
    hottest: Floats = tops[is_first.cumsum() - 1].reshape(is_first.shape)
    return hottest


def may_be_trapped(design: Design, exchange_rate: Floats | None) -> Flags:
    """Where a barrier could outlast the run, and so never show. It broadcasts to (samples, ...).

    Tempering sorts trapped states along the ladder, in much the same way in every chain. So no
    comparison of chains finds them.
    """
    if clean := design.clean:
        return may_keep_walls(clean, design.temperature)
    hottest = (
        design.temperature if exchange_rate is None else _hottest_in_reach(design, exchange_rate)
    )
    return hottest < blocking_temperatures(design).reshape(-1, *[1] * design.temperature.ndim)
