"""A simulation of any model, changed or interrupted between its sweeps."""

import contextlib
import copy
import functools

import numpy as np
import pytest
from monte_carlo_support import model_named, random_couplings
from support import assert_same, live_gpu_bytes, random_spins

import gpukit
from gpukit import _progress, reference
from gpukit.ising import Model, Simulation

_rng = np.random.default_rng(0)
SHAPE, LADDER = (4, 6), [1.0, 1.3, 4.0]
# Each makes a model from its field.
IN_A_FIELD = {
    "clean": functools.partial(Model.lattice, SHAPE, -1.0),
    "signs": functools.partial(Model.lattice, SHAPE, random_spins((2, 2, *SHAPE))),
    "gaussian": functools.partial(Model.lattice, SHAPE, _rng.normal(size=(2, 2, *SHAPE))),
    "open": functools.partial(Model.lattice, SHAPE, 1.0, periodic=False),
    "sparse": functools.partial(Model, random_couplings(_rng, 24, 0.2)),
    "dense": functools.partial(Model, random_couplings(_rng, 66, 1) / 8),
}


def continued(simulation, model):
    """The reference, with that model made afresh."""
    options = {name: getattr(simulation, name) for name in ("algorithm", "exchange_every", "seed")}
    plain = reference.ising.Simulation(
        model, simulation.temperature, start=simulation.spins, **options
    )
    plain.sweeps = simulation.sweeps
    return plain


def assert_go_on_alike(simulation, other):
    assert_same(simulation.run(2).energy, other.run(2).energy)
    assert_same(simulation.spins, other.spins)


@pytest.mark.parametrize("algorithm", ["metropolis", "swendsen_wang"])
@pytest.mark.parametrize("name", IN_A_FIELD)
def test_a_new_field_is_a_new_model(backend, name, algorithm):
    """Some of these change the engine, and some its unit of energy."""
    make = IN_A_FIELD[name]
    model, options = make(0.5), {"algorithm": algorithm, "exchange_every": 3, "seed": 1}
    simulation = Simulation(model, LADDER, **options, backend=backend)
    uneven = np.random.default_rng(1).normal(size=model.shape)
    for field in (0.51, uneven, -uneven, 1e6 * uneven, -0.25, uneven):
        spins = copy.copy(simulation).spins
        simulation.field = field
        assert_same(simulation.spins, spins)
        assert_same(simulation.model.energy(spins), make(field).energy(spins))
        assert_go_on_alike(simulation, continued(simulation, make(field)))
    assert_go_on_alike(*(Simulation(m, 2, seed=1, backend=backend) for m in (model, make(0.5))))


def test_a_new_field_keeps_the_constant_of_a_qubo():
    simulation = Simulation(Model.from_qubo([[1, 4], [0, 2]]), 0, start=[-1, -1])
    assert_same(simulation.field, np.array([-1.5, -2]))
    simulation.field -= 1
    assert simulation.model.energy([-1, -1]) == 2 * simulation.run(1).energy[0] == -2


@pytest.mark.parametrize("name", ["signs", "gaussian", "dense"])
def test_a_new_field_uploads_no_coupling_and_leaves_nothing_behind(gpu, name):
    model = IN_A_FIELD[name](0.0)
    simulation, used = Simulation(model, 1.0, backend="cuda"), []
    for field in np.arange(4) / 1024:
        simulation.field = field
        simulation.run(1)
        used.append(live_gpu_bytes())
    assert len(set(used)) == 1
    first = Simulation(model, 1.0, backend="cuda")
    first.run(1)
    first.field = 2**-10
    name = "signs" if name == "signs" else "edges"
    assert first._chain.batch.engine.on(0)[name] is model._engine(False).on(0)[name]


def test_couplings_and_fields_read_back_whole():
    coupling, field = np.arange(6.0).reshape(3, 2, 1, 1), np.arange(6.0)
    simulation = Simulation(SHAPE, 1.0, coupling=coupling, field=field)
    for each in (simulation, copy.copy(simulation)):
        each.coupling[:], each.field[:] = 9, 9
        assert_same(each.coupling, np.broadcast_to(coupling, (3, 2, *SHAPE)))
        assert_same(each.field, np.broadcast_to(field, (3, *SHAPE)))
    graph = Simulation(IN_A_FIELD["sparse"](2), 1.0)
    assert (graph.coupling, graph.field, graph.shape) == (None, 2.0, (24,))


