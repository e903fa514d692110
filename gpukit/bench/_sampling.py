"""Shuffles, choices, array parameters and `CounterGenerator`, beside CuPy, PyTorch and NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpukit
from gpukit import reference
from gpukit.bench._measure import Row, finished, gpu_library, median_seconds, seconds_in_loop
from gpukit.random import CounterGenerator, default_rng

_CHECKED_VALUES = 1 << 14  # By the reference of `CounterGenerator`.
_WEIGHTS = 1000


def _power(count: int) -> str:
    return f"2^{count.bit_length() - 1}"


def _means(count: int) -> Any:
    return np.random.default_rng(0).random(count) * 100 + 0.1


def _probabilities() -> Any:
    return np.random.default_rng(0).dirichlet(np.ones(_WEIGHTS))


def _has_numpys_values(draw: Callable[[Any], Any], numpys: Any, **placement: Any) -> bool:
    return np.array_equal(gpukit.to_numpy(draw(default_rng(1, **placement))), numpys)


def _has_reference_values(method: str, *parameters: Any, backend: str, **options: Any) -> bool:
    got = getattr(CounterGenerator(1, backend=backend), method)(*parameters, **options)
    first = [
        gpukit.to_numpy(each[:_CHECKED_VALUES]) if np.ndim(each) else each for each in parameters
    ]
    expected = getattr(reference.random.CounterGenerator(1), method)(
        *first, **options | {"size": min(got.size, _CHECKED_VALUES)}
    )
    return np.array_equal(gpukit.to_numpy(got)[:_CHECKED_VALUES], expected)


class _GpuRows:
    """Each peer and gpukit make a new array, and are waited for."""

    def __init__(self, torch: Any, cupy: Any, quick: bool) -> None:
        self.torch, self.cupy, self.quick = torch, cupy, quick

    def row(self, work: str, ours: Any, peer_name: str, peer: Any, correct: bool) -> Row:
        library = self.torch if peer_name.startswith("torch") else self.cupy
        peer_seconds = median_seconds(partial(finished, library, peer), self.quick)
        return Row(
            f"cuda: {work}", median_seconds(ours, self.quick), peer_name, peer_seconds, correct
        )

    def numpys_stream(self, count: int, picks: int) -> Iterator[Row]:
        torch, cupy, rng, p = self.torch, self.cupy, default_rng(0, device="cuda"), _probabilities()
        means = cupy.asarray(_means(count))
        numpys = partial(np.random.default_rng, 1)

        def permute(rng: Any) -> Any:
            return rng.permutation(count, out=cupy.empty(count, np.int64))

        def choose(rng: Any) -> Any:
            return rng.choice(_WEIGHTS, p=p, out=cupy.empty(picks, np.int64))

        def normal(rng: Any) -> Any:
            return rng.normal(means, means)

        yield self.row(
            f"permutation, {_power(count)}",
            partial(permute, rng),
            "torch.randperm",
            partial(torch.randperm, count, device="cuda"),
            _has_numpys_values(permute, numpys().permutation(count)),
        )
        yield self.row(
            f"choice, {picks:,} from {_WEIGHTS} weights",
            partial(choose, rng),
            "torch.multinomial",
            partial(torch.multinomial, torch.as_tensor(p, device="cuda"), picks, True),
            _has_numpys_values(choose, numpys().choice(_WEIGHTS, picks, p=p)),
        )
        yield self.row(
            f"normal, {_power(count)} means and deviations",
            partial(normal, rng),
            "CuPy normal",
            partial(cupy.random.normal, means, means),
            _has_numpys_values(normal, numpys().normal(means.get(), means.get()), device="cuda"),
        )

    def array_parameters(self, count: int) -> Iterator[Row]:
        torch, means = self.torch, self.cupy.asarray(_means(count))
        p, tensor = means / 101, torch.from_dlpack(means)
        binomial = partial(torch.binomial, torch.full_like(tensor, 100), torch.from_dlpack(p))
        poisson = partial(self.cupy.random.default_rng(0).poisson, means)
        for method, parameters, what, peer_name, peer in [
            ("poisson", (means,), "means to 100", "CuPy default_rng", poisson),
            (
                "gamma",
                (means,),
                "shapes to 100",
                "torch gamma",
                partial(torch._standard_gamma, tensor),
            ),
            ("binomial", (100, p), "probabilities, 100 trials", "torch.binomial", binomial),
        ]:
            yield self.row(
                f"CounterGenerator.{method}, {_power(count)} {what}",
                partial(getattr(CounterGenerator(0), method), *parameters),
                peer_name,
                peer,
                _has_reference_values(method, *parameters, backend="cuda"),
            )

    def standard_normal(self, count: int) -> Iterator[Row]:
        rng, cupys = CounterGenerator(0, device="cuda"), self.cupy.random.default_rng(0)
        for dtype in ("float32", "float64"):
            yield self.row(
                f"CounterGenerator.standard_normal, {_power(count)} {dtype}",
                partial(rng.standard_normal, count, dtype),
                "CuPy default_rng",
                partial(cupys.standard_normal, count, dtype),
                _has_reference_values("standard_normal", size=count, dtype=dtype, backend="cuda"),
            )

    def in_a_loop(self, count: int) -> Row:
        out, rng = (
            self.torch.empty(count, dtype=self.torch.float64, device="cuda"),
            CounterGenerator(0),
        )
        time_loop = partial(seconds_in_loop, self.torch.cuda.synchronize, quick=self.quick)
        with gpukit.asynchronous():
            seconds = time_loop(lambda: rng.standard_normal(out=out))
        work = f"cuda: CounterGenerator.standard_normal, {count:,} into a tensor, asynchronous"
        correct = _has_reference_values("standard_normal", size=count, backend="cuda")
        return Row(work, seconds, "torch's normal_", time_loop(out.normal_), correct)


def _gpu_rows(quick: bool) -> Iterator[Row]:
    if (torch := gpu_library("torch")) is None or (cupy := gpu_library("cupy")) is None:
        return
    count, rows = 2**18 if quick else 2**26, _GpuRows(torch, cupy, quick)
    yield from rows.numpys_stream(count, 10**5 if quick else 10**7)
    yield from rows.array_parameters(count)
    yield from rows.standard_normal(4 * count)
    yield from (rows.in_a_loop(count) for count in (10**3, 10**6))
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()


def _cpu_rows(quick: bool) -> Iterator[Row]:
    count, numpys = 2**16 if quick else 2**24, np.random.default_rng(0)

    def row(work: str, rng: Any, method: str, argument: Any, correct: bool) -> Row:
        seconds, peer_seconds = (
            median_seconds(partial(getattr(each, method), argument), quick)
            for each in (rng, numpys)
        )
        return Row(f"cpu: {work}", seconds, "NumPy", peer_seconds, correct)

    rng, means = default_rng(0, backend="cpu"), _means(count)
    correct = bool(gpukit.validate(rng.permutation, count))
    yield row(f"permutation, {_power(count)}", rng, "permutation", count, correct)
    for method, what in (("poisson", "means"), ("gamma", "shapes")):
        work = f"CounterGenerator.{method}, {_power(count)} {what} to 100"
        correct = _has_reference_values(method, means, backend="cpu")
        yield row(work, CounterGenerator(0, backend="cpu"), method, means, correct)


def _scalar_rows(quick: bool) -> Iterator[Row]:
    for method, arguments in (("random", ()), ("normal", (1.0, 2.0)), ("integers", (10,))):
        ours, numpys = (
            partial(getattr(rng, method), *arguments)
            for rng in (default_rng(0), np.random.default_rng(0))
        )
        correct = bool(ours() == numpys())
        seconds, peer_seconds = (
            seconds_in_loop(lambda: None, call, quick) for call in (ours, numpys)
        )
        yield Row(f"small call: {method}, one number", seconds, "NumPy", peer_seconds, correct)


def rows(quick: bool) -> Iterator[Row]:
    if "cuda" in gpukit.backends():
        yield from _gpu_rows(quick)
    yield from _cpu_rows(quick)
    yield from _scalar_rows(quick)
