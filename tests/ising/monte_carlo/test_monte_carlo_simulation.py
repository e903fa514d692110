"""A simulation's arguments, attributes, memory and plots."""

import copy
import math
import threading
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support import (
    LAYOUTS,
    assert_same,
    increase,
    live_gpu_bytes,
    mirror_on_gpu,
    need_real_gpu,
    random_spins,
)

import gpukit
from gpukit import _choice, _core
from gpukit._places import NO_GPU, dispatch_to
from gpukit.ising import Model, Simulation, scan
from gpukit.ising._monte_carlo._cost import sweeps_cost

PAIR = Model([[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"shape": (4, 0)}, ValueError, r"shape\[1\] must be at least 2"),
        ({"shape": (4.0, 4)}, TypeError, r"shape\[0\] must be an integer"),
        ({"shape": 64}, TypeError, r"such as \(64, 64\)"),
        ({"shape": (4,) * 4}, ValueError, r"1 to 3 sides, not \(4, 4, 4, 4\)"),
        ({"shape": (2**40, 2**40)}, ValueError, r"limit of 2\*\*48"),
        ({"temperature": -1}, ValueError, "temperature must be at least 0, not -1"),
        ({"temperature": math.nan}, ValueError, "temperature must be at least 0, not nan"),
        ({"temperature": [[1, math.nan]]}, ValueError, r"temperature\[0, 1\] is nan"),
        ({"temperature": "hot"}, TypeError, "temperature must be real"),
        ({"temperature": None}, TypeError, "temperature must be a real"),
        ({"temperature": 1j}, TypeError, "temperature must be real"),
        ({"temperature": np.ma.masked_less([0, 2], 1)}, ValueError, "masked"),
        ({"coupling": math.inf}, ValueError, "coupling must be finite"),
        ({"field": math.nan}, ValueError, "field must be finite"),
        ({"field": [0, 1]}, ValueError, r"field must broadcast to \(4, 4\)"),
        ({"algorithm": "wolff"}, ValueError, "algorithm must be one of"),
        ({"algorithm": 3}, TypeError, "algorithm must be one of"),
        ({"start": "cold"}, ValueError, 'start must be "random", "ground"'),
        ({"start": None}, TypeError, 'start must be "random", "ground"'),
        ({"start": np.ones((4, 4), bool)}, TypeError, "signed or float"),
        ({"start": np.ones((4, 1))}, ValueError, r"start must have shape \(4, 4\), not"),
        ({"start": np.ones((1, 4, 4))}, ValueError, "start must have shape"),
        ({"start": np.ones((3, 4, 4)), "temperature": [1, 2]}, ValueError, r"or \(2, 4, 4\)"),
        ({"start": np.eye(4)}, ValueError, r"start\[0, 1\] is 0"),
        ({"shape": PAIR, "coupling": -1}, ValueError, "a Model has its own coupling"),
        ({"shape": PAIR, "field": [0, 0]}, ValueError, "a Model has its own field"),
        ({"shape": (3, 3), "coupling": -1, "start": "ground"}, ValueError, "not frustrated"),
        ({"exchange_every": 1}, ValueError, "needs an array of temperatures"),
        ({"exchange_every": -1}, ValueError, "exchange_every must be at least 0"),
        ({"exchange_every": 0.5}, TypeError, "exchange_every must be an integer"),
        ({"seed": -1}, ValueError, "seed must be at least 0"),
        ({"seed": 2**64}, ValueError, "seed must be at most"),
        ({"backend": "fast"}, ValueError, "backend must be"),
    ],
)
def test_refusals(changes, error, message):
    with pytest.raises(error, match=message):
        Simulation(**{"shape": (4, 4), "temperature": 2.0} | changes)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"temperatures": [1, -1]}, ValueError, r"temperatures\[1\] is -1"),
        ({"sweeps": 0}, ValueError, "sweeps must be at least 1"),
        ({"burn_in": 0.2}, TypeError, "burn_in must be an integer"),
        ({"replicas": 0}, ValueError, "replicas must be at least 1"),
        ({"replicas": 2**40}, MemoryError, "bytes of host memory"),
        ({"measure_every": 0}, ValueError, "measure_every must be at least 1"),
        ({"measure_every": 11}, ValueError, "measure_every must be at most 10"),
        ({"feild": 1}, TypeError, "feild"),
    ],
)
def test_refusals_of_scan(changes, error, message):
    with pytest.raises(error, match=message):
        scan(**{"shape": (4, 4), "temperatures": [2.0], "sweeps": 10} | changes)


