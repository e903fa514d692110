"""The ziggurat's wedges, tails, tile carries and host fallback, from streams with chosen words."""

import ctypes
import ctypes.util
import math

import numpy as np
import pytest
from random_support import TILE, ZIGGURATS, GeneratorPair, Ziggurat
from support import increase

LAYERS = 256


@pytest.mark.parametrize("name", ZIGGURATS)
def test_every_table_entry(name):
    ziggurat = Ziggurat(name)
    pair = GeneratorPair(backend="cpu")
    for layer in range(LAYERS):
        limit = int(ziggurat.limits[layer])
        middle = (limit + ziggurat.magnitude_count) // 2
        x = ziggurat.candidate(layer, middle)
        density = math.exp(-0.5 * x * x if ziggurat.is_normal else -x)
        tie = ziggurat.first_uniform_above(layer, density) if layer else 1
        for magnitude, uniform in (
            (max(limit - 1, 0), 0),
            (limit, 0),
            (middle, tie - 1),
            (middle, tie),
        ):
            state = ziggurat.state(ziggurat.draw(layer, magnitude), uniform, 0)
            pair.ours.bit_generator.state = pair.numpys.bit_generator.state = state
            pair.call(name, 2)


@pytest.mark.parametrize("name", ZIGGURATS)
def test_slow_attempts_across_subtile_and_tile_boundaries(random_backend, name):
    ziggurat = Ziggurat(name)
    for draw, uniform in ziggurat.slow_attempts():
        for position in 0, 63, TILE - 2, TILE - 1, TILE, 2 * TILE - 1:
            state = ziggurat.state(draw, uniform, position)
            GeneratorPair(state=state, backend=random_backend).call(name, 2 * TILE + 99)


@pytest.mark.parametrize("single_pass_draws", [0, 10**6])
def test_the_host_fallback_invalidates_a_wrong_speculation(backend, tunables, single_pass_draws):
    """Kernels round exp correctly, and the host's expf now and then does not."""
    tunables(random_single_pass_draws=single_pass_draws)
    expf = ctypes.CDLL(ctypes.util.find_library("m")).expf
    expf.argtypes, expf.restype = [ctypes.c_float], ctypes.c_float
    name = "standard_exponential-f4"
    ziggurat, layer = Ziggurat(name), 100
    for magnitude in range(int(ziggurat.limits[layer]) + 1000, ziggurat.magnitude_count - 1000):
        x = ziggurat.candidate(layer, magnitude)
        lower, upper = sorted([expf(-x), float(np.float32(math.exp(-x)))])
        if lower != upper:
            break
    else:
        pytest.skip("this maths library rounds expf correctly")
    uniform = ziggurat.first_uniform_above(layer, lower)
    for position in 10, 3 * TILE + 10:
        state = ziggurat.state(ziggurat.draw(layer, magnitude), uniform, position)
        pair = GeneratorPair(state=state, backend=backend)
        assert increase("random_rounds_invalidated", lambda p=pair: p.call(name, 6 * TILE)) == 1


@pytest.mark.parametrize("name", ZIGGURATS)
def test_a_wrong_tile_carry_invalidates_the_tile(backend, tunables, name):
    tunables(random_single_pass_draws=0, random_look_back=0, cpu_task_bytes=1)
    ziggurat = Ziggurat(name)
    state = ziggurat.state(ziggurat.draw(5, ziggurat.magnitude_count - 1), 0, 2 * TILE - 1)
    pair = GeneratorPair(state=state, backend=backend)
    assert increase("random_rounds_invalidated", lambda: pair.call(name, 5 * TILE)) > 0


@pytest.mark.parametrize("name", ZIGGURATS)
def test_host_fallbacks_beyond_the_capacity(backend, tunables, name):
    tunables(random_single_pass_draws=0, random_tile_fallbacks=0)
    pair = GeneratorPair(2, backend=backend)
    assert increase("random_rounds_invalidated", lambda: pair.call(name, 12 * TILE)) > 0


@pytest.mark.parametrize("name", [*ZIGGURATS, "normal", "exponential"])
def test_many_host_fallbacks_in_one_round(backend, tunables, name):
    tunables(random_single_pass_draws=0, random_task_fallbacks=16)
    pair = GeneratorPair(11, backend=backend)
    assert increase("random_rounds_invalidated", lambda: pair.call(name, 300 * TILE)) == 0


def test_negative_zero_keeps_its_sign(backend):
    for name in "standard_normal-f8", "standard_normal-f4":
        state = Ziggurat(name).state(1 << 8 | 7, 0, 0)
        values = GeneratorPair(state=state, backend=backend).call(name, 2 * TILE)
        assert (values[0], np.signbit(values[0])) == (0, True)
