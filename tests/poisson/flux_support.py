"""The check that a solution's fluxes agree with each other, and balance its source."""

import dataclasses

import numpy as np
import pytest
from general_problems import placed
from poisson_support import System, assert_close, cell_widths

import gpukit
from gpukit.poisson import solve

SIDES = ("low", "high")


def on_host(arrays):
    return [gpukit.to_numpy(array) for array in arrays]


def check_fluxes(backend, rhs, options, faces_across, tolerance):
    """`faces_across` gives an axis's face fluxes by their definition."""
    options["shift"] += 1  # So that no piece floats.
    solution = solve(rhs, **options, rtol=1e-13, backend="cpu")
    u = solution.u
    solution = dataclasses.replace(solution, u=placed(backend)(u))
    widths = list(cell_widths(u.shape, **options))
    volume, outflow, through_sides = np.prod(widths, 0), 0, 0
    for axis, faces in enumerate(on_host(solution.face_fluxes())):
        assert_close(faces, faces_across(axis, u, **options), tolerance)
        area = volume / widths[axis]
        outflow += np.diff(faces, axis=axis) * area
        for end, outward, side in zip((0, -1), (-1, 1), SIDES, strict=True):
            expected = outward * np.sum(faces.take(end, axis) * area.take(0, axis))
            assert solution.side_flux(axis, side) == pytest.approx(expected, rel=1e-10, abs=1e-10)
            through_sides += expected
    free = System(rhs, **options).free
    assert_close(outflow * free, (rhs - options["shift"] * u) * volume * free, 1e-6)
    region = np.random.default_rng(0).normal(size=u.shape) > 0
    assert solution.flux(region) == pytest.approx(outflow[region].sum(), abs=1e-9)
    assert solution.flux(np.ones(u.shape, bool)) == pytest.approx(through_sides, abs=1e-9)
    for slopes in on_host(solution.gradient()):
        assert np.isfinite(slopes).all()
