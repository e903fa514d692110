"""Arrays that change during a call may give any answer or error, but no access out of bounds.

The sanitized build is what sees a small overrun. Afterwards, each call must still be right.
"""

import contextlib
import threading
import warnings

import numpy as np
import pytest
from every_function import CASES, PRIME, SPINS, SQUARE, Case, plain
from modular_support import METHODS, force_method
from support import EMULATED, INFO, assert_same

import gpukit
from gpukit import _core, _dispatch
from gpukit._places import dispatch_to, home_of

ROUNDS = 6 if EMULATED else 30


def frames_for(array, rng):
    """Other contents: of the same kind, constant, and with any bits at all."""
    shuffled = rng.permutation(array.ravel()).reshape(array.shape)
    noise = rng.integers(0, 256, array.nbytes, np.uint8).view(array.dtype).reshape(array.shape)
    constants = [np.full_like(array, value) for value in (0, array.min(), array.max())]
    return [array, shuffled, np.sort(array), *constants, noise]


class Scribbler:
    """Holds arrays on a back end, and overwrites them with frames in a seeded order."""

    def __init__(self, arrays, backend):
        self.rng = np.random.default_rng(0)
        self.frames = [frames_for(array, self.rng) for array in arrays]
        self.arrays = list(map(gpukit.to_device if backend == "cuda" else np.copy, arrays))

    def show(self, choose):
        for array, frames in zip(self.arrays, self.frames, strict=True):
            _core.copy(dispatch_to(home_of(array)), frames[choose(len(frames))], array)

    def restore(self):
        self.show(lambda count: 0)

    def scribble(self):
        self.show(self.rng.integers)


@contextlib.contextmanager
def at_polls(scribbler):
    """Changes arrays between the passes of a call, at the same ones in every run."""
    real = _dispatch.Call.run

    def poll(done):
        if scribbler.rng.random() < 0.3:
            scribbler.scribble()

    def run(self, function, arguments, backend, cost=None, progress=None, **options):
        return real(self, function, arguments, backend, cost, poll, **options)

    before = _core.set_tunable("poll_microseconds", 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_dispatch.Call, "run", run)
        yield
    _core.set_tunable("poll_microseconds", before)


@contextlib.contextmanager
def from_a_thread(scribbler):
    """Changes arrays inside a pass too."""
    stop = threading.Event()

    def keep_scribbling():
        while not stop.is_set():
            scribbler.scribble()

    thread = threading.Thread(target=keep_scribbling)
    thread.start()
    yield
    stop.set()
    thread.join()


@pytest.fixture(params=[at_polls, from_a_thread])
def survives(request, tunables):
    # A stray key asks bincount for gigabytes.
    tunables(
        host_checked_bytes=0,
        host_budget_bytes=1 << 25,
        gpu_budget_bytes=1 << 26 if EMULATED else 1 << 30,
    )

    def check(case, backend):
        scribbler = Scribbler(case.arrays, backend)
        with warnings.catch_warnings(action="ignore"), request.param(scribbler):
            for _ in range(ROUNDS):
                scribbler.restore()
                with contextlib.suppress(ValueError, MemoryError, OverflowError):
                    case.run(backend, scribbler.arrays)
        scribbler.restore()
        case.check(
            case.run(backend, scribbler.arrays), case.answer([a.copy() for a in case.arrays])
        )

    return check


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.arrays])
def test_every_function(survives, backend, name):
    survives(CASES[name], backend)


def into_out(name, *arguments):
    """The last array is `out`, which some functions read back."""
    job, function = name.split(".")

    def call(kit, on, *arrays):
        options = {} if kit is gpukit.reference else {"out": arrays[-1], **on}
        return getattr(getattr(kit, job), function)(*arrays[:-1], *arguments, **options)

    return call


def keys_below(top, shape, dtype=np.int32):
    return np.random.default_rng(1).integers(0, top, shape, dtype)


NARROW, WIDE = keys_below(60, 9000), keys_below(2**30, 14_000)
COUNTING = {
    "sort narrow": plain("counting.sort", [NARROW]),
    "sort narrow rows": plain("counting.sort", [NARROW.astype(np.int64).reshape(3, -1)]),
    "sort wide": plain("counting.sort", [WIDE]),
    "sort into out": Case(into_out("counting.sort"), WIDE, WIDE),
    "argsort narrow": plain("counting.argsort", [NARROW]),
    "argsort rows": plain("counting.argsort", [WIDE[:3000].reshape(2, -1)]),
    "bincount rows": plain("counting.bincount", [NARROW.reshape(3, -1)], axis=1),
    "bincount sparse": plain("counting.bincount", [keys_below(5000, 9000)]),
    "bincount weights": plain("counting.bincount", [NARROW, np.arange(9000.0)]),
    "sort with outliers": plain("counting.sort", [np.where(NARROW, NARROW, WIDE[:9000])]),
    "sort by prefixes": plain("counting.sort", [keys_below(2**62, 9000, np.int64)]),
    "radix select": plain("counting.quantile", [keys_below(2**30, 70_000)], [0.1, 0.5]),
    "aggregate rows": plain(
        "counting.aggregate", [NARROW[:300], np.ones((300, 70))], num_groups=60
    ),
    "group": plain("counting.group", [NARROW]),
    "unique narrow": plain("counting.unique_inverse", [NARROW]),
    "unique wide": plain("counting.unique_inverse", [WIDE]),
    "unique bools": plain("counting.unique_inverse", [NARROW < 30]),
}


@pytest.mark.parametrize(
    "counting_backend", [INFO.simd, "cpu-threaded", "cuda-chunked"], indirect=True
)
@pytest.mark.parametrize("name", COUNTING)
def test_counting(survives, counting_backend, name):
    survives(COUNTING[name], counting_backend)


def test_rows_in_the_order_of_their_keys(survives, gpu, tunables):
    tunables(counting_min_sorted_values=1)
    arrays = [keys_below(256, 9000, np.uint8), np.ones((9000, 17), np.float32)]
    survives(plain("counting.aggregate", arrays, "max", num_groups=256), "cuda")


@pytest.mark.parametrize("method", METHODS)
def test_products_of_floats(survives, backend, tunables, method):
    tunables(**force_method(method), modular_max_terms=8)
    survives(Case(into_out("modular.matmul", PRIME), *[SQUARE.astype(float)] * 3), backend)


def test_spins_into_out(survives, backend):
    survives(Case(into_out("ising.evolve", 2), SPINS, SPINS), backend)


@pytest.mark.parametrize(("method", "dtype"), [("normal", float), ("integers", np.int64)])
def test_draws_into_out(survives, backend, tunables, method, dtype):
    tunables(random_round_tiles=2)

    def call(kit, on, out):
        return getattr(kit.random.default_rng(1, **on), method)(0, 2**31 + 1, out=out)

    survives(Case(call, np.arange(9999, dtype=dtype)), backend)


def test_a_matrix_reshaped_after_its_shape_was_checked(backend, monkeypatch):
    a, real = SQUARE.copy(), _core.modular.matmul

    def reshaping(*arguments):
        a.resize((1, a.size), refcheck=False)  # The same memory.
        return real(*arguments)

    monkeypatch.setattr(_core.modular, "matmul", reshaping)
    product = gpukit.modular.matmul(a, SQUARE, PRIME, backend=backend)
    assert_same(product, SQUARE @ SQUARE % PRIME)
