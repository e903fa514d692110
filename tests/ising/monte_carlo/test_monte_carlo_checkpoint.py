"""Checkpoints and pickles: whole, atomic, and readable in every later release."""

import copy
import os
import pickle
import pickletools
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from monte_carlo_support import MODELS, model_named
from support import ROOT, assert_same, run_python

from gpukit import _files, reference
from gpukit.ising import Model, Simulation, scan

ATTRIBUTES = ("shape", "temperature", "coupling", "field", "algorithm", "seed", "sweeps", "spins")
STORED = ROOT / "tests/data"


def example(**options):
    settings = {"coupling": -0.5, "field": 0.25, "algorithm": "metropolis", "seed": 2**64 - 1}
    simulation = Simulation((2, 4, 38), [1.5, np.inf], **settings | options)
    simulation.run(3)
    return simulation


def assert_alike(got, expected):
    for name in (*ATTRIBUTES, "exchange_every"):
        assert_same(np.asarray(getattr(got, name)), np.asarray(getattr(expected, name)))


@pytest.mark.parametrize("algorithm", ["heat_bath", "swendsen_wang"])
def test_a_loaded_simulation_goes_on_alike(backend, tmp_path, algorithm):
    for saver, loader in ((backend, "cpu"), ("cpu", backend)):
        simulation = example(algorithm=algorithm, backend=saver)
        simulation.save(tmp_path / "run")
        loaded = Simulation.load(tmp_path / "run", backend=loader)
        assert_same(loaded.run(3).energy, simulation.run(3).energy)
        assert_alike(loaded, simulation)
        assert [path.name for path in tmp_path.iterdir()] == ["run"]


def tempering(name, **options):
    """It stops between two exchanges, with the odd pairs to come."""
    simulation = Simulation(model_named(name), [1.0, 1.1, 1.3], exchange_every=2, seed=1, **options)
    simulation.run(3)
    return simulation


@pytest.mark.parametrize("name", MODELS)
def test_any_model_goes_on_alike_with_its_exchanges(backend, tmp_path, name):
    unbroken = tempering(name, backend="cpu")
    energy = unbroken.run(4).energy
    for saver, loader in ((backend, "cpu"), ("cpu", backend)):
        tempering(name, backend=saver).save(tmp_path / "run")
        loaded = Simulation.load(tmp_path / "run", backend=loader)
        assert_same(loaded.run(4).energy, energy)
        assert_alike(loaded, unbroken)
        assert_same(loaded.model.energy(loaded.spins), unbroken.model.energy(unbroken.spins))


def entries_of(simulation, folder):
    simulation.save(folder / "run.npz")
    with np.load(folder / "run.npz", allow_pickle=False) as archive:
        return dict(archive)


def test_only_what_version_1_cannot_hold_is_version_2(tmp_path):
    for version, options in [
        (1, {}),
        (2, {"exchange_every": 5}),
        (2, {"field": np.arange(38)}),
        (2, {"coupling": np.ones((3, 1, 1, 1, 1))}),
    ]:
        simulation = example(**options)
        assert entries_of(simulation, tmp_path)["version"] == version
        assert_alike(Simulation.load(tmp_path / "run.npz"), simulation)


# Each is a model, and its entries in version 2.
VERSION_2 = {
    "graph": (
        Model([[0, 0.1, 0], [0.1, 0, -1e-12], [0, -1e-12, 0]], [0, 0.3, 0]),
        {
            "bonds": np.int32([[0, 1], [1, 2]]),
            "coupling": [0.1, -1e-12],
            "field": [0, 0.3, 0],
            "constant": 0.0,
        },
    ),
    "lattice": (
        Model.lattice((3,), [[[0.1, 0.2, 0.3]]], 0.7, periodic=False),
        {
            "shape": [3],
            "periodic": [False],
            "sample_shape": [1],
            "coupling": [[[0.1, 0.2, 0.3]]],
            "field": 0.7,
        },
    ),
}


