"""Models from inputs as users bring them, against sums that NumPy or Python makes."""

import copy
import itertools
import math
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from monte_carlo_support import MODELS, model_named, random_couplings
from scipy import sparse
from support import LAYOUTS, assert_same, live_gpu_bytes, need_module, random_spins

import gpukit
from gpukit.ising import Model, Simulation

UPPER = random_couplings(np.random.default_rng(0), 9, 0.7, "whole") ** 2
SYMMETRIC, FIELDS, SPINS = UPPER + UPPER.T, np.arange(9), random_spins((40, 9))
FORMATS = ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"]


def graph_energy(upper, fields, spins):
    spins = np.asarray(spins, float)
    return -((spins @ np.asarray(upper, float)) * spins + fields * spins).sum(axis=-1)


def qubo_energy(q, spins):
    bits = (1.0 + spins) / 2
    return ((bits @ np.asarray(q, float)) * bits).sum(axis=-1)


def lattice_energy(shape, coupling, field, periodic, spins):
    """Of one sample and one state, bond by bond."""
    coupling, total = np.broadcast_to(coupling, (len(shape), *shape)), -np.sum(field * spins)
    for site, axis in itertools.product(np.ndindex(shape), range(len(shape))):
        if periodic[axis] or site[axis] + 1 < shape[axis]:
            beyond = (*site[:axis], (site[axis] + 1) % shape[axis], *site[axis + 1 :])
            total -= coupling[axis][site] * spins[site] * spins[beyond]
    return total


def assert_is_graph(model, upper=UPPER, fields=0):
    assert (model.shape, model.sample_shape) == ((9,), ())
    assert_same(model.energy(SPINS), graph_energy(upper, fields, SPINS))


# ---- Matrices ----


@pytest.mark.parametrize("dtype", "?bBhHiIlLefdgO")
def test_every_dtype(dtype):
    upper, fields = (60 * UPPER % 128).astype(dtype), FIELDS.astype(dtype)
    for couplings in (upper, upper.T, upper + upper.T):
        assert_is_graph(Model(couplings, fields), upper, fields.astype(float))
    q = (upper + upper.T + np.diag(fields)).astype(dtype)
    assert_same(Model.from_qubo(q).energy(SPINS), qubo_energy(q, SPINS))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(place, layout):
    couplings, fields = (LAYOUTS[layout](a) for a in (UPPER * 0.5, np.stack([FIELDS, FIELDS])))
    assert_is_graph(Model(place(couplings), place(fields[0])), UPPER * 0.5, FIELDS)


def test_containers():
    pandas = need_module("pandas")
    frame = pandas.DataFrame(SYMMETRIC)
    with pytest.warns(PendingDeprecationWarning):
        matrix = np.matrix(SYMMETRIC)
    for couplings in (
        SYMMETRIC.tolist(),
        tuple(SYMMETRIC),
        [[Fraction(int(value)) for value in row] for row in UPPER],
        np.broadcast_to(SYMMETRIC, (9, 9)),
        np.ma.array(SYMMETRIC, mask=False),
        matrix,
        frame,
        frame.convert_dtypes(),
        frame.astype({0: float, 1: "UInt8"}),
    ):
        assert_is_graph(Model(couplings, pandas.Series(FIELDS)), fields=FIELDS)
    for fields in (2, [2], np.float16(2), [2] * 9):
        assert_is_graph(Model(UPPER, fields), fields=2)
    assert Model([[0, 2**70], [0, 0]]).energy([1, -1]) == 2.0**70


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_sparse_format(name, kind):
    make = getattr(sparse, f"{name}_{kind}")
    for couplings in (UPPER, UPPER.T.astype(np.float32), SYMMETRIC.astype(np.uint8)):
        assert_is_graph(Model(make(couplings), FIELDS), fields=FIELDS)
    assert_is_graph(Model(make((9, 9))), 0 * UPPER)
    q = np.random.default_rng(1).integers(-2, 3, (9, 9))
    assert_same(Model.from_qubo(make(q)).energy(SPINS), qubo_energy(q, SPINS))


