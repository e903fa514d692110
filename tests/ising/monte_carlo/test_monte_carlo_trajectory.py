"""Every path follows the reference's trajectory, spin for spin."""

import functools
import hashlib
import math

import numpy as np
import pytest
from monte_carlo_support import ALGORITHMS
from support import assert_same, increase, random_spins

import gpukit
from gpukit import reference
from gpukit.ising import Simulation
from gpukit.reference._ising_trials import philox

# Bands that fill a word or not, one word a row, a short last word, words between the ends, a
# short last strip, more than one block of words or tile of rows, and sides of 2.
SHAPES = [(2, 2), (4, 4), (16, 8), (12, 10), (64, 2), (6, 34), (10, 64), (2, 66), (14, 200)]
SHAPES += [(34, 520), (70, 36), (2, 2, 2), (8, 8, 8), (6, 4, 6), (4, 6, 64), (6, 2, 198)]


def history(make, shape, temperature, sweeps, every, **options):
    simulation = make(shape, temperature, **options)
    start = simulation.spins
    series = simulation.run(sweeps, measure_every=every)
    return start, simulation.spins, series.sweep, series.energy, series.magnetization


@functools.cache
def reference_history(*arguments, **options):
    return history(reference.ising.Simulation, *arguments, **options)


def check(backend, *arguments, **options):
    got = history(Simulation, *arguments, **options, backend=backend)
    for part, expected in zip(got, reference_history(*arguments, **options), strict=True):
        assert_same(part, expected)


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ((0,) * 4, (0,) * 2, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ((2**32 - 1,) * 4, (2**32 - 1,) * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_reference_philox_gives_random123s_known_answers(counter, key, expected):
    assert " ".join(f"{int(word):08x}" for word in philox(counter, key)) == expected


def test_random_start_is_philox(backend):
    row = Simulation((2, 32), 1.0, seed=0, backend=backend).spins[0]
    assert sum(1 << column for column in range(32) if row[column] < 0) == 0x6627E8D5


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_layout(monte_carlo_backend, algorithm):
    for seed, shape in enumerate(SHAPES):
        options = {"field": 0.3 * (seed % 3 - 1), "coupling": (1, -0.7)[seed % 2], "seed": seed}
        check(monte_carlo_backend, shape, (2.3, 5.0), 4, 2, algorithm=algorithm, **options)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_drawn_models(monte_carlo_backend, algorithm):
    rng = np.random.default_rng(7)
    for _ in range(10):
        sides = rng.integers(2, 4)
        shape = tuple(
            map(int, 2 * rng.integers(1, [9, 4, 50][-sides:] if sides == 3 else [20, 70]))
        )
        temperatures = tuple(rng.choice([0, 0.5, 2.2, 4.5, 30, math.inf], rng.integers(1, 4)))
        options = {
            "coupling": rng.choice([1, -1, 0, rng.normal()]),
            "field": rng.choice([0, 2, -4, rng.normal()]),
            "start": str(rng.choice(["random", "ground"])),
            "seed": int(rng.integers(2**64, dtype=np.uint64)),
        }
        check(
            monte_carlo_backend,
            shape,
            temperatures,
            3,
            int(rng.integers(4)),
            algorithm=algorithm,
            **options,
        )


@pytest.mark.parametrize("shape", [(4, 4), (20, 36), (6, 6, 6)])
def test_more_lattices_than_a_block_takes(monte_carlo_backend, shape):
    count = 150 if shape == (4, 4) else 31
    check(monte_carlo_backend, shape, tuple(np.linspace(1, 5, count)), 2, 1, seed=1)


@pytest.mark.parametrize("shape", [(256, 512), (260, 512), (32, 32, 128)])
def test_around_the_largest_lattice_that_a_block_takes(backend, tunables, shape):
    tunables(mc_tile_words=0)
    call = functools.partial(check, backend, shape, 3.0, 1, 1, algorithm="metropolis", seed=2)
    assert increase("mc_by_lattice_calls", call) == (backend == "cuda" and shape[0] != 260)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_splitting_a_run_changes_nothing(monte_carlo_backend, algorithm):
    options = {"algorithm": algorithm, "seed": 3}
    _, spins, *expected = reference_history((8, 40), (2.0, 3.0), 14, 3, **options)
    simulation = Simulation((8, 40), (2.0, 3.0), **options, backend=monte_carlo_backend)
    parts = [simulation.run(sweeps, measure_every=3) for sweeps in (1, 0, 1, 1, 7, 4)]
    for name, values in zip(("sweep", "energy", "magnetization"), expected, strict=True):
        assert_same(np.concatenate([getattr(part, name) for part in parts]), values)
    assert_same(simulation.spins, spins)
    assert simulation.sweeps == 14


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_changes_between_runs(backend, algorithm):
    options = {"algorithm": algorithm, "start": random_spins((3, 1, 6, 38)), "seed": 4}
    ours = Simulation((6, 38), np.ones((3, 2)), **options, backend=backend)
    plain = reference.ising.Simulation((6, 38), np.ones((3, 2)), **options)
    for temperature, field in ((3.0, 0.0), ([1.0, 9.0], -0.5), (0, 2.0)):
        for simulation in (ours, plain):
            simulation.temperature, simulation.field = temperature, field
        assert_same(ours.run(2).energy, plain.run(2).energy)
    assert_same(ours.spins, plain.spins)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("sweeps", [2**23 - 2, 2**53 - 4])
def test_sweeps_beyond_one_word_of_the_counter(monte_carlo_backend, algorithm, sweeps):
    simulation = Simulation((6, 70), 2.5, algorithm=algorithm, seed=5, backend=monte_carlo_backend)
    simulation.__setstate__(simulation.__getstate__() | {"sweeps": sweeps})
    assert gpukit.validate(simulation.run, 4)
    assert simulation.sweeps == sweeps


def test_a_run_moves_between_back_ends(gpu, monkeypatch):
    simulation = Simulation((8, 40), (2.0, 3.0), algorithm="heat_bath", seed=3)
    simulation.run(6)
    monkeypatch.setenv("GPUKIT_BACKEND", "cuda")
    simulation.run(8)
    assert isinstance(simulation._chain.state, gpukit.DeviceArray)
    assert_same(simulation.spins, reference_history((8, 40), (2.0, 3.0), 14, 0, seed=3)[1])


@pytest.mark.parametrize(
    ("algorithm", "digest"),
    [
        ("heat_bath", "45d830a2a0f26d6f"),
        ("metropolis", "67abf800f1ab9ffc"),
        ("swendsen_wang", "3e937d3a781f051c"),
    ],
)
def test_a_seed_means_the_same_on_every_machine(backend, algorithm, digest):
    simulation = Simulation((48, 80), 2.3, field=0.01, algorithm=algorithm, seed=6, backend=backend)
    simulation.run(20, measure_every=0)
    assert hashlib.sha256(simulation.spins.tobytes()).hexdigest()[:16] == digest
