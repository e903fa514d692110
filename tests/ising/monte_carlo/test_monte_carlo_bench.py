"""The benchmark's rows for annealing and tempering run, and check their results."""

import dataclasses
import sys

import numpy as np
import pytest
from support import data_file

from gpukit import ising
from gpukit.bench import _annealing, _tempering

EFFORT = _annealing._Effort(reads=8, sweeps=30, calls=2)


@pytest.fixture(autouse=True)
def no_peers(monkeypatch):
    for name in ("dwave.samplers", "peapods"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture
def graph():
    return _annealing._random_graph("small", 200, 1000)


def test_throughput(backend, graph):
    row = _annealing._throughput_row(backend, graph, EFFORT, quick=False)
    assert (row.correct, row.updates, row.peer_seconds) == (True, 200 * 8 * 30, None)
    assert str(row).endswith("G updates/s")


@pytest.mark.parametrize("fault", ["energy", "heat"])
def test_wrong_annealing_is_noticed(monkeypatch, graph, fault):
    anneal = ising.anneal

    def faulty(*arguments, **options):
        if fault == "heat":
            return anneal(*arguments, **options, temperatures=(9, 3))
        found = anneal(*arguments, **options)
        return dataclasses.replace(found, energy=found.energy - 2)

    monkeypatch.setattr(ising, "anneal", faulty)
    assert not _annealing._throughput_row("cpu", graph, EFFORT, quick=False).correct


@pytest.mark.parametrize(
    ("cut", "correct", "hits"), [(600, True, "100.00%"), (900, False, " 0.00%")]
)
def test_a_cut_must_be_reached(backend, graph, cut, correct, hits):
    row = _annealing._time_to_cut_row(backend, graph, cut, EFFORT, quick=False)
    assert row.correct == correct
    assert hits in row.work


def test_calls_to_succeed():
    assert _annealing._calls_to_succeed(0.9, 1) == pytest.approx(2)
    assert 0.999 ** (50 * _annealing._calls_to_succeed(0.001, 50)) == pytest.approx(0.01)
    assert _annealing._calls_to_succeed(0.5, 1000) == _annealing._calls_to_succeed(1, 1) == 1


def test_without_gset_graphs_are_generated_and_cuts_skipped(gpu, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("GPUKIT_TEST_DATA", str(tmp_path))
    monkeypatch.setattr(_annealing, "_GSET", dict.fromkeys(_annealing._GSET, (200, 1000, 0)))
    rows = list(_annealing.rows(quick=True))
    assert [("a graph like" in row.work, row.correct) for row in rows] == [
        *[(True, True)] * 3,
        (False, True),
        (True, True),
    ]
    assert "skipped" in capsys.readouterr().out


@pytest.mark.outside_data
def test_gsets_sizes(monkeypatch):
    monkeypatch.setenv("GPUKIT_TEST_DATA", str(data_file("maxcut.npz").parent))
    stored = _annealing._stored_graphs()
    for name, (nodes, edges, _) in _annealing._GSET.items():
        assert (stored[name].second.max() + 1, len(stored[name].weights)) == (nodes, edges)


@pytest.mark.parametrize("case", _tempering._QUICK_CASES, ids=lambda case: case.couplings)
def test_tempering(backend, case):
    row = _tempering._row(backend, case, quick=True)
    assert (row.correct, row.updates, row.peer_seconds) == (True, 2 * 2 * 4 * 8**3 * 10, None)


def test_tempering_at_the_wrong_temperature_is_noticed(monkeypatch):
    couplings = _tempering._QUICK_CASES[0].draw()
    simulation = ising.Simulation((8, 8, 8), np.full((2, 4), 3.0), coupling=couplings, seed=0)
    assert _tempering._is_right(simulation, couplings)
    monkeypatch.setattr(ising.Simulation, "temperature", np.full((2, 2, 4), 1.5))
    assert not _tempering._is_right(simulation, couplings)