def test_a_refused_change_or_run_loses_nothing(backend):
    simulation = Simulation((4, 6), [1.0, 2.0], field=0.5, backend=backend)
    spins = simulation.spins
    for name, value in [
        ("temperature", -1),
        ("temperature", [1, 2, 3]),
        ("field", math.inf),
        ("spins", 1),
    ]:
        with pytest.raises(ValueError, match=name):
            setattr(simulation, name, value)
    for name in ("sweeps", "seed", "coupling", "temprature"):
        with pytest.raises(AttributeError):
            setattr(simulation, name, 1)
    with pytest.raises(ValueError, match="sweeps must be at least 0"):
        simulation.run(-1)
    with pytest.raises(ValueError, match="measure_every must be at least 0"):
        simulation.run(1, measure_every=-1)
    with pytest.raises(MemoryError):
        simulation.run(10**15)
    assert (list(simulation.temperature), simulation.field, simulation.sweeps) == ([1, 2], 0.5, 0)
    assert_same(simulation.spins, spins)


def test_temperatures_change_only_by_assignment():
    given = np.array([4.0, 2.0])
    simulation, log = Simulation((4, 4), given), []
    given[0] = 9
    for _ in range(2):
        log.append(simulation.temperature)
        simulation.temperature *= 0.5
    with pytest.raises(ValueError, match=r"temperature\[1\] is -0.5"):
        simulation.temperature -= 1
    assert_same(np.array([*log, simulation.temperature]), np.array([[4, 2], [2, 1], [1, 0.5]]))


@pytest.mark.parametrize("two", [2, np.float16(2), np.array(2), Fraction(2), Decimal(2)])
def test_numbers_of_any_type(two):
    simulation = Simulation(np.array([4, 6]), two, coupling=two, field=two, seed=np.uint64(1))
    assert repr(simulation) == (
        "<Simulation of (4, 6) at temperature 2.: coupling 2.0, field 2.0, heat_bath, seed 1, "
        "0 sweeps>"
    )
    assert type(simulation.temperature) is float


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_in_any_layout(backend, layout):
    start, temperature = random_spins((2, 3, 4, 38), dtype=np.float32), np.arange(6.0).reshape(2, 3)
    expected = Simulation((4, 38), temperature, start=start, seed=0).run(2)
    given = [LAYOUTS[layout](array) for array in (temperature, start)]
    if backend == "cuda":
        given = map(mirror_on_gpu, given)
    temperature, spins = given
    simulation = Simulation((4, 38), temperature, start=spins, seed=0, backend=backend)
    assert_same(simulation.spins, start.astype(np.int8))
    assert_same(simulation.run(2).energy, expected.energy)


def test_spins_are_copies():
    start = np.ones((4, 4), np.int8)
    simulation = Simulation((4, 4), 1.0, start=start)
    start[0] = simulation.spins[1] = -1
    assert (simulation.spins == 1).all()


def test_without_a_seed_runs_differ_and_can_be_repeated():
    first, second = Simulation((16, 16), 3.0), Simulation((16, 16), 3.0)
    assert not np.array_equal(first.spins, second.spins)
    assert_same(Simulation((16, 16), 3.0, seed=first.seed).spins, first.spins)


@pytest.mark.parametrize("batch", [(), (1,), (0,), (2, 0), (2, 3)])
def test_shapes_of_results(backend, batch):
    simulation = copy.deepcopy(Simulation((2, 4), np.ones(batch), backend=backend))
    for sweeps, every, measured in [(0, 1, []), (5, 0, []), (4, 3, [6, 9]), (1, 2**63 - 1, [])]:
        series = simulation.run(sweeps, measure_every=every)
        assert_same(series.sweep, np.array(measured, np.int64))
        assert series.energy.shape == series.magnetization.shape == (len(measured), *batch)
    assert (simulation.spins.shape, simulation.spins.dtype) == ((*batch, 2, 4), np.int8)
    assert simulation.sweeps == 10
    assert scan((2, 2), np.zeros(batch), 32, backend=backend).binder_error.shape == batch