def test_uniform_arrays_are_saved_as_version_1(tmp_path):
    simulation = Simulation((4, 4), 1, coupling=np.full((2, 1, 1), 2), field=np.full((4, 4), 0.5))
    written = entries_of(simulation, tmp_path)
    assert [written[name].tolist() for name in ("version", "coupling", "field")] == [1, 2, 0.5]


def version_2(kind):
    model, entries = VERSION_2[kind]
    return entries | {
        "format": "gpukit.ising.Simulation",
        "version": 2,
        "temperature": [1.0, 2.0],
        "algorithm": "metropolis",
        "exchange_every": 4,
        "seed": np.uint64(5),
        "sweeps": 0,
        "spins": np.uint32([0b100, 0b011]).reshape(*model.sample_shape, 2, 1),
    }


@pytest.mark.parametrize("kind", VERSION_2)
def test_version_2_is_as_the_manual_says(tmp_path, kind):
    """It has the user's own numbers and order of sites, not the engine's."""
    options = {"algorithm": "metropolis", "exchange_every": 4, "seed": 5}
    model = VERSION_2[kind][0]
    start = np.reshape([[1, 1, -1], [-1, -1, 1]], (*model.sample_shape, 2, 3))
    simulation = Simulation(model, [1, 2], start=start, **options)
    written, expected = entries_of(simulation, tmp_path), version_2(kind)
    assert written.keys() == expected.keys()
    for name, value in expected.items():
        assert_same(written[name], np.asarray(value))
    np.savez(tmp_path / "by hand.npz", **expected)
    loaded = Simulation.load(tmp_path / "by hand.npz")
    assert_same(loaded.run(9).energy, simulation.run(9).energy)
    assert_alike(loaded, simulation)


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("graph", {"bonds": [[0, 1], [1, 3]]}, "not distinct pairs of sites"),
        ("graph", {"bonds": [[-1, 1], [1, 2]]}, "not distinct pairs of sites"),
        ("graph", {"bonds": [[0, 1], [1, 1]]}, "not distinct pairs of sites"),
        ("graph", {"bonds": [[0, 1], [0, 1]]}, "not distinct pairs of sites"),
        ("graph", {"bonds": [[0, 1], [1, 2**32 + 2]]}, "not distinct pairs of sites"),
        ("graph", {"bonds": [[0, 1], [1, 1.5]]}, "not distinct pairs of sites"),
        ("graph", {"bonds": [[0, 1]]}, "shapes .* do not agree"),
        ("graph", {"field": 0.0}, "shapes .* do not agree"),
        ("graph", {"coupling": [1, np.nan]}, r"coupling\[1\] is nan"),
        ("graph", {"constant": np.inf}, "constant is not finite"),
        ("graph", {"exchange_every": -1}, "exchange_every must be at least 0"),
        ("graph", {"temperature": 1.0}, "needs an array of temperatures"),
        ("lattice", {"shape": [4]}, "coupling must broadcast"),
        ("lattice", {"periodic": [True, True]}, "periodic must be one bool"),
        ("lattice", {"sample_shape": [2]}, r"spins are uint32 \(1, 2, 1\)"),
        ("lattice", {"sample_shape": [-1]}, "sample_shape"),
        ("lattice", {"sample_shape": np.int64([])}, "sample_shape"),
    ],
)
def test_a_version_2_that_does_not_add_up(tmp_path, kind, changes, message):
    np.savez(tmp_path / "other.npz", **version_2(kind) | changes)
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        Simulation.load(tmp_path / "other.npz")


@pytest.mark.parametrize("kind", VERSION_2)
def test_version_2_needs_every_entry(tmp_path, kind):
    entries = version_2(kind)
    for missing in entries:
        np.savez(tmp_path / "other.npz", **{k: v for k, v in entries.items() if k != missing})
        with pytest.raises(ValueError, match=f"no entry .*'{missing}'"):
            Simulation.load(tmp_path / "other.npz")


