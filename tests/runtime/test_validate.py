import inspect
import math

import numpy as np
import pytest
from scipy import sparse
from support import random_spins

import gpukit
from gpukit import reference
from gpukit.ising import evolve, settle

SPINS = random_spins((6, 7))


def test_agreement_leaves_out_alone(backend):
    out = np.zeros_like(SPINS)
    report = gpukit.validate(evolve, SPINS, steps=2, out=out, progress=False, backend=backend)
    assert (bool(report), report.ok, report.max_error) == (True, True, 0)
    assert min(report.seconds, report.reference_seconds) > 0
    assert "agrees" in repr(report)
    assert not out.any()


def test_a_difference_is_located(monkeypatch):
    wrong = evolve(SPINS)
    wrong[2, 3] *= -1
    monkeypatch.setattr(reference.ising, "evolve", lambda spins: wrong)
    report = gpukit.validate(evolve, SPINS)
    assert (bool(report), report.max_error) == (False, 2)
    assert f"result[2, 3] is {-wrong[2, 3]}, not {wrong[2, 3]} (1 of 42 differ)" in repr(report)


def test_every_part_of_a_result_is_compared(monkeypatch):
    right = settle(SPINS)
    wrong = type(right)(spins=right.spins.astype("f4"), steps=right.steps + 5, period=right.period)
    monkeypatch.setattr(reference.ising, "settle", lambda spins: wrong)
    report = gpukit.validate(settle, SPINS)
    assert report.max_error == math.inf
    assert "spins is int8 (6, 7), not float32" in report.difference
    assert f"steps is {right.steps}, not {wrong.steps}" in report.difference


@pytest.mark.parametrize("function", [np.sort, gpukit.info, reference.ising.evolve, None])
def test_functions_with_no_reference(function):
    with pytest.raises(TypeError, match="must have a reference"):
        gpukit.validate(function, SPINS)


def test_references_never_call_the_core(monkeypatch):
    expected = settle(SPINS)
    jobs = [value for value in vars(gpukit._core).values() if inspect.ismodule(value)]
    for module in (gpukit._core, *jobs):
        for name, value in vars(module).items():
            if type(value) is type(len) and name != "check_host_memory":  # It computes nothing.
                monkeypatch.setattr(module, name, None)
    assert reference.ising.settle(SPINS).steps == expected.steps
    assert np.array_equal(reference.ising.evolve(SPINS, expected.steps), expected.spins)
    assert reference.ising.scan((2, 2), [0.0], 2, seed=0).energy == -2
    pair = reference.ising.Model(sparse.coo_array([[0, 1], [1, 0]]))
    assert reference.ising.scan(pair, [0.0], 2, seed=0).energy == -0.5
    assert reference.ising.anneal(pair, 9, reads=9, seed=0).energy[0] == pair.energy([1, 1]) == -1
    assert reference.counting.bincount([1], np.ones(1, np.longdouble))[1] == 1
    assert reference.modular.det([[2**70]], 7) == 2**70 % 7
    assert reference.poisson.solve(np.ones((1, 1), np.longdouble)).u == pytest.approx(0.25)


def test_out_still_chooses_the_dtype():
    a = np.array([[1, 2], [3, 4]])
    assert gpukit.validate(gpukit.modular.matmul, a, a, 300, out=a.astype(">u2"))
    assert gpukit.validate(gpukit.counting.sort, a, out=a)
    with pytest.raises(ValueError, match="cannot hold every integer"):
        gpukit.validate(gpukit.modular.matmul, a, a, 300, out=a.astype("i1"))
