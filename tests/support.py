"""Independent answers, test data and stand-ins for other libraries' arrays."""

import gc
import importlib
import inspect
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import gpukit
from gpukit import _core

ROOT = Path(__file__).parents[1]
REQUIRE_GPU = os.environ.get("GPUKIT_REQUIRE_GPU") == "1"
INFO = gpukit.info()
EMULATED = any(gpu.startswith("Emulated") for gpu in INFO.gpus)
CPU_LEVELS = _core.SIMD_LEVELS[: _core.SIMD_LEVELS.index(INFO.simd) + 1]
PASSED = pytest.StashKey[bool]()  # Whether a test's body passed, for fixtures that check more.

_DEFINED_IN_CUDA = {
    name
    for path in (ROOT / "cuda").rglob("*.cu")
    for name in re.findall(r"^GK_(?:TUNABLE|COUNTER)\((\w+)", path.read_text(), re.MULTILINE)
}

# Weights that move the lattice one column a step, so that it never settles.
DRIFT = [[0, 0, 0], [1, 0, 0], [0, 0, 0]]


def unavailable(reason):
    (pytest.fail if REQUIRE_GPU else pytest.skip)(reason)


def need_gpu():
    if not INFO.gpus:
        unavailable(f"no GPU: {INFO.no_gpu_reason}")


def need_real_gpu():
    need_gpu()
    if EMULATED:
        unavailable("needs a real GPU")


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        unavailable(f"{name} is not installed")


def data_file(name):
    path = Path(os.environ.get("GPUKIT_TEST_DATA", ROOT.parent / "shared/data"), name)
    if not path.exists():
        unavailable(f"{name} is not in $GPUKIT_TEST_DATA")
    return path


def child_environment():
    """In which a new interpreter imports the same build of gpukit."""
    folders = [Path(gpukit.__file__).parents[1], ROOT / "tests"]
    folders += filter(None, [os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def run_python(code, check=True, launcher=(), **environment):
    environment = child_environment() | environment
    command = [*launcher, sys.executable, "-P", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0 or not check, done.stderr
    return done


def is_numpys(member):
    """Whether a generator's method only forwards to NumPy's."""
    return inspect.unwrap(member) in vars(np.random.Generator).values()


def is_left_out(name):
    """Whether a tunable or counter belongs to cuda/, in a build without it."""
    return INFO.cuda is None and name in _DEFINED_IN_CUDA


def set_tunable(name, value):
    return 0 if is_left_out(name) else _core.set_tunable(name, value)


def counter(name):
    return 0 if is_left_out(name) else _core.counter(name)


def live_gpu_bytes():
    gc.collect()
    return counter("gpu_live_bytes")


def resident_bytes():
    return 4096 * int(Path("/proc/self/statm").read_text().split()[1])


def increase(name, call):
    """How far a call advances a counter of the core."""
    before = counter(name)
    call()
    return counter(name) - before


def assert_same(got, expected):
    np.testing.assert_array_equal(gpukit.to_numpy(got), expected, strict=True)


def random_spins(shape, seed=0, dtype=np.int8):
    return (2 * np.random.default_rng(seed).integers(0, 2, shape, np.int8) - 1).astype(dtype)


def _unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def _in_record(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


# Each gives a writable array with the same values, laid out another way.
LAYOUTS = {
    "plain": np.copy,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "strided": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "transposed": lambda a: a.swapaxes(-1, -2).copy().swapaxes(-1, -2),
    "fortran": lambda a: a.copy(order="F"),
    "cropped": lambda a: np.pad(a, 1)[(slice(1, -1),) * a.ndim],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": _unaligned,
    "record field": _in_record,
}


class InterfaceArray:
    """A GPU array of an unknown library, with only the CUDA array interface."""

    def __init__(self, owner, **changes):
        self.owner = owner
        self.__cuda_array_interface__ = owner.__cuda_array_interface__ | changes
        self.shape = self.__cuda_array_interface__["shape"]


class DLPackArray:
    """A GPU array of an unknown library, with only DLPack."""

    def __init__(self, owner):
        self.owner = owner

    def __dlpack__(self, **options):
        return self.owner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.owner.__dlpack_device__()


class LegacyDLPackArray(DLPackArray):
    def __dlpack__(self, stream=None):
        return self.owner.__dlpack__(stream=stream)


class StreamlessDLPackArray(DLPackArray):
    """As TensorFlow's are."""

    def __dlpack__(self, *, stream=None, **options):
        if stream is not None:
            raise RuntimeError("no stream is supported")
        return self.owner.__dlpack__(**options)


def mirror_on_gpu(view):
    """A GPU array with the strides, byte order and misalignment of a NumPy view."""
    low, high = np.lib.array_utils.byte_bounds(view)
    lead = low % 16
    raw = np.zeros(lead + high - low, np.uint8)
    offset = lead + view.ctypes.data - low
    np.ndarray(view.shape, view.dtype, raw, offset, view.strides)[...] = view
    memory = gpukit.to_device(raw)
    address = memory.__cuda_array_interface__["data"][0] + offset
    return InterfaceArray(
        memory,
        shape=view.shape,
        typestr=view.dtype.str,
        strides=view.strides,
        data=(address, False),
    )
