"""A GPU's single pass: its ends, its look-back, its speculations, and how often it waits."""

import numpy as np
import pytest
from random_support import (
    CALLS,
    TILE,
    ZIGGURATS,
    GeneratorPair,
    Ziggurat,
    assert_same_bits,
    state_with_words,
)
from stream_support import LIBRARY, Array, Graph, waits_of
from support import EMULATED, increase

import gpukit
from gpukit.random import Xorwow

pytestmark = pytest.mark.usefixtures("gpu")

RUN = 16  # A thread's draws.
ZIGGURAT_WARP = 31 * RUN
ZIGGURAT_BLOCK = 8 * ZIGGURAT_WARP
NEVER_REJECT = ["random-f8", "random-f4", "uniform", "bool", "u1-full-range", "i8-full-range"]
REJECT = [*ZIGGURATS, "i1", "u2", "i4", "i8-1000", "i8-half-rejected", "u8"]


def pair_with_half_a_word():
    pair = GeneratorPair(4, device="cuda")
    pair.check("random", None, np.float32)
    return pair


# ---- Values and states ----


@pytest.mark.parametrize("name", NEVER_REJECT + REJECT)
def test_a_pass_may_end_anywhere(name):
    pair = pair_with_half_a_word()
    pair.call(name, 1)  # The self-check writes tiles.
    sizes = [*range(1, 10), 15, 16, 17, 33, 63, 65, 495, 513, TILE + 1, ZIGGURAT_BLOCK, 4096, 4097]
    assert increase("random_tiles_written", lambda: [pair.call(name, n) for n in sizes]) == 0


@pytest.mark.parametrize("name", ["standard_exponential-f4", "i1"])
def test_blocks_look_back_over_groups(name):
    pair = GeneratorPair(5, device="cuda")
    assert increase("random_single_passes", lambda: pair.call(name, 270 * 4096)) == 1


def test_a_pass_allocates_its_look_back_if_the_kept_ones_are_in_use(tunables):
    pair = GeneratorPair(5, device="cuda")
    pair.call("normal", 9)
    assert increase("scratch_bytes_used", lambda: pair.call("normal", 9 * TILE)) == 0
    tunables(random_kept_look_backs=0)
    assert increase("scratch_bytes_used", lambda: pair.call("normal", 9 * TILE)) > 0


@pytest.mark.parametrize("name", NEVER_REJECT)
def test_a_warp_may_flush_many_times(tunables, name):
    tunables(random_transform_warps=1)
    pair_with_half_a_word().call(name, 70_001)


@pytest.mark.parametrize("name", ZIGGURATS)
def test_slow_attempts_at_the_ends_of_runs_warps_blocks_and_passes(tunables, name):
    ziggurat = Ziggurat(name)
    for draw, uniform in ziggurat.slow_attempts():
        for end in RUN, ZIGGURAT_WARP, ZIGGURAT_BLOCK:
            state = ziggurat.state(draw, uniform, end - 1)
            GeneratorPair(state=state, device="cuda").call(name, end + 99)
        for size in 1, 2:
            GeneratorPair(state=ziggurat.state(draw, uniform, 0), device="cuda").call(name, size)
    tunables(random_round_tiles=1)  # A pass is then one block.
    for draw, uniform in ziggurat.slow_attempts():
        state = ziggurat.state(draw, uniform, ZIGGURAT_BLOCK - 1)
        GeneratorPair(state=state, device="cuda").call(name, 3 * TILE)


