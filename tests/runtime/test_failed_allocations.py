"""Each allocation of every function fails in turn. The emulated build has the means."""

import functools
import gc
import itertools

import numpy as np
import pytest
from every_function import (
    BONDS,
    CASES,
    FLAT,
    GRAINS,
    HELD,
    KEYS,
    MEDIUM,
    PRIME,
    SIGNS,
    SOURCE,
    SOURCES,
    SPINS,
    WEIGHTS,
)
from gradient_support import backward, draw_differentiable
from support import EMULATED, assert_same, increase, need_module

import gpukit
from gpukit import _core

pytestmark = [
    pytest.mark.skipif(not EMULATED, reason="needs the emulated build"),
    pytest.mark.usefixtures("gpu"),
]


def live():
    gpukit.release_memory()
    return _core.counter("live_allocations"), _core.counter("gpu_live_bytes")


def with_failure(number, call):
    """The result, or None if the call got as far as that allocation."""
    _core.set_tunable("allocations_to_failure", number)
    try:
        result = call()
    except MemoryError:
        result = None
    finally:
        left = _core.set_tunable("allocations_to_failure", 0)
    assert (result is None) == (left == 0)
    return result


def fail_each(call, check):
    check(call())  # What is cached for good is no leak.
    gc.collect()
    before = live()
    for number in itertools.count(1):
        if with_failure(number, lambda: check(call()) or True):
            break
        assert live() == before, f"allocation {number}"
    assert number > 1
    assert live() == before


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize("inputs", ["reversed", "on the GPU"])
def test_every_function(case, backend, inputs, tunables):
    tunables(majority_simplify_words=0)  # Or a later call might cache the simplified rule.
    arrays = [
        np.flip(np.flip(array).copy()) if inputs == "reversed" else gpukit.to_device(array)
        for array in case.arrays
    ]
    fail_each(lambda: case.run(backend, arrays), case.check)


def test_a_poisson_trial_that_gives_way_to_aggregation():
    """The emulator would take too long, and the code that cleans up is the same."""
    k = np.where(np.random.default_rng(0).random((24, 24)) < 0.5, 100.0, 1)
    set_up = functools.partial(gpukit.poisson.Solver, k.shape, coefficient=k, backend="cpu")
    assert increase("poisson_trials", set_up) == increase("poisson_aggregations", set_up) == 1
    fail_each(set_up, lambda solver: None)


@pytest.mark.filterwarnings("ignore:the source does not balance")
def test_the_backward_pass_of_a_poisson_solve(backend):
    arguments = draw_differentiable(0, shape=(3, 4)) | {"backend": backend}
    u = gpukit.poisson.solve(**arguments).u
    u = gpukit.to_device(u) if backend == "cuda" else u
    expected = backward(arguments, u, u)

    def check(gradients):
        for got, wanted in zip(gradients, expected, strict=True):
            assert_same(got, wanted)

    fail_each(lambda: backward(arguments, u, u), check)


@pytest.mark.parametrize(
    "call",
    [
        lambda kit, keys, values, on: kit.aggregate(keys, values, "var", num_groups=50, **on),
        lambda kit, keys, values, on: kit.histogram(values, 3, weights=values, **on).hist,
        lambda kit, keys, values, on: kit.histogramdd([keys, values], 2, **on).hist,
    ],
    ids=["aggregate", "histogram", "histogramdd"],
)
def test_the_tasks_of_dask(backend, call):
    """Only they ask the core for partial sums, and have it round those."""
    lazy = [need_module("dask.array").from_array(array[:40], 20) for array in (KEYS, WEIGHTS)]
    graph = call(gpukit.distributed, *lazy, {"backend": backend})
    expected = call(gpukit.counting, KEYS[:40], WEIGHTS[:40], {"backend": "cpu"})
    fail_each(lambda: graph.compute(scheduler="sync"), lambda got: assert_same(got, expected))


def test_the_sampler_for_dimod(backend):
    bqm = need_module("dimod").BQM({"a": 1.0}, {("a", "b"): -2.0}, 0.0, "SPIN")
    options = {"num_reads": 2, "num_sweeps": 9, "seed": 1, "backend": backend}
    fail_each(
        lambda: gpukit.ising.Sampler().sample(bqm, **options),
        lambda found: assert_same(found.record.energy, bqm.energies(found)),
    )


def test_transfers_and_exports():
    def there_and_back():
        array, pinned = gpukit.to_device(SOURCE.T), gpukit.pinned_empty(SOURCE.T.shape, float)
        array.__dlpack__()
        return gpukit.to_numpy(array, out=pinned)

    fail_each(there_and_back, lambda got: assert_same(got, SOURCE.T))


def test_a_new_rule(backend):
    thresholds = itertools.count(100)

    def with_new_rule():
        gpukit.ising._majority._evolve._cached_rule.cache_clear()
        try:
            return gpukit.ising.evolve(SPINS, threshold=next(thresholds), backend=backend)
        finally:
            gpukit.ising._majority._evolve._cached_rule.cache_clear()

    fail_each(with_new_rule, lambda got: assert_same(got, SPINS))


def tempering(coupling, on):
    options = {"coupling": coupling, "exchange_every": 2, "seed": 1}
    return gpukit.ising.Simulation(coupling.shape[-2:], [2.0, 3.0], **options, **on)


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda on: gpukit.random.default_rng(1, **on), lambda rng: rng.normal(size=9999)),
        (lambda on: gpukit.random.default_rng(1, **on), lambda rng: rng.normal(SOURCE)),
        (lambda on: gpukit.random.default_rng(1, **on), lambda rng: rng.permutation(SOURCE)),
        (lambda on: gpukit.random.CounterGenerator(1, **on), lambda rng: rng.poisson(SOURCE)),
        (lambda on: gpukit.modular.factor(FLAT.T, PRIME, **on), lambda lu: lu.solve(FLAT[0])),
        (lambda on: gpukit.random.Xorwow(1, 7, **on), lambda table: table.raw(5)),
        (
            lambda on: gpukit.ising.Simulation((6, 38), 2.0, start=SPINS[0], seed=1, **on),
            lambda simulation: simulation.run(3).energy,
        ),
        (functools.partial(tempering, BONDS), lambda simulation: simulation.run(3).energy),
        (functools.partial(tempering, SIGNS), lambda simulation: simulation.run(3).energy),
        (
            lambda on: gpukit.poisson.Solver(HELD.shape, coefficient=MEDIUM, fixed=HELD, **on),
            lambda solver: solver.solve(np.stack([SOURCE, MEDIUM])).u,
        ),
        (
            lambda on: gpukit.poisson.Solver(GRAINS.shape, coefficient=GRAINS, **on),
            lambda solver: solver.solve(np.moveaxis(SOURCES, 2, 0), rtol=1e-3).u,
        ),
    ],
    ids=[
        "Generator",
        "array parameters",
        "permutation",
        "CounterGenerator",
        "Factors",
        "Xorwow",
        "Simulation",
        "general engine",
        "signs",
        "Solver",
        "aggregation Solver",
    ],
)
def test_an_object_goes_on_as_if_the_call_had_not_been_made(backend, make, use):
    spared = make({"backend": backend})
    expected = [use(spared), use(spared)]
    for number in itertools.count(1):
        subject, has_failed = make({"backend": backend}), False
        for wanted in expected:
            got = with_failure(number, functools.partial(use, subject))
            has_failed |= got is None
            assert_same(use(subject) if got is None else got, wanted)
        if not has_failed:
            break
    assert number > 1
