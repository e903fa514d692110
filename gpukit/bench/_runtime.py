"""Transfers, the cost of a small call, and the choice of back end."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpukit
from gpukit import counting, ising, modular, poisson, random, reference
from gpukit.bench._measure import Row, Yardstick, median_seconds, optional_module, random_spins


def _transfers(quick: bool) -> Iterator[Row]:
    cupy = optional_module("cupy")
    size, label = (2**24, "16 MiB") if quick else (2**30, "1 GiB")
    host = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    device, pinned = gpukit.to_device(host), gpukit.pinned_empty(size, np.uint8)
    correct = np.array_equal(gpukit.to_numpy(device), host)

    def upload_with_cupy() -> object:
        uploaded = cupy.asarray(host)
        cupy.cuda.runtime.deviceSynchronize()
        return uploaded

    upload = cupy and median_seconds(upload_with_cupy, quick)
    download = cupy and median_seconds(partial(cupy.asnumpy, cupy.asarray(host)), quick)
    seconds = median_seconds(partial(gpukit.to_device, host), quick)
    yield Row(f"cuda: to_device, {label}", seconds, "cupy.asarray", upload, correct)
    seconds = median_seconds(partial(gpukit.to_numpy, device), quick)
    yield Row(f"cuda: to_numpy, {label}", seconds, "cupy.asnumpy", download, correct)
    seconds = median_seconds(partial(gpukit.to_numpy, device, out=pinned), quick)
    correct = np.array_equal(pinned, host)
    work = f"cuda: to_numpy, {label}, into pinned memory"
    yield Row(work, seconds, "cupy.asnumpy", download, correct)


def _small_step(quick: bool) -> Row:
    spins = random_spins((8, 8))

    def with_numpy() -> object:
        """As a user would write it, with none of the reference's checks."""
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(spins, 2, "wrap"), (5, 5))
        influence = np.einsum("rcij,ij->rc", windows, ising.DEFAULT_WEIGHTS)
        return np.where(abs(influence) > 1e-6, np.sign(influence), spins)

    seconds = median_seconds(partial(ising.evolve, spins), quick)
    correct = np.array_equal(ising.evolve(spins), reference.ising.evolve(spins))
    return Row(
        "small call: evolve, 8^2", seconds, "NumPy", median_seconds(with_numpy, quick), correct
    )


def _small_sort(quick: bool) -> Row:
    keys = np.random.default_rng(0).integers(0, 4096, 100, np.int32)
    times = [median_seconds(partial(sort, keys), quick) for sort in (counting.sort, np.sort)]
    correct = np.array_equal(counting.sort(keys), np.sort(keys))
    return Row("small call: sort, 100 int32", times[0], "numpy.sort", times[1], correct)


def _choice(work: str, call: Callable[..., Any], quick: bool) -> Row:
    times = {
        backend: median_seconds(partial(call, backend=backend), quick)
        for backend in ("cpu", "cuda", None)
    }
    faster = "cpu" if times["cpu"] < times["cuda"] else "cuda"
    correct = np.allclose(call(backend="cpu"), call(backend="cuda"))
    return Row(
        f"backend=None: {work}",
        times[None],
        Yardstick(f'backend="{faster}"'),
        times[faster],
        correct,
    )


def _draw(size: int, backend: str | None) -> Any:
    return random.CounterGenerator(0, backend=backend).poisson(30.0, size)


def _solve(medium: Any, backend: str | None) -> Any:
    return poisson.solve(medium, coefficient=1 + medium, backend=backend).u


def _choices(quick: bool) -> Iterator[Row]:
    """The sizes lie on both sides of where the GPU overtakes the CPU."""
    rng = np.random.default_rng(0)
    for side in (64,) if quick else (32, 128, 512, 2048):
        keys, values = rng.integers(0, 2**31, (side, side), np.int32), rng.random((side, side))
        calls: dict[str, Callable[..., Any]] = {
            "evolve, 16 steps": partial(ising.evolve, random_spins((side, side)), 16),
            "sort, range 4096": partial(counting.sort, keys.ravel() % 4096),
            "argsort, range 2^31": partial(counting.argsort, keys.ravel()),
            "median": partial(counting.median, values),
            "CounterGenerator.poisson": partial(_draw, side * side),
            "matmul, mod 65521": partial(modular.matmul, keys, keys, 65521),
            "multigrid": partial(_solve, values),
        }
        for name, call in calls.items():
            yield _choice(f"{name}, {side}^2", call, quick)


def rows(quick: bool) -> Iterator[Row]:
    yield _small_step(quick)
    yield _small_sort(quick)
    if "cuda" in gpukit.backends():
        yield from _transfers(quick)
        yield from _choices(quick)
