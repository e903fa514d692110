"""When `evolve` waits for the GPU, its late check of the spins, and its replays in a graph."""

import numpy as np
import pytest
from majority_support import NEVER, exact_step
from stream_support import Array, Graph, waits_of
from support import assert_same, increase, random_spins

import gpukit
from gpukit.ising import evolve
from gpukit.ising._majority._evolve import _cached_rule

pytestmark = pytest.mark.usefixtures("gpu")

WEIGHTS = np.array([[1, 2, 0], [3, 0, 1], [0, 1, 2]])
SPINS = random_spins((6, 40))
BAD = SPINS.copy()
BAD[4, 37] = BAD[5, 1] = 0
REFUSAL = r"spins must hold only -1 and \+1, but spins\[4, 37\] is 0$"


def evolved(spins, steps):
    for _ in range(steps):
        spins = exact_step(spins, WEIGHTS, 0)
    return spins


@pytest.mark.parametrize("steps", [0, 1, 64])
def test_a_short_run_waits_only_at_its_end(steps):
    spins = Array(SPINS)
    assert waits_of(lambda: evolve(spins, steps)) == (0, 1, 0)
    with gpukit.asynchronous():
        assert waits_of(lambda: evolve(spins, steps, weights=WEIGHTS, out=spins)) == (0, 0, 0)
    assert_same(gpukit.to_numpy(spins), evolved(SPINS, steps))


def test_a_bad_spin_is_raised_at_the_end_of_the_block():
    bad, good = Array(BAD), Array(SPINS)
    with pytest.raises(ValueError, match=REFUSAL), gpukit.asynchronous():  # noqa: PT012
        evolve(bad, 3, out=bad)
        later = evolve(good, 3, weights=WEIGHTS)
    assert_same(gpukit.to_numpy(bad), BAD)
    assert_same(gpukit.to_numpy(later), evolved(SPINS, 3))


def test_a_bad_spin_leaves_a_strided_out_untouched():
    memory = Array(np.full((40, 6), 7, np.int8))
    strides = np.empty((40, 6), np.int8).T.strides
    out = gpukit._core.view_memory(memory, memory.address, (6, 40), strides, False, "int8", 0, 1)
    with pytest.raises(ValueError, match=REFUSAL):
        evolve(Array(BAD), out=out)
    assert (gpukit.to_numpy(memory) == 7).all()
    evolve(Array(SPINS), weights=WEIGHTS, out=out)
    assert_same(gpukit.to_numpy(memory).T, evolved(SPINS, 1))


def test_a_long_run_checks_first_and_is_not_captured():
    bad = Array(BAD)
    with gpukit.asynchronous(), pytest.raises(ValueError, match=REFUSAL):
        evolve(bad, 10**15)
    with Graph() as graph, graph.capture(), pytest.raises(gpukit.BackendError, match="it waits"):
        evolve(bad, 65)


@pytest.mark.parametrize("compile_words", [0, NEVER], ids=["generated", "general"])
def test_a_graph_outlives_its_rule(tunables, compile_words):
    tunables(majority_compile_words=compile_words)
    _cached_rule.cache_clear()
    spins = Array(SPINS)

    def step():
        evolve(spins, 2, weights=WEIGHTS, out=spins)

    with Graph() as graph:
        with graph.capture():
            assert increase("majority_generated_steps", step) == (0 if compile_words else 2)
        _cached_rule.cache_clear()
        graph.replay()
        graph.replay()
        assert_same(gpukit.to_numpy(spins), evolved(SPINS, 4))
        for values, expected in [(BAD, BAD), (-SPINS, evolved(-SPINS, 2))]:
            spins.assign(values)
            graph.replay()
            assert_same(gpukit.to_numpy(spins), expected)


def test_queued_steps_outlive_their_rule(tunables):
    tunables(majority_compile_words=0)
    with gpukit.asynchronous():
        result = evolve(Array(SPINS), 2, weights=WEIGHTS)
        _cached_rule.cache_clear()
    assert_same(gpukit.to_numpy(result), evolved(SPINS, 2))