def test_a_simulation_that_never_ran(backend, tmp_path):
    simulation = Simulation((4, 6), 2.0, field=-1, start="ground", backend=backend)
    simulation.field = 1
    simulation.save(os.fsencode(tmp_path / "new.npz"))
    loaded = Simulation.load(str(tmp_path / "new.npz"))
    assert_alike(loaded, simulation)
    assert (loaded.spins == -1).all()


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_copies_are_independent(backend, clone):
    simulation = example(backend=backend)
    other = clone(simulation)
    other.temperature = 9
    other.run(1)
    assert_alike(simulation, example())
    assert other._chain.backend == backend


def test_pickles_name_nothing_private():
    simulation, plain = example(), reference.ising.Simulation((2, 4), 2.0)
    stored = [simulation, simulation.series, scan((2, 2), 0, 32), plain, reference.ising.evolve]
    stored += [tempering("qubo"), tempering("signs, 3D"), model_named("gaussian")]
    texts = [text for _, text, _ in pickletools.genops(pickle.dumps(stored)) if type(text) is str]
    private = [text for text in texts if re.search(r"^_|^gpukit.*\._", text)]
    assert set(private) <= {"_reconstruct", "_frombuffer"}  # NumPy's.


def test_a_pickled_reference_goes_on_alike():
    plain = reference.ising.Simulation((4, 6), [2.0, 3.0], algorithm="metropolis", seed=1)
    plain.run(3)
    plain.temperature = 2.5
    plain.field += 0.3
    loaded = pickle.loads(pickle.dumps(plain))
    assert_same(loaded.run(3).energy, plain.run(3).energy)


def test_version_1_opens_whole():
    """The spins are read as the manual says, and not through gpukit."""
    with np.load(STORED / "simulation_v1.npz", allow_pickle=False) as archive:
        down = np.unpackbits(archive["spins"].view(np.uint8), -1, 38, bitorder="little")
    expected = ((2, 4, 38), [1.5, np.inf], -0.5, 0.25, "metropolis", 2**64 - 1, 3)
    pickled, series, found = pickle.loads((STORED / "thermal_v1.pickle").read_bytes())
    for simulation in (Simulation.load(STORED / "simulation_v1.npz"), pickled):
        for name, value in zip(ATTRIBUTES, (*expected, 1 - 2 * down.astype(np.int8)), strict=True):
            assert_same(np.asarray(getattr(simulation, name)), np.asarray(value))
        assert list(simulation.run(1).sweep) == [4]
    assert (list(series.sweep), list(series.energy), found.energy) == ([1, 2], [-2, -2], -2)


def test_bits_past_the_last_column_are_ignored():
    simulation = example()
    state = simulation.__getstate__()
    state["spins"][..., -1] |= 0xFFFFFFC0
    state["spins"] = state["spins"].astype(">u4")
    simulation.__setstate__(state)
    assert_same(simulation.run(2).energy, example().run(2).energy)


@pytest.mark.parametrize("name", [None, "qubo", "gaussian"])
def test_truncated_or_damaged_files_never_load_wrongly(tmp_path, name):
    path, expected = tmp_path / "run.npz", tempering(name) if name else example()
    expected.save(path)
    whole, refused = path.read_bytes(), 0
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"run\.npz' is truncated, damaged"):
            Simulation.load(path)
    for place in range(0, len(whole), 23):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x24]) + whole[place + 1 :])
        try:
            assert_alike(Simulation.load(path), expected)
        except ValueError:
            refused += 1
    assert refused > 50