def test_validate_does_not_advance(backend):
    simulation = Simulation((6, 6), [2.0, 3.0], backend=backend)
    simulation.run(3)
    spins = simulation.spins
    assert gpukit.validate(simulation.run, 4, measure_every=2, progress=False)
    assert simulation.sweeps == 3
    assert_same(simulation.spins, spins)


def test_threads_take_turns(backend):
    shared, alone = (Simulation((8, 70), 2.5, seed=1, backend=backend) for _ in range(2))
    workers = [threading.Thread(target=shared.run, args=(5,)) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    alone.run(20)
    assert_same(shared.spins, alone.spins)


def test_progress_counts_the_sweeps_of_this_call(capsys, tunables):
    tunables(poll_microseconds=0, mc_round_sweeps=2)
    simulation = Simulation((4, 4), 2.0)
    simulation.run(100)
    simulation.run(7, progress=True)
    assert "7/7" in capsys.readouterr().err
    scan((4, 4), 0, 40, progress=True)
    assert "48/48" in capsys.readouterr().err


# ---- Memory, and the choice of back end ----


def test_scratch_does_not_grow_with_the_run(backend, tunables):
    tunables(mc_round_sweeps=4)
    simulation = Simulation((4, 4), np.ones(3), backend=backend)
    short, long = (increase("scratch_bytes_used", lambda n=n: simulation.run(n)) for n in (4, 40))
    assert short == long


def test_a_simulation_holds_one_bit_a_spin_and_frees_it(gpu):
    before = live_gpu_bytes()
    simulation = Simulation((64, 128), [1.0, 2.0], backend="cuda")
    simulation.run(1)
    assert live_gpu_bytes() - before == 2 * 64 * 128 // 8
    del simulation
    assert live_gpu_bytes() == before


@pytest.mark.parametrize("room", [0, 4096])
def test_a_full_gpu_leaves_the_work_to_the_cpu(gpu, tunables, monkeypatch, room):
    monkeypatch.setattr(_choice.Choice, "_choose", lambda self: "cuda")
    options = {"algorithm": "swendsen_wang", "seed": 2}
    simulation, named = (Simulation((160, 160), 2.0, **options, backend=b) for b in (None, "cuda"))
    tunables(gpu_budget_bytes=live_gpu_bytes() + room)
    with pytest.raises(MemoryError):
        named.run(2)
    energy = simulation.run(2).energy
    tunables(gpu_budget_bytes=2**62)
    assert_same(named.run(2).energy, energy)


def test_many_short_runs_add_up_to_a_move_to_the_gpu(gpu, threads):
    threads(1)
    simulation = Simulation((256, 256), 2.0)
    assert (
        _choice.Choice(None, sweeps_cost(Simulation((8, 8), 2.0)._chain.batch, 1, 10**6)).backend
        == "cpu"
    )
    assert _choice.Choice(None, sweeps_cost(simulation._chain.batch, 1, 1)).backend == "cpu"
    assert _choice.Choice(None, sweeps_cost(simulation._chain.batch, 10, 1000)).backend == "cuda"


@pytest.mark.large
def test_side_262144_in_under_10_gib(tunables):
    need_real_gpu()
    tunables(gpu_budget_bytes=live_gpu_bytes() + 9 * 2**30)
    options = {"algorithm": "metropolis", "start": "ground", "seed": 3, "backend": "cuda"}
    series = Simulation((262144, 262144), 1.5, **options).run(50, measure_every=50)
    yangs = (1 - math.sinh(2 / 1.5) ** -4) ** (1 / 8)
    assert series.magnetization[0] == pytest.approx(yangs, abs=5e-6)


@pytest.mark.large
def test_lattices_2_to_the_32_words_apart_draw_other_numbers():
    need_real_gpu()
    simulation = Simulation(
        (262144, 262144), [math.inf] * 3, start="ground", seed=4, backend="cuda"
    )
    first, _, third = simulation.run(2).magnetization.T
    assert 0 < abs(first - third).max() < 6 / 262144


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "lattices", "algorithm"),
    [
        ((2046, 2050), 1, "heat_bath"),
        ((4098, 4162), 1, "metropolis"),
        ((8194, 8258), 1, "metropolis"),
        ((130, 66, 258), 3, "heat_bath"),
        ((64, 64), 4097, "heat_bath"),
        ((128, 128), 200, "swendsen_wang"),
        ((1026, 2050), 1, "swendsen_wang"),
        ((2050, 2562), 1, "swendsen_wang"),
        ((66, 34, 130), 2, "swendsen_wang"),
    ],
)
def test_a_busy_gpu_follows_the_cpu(shape, lattices, algorithm):
    need_real_gpu()
    temperature = np.full(lattices, 2.27 if len(shape) == 2 else 4.51)
    on_cpu, on_gpu = (
        Simulation(shape, temperature, algorithm=algorithm, seed=4, backend=backend)
        for backend in ("cpu", "cuda")
    )
    assert_same(on_gpu.run(12).energy, on_cpu.run(12).energy)
    assert np.array_equal(on_gpu.spins, on_cpu.spins)


