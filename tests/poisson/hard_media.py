"""Small seeded generators of media that are hard for gpukit.poisson.

Each returns a float64 coefficient array, in which 0 is an insulator.
"""

import numpy as np
from scipy import ndimage, spatial


def _field(shape, sigma, seed):
    noise = np.random.default_rng(seed).standard_normal(shape)
    f = ndimage.gaussian_filter(noise, sigma, mode="wrap")
    return (f - f.mean()) / f.std()


def blobs(shape=(256, 256), contrast=1e6, fraction=0.4, sigma=2.0, seed=0):
    """Good conductors in a matrix of 1. They percolate from 0.5 in 2D, and about 0.17 in 3D."""
    f = _field(shape, sigma, seed)
    return np.where(f > np.quantile(f, 1 - fraction), float(contrast), 1.0)


def porous(shape=(64, 64, 64), porosity=0.2, sigma=1.5, seed=0):
    """Pores (1) in an insulator (0). Isolated pores are kept."""
    f = _field(shape, sigma, seed)
    return (f > np.quantile(f, 1 - porosity)).astype(float)


def percolation(shape=(256, 256), p=0.62, seed=0):
    """Site percolation; the threshold is 0.5927 in 2D and 0.3116 in 3D."""
    return (np.random.default_rng(seed).random(shape) < p).astype(float)


def binary_noise(shape=(256, 256), contrast=1e6, p=0.5, seed=0):
    """A random resistor network of two values."""
    return np.where(np.random.default_rng(seed).random(shape) < p, float(contrast), 1.0)


def lognormal(shape=(256, 256), sigma_ln=4.0, sigma=1.5, seed=0):
    """A correlated log-normal permeability."""
    return np.exp(sigma_ln * _field(shape, sigma, seed))


def diagonal_layers(shape=(256, 256), contrast=1e6, width=3):
    """Good and poor layers in turn, across the grid's diagonal."""
    return np.where(np.indices(shape).sum(0) // width % 2 == 0, float(contrast), 1.0)


def fibres(shape=(256, 256), contrast=1e8, count=250, length=30, seed=0):
    """Straight sticks one cell thick, joined by faces: nanotubes in a polymer, or fractures."""
    rng, k = np.random.default_rng(seed), np.ones(shape)
    for _ in range(count):
        d = rng.standard_normal(len(shape))
        path = rng.random(len(shape)) * shape + np.outer(
            np.arange(0, length, 0.25), d / np.linalg.norm(d)
        )
        cells = np.floor(path).astype(int)
        for axis in range(len(shape)):  # One axis at a time, so that cells share faces.
            step = np.where(np.arange(len(shape)) <= axis, cells[1:], cells[:-1])
            k[tuple(step[((step >= 0) & (step < shape)).all(1)].T)] = contrast
    return k


def grains(shape=(256, 256), contrast=1e6, count=400, seed=0):
    """Voronoi grains that conduct well, parted by boundaries of 1 that are one cell thick."""
    centres = np.random.default_rng(seed).random((count, len(shape))) * shape
    label = (
        spatial.KDTree(centres).query(np.indices(shape).reshape(len(shape), -1).T)[1].reshape(shape)
    )
    wall = np.zeros(shape, bool)
    for axis in range(len(shape)):
        wall |= np.diff(label, axis=axis, prepend=label.take([0], axis)) != 0
    return np.where(wall, 1.0, float(contrast))


def sandwich(shape=(64, 64), contrast=1e8):
    """Three layers across axis 0: good, poor, good. The flux is that of resistors in series."""
    k = np.full(shape, float(contrast))
    k[shape[0] // 3 : 2 * shape[0] // 3] = 1.0
    return k