@pytest.mark.parametrize("name", IN_A_FIELD)
def test_new_spins_and_temperatures(backend, place, name):
    model = IN_A_FIELD[name](0.1)
    simulation = Simulation(model, LADDER, exchange_every=2, seed=2, backend=backend)
    whole = (*model.sample_shape, 3, *model.shape)
    for shape in (whole, model.shape, (*[1] * len(model.sample_shape), 3, *model.shape)):
        spins = random_spins(shape, len(shape), np.float32)
        simulation.spins, simulation.temperature = place(spins), 2 * simulation.temperature
        plain = continued(copy.copy(simulation), model)
        assert_same(plain.spins, np.broadcast_to(spins.astype(np.int8), whole))
        assert_go_on_alike(simulation, plain)
    assert (simulation.sweeps, list(simulation.series.sweep)) == (6, [5, 6])


@pytest.mark.parametrize("name", ["signs", "gaussian", "sparse"])
def test_a_refused_change_loses_nothing(backend, name):
    simulation = Simulation(IN_A_FIELD[name](0.1), LADDER, seed=3, backend=backend)
    simulation.run(1)
    spared, shape = copy.copy(simulation), simulation.shape
    for attribute, value, message in [
        ("field", np.ones((5, 2, *shape)), "field must"),
        ("field", np.full(shape, np.nan), "is nan"),
        ("temperature", np.ones((2, 3)), r"broadcast to .* \(3,\)"),
        ("spins", np.zeros(shape), r"only -1 and \+1"),
        ("spins", np.ones((5, *shape)), "spins must have shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            setattr(simulation, attribute, value)
    assert_go_on_alike(simulation, spared)


def test_a_field_that_only_a_smaller_lattice_could_have():
    simulation = Simulation((2**16, 2**16), 1.0)
    with pytest.raises(ValueError, match="but the limit is"):
        simulation.field = np.arange(2**16)
    assert simulation.field == 0


@pytest.mark.parametrize("name", ["signs, 3D", "gaussian", "dense"])
def test_an_interruption_at_any_poll_keeps_the_run_so_far(backend, tunables, monkeypatch, name):
    tunables(poll_microseconds=0, mc_round_sweeps=2)
    options = {"exchange_every": 2, "seed": 4}
    plain = reference.ising.Simulation(model_named(name), LADDER, **options)
    energies = copy.deepcopy(plain).run(7).energy
    expected = [plain.spins] + [plain.run(1) and plain.spins for _ in range(7)]
    simulation = Simulation(model_named(name), LADDER, **options, backend=backend)
    polls = {"allowed": 0, "seen": 0}

    def poll(self, done):
        assert_same(copy.copy(simulation).spins, expected[simulation.sweeps])
        with pytest.raises(RuntimeError, match="middle of a run"):
            simulation.spins = expected[0]
        polls["seen"] += 1
        if polls["seen"] > polls["allowed"]:
            raise KeyboardInterrupt

    monkeypatch.setattr(_progress.Progress, "__call__", poll)
    while (done := simulation.sweeps) < 7:
        with contextlib.suppress(KeyboardInterrupt):
            simulation.run(7 - done)
        assert_same(simulation.spins, expected[simulation.sweeps])
        assert_same(simulation.series.energy, energies[done : simulation.sweeps])
        polls.update(allowed=polls["allowed"] + 1, seen=0)
    assert polls["allowed"] > 1


@pytest.mark.parametrize("name", ["qubo", "random fields", "signs, in bands"])
def test_validate_does_not_advance(backend, name):
    simulation = Simulation(model_named(name), LADDER, exchange_every=2, backend=backend)
    simulation.run(3)
    simulation.field += 0.5
    spared = copy.copy(simulation)
    assert gpukit.validate(simulation.run, 4, measure_every=2)
    assert_go_on_alike(simulation, spared)
