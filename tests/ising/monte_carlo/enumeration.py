"""Small models, and all that `scan` measures of them, exactly: from a sum over every state."""

import functools
import math

import numpy as np

from gpukit.ising import Model


def _linear_form(weights):
    """sum(weights * s) for every state. Bit i of a state's index is set where s_i is -1."""
    values = np.zeros(1)
    for weight in weights:
        values = np.concatenate([values + weight, values - weight])
    return values


def _walsh_hadamard(values):
    """Along the last axis, as the product of the transforms of an index's high and low bits."""
    bits = values.shape[-1].bit_length() - 1
    high, low = (
        1.0 - 2 * (np.bitwise_count(np.arange(2**n)[:, None] & np.arange(2**n)) % 2)
        for n in (bits // 2, bits - bits // 2)
    )
    return (high @ values.reshape(-1, len(high), len(low)) @ low).reshape(values.shape)


class Enumerated:
    """A `Model`, and its states. `couplings` has one empty triangle, or each bond once."""

    def __init__(self, couplings, fields=0.0, *, model=None, constant=0.0, staggering=None):
        self.model = model or Model(couplings, fields)
        self.sites, self.staggering = len(couplings), staggering
        self.couplings = couplings + couplings.T
        self.fields, self.constant = np.broadcast_to(fields, self.sites), constant

    @classmethod
    def lattice(cls, shape, coupling=1.0, field=0.0, periodic=True):
        bonds = np.broadcast_to(coupling, (len(shape), *shape))
        sites = np.arange(math.prod(shape)).reshape(shape)
        couplings = np.zeros((sites.size, sites.size))
        for axis, *site in np.ndindex(bonds.shape):
            if periodic or site[axis] + 1 < shape[axis]:
                couplings[sites[*site], np.roll(sites, -1, axis)[*site]] += bonds[axis, *site]
        return cls(
            couplings,
            np.broadcast_to(field, shape).ravel(),
            model=Model.lattice(shape, coupling, field, periodic=periodic),
            staggering=(-1) ** np.indices(shape).sum(axis=0).ravel(),
        )

    @classmethod
    def qubo(cls, q):
        pairs = np.triu(q + q.T, 1) / 4
        fields = -np.diag(q) / 2 - pairs.sum(axis=0) - pairs.sum(axis=1)
        constant = np.trace(q) / 2 + pairs.sum()
        return cls(-pairs, fields, model=Model.from_qubo(q), constant=constant)

    @functools.cached_property
    def energies(self):
        values = np.full(1, float(self.constant))
        for site in range(self.sites):
            local_field = _linear_form(self.couplings[site, :site]) + self.fields[site]
            values = np.concatenate([values - local_field, values + local_field])
        return values

    def averages(self, temperatures):
        """By the names in a `Scan`, for temperatures that rise."""
        temperatures, sites = np.asarray(temperatures, float), self.sites
        above_ground = self.energies - self.energies.min()
        chances = np.exp(-above_ground / temperatures[:, None])
        chances /= chances.sum(axis=1, keepdims=True)

        def variance(values):
            return (chances * (values - (chances @ values)[:, None]) ** 2).sum(axis=1)

        abs_m = abs(_linear_form(np.ones(sites))) / sites
        # The overlap of two states is the magnetization of their product.
        products = _walsh_hadamard(_walsh_hadamard(chances) ** 2) / 2**sites
        # A swap is accepted twice as often as the colder state has the higher energy.
        in_order = chances[:, np.argsort(above_ground)]
        below = in_order.cumsum(axis=1) - in_order / 2
        with np.errstate(invalid="ignore", divide="ignore"):
            exact = {
                "energy": chances @ self.energies / sites,
                "magnetization": chances @ abs_m,
                "specific_heat": variance(above_ground) / temperatures**2 / sites,
                "susceptibility": sites * variance(abs_m) / temperatures,
                "binder": 1 - chances @ abs_m**4 / (3 * (chances @ abs_m**2) ** 2),
                "overlap_squared": products @ abs_m**2,
                "overlap_binder": (3 - products @ abs_m**4 / (products @ abs_m**2) ** 2) / 2,
                "exchange_rate": 2 * (in_order[:-1] * below[1:]).sum(axis=1),
            }
        if self.staggering is not None:
            exact["staggered_magnetization"] = chances @ abs(_linear_form(self.staggering)) / sites
        return exact
