"""What defines a simulation: its checked arguments, and its initial state."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import one_of, whole_number
from gpukit._arrays import as_operand, check_room_to_convert, dtype_kind, dtype_name
from gpukit._messages import brief
from gpukit._places import on_host
from gpukit.ising._model._model import Model
from gpukit.ising._model._packing import InitialState, pack, packed_shape
from gpukit.ising._model._terms import Floats, broadcasts, check_energies, first_failure, read_reals
from gpukit.ising._spins import check_spin_values

ALGORITHMS = ("heat_bath", "metropolis", "swendsen_wang")
MAX_SWEEPS = 2**53
_MAX_SITES = 2**48  # More than any machine has memory for.

_ALL_UP, _ALL_DOWN, _ALTERNATING = 0, 0xFFFFFFFF, 0xAAAAAAAA


def check_temperature(name: str, temperature: Any) -> Floats:
    """A new array. Adding 0 turns -0.0, which would divide to the wrong infinity, into 0.0."""
    values = np.array(read_reals(name, temperature), np.float64, order="C")
    if not (valid := values >= 0).all():
        raise ValueError(f"{name} must be at least 0, {first_failure(name, values, valid)}")
    values += 0.0
    return values


def check_seed(seed: Any) -> int:
    return (
        int.from_bytes(os.urandom(8))
        if seed is None
        else whole_number("seed", seed, high=2**64 - 1)
    )


def check_spin_count(shape: tuple[int, ...]) -> None:
    if math.prod(max(length, 1) for length in shape) > _MAX_SITES:
        raise ValueError(f"spins of shape {shape} are more than the limit of 2**48")


def check_model(shape: Any, coupling: Any, field: Any) -> Model:
    if not isinstance(shape, Model):
        return Model.lattice(shape, coupling, field)
    for name, value, default in (("coupling", coupling, 1), ("field", field, 0)):
        if (values := check_energies(name, value)).ndim or values != default:
            raise ValueError(f"a Model has its own {name}: give it there, and leave {name}= out")
    return shape


def check_exchanges(exchange_every: Any, temperature: Floats) -> int:
    every = whole_number("exchange_every", exchange_every, high=MAX_SWEEPS)
    if every and temperature.ndim == 0:
        raise ValueError(
            "exchange_every needs an array of temperatures, along whose last axis to swap"
        )
    return every


@dataclass(frozen=True, slots=True)
class Parameters:
    """A batch of lattices, one for each sample and temperature, and how they are updated."""

    model: Model
    temperature: Floats
    algorithm: str
    seed: int
    exchange_every: int = 0
    cluster_every: int = 0  # Sweeps that are multiples of this are Swendsen-Wang's instead.

    @classmethod
    def checked(
        cls, model: Model, temperature: Any, algorithm: Any, seed: Any, exchange_every: Any
    ) -> "Parameters":
        temperatures = check_temperature("temperature", temperature)
        params = cls(
            model=model,
            temperature=temperatures,
            algorithm=one_of("algorithm", algorithm, ALGORITHMS),
            seed=check_seed(seed),
            exchange_every=check_exchanges(exchange_every, temperatures),
        )
        check_spin_count(params.spins_shape)
        return params

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return (*self.model.sample_shape, *self.temperature.shape)

    @property
    def spins_shape(self) -> tuple[int, ...]:
        return (*self.batch_shape, *self.model.shape)

    @property
    def flips_clusters(self) -> bool:
        return self.cluster_every > 0 or self.algorithm == "swendsen_wang"

    def initial_state(self, start: Any) -> InitialState:
        if not isinstance(start, str):
            return self.packed("start", start)
        if start == "random":
            return None
        if start != "ground":
            raise ValueError(f'start must be "random", "ground" or spins, not {brief(start)}')
        if (ground := self.ground_state()) is None:
            raise ValueError(
                'start="ground" needs a model that is not frustrated: use "random", or the spins '
                "that anneal finds"
            )
        return ground

    def ground_state(self) -> InitialState:
        """None if it is not known."""
        if clean := self.model._clean:
            if abs(clean.field) < -2 * len(clean.shape) * clean.coupling:
                return _ALTERNATING
            return _ALL_DOWN if clean.field < 0 else _ALL_UP
        if (spins := self.model._satisfying_spins(with_fields=True)) is None:
            return None
        shape = (*self.model.sample_shape, *[1] * self.temperature.ndim, *self.model.shape)
        return np.broadcast_to(pack(spins.reshape(shape)), packed_shape(self.spins_shape))

    def packed(self, name: str, value: Any) -> NDArray[np.uint32]:
        """The user's spins, for all lattices or for each. Leading axes begin with the samples."""
        check_room_to_convert(value, getattr(value, "itemsize", 8) + 1)
        spins = on_host(as_operand(name, value))
        if dtype_kind(spins) not in "if":
            others = '"random", "ground" or spins ' * (name == "start")
            raise TypeError(
                f"{name} must be {others}of a signed or float dtype, not {dtype_name(spins)}"
            )
        shape, spins_shape = self.model.shape, self.spins_shape
        batch, samples = spins.shape[: -len(shape)], len(self.model.sample_shape)
        shared = (1,) * (len(spins_shape) - spins.ndim)
        aligned = (*batch[:samples], *shared, *batch[samples:], *shape)
        fits = spins.shape[len(batch) :] == shape and broadcasts(aligned, spins_shape)
        if not fits or 0 < len(batch) < samples:
            shapes = dict.fromkeys(map(str, [shape, self.model.sample_shape + shape, spins_shape]))
            raise ValueError(f"{name} must have shape {' or '.join(shapes)}, not {spins.shape}")
        check_spin_values(spins, name)
        return np.broadcast_to(pack(spins.reshape(aligned)), packed_shape(spins_shape))