@pytest.mark.parametrize("name", ["coo", "csr", "csc"])
def test_duplicates_add_up_and_stored_zeros_are_no_bonds(name):
    """Every cell has two entries, which cancel on the diagonal and below it."""
    parts = np.random.default_rng(2).integers(-3, 4, (9, 9))
    values, (rows, columns) = np.hstack([parts, UPPER - parts]).ravel(), np.indices((9, 18))
    index = (rows.ravel(), columns.ravel() % 9)
    where = (index,) if name == "coo" else (index[1], np.arange(10) * 18)
    given = getattr(sparse, f"{name}_array")((values, *where), shape=(9, 9))
    model = Model(given)
    assert_is_graph(model)
    assert repr(model) == f"<Model: 9 spins, {np.count_nonzero(UPPER)} bonds>"
    assert_same(given.data, values)


def test_an_edge_that_is_listed_twice_is_true_once():
    given = sparse.coo_array(([True] * 3, ([0, 0, 1], [1, 1, 0])), (2, 2))
    assert Model(given).energy([1, 1]) == Model(given.toarray()).energy([1, 1]) == -1


def test_the_form_of_a_matrix_changes_no_trajectory():
    upper = random_couplings(np.random.default_rng(3), 30, 0.3)
    listed = sparse.coo_array(upper + upper.T)
    shuffled = sparse.coo_array((listed.data[::-1], (listed.row[::-1], listed.col[::-1])), (30, 30))
    first, *others = (
        Simulation(Model(form), 1.0, seed=1).run(5).energy
        for form in (upper, upper.T, upper + upper.T, sparse.csc_array(upper), shuffled)
    )
    for energy in others:
        assert_same(energy, first)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_symmetry_allows_for_rounding_alone(dtype):
    couplings = np.array([[0, 0.3], [np.nextafter(dtype(0.3), 1), 0]], dtype)
    assert Model(couplings).energy([1, -1]) == pytest.approx(0.3)
    couplings[1, 0] *= 1 + 128 * np.finfo(dtype).eps
    with pytest.raises(ValueError, match="symmetric"):
        Model(couplings)


def test_one_spin(backend):
    assert_same(Model([[0]], 2).energy([[1], [-1]], backend=backend), np.array([-2.0, 2]))
    assert_same(Model.from_qubo([[3]]).energy([[1], [-1]], backend=backend), np.array([3.0, 0]))


def changed(matrix, index, value):
    matrix = matrix.astype(float)
    matrix[index] = value
    return matrix


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("couplings", "message"),
    [
        (changed(SYMMETRIC, (5, 2), 7), r"couplings\[5, 2\] is 7.0: pass couplings \+ couplings.T"),
        (changed(UPPER, (8, 0), 7), "symmetric or have one triangle empty"),
        (UPPER - UPPER.T, "symmetric"),
        (changed(UPPER, (4, 4), 0.5), r"zero diagonal, but couplings\[4, 4\] is 0.5: .* fields"),
        (changed(UPPER, (1, 3), np.nan), r"finite .* couplings\[1, 3\] is nan: replace"),
        (changed(UPPER, (3, 1), -np.inf), r"couplings\[3, 1\] is -inf"),
        (changed(UPPER, (2, 2), np.nan), r"couplings\[2, 2\] is nan"),
        (changed(UPPER, (0, 1), 1e101), "at most 1e100"),
        (np.ones((5, 3)), r"square matrix, .* not have shape \(5, 3\): .* Model.lattice"),
        (np.ones((0, 0)), "one or more spins"),
    ],
)
def test_bad_matrices(form, couplings, message):
    with pytest.raises(ValueError, match=message):
        Model(form(couplings))