def test_a_damaged_header_of_a_long_entry(tmp_path):
    path = tmp_path / "run.npz"
    Simulation((8, 8), np.full(2000, 2.0)).save(path)
    whole = path.read_bytes()
    length_at = whole.index(b"\x93NUMPY", whole.index(b"spins.npy")) + 8
    for bit in range(8):
        path.write_bytes(
            whole[:length_at] + bytes([whole[length_at] ^ 1 << bit]) + whole[length_at + 1 :]
        )
        with pytest.raises(ValueError, match=r"checksum of 'spins\.npy'"):
            Simulation.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "format version 3, .* upgrade gpukit"),
        ({"format": "weights"}, "not a gpukit checkpoint: its format is 'weights'"),
        ({"format": None}, "no entry 'format'"),
        ({"seed": None}, "no entry 'seed'"),
        ({"seed": np.array(None)}, "allow_pickle"),
        ({"shape": [2, 4, 70]}, r"spins are uint32 \(2, 2, 4, 2\), not uint32 \(2, 2, 4, 3\)"),
        ({"temperature": [1, np.nan]}, r"temperature\[1\] is nan"),
        ({"sweeps": -1}, "sweeps must be at least 0"),
    ],
)
def test_foreign_and_newer_files(tmp_path, changes, message):
    with np.load(STORED / "simulation_v1.npz") as archive:
        arrays = {
            name: value for name, value in {**archive, **changes}.items() if value is not None
        }
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        Simulation.load(tmp_path / "other.npz")


def test_other_kinds_of_path(tmp_path):
    np.save(tmp_path / "array.npy", np.ones(3))
    with pytest.raises(ValueError, match="not a gpukit checkpoint"):
        Simulation.load(tmp_path / "array.npy")
    with pytest.raises(FileNotFoundError):
        Simulation.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="no folder"):
        example().save(tmp_path / "absent" / "run")
    with pytest.raises(ValueError, match="regular file"):
        example().save(tmp_path)


def test_saving_again_keeps_the_link_and_the_mode(tmp_path):
    target, link = tmp_path / ("long" * 60), tmp_path / "latest"
    target.touch(0o600)
    link.symlink_to(target)
    example().save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert_alike(Simulation.load(target), example())


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "disk full"])
def test_a_save_that_stops_halfway_spares_the_last_one(tmp_path, killed):
    example().save(tmp_path / "run")
    code = f"""
        import resource, signal, gpukit
        simulation = gpukit.ising.Simulation((1024, 1024), 2.0)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        simulation.save({str(tmp_path / "run")!r})
    """
    done = run_python(code, check=False, PYTHONDONTWRITEBYTECODE="1")
    assert done.returncode == (-signal.SIGXFSZ if killed else 1)
    assert_alike(Simulation.load(tmp_path / "run"), example())
    assert len(list(tmp_path.iterdir())) == 1 + killed
    example().save(tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize("name", ["run[1]*", "a" * 40, "b" * 250])
def test_only_that_targets_dead_leftovers_are_removed(tmp_path, name):
    for target in (name, name + "2"):
        with _files.replacing(str(tmp_path / target)) as file:
            left = Path(file.name)
        left.write_bytes(b"as if killed")
    with _files.replacing(str(tmp_path / name)) as live:
        example().save(tmp_path / name)
        assert set(tmp_path.glob(".*")) == {left, Path(live.name)}


def test_save_spares_a_write_protected_file():
    code = """
        import os, pathlib, tempfile, pytest, gpukit
        simulation = gpukit.ising.Simulation((4, 4), 2.0)
        with tempfile.TemporaryDirectory() as folder:
            simulation.save(folder + "/loads every module")
        if os.getuid() == 0:
            os.setuid(65534)
        with tempfile.TemporaryDirectory() as folder:
            (kept := pathlib.Path(folder, "kept")).write_text("precious")
            kept.chmod(0o444)
            pytest.raises(PermissionError, simulation.save, kept)
            print(kept.read_text(), os.listdir(folder))
    """
    assert run_python(code).stdout == "precious ['kept']\n"


@pytest.mark.parametrize("ending", ["/", "/.", "/sub/.."])
def test_a_path_that_names_a_folder_is_refused(tmp_path, ending):
    (tmp_path / "results").write_text("precious")
    for name in ("results", "absent"):
        with pytest.raises(ValueError, match="regular file"):
            example().save(f"{tmp_path}/{name}{ending}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
