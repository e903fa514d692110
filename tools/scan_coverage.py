"""Measures how often `scan`'s trusted values are over 3 sigma off, with its default settings.

Usage: python tools/scan_coverage.py [SHAPE ...], as in 16x16 8x8x8. It prints a row for each.
Each case runs 200 independent lattices, and the pool of the longest runs stands for the truth.
"""

import math
import sys
import warnings

import numpy as np

from gpukit import ising

SHAPES = [(side,) * axes for axes in (2, 3) for side in (4, 8, 16, 32)]
SHAPES += [(64, 64), (4, 64), (4, 4, 32)]
CRITICAL = {2: 2.269185, 3: 4.511523}
RATIOS = (0.3, 0.6, 0.85, 0.95, 1.0, 1.1, 1.5)
LATTICES, SWEEPS = 200, (1000, 10_000)
QUANTITIES = ("energy", "magnetization", "specific_heat", "susceptibility", "binder")
QUANTITIES += ("staggered_magnetization",)


def pooled(found: ising.Scan, sites: int) -> np.ndarray:
    temperature, abs_m = found.temperature[0], found.magnetization
    squares = found.susceptibility * temperature / sites + abs_m**2
    fourth_powers = np.nan_to_num(3 * (1 - found.binder) * squares**2)
    heat = found.specific_heat.mean() + sites * found.energy.var() / temperature**2
    response = found.susceptibility.mean() + sites * abs_m.var() / temperature
    binder = 1 - fourth_powers.mean() / (3 * squares.mean() ** 2)
    staggered = np.mean(found.staggered_magnetization)
    return np.array([found.energy.mean(), abs_m.mean(), heat, response, binder, staggered])


def sigmas_off(found: ising.Scan, truth: np.ndarray) -> np.ndarray:
    """Shaped (quantities, lattices)."""
    values, errors = (
        np.stack([getattr(found, name + suffix) for name in QUANTITIES])
        for suffix in ("", "_error")
    )
    return abs(values - truth[:, None]) / (errors + 1e-14)


def row(shape: tuple[int, ...]) -> str:
    sites, trusted, sigmas = math.prod(shape), [], []
    # No field, one in which the whole lattice sometimes reverses, a strong one, an antiferromagnet.
    models = [(1, 0), (1, 3 / sites), (1, 0.05), (-1, 1)]
    for coupling, field in models:
        for ratio in RATIOS:
            temperatures = np.full(LATTICES, ratio * CRITICAL[len(shape)])
            options = {"coupling": coupling, "field": field, "progress": False}
            runs = [
                ising.scan(shape, temperatures, sweeps, seed=len(sigmas) + number, **options)
                for number, sweeps in enumerate(SWEEPS)
            ]
            trusted += [found.trusted for found in runs]
            sigmas += [sigmas_off(found, pooled(runs[-1], sites)) for found in runs]
    is_trusted = np.array(trusted)[:, None]
    within, beyond = (is_trusted & test for test in (np.less(sigmas, 1), np.greater(sigmas, 3)))
    shares = [is_trusted[start::2].mean() for start in range(len(SWEEPS))]
    shares += [within.mean() / is_trusted.mean()]
    shares += [beyond.mean(axis=(0, 2)).max() / is_trusted.mean(), beyond.mean(axis=2).max()]
    return (
        " | ".join([f"| {'x'.join(map(str, shape))}", *(f"{share:.1%}" for share in shares)]) + " |"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    for shape in [tuple(map(int, word.split("x"))) for word in sys.argv[1:]] or SHAPES:
        print(row(shape), flush=True)
