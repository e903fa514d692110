"""`Sampler`, against dimod's own tests for samplers, its energies and its exact solver."""

import doctest
import pickle
import tracemalloc
import unittest
from fractions import Fraction

import numpy as np
import pytest
from support import need_module, run_python

from gpukit import ising

dimod = need_module("dimod")
need_module("dimod.testing")

each_vartype = pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])


@dimod.testing.load_sampler_bqm_tests(ising.Sampler)
class TestWithDimodsCases(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(ising.Sampler())


def random_bqm(labels, vartype, dtype=np.float64):
    rng, count = np.random.default_rng(0), len(labels)
    linear = dict(zip(labels, rng.normal(size=count), strict=True))
    pairs = zip(*np.triu_indices(count, 1), strict=True)
    quadratic = {(labels[i], labels[j]): rng.normal() for i, j in pairs}
    return dimod.BQM(linear, quadratic, 2.5, vartype, dtype=dtype)


def sample(bqm, **options):
    return ising.Sampler().sample(bqm, **{"num_reads": 8, "num_sweeps": 60, "seed": 0} | options)


def table(found, labels):
    return found.record.sample[:, [found.variables.index(label) for label in labels]]


@each_vartype
@pytest.mark.parametrize(
    "labels",
    [
        [3, 0, 7, 1, 2, 6, 5, 4],
        ["b", 2, (0, 1), frozenset("a"), -1, 0.5, ("x", (1,)), 0],
    ],
    ids=["permuted", "mixed"],
)
def test_it_finds_the_ground_state(backend, vartype, labels):
    bqm = random_bqm(labels, vartype)
    found, exact = sample(bqm, backend=backend), dimod.ExactSolver().sample(bqm).first
    assert (len(found), found.vartype, found.first.sample) == (8, bqm.vartype, exact.sample)
    np.testing.assert_allclose(found.record.energy, bqm.energies(found), atol=1e-12)
    assert bqm == random_bqm(labels, vartype)


@each_vartype
@pytest.mark.parametrize("dtype", [np.float32, np.float64, object])
def test_energies_of_unsettled_reads_are_right_and_sorted(vartype, dtype):
    bqm = random_bqm(list("hgfedcbaijkl"), vartype, dtype)
    found = sample(bqm, num_sweeps=1, beta_range=(0.01, 0.01))
    expected = dimod.BQM(bqm, dtype=np.float64).energies(found)
    np.testing.assert_allclose(found.record.energy, np.sort(expected), atol=1e-12)
    np.testing.assert_allclose(found.record.energy, expected, atol=1e-12)
    assert len(set(expected)) > 4


def test_views_fractions_zeros_and_lone_variables():
    bqm = dimod.BQM({"a": Fraction(1, 2), "lone": 0}, {"ab": 2, "bc": 0}, 1, "SPIN", dtype=object)
    for given in bqm, dimod.BQM(bqm, dtype=float).binary:
        found = sample(given)
        assert (found.first.energy, found.vartype) == (-1.5, given.vartype)
        assert set(found.variables) == {"a", "b", "c", "lone"}


@each_vartype
def test_an_empty_model_has_its_offset(vartype):
    found = sample(dimod.BQM({}, {}, 1.5, vartype), num_reads=3)
    assert (found.record.sample.shape, list(found.record.energy)) == ((3, 0), [1.5] * 3)


@pytest.mark.parametrize(
    ("options", "temperatures"),
    [
        ({"num_sweeps": 3}, None),
        ({"beta_range": (0.125, 0.5), "num_sweeps": 3}, [8, 4, 2]),
        ({"beta_range": (0.125, 0.5), "num_sweeps": 1}, [2]),
        ({"beta_range": (0.5, 0.125), "num_sweeps": 2}, [2, 8]),
        ({"beta_range": [0.125, 0.5], "num_sweeps": 4, "num_sweeps_per_beta": 2}, [8, 8, 2, 2]),
        ({"beta_range": (0, 1), "num_sweeps": 3, "beta_schedule_type": "linear"}, [np.inf, 2, 1]),
        (
            {
                "beta_schedule": [0.5, np.inf],
                "beta_schedule_type": "custom",
                "num_sweeps_per_beta": 2,
            },
            [2, 2, 0, 0],
        ),
    ],
)
def test_it_is_anneal_with_the_other_sign(options, temperatures):
    rng = np.random.default_rng(1)
    couplings, fields = np.triu(rng.integers(-2, 3, (40, 40)), 1), rng.integers(-2, 3, 40)
    pairs = rng.permutation(np.argwhere(couplings)).tolist()
    quadratic = {(j, i): -couplings[i, j] for i, j in pairs}
    found = ising.Sampler().sample_ising(list(-fields), quadratic, seed=5, **options)
    sweeps = len(temperatures) if temperatures else 3
    expected = ising.anneal(
        ising.Model(couplings, fields), sweeps, temperatures=temperatures, seed=5
    )
    np.testing.assert_array_equal(table(found, range(40)), expected.spins)
    np.testing.assert_array_equal(found.record.energy, expected.energy)


def test_a_fresh_seed_is_reported():
    bqm = random_bqm(range(40), "SPIN")
    first, second = (sample(bqm, num_sweeps=1, seed=None) for _ in range(2))
    assert first.info["seed"] != second.info["seed"]
    assert sample(bqm, num_sweeps=1, seed=first.info["seed"]) == first


@pytest.mark.large
def test_a_sparse_model_stays_sparse():
    count = 100_000
    chain = np.arange(count - 1), np.arange(1, count), np.ones(count - 1)
    bqm = dimod.BQM.from_numpy_vectors(np.zeros(count), chain, 0, "SPIN")
    tracemalloc.start()
    try:
        found = sample(bqm, backend="cpu")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1000 * count
    assert found.record.energy[0] < -0.8 * count


def test_inside_composites():
    bqm = random_bqm(range(8), "BINARY")
    sampler = dimod.TruncateComposite(dimod.TrackingComposite(ising.Sampler()), 2)
    found = sampler.sample(bqm, num_reads=8, num_sweeps=60, seed=0)
    assert (len(found), found.first.sample) == (2, dimod.ExactSolver().sample(bqm).first.sample)
    assert {"num_reads", "num_sweeps", "seed", "beta_range", "backend"} <= set(sampler.parameters)


def test_it_pickles_by_its_public_name():
    stored = pickle.dumps(ising.Sampler())
    assert b"_dimod" not in stored
    code = f"import pickle; print(pickle.loads({stored!r}).sample_ising([2], {{}}).first.energy)"
    assert run_python(code).stdout == "-2.0\n"


def test_an_unknown_keyword_warns_at_the_caller():
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning, match="initial_states") as caught:
        sample(random_bqm("ab", "SPIN"), initial_states={"a": 1, "b": 1})
    assert caught[0].filename == __file__


