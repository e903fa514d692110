"""Histograms, groups, quantiles and float sorts: beside PyTorch and CuPy on the GPU, at the largest
size and in a loop, and beside fast-histogram and NumPy on the CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gpukit
from gpukit import counting
from gpukit.bench._measure import (
    Row,
    gpu_library,
    median_seconds,
    optional_module,
    seconds_in_loop,
)

_RANGE, _LEVELS = (-5, 5), [0.01, 0.5, 0.99]
_COLUMNS = 64


class _Work(NamedTuple):
    name: str  # With a place for the size.
    call: Callable[[], Any]
    peer: str
    peer_call: Callable[[], Any] | None
    expected: Callable[[], Any]
    tolerance: float = 0  # Of the largest expected value.
    never_waits: bool = False


def _size_name(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size.bit_count() == 1 else f"10^{len(str(size)) - 1}"


def _agrees(work: _Work, module: Any) -> bool:
    got, expected = (call() for call in (work.call, work.expected))
    got, expected = (module.asarray(x[0] if isinstance(x, tuple) else x) for x in (got, expected))
    if not work.tolerance:
        return bool(module.array_equal(got, expected))
    return bool(abs(got - expected).max() <= work.tolerance * abs(expected).max())


# ---- The GPU ----


def _histograms(torch: Any, cupy: Any, values: Any) -> Iterator[_Work]:
    tensor, half = torch.from_dlpack(values), values.size // 2
    even = cupy.asarray(np.histogram_bin_edges(np.empty(0, np.float32), 1000, _RANGE))
    yield _Work(
        "histogram, {} float32, 1000 even bins",
        partial(counting.histogram, tensor, 1000, _RANGE),
        "torch.histc",
        partial(torch.histc, tensor, 1000, *_RANGE),
        partial(cupy.histogram, values, even),
        never_waits=True,
    )
    edges = cupy.asarray(np.sinh(np.linspace(-2, 2, 1001)), np.float32)
    call, peer = (partial(module.histogram, values, edges) for module in (counting, cupy))
    yield _Work("histogram, {} float32, 1000 uneven bins", call, "cupy.histogram", peer, peer)
    arguments = (values[:half], values[half:], 256, [_RANGE] * 2)
    call, peer = (partial(module.histogram2d, *arguments) for module in (counting, cupy))
    yield _Work(
        "histogram2d, {} float32 in pairs, 256^2 bins", call, "cupy.histogram2d", peer, peer
    )


def _order_statistics(cupy: Any, values: Any) -> Iterator[_Work]:
    call, peer = (partial(module.quantile, values, _LEVELS) for module in (counting, cupy))
    yield _Work("quantile, {} float32, 3 levels", call, "cupy.quantile", peer, peer, 1e-6)
    rng = cupy.random.default_rng(1)
    wide = rng.integers(0, 2**32, 2 * values.size, np.uint32).view(np.int64)
    for keys in (values, rng.standard_normal(values.size), wide):
        call, peer = (partial(module.sort, keys) for module in (counting, cupy))
        name = f"sort, {{}} {keys.dtype}" + ", range 2^64" * (keys is wide)
        yield _Work(name, call, "cupy.sort", peer, peer)


def _groups(torch: Any, values: Any, groups: int) -> Iterator[_Work]:
    def reduce(how: str, given: Any, out: Any) -> Any:
        return out.scatter_reduce(0, keys, given, how, include_self=False)

    keys = torch.randint(0, groups, values.shape, device="cuda")
    zeros = torch.zeros(groups, device="cuda")
    for how, peers_name in (("sum", "sum"), ("max", "amax"), ("mean", "mean")):
        yield _Work(
            f"aggregate {how}, {{}} float32, {_size_name(groups)} groups",
            partial(counting.aggregate, keys, values, how, num_groups=groups),
            "torch.scatter_reduce",
            partial(reduce, peers_name, values, zeros),
            partial(reduce, peers_name, values.double(), zeros.double()),
            1e-7,
            never_waits=True,
        )


def _rows_of_groups(torch: Any, values: Any) -> _Work:
    def index_add(given: Any) -> Any:
        return given.new_zeros(groups, _COLUMNS).index_add_(0, keys, given)

    rows = values.reshape(-1, _COLUMNS)
    groups = round(len(rows) * 10**5 / 2**22)
    keys = torch.randint(0, groups, (len(rows),), device="cuda")
    return _Work(
        f"aggregate sum, {{}} float32 in rows of {_COLUMNS}, {groups} groups",
        partial(counting.aggregate, keys, rows, num_groups=groups),
        "torch's index_add_",
        partial(index_add, rows),
        lambda: index_add(rows.double()),
        1e-7,
        never_waits=True,
    )


def _gpu_works(torch: Any, cupy: Any, size: int) -> Iterator[_Work]:
    values = cupy.random.default_rng(0).standard_normal(size, np.float32)
    yield from _histograms(torch, cupy, values)
    yield from _order_statistics(cupy, values)
    for groups in (10**3, 10**6):
        yield from _groups(torch, torch.from_dlpack(values), groups)
    yield _rows_of_groups(torch, torch.from_dlpack(values))


def _gpu_rows(torch: Any, cupy: Any, size: int, quick: bool) -> Iterator[Row]:
    """Both are timed in a loop, where the peer's calls are queued and gpukit's block."""
    timed = partial(seconds_in_loop, torch.cuda.synchronize, quick=quick)
    for work in _gpu_works(torch, cupy, size):
        assert work.peer_call is not None
        name, correct = f"cuda: {work.name.format(_size_name(size))}", _agrees(work, cupy)
        peer_seconds = timed(work.peer_call)
        yield Row(name, timed(work.call), work.peer, peer_seconds, correct)
        if work.never_waits and size == 10**6:
            with gpukit.asynchronous():
                seconds = timed(work.call)
            yield Row(f"{name}, asynchronous", seconds, work.peer, peer_seconds, correct)


# ---- The CPU ----


def _cpu_histograms(size: int) -> Iterator[_Work]:
    x, y = np.random.default_rng(0).standard_normal((2, size), np.float32)
    fast = optional_module("fast_histogram")
    for name, peers_name, arguments in (
        ("histogram, {} float32, 1000 even bins", "histogram1d", (x, 1000, _RANGE)),
        ("histogram2d, {} pairs of float32, 256^2 bins", "histogram2d", (x, y, 256, [_RANGE] * 2)),
    ):
        function = name.partition(",")[0]
        yield _Work(
            name,
            partial(getattr(counting, function), *arguments, backend="cpu"),
            "fast-histogram",
            fast and partial(getattr(fast, peers_name), *arguments),
            partial(getattr(np, function), *arguments),
        )


def _beside_numpy(name: str, *arguments: Any, tolerance: float = 0, **options: Any) -> _Work:
    function = name.partition(",")[0]
    call = partial(getattr(counting, function), *arguments, backend="cpu")
    peer = partial(getattr(np, function), *arguments, **options)
    return _Work(name, call, f"numpy.{function}", peer, peer, tolerance)


def _cpu_works(size: int) -> Iterator[_Work]:
    rng = np.random.default_rng(0)
    values = rng.standard_normal(size)
    yield _beside_numpy("quantile, {} float64, 3 levels", values, _LEVELS)
    yield _beside_numpy("sort, {} float64", values)
    outlier = rng.integers(0, 1000, size)
    outlier[size // 2] = 2**62
    yield _beside_numpy("sort, {} int64, range 1000 and one outlier", outlier)
    yield _beside_numpy("sort, {} int64, Zipf's law", rng.zipf(1.5, size))
    ascending = np.sort(rng.integers(0, 2**62, size))
    yield _beside_numpy("argsort, {} int64, sorted already", ascending, stable=True)
    for bins in (size >> 14, size >> 7, size >> 3, size, size << 2):
        name = f"bincount, {{}} int64, range {_size_name(bins)}, weighted"
        yield _beside_numpy(name, rng.integers(0, bins, size), values, tolerance=1e-12)


def _cpu_rows(works: Callable[[int], Iterator[_Work]], size: int, quick: bool) -> Iterator[Row]:
    for work in works(size):
        name, seconds = (
            f"cpu: {work.name.format(_size_name(size))}",
            median_seconds(work.call, quick),
        )
        peer_seconds = None if work.peer_call is None else median_seconds(work.peer_call, quick)
        yield Row(name, seconds, work.peer, peer_seconds, _agrees(work, np))


def rows(quick: bool) -> Iterator[Row]:
    torch, cupy = gpu_library("torch"), gpu_library("cupy")
    if "cuda" in gpukit.backends() and torch is not None and cupy is not None:
        for size in [10**6] if quick else [2**28, 10**6]:
            yield from _gpu_rows(torch, cupy, size, quick)
    else:
        print("statistics on the GPU: absent, since they need a GPU, PyTorch and CuPy")
    yield from _cpu_rows(_cpu_histograms, 2**16 if quick else 2**26, quick)
    yield from _cpu_rows(_cpu_works, 2**16 if quick else 2**24, quick)
