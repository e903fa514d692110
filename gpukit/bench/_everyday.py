"""Everyday sizes inside a loop of GPU work, beside the faster of PyTorch and CuPy.

Each work is timed on PyTorch's tensors and on CuPy's arrays, and its row gives the slower.
"""

import contextlib
import importlib
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gpukit
from gpukit import counting, ising, modular, poisson
from gpukit.bench._measure import Point, Row, Yardstick, gpu_library, seconds_in_loop
from gpukit.bench._monte_carlo import plain_sweep

_COUNTS = tuple(10**power for power in range(3, 9))
_SIDES = (128, 256, 512, 1024, 2048, 4096)
_GRIDS = [(side, side) for side in _SIDES] + [(side,) * 3 for side in (64, 128, 256)]
_BINS, _PRIME = 1000, 65521
_CHECKED_VALUES = 100_000


class _Work(NamedTuple):
    curve: str
    shape: tuple[int, ...]
    call: Callable[..., Any]
    arrays: tuple[Any, ...]  # CuPy's.
    peers: Mapping[str, Callable[[], object]]
    is_right: Callable[[Any], Any]  # Of a result.
    repeats: int = 1  # The sweeps in a call.
    block: Callable[[], Any] = contextlib.nullcontext


def _counting(torch: Any, cupy: Any, count: int) -> Iterator[_Work]:
    def sort(curve: str, keys: Any) -> _Work:
        peers = {"torch.sort": partial(torch.sort, torch.from_dlpack(keys))}
        peers["cupy.sort"] = partial(cupy.sort, keys)
        is_right = partial(_equal, cupy, cupy.sort(keys))
        return _Work(curve, (count,), counting.sort, (keys,), peers, is_right)

    def bincount(curve: str, *arrays: Any) -> _Work:
        peers = {
            "torch.bincount": partial(
                torch.bincount, *map(torch.from_dlpack, arrays), minlength=_BINS
            ),
            "cupy.bincount": partial(cupy.bincount, *arrays, minlength=_BINS),
        }
        expected, call = peers["cupy.bincount"](), partial(counting.bincount, minlength=_BINS)
        return _Work(curve, (count,), call, arrays, peers, partial(_close, cupy, expected))

    def group() -> Any:
        ends = torch.bincount(tensor, minlength=_BINS).cumsum(0)
        return torch.argsort(tensor, stable=True), ends

    rng = cupy.random.default_rng(0)
    keys = rng.integers(0, _BINS, count, np.int32)
    tensor = torch.from_dlpack(keys)
    yield sort("sort, range 1000", keys)
    yield sort("sort, range 2^31", rng.integers(0, 2**31 - 1, count, np.int32))
    yield bincount("bincount", keys)
    yield bincount("bincount, weighted", keys, rng.random(count))
    yield _Work(
        "group",
        (count,),
        partial(counting.group, num_groups=_BINS),
        (keys,),
        {"torch.argsort and bincount": group},
        lambda groups: _equal(cupy, group()[0], groups.order),
    )


def _random(torch: Any, cupy: Any, count: int) -> Iterator[_Work]:
    def draw(method: str, dtype: Any, fill: str, *bounds: int) -> _Work:
        def is_right(out: Any) -> Any:
            getattr(gpukit.random.default_rng(1), method)(*bounds, out=out)
            first = getattr(np.random.default_rng(1), method)(*bounds, min(count, _CHECKED_VALUES))
            return _equal(cupy, first, out[:_CHECKED_VALUES])

        out, ours = cupy.empty(count, dtype), getattr(gpukit.random.default_rng(0), method)
        peers = {
            f"torch's {fill}": partial(getattr(torch.from_dlpack(out), fill), *bounds),
            f"CuPy's {method}": partial(
                getattr(cupy.random.default_rng(0), method), *bounds, count
            ),
        }
        return _Work(method, (count,), lambda out: ours(*bounds, out=out), (out,), peers, is_right)

    uniform = draw("random", np.float64, "uniform_")
    yield uniform
    yield uniform._replace(curve="random, asynchronous", block=gpukit.asynchronous)
    yield draw("standard_normal", np.float64, "normal_")
    yield draw("integers", np.int64, "random_", 0, _BINS)


def _modular(torch: Any, cupy: Any, side: int) -> Iterator[_Work]:
    def in_floats() -> Any:
        return (tensor.double() @ tensor.double()).remainder(_PRIME).int()

    matrix = cupy.random.default_rng(0).integers(0, _PRIME, (side, side), np.int32)
    tensor = torch.from_dlpack(matrix)
    yield _Work(
        f"matmul, mod {_PRIME}",
        matrix.shape,
        partial(modular.matmul, modulus=_PRIME),
        (matrix, matrix),
        {"torch's float64 product": in_floats},
        partial(_equal, cupy, in_floats()),
    )


