"""The GPU's methods that keep lattices in shared memory: which is chosen, and what each gives."""

import functools

import numpy as np
import pytest
from monte_carlo_support import ALGORITHMS, CRITICAL
from stream_support import waits_of
from support import EMULATED, assert_same, counter

import gpukit
from gpukit.ising import Simulation, scan

pytestmark = pytest.mark.usefixtures("gpu")


def launches_of(call):
    """How many ranges of sweeps a call does by lattice, and by tile."""
    names = "mc_by_lattice_calls", "mc_by_tile_calls"
    before = [counter(name) for name in names]
    call()
    return tuple(counter(name) - start for name, start in zip(names, before, strict=True))


def launches_to_follow_the_cpu(shape, temperature, sweeps, every=1, **options):
    on_cpu, on_gpu = (
        Simulation(shape, temperature, seed=8, backend=backend, **options)
        for backend in ("cpu", "cuda")
    )
    launches = launches_of(lambda: on_gpu.run(sweeps, measure_every=every))
    on_cpu.run(sweeps, measure_every=every)
    assert_same(on_gpu.series.energy, on_cpu.series.energy)
    assert_same(on_gpu.series.magnetization, on_cpu.series.magnetization)
    assert_same(on_gpu.spins, on_cpu.spins)
    return launches


# A low last tile, bands, halos that reach round the lattice, and more words than threads.
@pytest.mark.parametrize("shape", [(74, 130), (200, 12), (6, 70), (22, 6, 66), (140, 2500)])
@pytest.mark.parametrize("exchange_words", [0, 800])
@pytest.mark.parametrize("algorithm", ["heat_bath", "metropolis"])
def test_halos_of_any_depth(tunables, shape, exchange_words, algorithm):
    tunables(mc_block_strips=0, mc_exchange_words=exchange_words)
    options = {"algorithm": algorithm, "coupling": -1.0, "field": 0.4}
    sweeps = 3 if shape[1] > 1000 else 17
    assert launches_to_follow_the_cpu(shape, [2.0, 4.0], sweeps, 3, **options) == (0, 1)


@pytest.mark.parametrize("shape", [(70, 70), (14, 6, 34)])
@pytest.mark.parametrize(
    "options", [{}, {"field": 0.02}, {"coupling": -1.0, "field": -0.5}], ids=str
)
@pytest.mark.parametrize("is_cut", [False, True])
def test_clusters_that_span_the_lattice(tunables, shape, options, is_cut):
    tunables(mc_cluster_join_words=0 if is_cut else 512)
    temperatures = [0.5, CRITICAL if len(shape) == 2 else 4.51]
    options = options | {"algorithm": "swendsen_wang", "start": "ground"}
    assert launches_to_follow_the_cpu(shape, temperatures, 4, **options) == (not is_cut, is_cut)


@pytest.mark.parametrize(
    ("algorithm", "shape", "lattices", "expected"),
    [
        ("heat_bath", (32, 32), 2, (0, 1)),
        ("heat_bath", (32, 32), 9, (1, 0)),  # More than the multiprocessors.
        ("heat_bath", (8, 8), 2, (1, 0)),  # Halos would last for one sweep.
        ("heat_bath", (260, 512), 1, (0, 1)),
        ("heat_bath", (260, 512), 9, (0, 0)),
        ("heat_bath", (6, 40_000), 1, (0, 0)),  # A slab has more words than a block has threads.
        ("swendsen_wang", (96, 128), 9, (1, 0)),
        ("swendsen_wang", (128, 128), 4, (0, 1)),  # Shared memory holds only half.
        ("swendsen_wang", (128, 128), 5, (0, 0)),
    ],
)
def test_the_choice_on_a_small_gpu(algorithm, shape, lattices, expected):
    if not EMULATED:
        pytest.skip("needs the emulator's 8 multiprocessors and 64 KiB of shared memory")
    temperatures = np.full(lattices, CRITICAL)
    assert launches_to_follow_the_cpu(shape, temperatures, 1, algorithm=algorithm) == expected


@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
@pytest.mark.parametrize(("join_words", "expected"), [(512, (3, 9)), (0, (0, 12))])
def test_a_scan_keeps_both_its_algorithms_in_shared_memory(tunables, join_words, expected):
    tunables(mc_cluster_join_words=join_words)
    # Each of these sweeps is a block of the jackknife, and so a call.
    run = functools.partial(scan, (24, 40), [CRITICAL], 12, burn_in=0, replicas=2, seed=9)
    found = []
    launches = launches_of(lambda: found.append(run(backend="cuda")))
    assert_same(found[0].energy, run(backend="cpu").energy)
    assert launches == expected


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("every", "early_waits"), [(0, 0), (1, 1)])
def test_a_short_run_waits_only_for_its_measurements(algorithm, every, early_waits):
    simulation = Simulation((16, 40), [2.0, 3.0], algorithm=algorithm, backend="cuda")
    simulation.run(1)
    assert waits_of(lambda: simulation.run(3, measure_every=every)) == (early_waits, 1, 0)


def test_a_run_is_complete_inside_an_asynchronous_block():
    with gpukit.asynchronous():
        launches_to_follow_the_cpu((16, 40), [2.0, 3.0], 3)
