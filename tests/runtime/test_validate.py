import inspect
import math

import numpy as np
import pytest
from every_function import KEYS, PRIME, SOURCE, SQUARE, WEIGHTS
from scipy import sparse
from support import need_module, random_spins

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


def test_shuffle_leaves_its_array_and_its_generator_alone(backend, place, monkeypatch):
    rng, array = gpukit.random.default_rng(1, backend=backend), place(SOURCE.copy())
    assert gpukit.validate(rng.shuffle, array, axis=1)
    assert gpukit.validate(rng.shuffle, x=list("shuffle"))
    assert np.array_equal(gpukit.to_numpy(array), SOURCE)
    assert rng.random() == np.random.default_rng(1).random()
    monkeypatch.setattr(reference.random.Generator, "shuffle", lambda *_: None)
    assert not gpukit.validate(rng.shuffle, array)


def test_packing_and_unpacking(backend, place, monkeypatch):
    bits = gpukit.modular.Bits.pack(place(SQUARE))
    for a in (place(SQUARE), SQUARE[0], sparse.csr_array(SQUARE), bits):
        assert gpukit.validate(gpukit.modular.Bits.pack, a, backend=backend)
    assert gpukit.validate(bits.unpack, dtype=float, backend=backend)
    monkeypatch.setattr(np, "unpackbits", lambda *_: np.zeros_like(SQUARE))
    assert not gpukit.validate(bits.unpack)


@pytest.mark.filterwarnings("ignore::gpukit.ising.ShortRunWarning")
def test_the_versions_for_dask(monkeypatch):
    lazy, kit = need_module("dask.array").from_array, need_module("gpukit.distributed")
    keys, weights = lazy(KEYS, 400), lazy(WEIGHTS / 3, 300)
    for function, *arguments in [
        (kit.sort, keys),
        (kit.bincount, keys, weights),
        (kit.aggregate, keys, weights, "var"),
        (kit.histogram, keys, 5, None, True, weights),
        (kit.histogramdd, [keys, weights], 3, None, False, weights),
        (kit.matmul, lazy(SQUARE, 11), SQUARE, PRIME),
        (kit.evolve, lazy(SPINS, 4)),
    ]:
        assert gpukit.validate(function, *arguments, backend="cpu")
    assert gpukit.validate(kit.scan, (2, 2), [3.0], 9, seed=1, client=None)
    assert gpukit.validate(kit.default_rng(1).uniform, 1, 2, 9, chunks=4)
    assert gpukit.validate(kit.CounterGenerator(1).poisson, keys, chunks=300)
    with pytest.raises(TypeError, match="must have a reference"):
        gpukit.validate(kit.default_rng, 1)
    monkeypatch.setattr(reference.counting, "sort", lambda keys: KEYS)
    assert not gpukit.validate(kit.sort, keys)
