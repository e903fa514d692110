"""The Green's function of the 5- or 7-point stencil in free space, as a sum of products.

It is the integral over time of the grid's heat kernel, which is a product with one factor for each
axis: exp(-x) I_j(x), for a distance of j points and x = 2 t / spacing**2. So a quadrature in t
gives a sum of products, and so does its DFT. Far away it tends to 1 / (4 pi r), times a cell's
volume. In 2D the integral diverges, and a constant is subtracted that leaves -log(r) / (2 pi).

With this kernel, and not the continuous one, u solves the same equations as with any other side.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Table: TypeAlias = NDArray[np.float64]

MAX_LENGTH = 2**26
_TERM_MULTIPLE = 8  # As the core adds them up.
_STEP = 0.25  # Of the trapezoid rule, in the logarithm of t.
_LARGE_X, _SMALL_X_PERIOD = 3000, 1024  # Below the first, the heat kernel fits in the second.
_BLOCK_VALUES = 1 << 16


def _period(length: int) -> int:
    """The least even one that the fast transforms take, and that leaves no images."""
    half = max(length, 2)
    while pow(2 * 3 * 5 * 7, half.bit_length(), half):
        half += 1
    return 2 * half


def _quadrature(extent: float) -> tuple[Table, Table]:
    """Times and their weights. Beyond the grid's own scales, t changes doubly exponentially."""
    first, last = -2.5, 2 * math.log(extent)
    s = np.arange(first - 3.6, last + 4.4, _STEP)
    below, above = np.exp(first - s), np.exp(s - last)
    times = np.exp(s - below + above)
    return times, _STEP * times * (1 + below + above)


def _heat_kernel(x: Table, count: int) -> Table:
    """exp(-x) I_j(x) for j below `count`: from its DFT, or by Debye's expansion (DLMF 10.41)."""
    kernel, is_small = np.zeros((len(x), count)), x < _LARGE_X
    sines = np.sin(np.pi * np.fft.rfftfreq(_SMALL_X_PERIOD))
    reach = min(count, len(sines))
    kernel[is_small, :reach] = np.fft.irfft(np.exp(-2 * x[is_small, None] * sines**2))[:, :reach]

    j, large = np.arange(count), x[~is_small, None]
    radius = np.hypot(j, large)
    p2 = (j / radius) ** 2
    series = (30375 - p2 * (369603 - p2 * (765765 - p2 * 425425))) / 414720
    series = (81 - p2 * (462 - p2 * 385)) / 1152 + series / radius
    series = (3 - p2 * 5) / 24 + series / radius
    leading = np.exp(j * (j / (radius + large) - np.arcsinh(j / large)))
    kernel[~is_small] = leading * (1 + series / radius) / np.sqrt(2 * np.pi * radius)
    return kernel


def _axis_factors(x: Table, period: int) -> Table:
    """A row for each x, then the DFT of a constant, and zeros up to a whole number of terms."""
    count = period // 2 + 1
    factors = np.zeros((len(x) + _TERM_MULTIPLE - len(x) % _TERM_MULTIPLE, count))
    rows = max(_BLOCK_VALUES // count, 1)
    for first in range(0, len(x), rows):
        kernel = _heat_kernel(x[first : first + rows], count)
        factors[first : first + len(kernel)] = np.fft.hfft(kernel, period)[:, :count]
    factors[len(x), 0] = period
    return factors


def filter_factors(
    shape: tuple[int, ...], spacing: tuple[float, ...], coefficient: float
) -> tuple[Table, ...]:
    """For each axis, its factor of each term of the DFT, as [term, frequency]."""
    unit = min(spacing)
    axes = [(_period(n), h / unit) for n, h in zip(shape, spacing, strict=True)]
    extent = max(16, *(period * h for period, h in axes))
    with np.errstate(under="ignore"):
        times, weights = _quadrature(extent)
        tables = {axis: _axis_factors(2 * times / axis[1] ** 2, axis[0]) for axis in set(axes)}
        factors = [tables[axis] for axis in axes]
        constant = 0.0
        if (
            len(shape) == 2
        ):  # The continuous heat kernel at r = extent / 3, and what it should give.
            heat = np.exp(-((extent / 3) ** 2) / (4 * times)) / (4 * np.pi * times)
            constant = -math.log(extent / 3 * unit) / (2 * np.pi) - math.fsum(weights * heat)
        scales = np.zeros(len(factors[0]))
        scales[: len(times) + 1] = *weights, constant * math.prod(h for _, h in axes)
        shortest = shape.index(min(shape))
        factors[shortest] = factors[shortest] * scales[:, None] * (unit**2 / coefficient)
    return tuple(factors)
