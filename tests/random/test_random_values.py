"""`default_rng` against NumPy, in values and in state."""

import random

import numpy as np
import pytest
from random_support import CALLS, INTEGER_DTYPES, TILE, GeneratorPair
from support import counter, increase

import gpukit
from gpukit.random._router import MIN_PARALLEL_SIZE

SIZES = [0, 1, 2, 3, 31, 33, 64, TILE - 1, TILE, TILE + 1, 2 * TILE, 2 * TILE + 1]
SIZES += [MIN_PARALLEL_SIZE - 1, MIN_PARALLEL_SIZE]


@pytest.mark.parametrize("name", CALLS)
def test_each_sampler(random_backend, name):
    pair = GeneratorPair(7, backend=random_backend)
    passes = counter("random_single_passes")
    tiles = increase("random_tiles_written", lambda: pair.call(name, 9 * TILE + 1))
    assert tiles >= 4 or (tiles == 0 and counter("random_single_passes") > passes)
    pair.call(name, (3, 2731))  # For 32-bit draws, this begins with half a word.


def random_range(chooser, dtype):
    if dtype.kind == "b":
        return chooser.choice([(0, 0), (0, 1), (0, 1), (1, 1)])
    bits = chooser.choice([8 * dtype.itemsize, chooser.randint(0, 8 * dtype.itemsize)])
    bits = 32 if dtype.itemsize == 8 and chooser.random() < 0.3 else bits
    span = chooser.choice([2**bits - 1, 2**bits, 2**bits // 2, chooser.randrange(2**bits)])
    limits = np.iinfo(dtype)
    span = min(span, limits.max - limits.min)
    low = chooser.choice(
        [limits.min, limits.max - span, chooser.randint(limits.min, limits.max - span)]
    )
    return low, low + span


def random_call(chooser, pair):
    size = chooser.choice([*SIZES, *(chooser.randrange(8 * TILE) for _ in range(12)), None, ()])
    kind = chooser.random()
    if kind < 0.4:
        dtype, endpoint = chooser.choice(INTEGER_DTYPES), chooser.random() < 0.5
        low, top = random_range(chooser, dtype)
        pair.check("integers", low, top + (not endpoint), size, dtype, endpoint)
    elif kind < 0.5:
        means = np.arange(chooser.choice(SIZES) + 1.0)
        calls = [("normal", means, 2), ("uniform", -1, means), ("exponential", means)]
        calls += [("permutation", means.size), ("permutation", means), ("choice", means, size)]
        pair.check(*chooser.choice([*calls, ("choice", 3, size, True, [0.2, 0.1, 0.7])]))
    elif kind < 0.9:
        pair.call(chooser.choice([n for n in CALLS if CALLS[n][0] != "integers"]), size)
    else:
        pair.check(*chooser.choice([("poisson", 3.5, 5), ("choice", 99, 7), ("permutation", 5)]))


@pytest.mark.parametrize("seed", range(3))
def test_sequences_of_calls(random_backend, seed):
    chooser = random.Random(f"{random_backend} {seed}")
    pair = GeneratorPair(seed, backend=random_backend)
    for _ in range(40):
        random_call(chooser, pair)


@pytest.mark.parametrize(
    ("device", "backend"), [("cpu", None), ("cuda", None), ("cuda", "cpu"), ("cuda", "cuda")]
)
def test_sequences_on_each_device(request, tunables, device, backend):
    if device == "cuda":
        request.getfixturevalue("gpu")
    tunables(output_min_chunk_bytes=20_001)
    chooser = random.Random(f"{device} {backend}")
    pair = GeneratorPair(5, device=device, backend=backend)
    for _ in range(60):
        random_call(chooser, pair)


@pytest.mark.parametrize("size", [TILE // 2, TILE, TILE + 1, 3 * TILE])
@pytest.mark.parametrize(
    "name", ["random-f4", "i1", "bool", "standard_normal-f4", "i8-half-rejected"]
)
def test_a_buffered_half_word_outlasts_64_bit_draws(backend, name, size):
    pair = GeneratorPair(1, backend=backend)
    pair.check("random", 1, np.float32)
    pair.check("standard_normal", 3 * TILE)
    assert pair.ours.bit_generator.state["has_uint32"]
    pair.call(name, size)


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_one_possible_integer_consumes_no_draws(backend, dtype):
    pair = GeneratorPair(1, backend=backend)
    before = pair.ours.bit_generator.state
    pair.check("integers", 1, 2, 3 * TILE + 5, dtype)
    assert pair.ours.bit_generator.state == before


@pytest.mark.parametrize(
    "seed",
    [0, 2**64 + 5, 2**200, [1, 2, 3], np.arange(9), np.random.SeedSequence(4, spawn_key=[2])],
)
def test_seeds(backend, seed):
    GeneratorPair(seed, backend=backend).check("normal", size=3 * TILE)


def test_no_seed_gives_a_new_stream():
    assert gpukit.random.default_rng().random() != gpukit.random.default_rng().random()


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("uniform", (5, 5)),
        ("uniform", (np.float32(0.1), np.array(7))),
        ("uniform", (-1e307, 1e308)),
        ("normal", (0.0, 0.0)),
        ("normal", (-0.0, 0.0)),
        ("normal", (1e308, 1e308)),
        ("normal", (1e-310, 1e-310)),
        ("normal", (np.nan, 1)),
        ("normal", (np.inf, np.inf)),
        ("normal", (True, np.int8(3))),
        ("exponential", (0,)),
        ("exponential", (np.inf,)),
        ("integers", (2.9, 77.5)),
        ("integers", (-2.9, np.float32(-0.5))),
        ("integers", (np.int8(-128), np.int8(127))),
        ("integers", (np.array(5), None)),
        ("integers", (np.uint64(2**63 - 9), np.uint64(2**63))),
    ],
)
def test_parameters_at_the_edges(backend, method, parameters):
    pair = GeneratorPair(3, backend=backend)
    pair.check(method, *parameters, 2 * TILE + 9)
    pair.check(method, *([1] if method == "integers" else []), size=9)
    pair.check(method, *parameters, 2 * TILE + 9)  # The generator now checks numbers itself.


def test_an_even_increment_is_left_to_numpy(backend):
    state = np.random.PCG64(1).state
    state["state"]["inc"] -= 1
    GeneratorPair(state=state, backend=backend).call("normal", 3 * TILE)