@pytest.mark.parametrize("boundary", [ZIGGURAT_WARP, ZIGGURAT_BLOCK])
@pytest.mark.parametrize("runs_before", [0, 1, 2])
def test_an_attempt_that_is_longer_than_a_run(boundary, runs_before):
    """If it spans a warp's last run, the next warp's halo guesses the wrong carry."""
    end = boundary - runs_before * RUN  # Of the run whose last draw starts the attempt.
    # A tail that rejects eight pairs of draws: one by choice, and seven by a search for `high`.
    state = state_with_words(0xFFFFFE00 << 32, 0xFFFFFFFF, end // 2 - 1, high=356_736_188)
    pair = GeneratorPair(state=state, device="cuda")
    abandoned = increase("random_passes_abandoned", lambda: pair.call("standard_normal-f4", 5000))
    assert (abandoned > 0) == (runs_before == 1)


@pytest.mark.parametrize("name", ZIGGURATS)
@pytest.mark.parametrize("limit", [("speculations", 0), ("slow_draws", 40), ("attempt_draws", 1)])
def test_a_pass_that_exceeds_a_limit_is_abandoned(tunables, name, limit):
    tunables(**{f"random_max_{limit[0]}": limit[1]})
    pair = GeneratorPair(2, device="cuda")
    assert increase("random_passes_abandoned", lambda: pair.call(name, 30 * TILE)) > 0
    pair.call("i1", 9 * TILE)  # The look-back must be zeros again.


def test_the_host_patches_tails_that_it_rounds_otherwise():
    pair = GeneratorPair(3, device="cuda")
    name = "standard_exponential-f4"  # The kernel's logarithm is in double, and the host's not.
    if increase("random_values_patched", lambda: pair.call(name, 400 * TILE)) == 0:
        pytest.skip("this maths library rounds log1pf correctly")


# ---- Waits and capture ----


def draw_into(name, out):
    method, arguments = CALLS[name]
    rng = pair_with_half_a_word().ours
    return lambda: getattr(rng, method)(**arguments, out=out)


def array_for(name, size=3001):
    return Array(np.zeros_like(gpukit.to_numpy(GeneratorPair().call(name, size))))


@pytest.mark.parametrize("name", NEVER_REJECT)
def test_with_no_rejection_a_draw_is_one_launch_and_never_waits(name):
    draw = draw_into(name, array_for(name))
    assert waits_of(draw) == (0, 1, 0)
    with gpukit.asynchronous():
        assert waits_of(draw) == (0, 0, 0)
    if EMULATED:
        assert increase("emulator_operations", draw) == 1


@pytest.mark.parametrize("name", REJECT)
def test_with_rejection_a_draw_waits_once_for_its_report(name):
    draw = draw_into(name, array_for(name))
    assert waits_of(draw) == (1, 1, 0)
    with gpukit.asynchronous():
        assert waits_of(draw) == (1, 0, 0)


def test_draws_in_a_block_keep_the_stream():
    pair, drawn = pair_with_half_a_word(), []
    with gpukit.asynchronous():
        for method, arguments in 2 * list(CALLS.values()):
            ours, numpys = (getattr(rng, method) for rng in (pair.ours, pair.numpys))
            drawn.append((ours(**arguments, size=999), numpys(**arguments, size=999)))
            pair.assert_in_step()
        assert waits_of(lambda: pair.ours.random(9)) == (0, 0, 0)
    for got, expected in drawn:
        assert_same_bits(got, expected)


@pytest.mark.parametrize("name", ["random-f8", "uniform", "normal", "i8-1000", "inversion-f8"])
def test_a_draw_is_refused_under_capture(name):
    (method, arguments), out, pair = CALLS[name], array_for(name), GeneratorPair()
    refusal = pytest.raises(gpukit.BackendError, match="replays would repeat")
    with Graph() as graph, graph.capture(), refusal:
        getattr(pair.ours, method)(**arguments, out=out)
    pair.assert_in_step()


def test_a_draw_of_a_new_array_is_refused_under_capture(monkeypatch):
    monkeypatch.setattr(gpukit._dispatch, "capturing_stream", LIBRARY.current_stream)
    pair, table = GeneratorPair(device="cuda"), Xorwow(1, 3, device="cuda")
    with Graph() as graph, graph.capture():
        for draw in pair.ours.random, table.raw, table.uniform:
            with pytest.raises(gpukit.BackendError, match="replays would repeat"):
                draw(9)
        with pytest.raises(gpukit.BackendError, match="cannot be captured"):
            pair.ours.normal([1, 2])
    pair.assert_in_step()
    assert_same_bits(table.raw(9), gpukit.reference.random.Xorwow(1, 3).raw(9))


def test_a_seeded_table_never_waits():
    table = Xorwow(1, 3, device="cuda")
    with gpukit.asynchronous():
        parts = [table.raw(500)]
        assert waits_of(lambda: parts.append(table.raw(500))) == (0, 0, 0)
    got = np.concatenate([gpukit.to_numpy(part) for part in parts])
    assert_same_bits(got, gpukit.reference.random.Xorwow(1, 3).raw(1000))
