"""Calls for a GPU after the first of their kind, which the core handles from lock to state."""

import signal

import numpy as np
import pytest
from random_support import TILE, GeneratorPair, assert_same_bits
from support import EMULATED, LAYOUTS, mirror_on_gpu

import gpukit
from gpukit.random import _router

SHAPE = (3, 700)


@pytest.fixture
def pair(gpu):
    pair = GeneratorPair(1, device="cuda")
    for name in "random-f8", "standard_normal-f8", "uniform", "i8-1000":
        pair.call(name, 1)
    return pair


def test_other_numbers_and_sizes_need_no_more_checks(pair, monkeypatch):
    monkeypatch.delattr(_router.Router, "_draw")
    pair.check("uniform", np.float32(0.1), 7, [2, np.int64(3)])
    pair.check("integers", np.int64(5), size=9)
    pair.check("integers", -(2**63), 2**63, (2, 1))
    out = gpukit.to_device(np.zeros(SHAPE))
    assert pair.check("random", SHAPE, out=out) is out
    assert pair.ours.standard_normal(out=out) is out
    assert_same_bits(out, pair.numpys.standard_normal(SHAPE))
    pair.assert_in_step()


@pytest.mark.parametrize("size", [0, (), (2, 0)])
def test_sizes_at_the_edges(pair, size):
    pair.check("integers", 0, 9, size)
    pair.check("random", size)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_out_in_any_layout(pair, layout):
    out = mirror_on_gpu(LAYOUTS[layout](np.zeros(SHAPE)))
    with gpukit.asynchronous():
        pair.ours.uniform(out=out)
    np.testing.assert_array_equal(gpukit.to_numpy(out), pair.numpys.uniform(size=SHAPE))


def test_numpys_rules_for_out_hold(pair):
    expected = np.zeros(SHAPE, order="F")
    out = pair.ours.random(out=mirror_on_gpu(expected))
    assert_same_bits(out, pair.numpys.random(out=expected))
    for size, bad, error, message in [
        (None, LAYOUTS["strided"](np.zeros(SHAPE)), ValueError, "contiguous"),
        (None, np.zeros(SHAPE, np.float32), TypeError, "out has dtype float32"),
        (5, np.zeros(SHAPE), ValueError, "out has shape"),
        (-1, np.zeros(SHAPE), ValueError, "negative"),
    ]:
        with pytest.raises(error, match=message):
            pair.ours.random(size, out=mirror_on_gpu(bad))
    pair.assert_in_step()


def test_a_state_that_was_assigned_is_heeded(pair):
    state = np.random.PCG64(2).state
    for _ in "odd", "even":
        pair.ours.bit_generator.state = pair.numpys.bit_generator.state = state
        pair.call("standard_normal-f8", 99)
        state["state"]["inc"] -= 1


def draw_with_handler(pair, tunables, handler):
    """The handler runs once, while the core is drawing."""

    def handle_if_locked(number, frame):
        try:
            pair.ours.random(0)
        except RuntimeError as error:
            assert "a signal handler cannot use a generator" in str(error)  # noqa: PT017
            signal.setitimer(signal.ITIMER_REAL, 0)
            handler()

    tunables(random_round_tiles=1, poll_microseconds=0)
    previous = signal.signal(signal.SIGALRM, handle_if_locked)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        pair.ours.standard_normal((100 if EMULATED else 4000) * TILE)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_a_handler_that_raises_leaves_the_state(pair, tunables):
    with pytest.raises(ZeroDivisionError):
        draw_with_handler(pair, tunables, lambda: 1 / 0)
    pair.call("random-f8", 9)


def test_a_draw_fails_if_a_handler_moved_its_stream(pair, tunables):
    moved = np.random.PCG64(2).state

    def move():
        pair.ours.bit_generator.state = moved

    with pytest.raises(RuntimeError, match="drew from the stream"):
        draw_with_handler(pair, tunables, move)
    assert pair.ours.bit_generator.state == moved