def test_the_core_refuses_arguments_that_do_not_suit_the_system():
    chain, dispatch = Simulation((4, 64), 1.0)._chain, dispatch_to(NO_GPU)
    engine, batch = chain.batch.engine, chain.batch.for_core()
    with pytest.raises(TypeError, match="suits the lattices"):
        engine.read(dispatch, batch, np.zeros(7, np.uint32), True)
    with pytest.raises(ValueError, match="unknown name wolff"):
        engine.start(dispatch, batch | {"algorithm": "wolff"}, None)
    for moments in (
        np.zeros(1),
        np.zeros(2, [(name, float) for name in _core.monte_carlo.moments_fields()]),
    ):
        with pytest.raises(TypeError, match="moments that suits the lattices"):
            chain.advance(1, 1, moments, int, 1)


# ---- Plots ----


@pytest.mark.large
def test_plots():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    simulation = Simulation((4, 4), np.ones((2, 3)))
    series = simulation.run(5)
    ax = series.plot()
    assert_same(ax.lines[4].get_ydata(), series.energy[:, 1, 1])
    assert_same(ax.lines[6].get_ydata(), series.magnetization[:, 0, 0])
    assert [text.get_text() for text in ax.get_legend().texts] == ["energy", "magnetization"]
    assert not simulation.run(0).plot(quantity="energy").lines[0].get_ydata().size

    found, ax = scan((4, 4), [9.0, 5.0], 2000, seed=0), pyplot.subplots()[1]
    assert found.plot(ax) is ax
    found.plot(ax, quantity="binder", label="4", marker="o", ls="--")
    for bars, name in zip(ax.containers, ["energy", "magnetization", "binder"], strict=True):
        assert list(bars[0].get_ydata()) == list(getattr(found, name)[::-1])
    with pytest.raises(TypeError, match="quantity='binder'"):
        found.plot("binder")
    with pytest.raises(ValueError, match="quantity must be"):
        found.plot(quantity="entropy")
    pyplot.close("all")


@pytest.mark.large
@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
def test_plots_of_samples_are_averages_over_the_disorder():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    couplings = np.random.default_rng(0).normal(size=(5, 40, 2, 4, 4))
    found = scan((4, 4), [1.0, 2.0], 500, coupling=couplings, replicas=2, seed=0)
    ax = found.plot(found.plot(quantity="energy"), quantity="overlap_binder")
    energy, binder = ax.containers
    np.testing.assert_allclose(energy[0].get_ydata(), found.energy.mean(axis=(0, 1)))

    squares = found.overlap_squared.reshape(200, 2)
    fourths = (3 - 2 * found.overlap_binder.reshape(200, 2)) * squares**2
    expected = (3 - fourths.mean(0) / squares.mean(0) ** 2) / 2
    np.testing.assert_allclose(binder[0].get_ydata(), expected)
    left_out = 199 * (fourths.sum(0) - fourths) / (squares.sum(0) - squares) ** 2 / 2
    bars = [np.ptp(segment[:, 1]) / 2 for segment in binder[2][0].get_segments()]
    np.testing.assert_allclose(bars, np.sqrt(199) * left_out.std(0), rtol=0.05)
    pyplot.close("all")
