"""Poisson solves with open and Robin sides, uneven cells and anisotropy, and their gradients."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import poisson
from gpukit.bench._measure import (
    Row,
    Yardstick,
    finished,
    gpu_library,
    median_seconds,
    optional_module,
)

Shape = tuple[int, ...]


def _name(shape: Shape) -> str:
    return f"{shape[0]}^{len(shape)}"


def _placer(backend: str) -> Callable[[NDArray[Any]], Any]:
    return gpukit.to_device if backend == "cuda" else np.asarray


def _bump(shape: Shape) -> NDArray[np.float64]:
    """A smooth field from 1 to 2."""
    waves = np.ix_(*(np.sin(np.linspace(0, 2 * np.pi, length)) ** 2 for length in shape))
    return np.asarray(1 + math.prod(waves), float)


# ---- Open sides ----


def _radii(lines: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(np.sqrt(sum(line**2 for line in np.ix_(lines, lines, lines))))


def _hockney_seconds(backend: str, rhs: NDArray[Any], quick: bool) -> float | None:
    """On the doubled grid, with the kernel's DFT made beforehand, and real."""
    side = len(rhs)
    doubled, inside = (2 * side,) * 3, (slice(side),) * 3
    if (library := gpu_library("torch") if backend == "cuda" else optional_module("scipy")) is None:
        return None
    kernel = 1 / np.maximum(_radii(side - abs(np.arange(2.0 * side) - side)), 0.3) / (4 * np.pi)
    if backend == "cpu":
        fft, options = optional_module("scipy.fft"), {"workers": gpukit.get_num_threads()}
        dft = fft.rfftn(kernel, **options).real.copy()
        return median_seconds(
            lambda: fft.irfftn(fft.rfftn(rhs, doubled, **options) * dft, **options)[inside], quick
        )
    fft, source = library.fft, library.from_numpy(rhs).cuda()
    dft = fft.rfftn(library.from_numpy(kernel).cuda()).real.contiguous()

    def solve() -> Any:
        return fft.irfftn(fft.rfftn(source, doubled).mul_(dft), norm="forward")[inside].contiguous()

    return median_seconds(partial(finished, library, solve), quick)


def _open_row(backend: str, side: int, quick: bool) -> Row:
    """A Gaussian charge, whose potential at the centre is known."""
    spacing = 12 / side
    rhs = np.exp(-(_radii(spacing * (np.arange(side) - side // 2)) ** 2) / 2) / (2 * np.pi) ** 1.5
    solver = poisson.Solver(rhs.shape, boundary="open", spacing=spacing, backend=backend)
    call = partial(solver.solve, _placer(backend)(rhs))
    centre = gpukit.to_numpy(call().u)[(side // 2,) * 3]
    correct = math.isclose(centre, (2 * np.pi) ** -1.5, rel_tol=spacing**2 / 10)
    peer = f"Hockney by {'torch' if backend == 'cuda' else 'scipy'}.fft"
    seconds, peer_seconds = median_seconds(call, quick), _hockney_seconds(backend, rhs, quick)
    return Row(f"{backend}: open sides, {side}^3", seconds, peer, peer_seconds, correct)


# ---- General grids ----


def _clustered(length: int, ratio: float) -> NDArray[np.float64]:
    """The widths of a tanh grid, whose middle cells are `ratio` times those at the walls."""
    return np.asarray(np.cosh(np.arccosh(math.sqrt(ratio)) * np.linspace(-1, 1, length)) ** -2)


def _balances(solution: Any, rhs: NDArray[Any], options: dict[str, Any]) -> bool:
    """What the source gives and the shift does not take leaves through the sides."""
    widths = zip(options.get("spacing", [1.0] * rhs.ndim), rhs.shape, strict=True)
    volumes = math.prod(np.ix_(*(np.broadcast_to(h, length) for h, length in widths)))
    taken = gpukit.to_numpy(options.get("shift", np.zeros(()))) * gpukit.to_numpy(solution.u)
    leaves = sum(solution.side_flux(a, side) for a in range(rhs.ndim) for side in ("low", "high"))
    given = float(np.sum(volumes * (rhs - taken)))
    return bool(solution.converged) and math.isclose(leaves, given, rel_tol=1e-5)


def _general_rows(backend: str, shape: Shape, quick: bool) -> Iterator[Row]:
    place, axes = _placer(backend), range(len(shape))
    rhs, bump = np.random.default_rng(0).random(shape), _bump(shape)
    solve = partial(poisson.solve, place(rhs), grid="cell", backend=backend)
    plain = median_seconds(partial(solve, method="multigrid"), quick)
    widths = _clustered(shape[0], 10)
    cases: dict[str, dict[str, Any]] = {
        "Robin sides": {"boundary": poisson.Robin(0.1)},
        "PerAxis arrays": {"coefficient": poisson.PerAxis(*(place(bump * 3**a) for a in axes))},
        "array shift": {"shift": place(bump / shape[0] ** 2)},
        "all axes stretched 10x": {"spacing": [widths for _ in axes]},
        "one axis stretched 10x": {"spacing": [1.0 if axis else widths for axis in axes]},
    }
    for name, options in cases.items():
        seconds, solution = median_seconds(partial(solve, **options), quick), solve(**options)
        how = "direct" if solution.method == "direct" else f"{solution.iterations} iterations"
        work = f"{backend}: {name}, {_name(shape)}, {how}"
        yield Row(
            work, seconds, Yardstick("plain multigrid"), plain, _balances(solution, rhs, options)
        )


# ---- Gradients ----


def _backward_row(torch: Any, shape: Shape, has_medium: bool, quick: bool) -> Row:
    """In rhs and any coefficient. u is in proportion to the first, and to the second's inverse."""
    rhs, g = (torch.rand(shape, dtype=torch.float64, device="cuda") for _ in range(2))
    leaves = {"rhs": rhs.requires_grad_()}
    if has_medium:
        leaves["coefficient"] = torch.from_numpy(_bump(shape)).cuda().requires_grad_()
    forward = partial(finished, torch, poisson.solve, **leaves)
    u = forward().u
    backward = partial(finished, torch, torch.autograd.grad, u, [*leaves.values()], g, True)
    loss = (g * u).sum().item()
    correct = all(
        math.isclose((gradient * leaf).sum().item(), power * loss, rel_tol=1e-6)
        for gradient, leaf, power in zip(backward(), leaves.values(), (1, -1), strict=False)
    )
    work = f"cuda: backward pass, {'multigrid' if has_medium else 'direct'}, {_name(shape)}"
    seconds, forward_seconds = (median_seconds(call, quick) for call in (backward, forward))
    return Row(work, seconds, Yardstick("its forward pass"), forward_seconds, correct)


def gpu_rows(quick: bool) -> Iterator[Row]:
    for side in (32,) if quick else (64, 256):
        yield _open_row("cuda", side, quick)
    for shape in [(32,) * 3] if quick else [(1024,) * 2, (256,) * 3]:
        yield from _general_rows("cuda", shape, quick)
        if (torch := gpu_library("torch")) is not None:
            yield from (_backward_row(torch, shape, medium, quick) for medium in (True, False))


def cpu_rows(quick: bool) -> Iterator[Row]:
    yield _open_row("cpu", 32 if quick else 128, quick)
    yield from _general_rows("cpu", (64 if quick else 1024,) * 2, quick)