def shifted(by):
    matrix = sparse.coo_array(UPPER[::-1, ::-1] + UPPER)
    matrix.row += by
    return matrix


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Model([]), ValueError, r"not have shape \(0,\)"),
        (lambda: Model(1.0), ValueError, "square matrix"),
        (lambda: Model(np.zeros((2, 3, 3))), ValueError, "square matrix"),
        (lambda: Model(sparse.coo_array([1, 2])), ValueError, "square matrix"),
        (lambda: Model([[0, 1], [1]]), ValueError, "couplings"),
        (lambda: Model({(0, 1): 1.0}), TypeError, "square matrix, not .* coo_array"),
        (lambda: Model(None), TypeError, "square matrix, not None"),
        (lambda: Model([[0, None], [0, 0]]), TypeError, "real number, not None"),
        (lambda: Model(1j * UPPER), TypeError, "real numbers, not complex"),
        (lambda: Model(sparse.csr_array(1j * UPPER)), TypeError, "real numbers, not complex"),
        (lambda: Model(np.ma.masked_equal(UPPER, 0)), ValueError, "masked entries: pass"),
        (lambda: Model(shifted(1)), ValueError, "outside its shape: use indices from 0 to 8"),
        (lambda: Model(shifted(-1)), ValueError, "outside its shape"),
        (lambda: Model(UPPER, np.ones(8)), ValueError, r"fields must be one number, or 9"),
        (lambda: Model(UPPER, np.ones((2, 9))), ValueError, r"not have shape \(2, 9\)"),
        (lambda: Model(UPPER, changed(FIELDS, 3, np.nan)), ValueError, r"fields\[3\] is nan"),
        (lambda: Model(sparse.coo_array((2**31, 2**31))), ValueError, "2147483648 spins, but the"),
        (lambda: Model(np.broadcast_to(0, (10**8, 10**8))), MemoryError, "host memory"),
        (lambda: Model.from_qubo(np.ones((2, 3))), ValueError, "q must be a square matrix"),
        (lambda: Model.from_qubo([[np.nan]]), ValueError, r"q\[0, 0\] is nan"),
        (lambda: Model.from_qubo(np.full((3, 3), 1e100)), ValueError, "use smaller units"),
        (lambda: Model.lattice(8), TypeError, r"or \(1000,\), not 8"),
        (lambda: Model.lattice(()), ValueError, "1 to 3 sides"),
        (lambda: Model.lattice((4, 1)), ValueError, r"shape\[1\] must be at least 2"),
        (lambda: Model.lattice(UPPER[:2, :2]), TypeError, r"use Model\(couplings\)"),
        (lambda: Simulation(sparse.eye(10**6, format="csr"), 1), TypeError, r"use Model\("),
        (
            lambda: Model.lattice((4, 4), [1, 2]),
            ValueError,
            r"to \(2, 4, 4\), .* as in \(2, 1, 1\)",
        ),
        (lambda: Model.lattice((4,), np.ones((5, 4))), ValueError, r"to \(1, 4\)"),
        (lambda: Model.lattice((4, 4), 1, np.ones((3, 4))), ValueError, "field must broadcast"),
        (lambda: Model.lattice((2,), np.ones((3, 1, 2)), np.ones((4, 2))), ValueError, "samples"),
        (lambda: Model.lattice((2,), [1, np.inf]), ValueError, r"coupling\[1\] is inf"),
        (lambda: Model.lattice((4, 4), periodic=[True]), ValueError, "one bool, or 2"),
        (lambda: Model.lattice((4, 4), periodic="no"), TypeError, "True or False"),
        (lambda: Model.lattice((10**6 + 1,) * 2), ValueError, "the limit .* use a smaller one"),
        (lambda: Model.lattice((1001,) * 3), ValueError, "3009009003 bonds, but the limit"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


# ---- Lattices ----


@pytest.mark.parametrize("shape", [(2,), (5,), (2, 2), (2, 3), (4, 6), (3, 2, 4), (2, 2, 2)])
def test_lattices_bond_by_bond(backend, shape):
    """A run's energies come from the engine's own form of the model."""
    rng, axes = np.random.default_rng(4), len(shape)
    kinds = [
        (-1.5, 0.25),
        (rng.choice([-2, 2], (axes, *shape)), 0),
        (np.arange(1, axes + 1).reshape(-1, *[1] * axes), rng.integers(-2, 3, shape[-1])),
        (rng.integers(-9, 9, (axes, *shape)), rng.integers(-9, 9, shape)),
    ]
    sides = itertools.product([True, False], repeat=axes)
    for periodic, (coupling, field) in itertools.product(sides, kinds):
        model = Model.lattice(shape, coupling, field, periodic=periodic)
        simulation = Simulation(model, [3.0, 30.0], seed=1, backend=backend)
        per_spin, spins = simulation.run(1).energy[0], simulation.spins
        expected = np.array([lattice_energy(shape, coupling, field, periodic, s) for s in spins])
        assert_same(model.energy(spins, backend=backend), expected.astype(float))
        np.testing.assert_allclose(per_spin * math.prod(shape), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["signs", "whole", "uniform"])
def test_samples_lead_every_result(backend, kind):
    rng, shape = np.random.default_rng(5), (4, 2)
    coupling, field = {
        "signs": (rng.choice([-1, 1], (2, 1, 2, *shape)), np.full((3, 1, 1), 0.5)),
        "whole": (rng.integers(-9, 9, (2, 1, 2, *shape)), rng.integers(-9, 9, (3, *shape))),
        "uniform": (np.ones((2, 1, 1, 1, 1)), np.zeros((3, 1, 1))),
    }[kind]
    model = Model.lattice(shape, coupling, field)
    simulation = Simulation(model, np.linspace(2, 9, 5), seed=1, backend=backend)
    per_spin, spins = simulation.run(1).energy[0], simulation.spins
    assert (model.shape, model.sample_shape, spins.shape) == (shape, (2, 3), (2, 3, 5, *shape))
    expected, shared = np.empty((2, 3, 5)), np.empty((2, 3))
    for i, j, k in np.ndindex(2, 3, 5):
        sample = shape, coupling[i, 0], field[j], (True, True)
        expected[i, j, k] = lattice_energy(*sample, spins[i, j, k])
        shared[i, j] = lattice_energy(*sample, spins[0, 0, 0])
    assert_same(model.energy(spins, backend=backend), expected)
    assert_same(8 * per_spin, expected)
    assert_same(model.energy(spins[0, 0, 0], backend=backend), shared)
    assert_same(model.energy(spins[:1, :1], backend=backend)[..., 0], shared)


def test_many_small_samples_each_have_their_own_scale():
    """They are set up in several blocks, of which the last is short."""
    rng = np.random.default_rng(6)
    coupling = rng.integers(-9, 9, (3000, 2, 3, 5)) * 2.0 ** rng.integers(-99, 99, (3000, 1, 1, 1))
    simulation = Simulation((3, 5), math.inf, coupling=coupling, seed=1)
    per_spin, spins = simulation.run(1).energy[0], simulation.spins
    bonds = np.stack([spins * np.roll(spins, -1, axis) for axis in (1, 2)], axis=1)
    np.testing.assert_allclose(15 * per_spin, -(coupling * bonds).sum(axis=(1, 2, 3)), rtol=1e-15)


@pytest.mark.parametrize("shape", [(4, 4), (3,)])
def test_no_samples(backend, shape):
    model = copy.deepcopy(Model.lattice(shape, np.ones((2, 0, len(shape), *shape))))
    simulation = copy.deepcopy(Simulation(model, [1, 2, 3], exchange_every=1, backend=backend))
    simulation.field = 1
    assert simulation.run(4).energy.shape == (4, 2, 0, 3)
    assert model.energy(simulation.spins, backend=backend).shape == (2, 0, 3)


# ---- energy ----


@pytest.mark.parametrize("dtype", "bhlefd")
def test_spins_of_any_signed_dtype_give_their_kind_of_array(backend, place, dtype):
    spins = SPINS.astype(dtype).reshape(5, 8, 9)[::-1]
    given = place(spins)
    energy = Model(UPPER, FIELDS).energy(given, backend=backend)
    assert isinstance(energy, np.ndarray) == (given is spins)
    assert_same(energy, graph_energy(UPPER, FIELDS, spins))


def test_one_state_and_none(backend):
    model = Model(UPPER)
    energy = model.energy([1] * 9, backend=backend)
    assert (type(energy), energy) == (float, -UPPER.sum())
    assert_same(model.energy(np.ones((3, 0, 9)), backend=backend), np.empty((3, 0)))


def test_energies_have_the_same_bits_everywhere(backend):
    for name in MODELS:
        model = model_named(name)
        spins = random_spins((*model.sample_shape, 3, *model.shape))
        assert gpukit.validate(model.energy, spins, backend=backend), name


@pytest.mark.parametrize(
    ("spins", "error", "message"),
    [
        (np.ones((3, 4, 5)), ValueError, r"shape \(3, \.\.\., 4, 4\), not \(3, 4, 5\)"),
        (np.ones((2, 4, 4)), ValueError, r"shape \(3, \.\.\., 4, 4\), not \(2, 4, 4\)"),
        (np.ones(4), ValueError, "spins must have shape"),
        (1, ValueError, "spins must have shape"),
        (np.eye(4), ValueError, r"spins\[0, 1\] is 0"),
        (np.full((4, 4), 257), ValueError, "is 257"),
        (np.ones((4, 4), bool), TypeError, r"for bits x, pass np.where"),
        (np.broadcast_to(1, (3, 2**50, 4, 4)), MemoryError, "host memory"),
    ],
)
def test_bad_spins(spins, error, message):
    with pytest.raises(error, match=message):
        Model.lattice((4, 4), field=np.ones((3, 1, 1))).energy(spins)


# ---- Scaling ----


@pytest.mark.parametrize("size", [2**30 - 1, 2**29, 1000])
def test_whole_numbers_are_exact(backend, size):
    """One unit of field decides the hub's spin, and the sizes at that site add up to `size`."""
    big, small = divmod(size - 1, 2)
    couplings = np.zeros((4, 4), np.int64)
    couplings[0, 1:] = big, -big, small
    for sign in (1, -1):
        model = Model(couplings, [sign, big + 1, big + 1, 0])
        simulation = Simulation(model, 0, start=[-sign, 1, 1, sign], seed=1, backend=backend)
        per_spin = simulation.run(1).energy[0]
        assert list(simulation.spins) == [sign, 1, 1, sign if small else simulation.spins[3]]
        assert 4 * per_spin == -(2 * big + 3 + small)


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 1e9, 1e90])
@pytest.mark.parametrize("kind", ["normal", "wide"])
def test_other_numbers_are_kept_to_a_ten_millionth(backend, kind, scale):
    rng = np.random.default_rng(7)
    upper, fields = scale * random_couplings(rng, 70, 0.9, kind), scale * rng.normal(size=70)
    largest = (abs(upper + upper.T).sum(axis=0) + abs(fields)).max()
    simulation = Simulation(Model(upper, fields), [math.inf] * 8, seed=1, backend=backend)
    total = 70 * simulation.run(1).energy[0]
    assert abs(total - graph_energy(upper, fields, simulation.spins)).max() < 1e-7 * largest


