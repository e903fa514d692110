"""`gpukit demo`: each job once, checked against NumPy and timed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

import gpukit
from gpukit.bench._measure import format_seconds, random_spins
from gpukit.bench._poisson import electrodes_and_discs


class Example(NamedTuple):
    title: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    takes_backend: bool = True  # Else its object knows the back end.
    options: Mapping[str, Any] = {}


def _ising(on_gpu: bool) -> Example:
    side, steps = 4096, 24 if on_gpu else 16  # The NumPy reference sets the limit.
    spins = random_spins((side, side))
    arguments = (gpukit.to_device(spins) if on_gpu else spins, steps)
    return Example(f"Ising, {side} x {side}, {steps} steps", gpukit.ising.evolve, arguments)


def _annealing(on_gpu: bool) -> Example:
    nodes, sweeps, reads = 500, 100, 64  # The NumPy reference sets the limit.
    edges = np.triu(np.random.default_rng(0).random((nodes, nodes)) < 0.02, 1)
    arguments = (gpukit.ising.Model(-1.0 * edges), sweeps)
    title = f"Annealing, Max-Cut of {nodes} nodes, {reads} reads of {sweeps} sweeps"
    return Example(title, gpukit.ising.anneal, arguments, options={"reads": reads, "seed": 0})


def _counting(on_gpu: bool) -> Example:
    keys = np.random.default_rng(0).integers(0, 4096, 2**26, np.int32)
    arguments = (gpukit.to_device(keys) if on_gpu else keys,)
    return Example("Counting sort, 2^26 keys below 4096", gpukit.counting.sort, arguments)


def _random(on_gpu: bool) -> Example:
    backend = "cuda" if on_gpu else "cpu"
    rng = gpukit.random.default_rng(42, device=backend, backend=backend)
    return Example("Random, 2^26 normal variates", rng.normal, (0.0, 1.0, 2**26), False)


def _modular(on_gpu: bool) -> Example:
    side, modulus = 1024, 2**31 - 1
    matrix = np.random.default_rng(0).integers(0, modulus, (side, side), np.uint32)
    given = gpukit.to_device(matrix) if on_gpu else matrix
    title = f"Modular product, {side} x {side}, modulo 2^31 - 1"
    return Example(title, gpukit.modular.matmul, (given, given, modulus))


def _poisson(on_gpu: bool) -> Example:
    side = 192  # The NumPy reference sets the limit.
    place = gpukit.to_device if on_gpu else np.asarray
    arrays = {name: place(array) for name, array in electrodes_and_discs(side).items()}
    title = f"Poisson, {side} x {side}, electrodes among dielectric discs"
    return Example(title, gpukit.poisson.solve, (place(np.zeros((side, side))),), options=arrays)


_EXAMPLES = (_ising, _annealing, _counting, _random, _modular, _poisson)


def run() -> bool:
    """Returns whether every job agreed with NumPy."""
    print(gpukit.info(), end="\n\n")
    backend = gpukit.backends()[-1]
    all_agree = True
    for make_example in _EXAMPLES:
        title, function, arguments, takes_backend, options = make_example(backend == "cuda")
        options = {**options, "backend": backend} if takes_backend else options
        function(*arguments, **options)  # The first call loads kernels and maps memory.
        report = gpukit.validate(function, *arguments, **options)
        verdict = "they agree" if report else f"THEY DIFFER: {report.difference}"
        print(
            f"{title}: {format_seconds(report.seconds)} on {backend}, "
            f"{format_seconds(report.reference_seconds)} with NumPy; {verdict}"
        )
        all_agree &= report.ok
    return all_agree