CUSTOM = {"beta_schedule_type": "custom", "num_sweeps": None}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_reads": 0}, "num_reads"),
        ({"num_sweeps": -1}, "num_sweeps"),
        ({"num_sweeps_per_beta": 7}, "multiple of num_sweeps_per_beta"),
        ({"seed": -1}, "seed"),
        ({"backend": "tpu"}, "backend"),
        ({"beta_range": (1, 2, 3)}, "beta_range must be a finite"),
        ({"beta_range": (1, np.inf)}, "beta_range must be a finite"),
        ({"beta_range": (-1, 2)}, "beta_range must be at least 0"),
        ({"beta_range": (0, 2)}, '"linear"'),
        ({"beta_schedule_type": "cubic"}, "beta_schedule_type"),
        ({"beta_schedule": [1, 2]}, "go together"),
        (CUSTOM, "go together"),
        (CUSTOM | {"beta_schedule": []}, "one or more"),
        (CUSTOM | {"beta_schedule": [1, np.nan]}, r"beta_schedule\[1\] is nan"),
        (CUSTOM | {"beta_schedule": [1, 2], "num_sweeps": 3}, "make 2"),
        (CUSTOM | {"beta_schedule": [1, 2], "beta_range": (1, 3)}, "ends of beta_schedule"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        sample(random_bqm("ab", "SPIN"), **options)


def test_bad_models():
    with pytest.raises(TypeError, match="sample_qubo"):
        sample({(0, 1): 1})
    with pytest.raises(ValueError, match="that of 'b' is nan"):
        sample(dimod.BQM({"b": np.nan, "a": 1}, {}, 0, "SPIN"))
    with pytest.raises(ValueError, match=r"that of \('[bc]', '[bc]'\) is inf"):
        sample(dimod.BQM({}, {"ab": 1, "bc": np.inf}, 0, "BINARY"))
    with pytest.raises(MemoryError):
        sample(random_bqm("ab", "SPIN"), num_reads=10**14)


def test_the_example_in_its_docstring():
    example = doctest.DocTestParser().get_doctest(
        ising.Sampler.__doc__, {"Sampler": ising.Sampler}, "Sampler", None, None
    )
    assert doctest.DocTestRunner().run(example) == (0, 2)


def test_only_the_sampler_needs_dimod():
    code = """
        import pydoc, sys
        sys.modules["dimod"] = None
        import gpukit
        from gpukit.ising import *
        print("anneal" in pydoc.render_doc(gpukit.ising))
        from gpukit.ising import Sampler
    """
    done = run_python(code, check=False)
    assert done.stdout == "True\n"
    assert "gpukit[dimod]" in done.stderr.splitlines()[-1]