# ---- Copies and memory ----


def test_a_model_keeps_its_own_copy_of_everything():
    dense, fields, signs = SYMMETRIC * 1.0, FIELDS * 1.0, SPINS[:2].reshape(2, 3, 3) * 1.0
    listed, row, periodic = sparse.coo_array(dense), fields[:3].copy(), [True, False]

    def make():
        graphs = [Model(dense, fields), Model(listed, fields), Model.from_qubo(listed)]
        return [
            *graphs,
            Model.lattice((3, 3), signs, np.broadcast_to(row, (3, 3)), periodic=periodic),
        ]

    def energies(models):
        return [model.energy(SPINS.reshape(-1, *model.shape)) for model in models]

    unused, expected = make(), energies(make())
    for array in (dense, fields, signs, row, listed.data, listed.row, periodic):
        array[:] = [0] * len(array) if np.ndim(array) == 1 else 0
    assert_same(np.array(energies(unused)), np.array(expected))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_copies_are_the_same_model(clone):
    for name in MODELS:
        model = model_named(name)
        simulations = [Simulation(each, 1.0, seed=1) for each in (model, clone(model))]
        assert_same(*(simulation.run(2).energy for simulation in simulations))
        assert_same(*(np.asarray(s.model.energy(s.spins)) for s in simulations))
        assert repr(simulations[0]) == repr(simulations[1])


