"""A step of the Poisson notebook's incompressible flow, for NumPy arrays or PyTorch tensors."""

import numpy as np

DT, VISCOSITY = 0.15, 0.07


def shear_layers(n):
    y, x = np.mgrid[:n, :n] / n
    return np.tanh(30 * (0.25 - abs(y - 0.5))), 0.05 * np.sin(2 * np.pi * x)


def divergence(xp, u, v):
    return xp.roll(u, -1, 1) - u + xp.roll(v, -1, 0) - v


def step(xp, solver, u, v):
    def diffusion(f):
        return VISCOSITY * (
            sum(xp.roll(f, way, axis) for way in (1, -1) for axis in (0, 1)) - 4 * f
        )

    uu, vv = (u + xp.roll(u, -1, 1)) ** 2 / 4, (v + xp.roll(v, -1, 0)) ** 2 / 4
    uv = (u + xp.roll(u, 1, 0)) * (v + xp.roll(v, 1, 1)) / 4
    u = u + DT * (diffusion(u) - (uu - xp.roll(uu, 1, 1)) - (xp.roll(uv, -1, 0) - uv))
    v = v + DT * (diffusion(v) - (vv - xp.roll(vv, 1, 0)) - (xp.roll(uv, -1, 1) - uv))
    p = solver.solve(-divergence(xp, u, v)).u
    return u - (p - xp.roll(p, 1, 1)), v - (p - xp.roll(p, 1, 0))