def _poisson(torch: Any, cupy: Any, shape: tuple[int, ...]) -> Iterator[_Work]:
    def eigenvalues(period: int) -> Any:
        waves = [2 - 2 * cupy.cos(2 * np.pi * cupy.arange(n) / (period * n)) for n in shape]
        values: Any = sum(cupy.ix_(*waves))
        values.flat[0] = np.inf
        return values

    def by_fft() -> Any:
        return torch.fft.irfftn(torch.fft.rfftn(tensor) * inverse)

    def by_dct() -> Any:
        return fft.idctn(fft.dctn(rhs) / walled)

    def solving(**options: Any) -> Callable[[Any], Any]:
        return poisson.Solver(shape, backend="cuda", **options).solve

    def close_to(expected: Any) -> Callable[[Any], Any]:
        return lambda solution: _close(cupy, expected, solution.u)

    fft = importlib.import_module("cupyx.scipy.fft")
    rhs = cupy.random.default_rng(0).random(shape)
    rhs -= rhs.mean()
    tensor, walled = torch.from_dlpack(rhs), eigenvalues(2)
    inverse = torch.from_dlpack(1 / eigenvalues(1)[..., : shape[-1] // 2 + 1])
    name, walls = f"{len(shape)}D", {"boundary": poisson.Neumann(), "grid": "cell"}
    periodic, peers = solving(boundary="periodic"), {"torch.fft": by_fft}
    yield _Work(f"periodic, {name}", shape, periodic, (rhs,), peers, close_to(by_fft()))
    peers = {"CuPy's DCT": by_dct}
    yield _Work(f"Neumann, {name}", shape, solving(**walls), (rhs,), peers, close_to(by_dct()))

    places = cupy.ix_(*map(cupy.arange, shape))
    fluid = sum((x - shape[0] / 3) ** 2 for x in places) > (shape[0] / 8) ** 2
    source = (rhs - rhs[fluid].mean()) * fluid
    yield _Work(
        f"with an obstacle, {name}",
        shape,
        solving(coefficient=1.0 * fluid, **walls),
        (source,),
        {Yardstick("CuPy's DCT, no obstacle"): by_dct},
        lambda solution: _balances(cupy, cupy.asarray(solution.u), fluid, source),
    )


def _heat_bath(torch: Any, cupy: Any, side: int) -> Iterator[_Work]:
    peers = {"one thread per site": plain_sweep(cupy, side)}
    yield _simulation("heat_bath", (side, side), 1, 1000, peers)


def _clusters(torch: Any, cupy: Any, shape: tuple[int, ...]) -> Iterator[_Work]:
    on_cpu = _simulator("swendsen_wang", shape, 16, "cpu")
    peers: dict[str, Any] = {Yardstick("gpukit on the CPU"): partial(on_cpu.run, 1)}
    yield _simulation("swendsen_wang", shape, 16, 100, peers)


def _simulator(algorithm: str, shape: tuple[int, ...], count: int, backend: str) -> Any:
    temperatures = np.full(count, 2.269 if len(shape) == 2 else 4.5115)  # Critical.
    return ising.Simulation(shape, temperatures, algorithm=algorithm, seed=0, backend=backend)


def _simulation(
    algorithm: str, shape: tuple[int, ...], count: int, sweeps: int, peers: dict[str, Any]
) -> _Work:
    def is_right(_: object) -> bool:
        runs = (_simulator(algorithm, shape, count, on).run(3).energy for on in ("cpu", "cuda"))
        return np.array_equal(*runs)

    run = partial(_simulator(algorithm, shape, count, "cuda").run, sweeps)
    curve = f"a sweep of {algorithm}" + f", {count} lattices" * (count > 1)
    return _Work(curve, shape, run, (), peers, is_right, sweeps)


def _equal(cupy: Any, expected: Any, got: Any) -> Any:
    return cupy.array_equal(cupy.asarray(expected), cupy.asarray(got))


def _close(cupy: Any, expected: Any, got: Any) -> Any:
    expected = cupy.asarray(expected)
    return abs(cupy.asarray(got) - expected).max() <= 1e-8 * abs(expected).max()


def _balances(cupy: Any, u: Any, fluid: Any, source: Any) -> Any:
    """What flows out of each cell is its source."""
    residual = source.copy()
    for axis in range(u.ndim):
        wet, values, left = (cupy.moveaxis(array, axis, 0) for array in (fluid, u, residual))
        flow = (values[:-1] - values[1:]) * (wet[:-1] & wet[1:])
        left[:-1] -= flow
        left[1:] += flow
    return cupy.linalg.norm(residual) < 2e-8 * cupy.linalg.norm(source)


def _row(torch: Any, job: str, work: _Work, quick: bool) -> Row:
    timed = partial(seconds_in_loop, torch.cuda.synchronize, quick=quick)
    times, correct = [], True
    tensors = tuple(map(torch.from_dlpack, work.arrays))
    for arrays in (work.arrays, tensors) if tensors else [()]:
        call = partial(work.call, *arrays)
        with work.block():
            times.append(timed(call) / work.repeats)
        correct &= bool(work.is_right(call()))
    peer_seconds, peer = min((timed(call), name) for name, call in work.peers.items())
    side, axes = work.shape[0], len(work.shape)
    size = f"{side}^{axes}" if axes > 1 else f"10^{round(math.log10(side))}"
    point = Point(job, work.curve, math.prod(work.shape))
    return Row(f"{work.curve}, {size}", max(times), peer, peer_seconds, correct, point)


_JOBS: list[tuple[str, Callable[..., Iterator[_Work]], Any]] = [
    ("counting", _counting, _COUNTS),
    ("random", _random, _COUNTS),
    ("modular", _modular, _SIDES),
    ("poisson", _poisson, _GRIDS),
    ("ising", _heat_bath, _SIDES[1:]),
    ("ising", _clusters, [(32, 32), (128, 128), (16, 16, 16)]),
]


def rows(quick: bool) -> Iterator[Row]:
    torch, cupy = gpu_library("torch"), gpu_library("cupy")
    if "cuda" not in gpukit.backends() or torch is None or cupy is None:
        print("everyday: absent, since it needs a GPU, PyTorch and CuPy")
        return
    for job, works, sizes in _JOBS:
        for size in sizes[:1] if quick else sizes:
            for work in works(torch, cupy, size):
                yield _row(torch, job, work, quick)