def test_a_pickle_holds_nothing_that_was_derived(backend):
    model = MODELS["gaussian"](np.random.default_rng(0))
    fresh = pickle.dumps(model)
    model.energy(Simulation(model, 1.0, backend=backend).spins, backend=backend)
    assert pickle.dumps(model) == fresh
    assert len(pickle.dumps(Model.lattice((999, 999), np.broadcast_to(2, (7, 2, 999, 999))))) < 999
    with pytest.raises(ValueError, match="upgrade gpukit"):
        model.__setstate__(model.__getstate__() | {"version": 99})


def test_a_sparse_model_takes_memory_by_its_bonds():
    """One site is bonded to all, so rows that were padded to one length would show too."""
    sites = 30_000
    others = np.arange(1, sites)
    star = sparse.coo_array((others * 1.0, (0 * others, others)), (sites, sites))
    tracemalloc.start()
    for model in (Model(star), Model.from_qubo(star)):
        simulation = Simulation(model, 1.0, backend="cpu")
        simulation.run(1)
        model.energy(simulation.spins, backend="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * sites


def test_simulations_share_their_model_on_the_gpu_until_it_is_dropped(gpu):
    before = live_gpu_bytes()
    model = Model.lattice((20, 20), np.random.default_rng(8).normal(size=(2, 20, 20)))
    simulations = [Simulation(model, 1.0, backend="cuda") for _ in range(2)]
    used = [simulation.run(1) and live_gpu_bytes() - before for simulation in simulations]
    assert used[0] > 1600 * 8
    assert used[1] - used[0] < 1024
    del model, simulations
    assert live_gpu_bytes() == before


def test_a_start_begins_with_the_samples():
    """There are as many temperatures, to which its first axis would broadcast."""
    rng = np.random.default_rng(0)
    model, spins = (
        Model.lattice((4, 4), rng.normal(size=(3, 2, 4, 4))),
        rng.choice([-1, 1], (3, 4, 4)),
    )
    simulation = Simulation(model, [1, 2, 3], start=spins)
    assert (simulation.spins == spins[:, None]).all()
    simulation.spins = spins[None]
    assert (simulation.spins == spins).all()
    with pytest.raises(ValueError, match=r"shape \(4, 4\) or \(3, 4, 4\) or \(3, 2, 4, 4\), not"):
        Simulation(model, [1, 2], start=spins[:2])


def test_an_inverse_is_symmetric_enough():
    couplings = -np.linalg.inv(np.cov(np.random.default_rng(0).normal(size=(20, 200))))
    np.fill_diagonal(couplings, 0)
    assert Model(couplings).energy(np.ones(20)) == pytest.approx(-couplings.sum() / 2)
