"""A lattice in the multi-spin engine's form: one strength of bond, and perhaps a sign for each."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arrays import check_room
from gpukit._places import NO_GPU, Dispatch, Operand, dispatch_to, place_of
from gpukit.ising._model._lattice import Lattice
from gpukit.ising._model._packing import InitialState, pack
from gpukit.ising._model._resident import Resident
from gpukit.ising._model._terms import single_value


def _coded_signs(lattice: Lattice) -> NDArray[np.uint32]:
    """For each sample, a state with a lattice for each neighbour, as in multispin_lattice.h."""
    samples, axes = math.prod(lattice.sample_shape), len(lattice.shape)
    check_room(samples * axes * math.prod(lattice.shape), 16)
    after = -(lattice.all_couplings() < 0).view(np.int8).swapaxes(0, 1)
    before = [np.roll(signs, 1, 1 + axis) for axis, signs in enumerate(after)]
    is_odd = np.arange(lattice.shape[-1]) % 2 == 1
    opposite, shifted = (
        np.where(is_odd, before[-1], after[-1]),
        np.where(is_odd, after[-1], before[-1]),
    )
    neighbours = [before[0], after[0], opposite, shifted, before[1], after[1]][: 2 * axes]
    count = samples * len(neighbours)
    batch: _core.monte_carlo.Batch = {
        "lattices": count,
        "first_lattice": 0,
        "sample_lattices": count,
        "seed": 0,
        "algorithm": "heat_bath",
    }
    plain = MultiSpin(lattice.shape, 0.0, 0.0, None)
    state = plain.start(dispatch_to(NO_GPU), batch, pack(np.stack(neighbours, axis=1)))
    return np.asarray(state).reshape(samples, -1)


@dataclasses.dataclass(frozen=True, eq=False)
class MultiSpin(Resident):
    shape: tuple[int, ...]
    coupling: float
    field: float
    signs: NDArray[np.uint32] | None

    @classmethod
    def of(cls, lattice: Lattice, earlier: Self | None = None) -> Self:
        """`earlier` is of the same couplings."""
        field = single_value(lattice.field)
        assert field is not None
        if earlier is not None:
            return earlier.replaced(field=field)
        if lattice.uniform_coupling is not None:
            return cls(lattice.shape, lattice.uniform_coupling, field, None)
        assert lattice.coupling_size is not None
        return cls(lattice.shape, lattice.coupling_size, field, _coded_signs(lattice))

    def for_samples(self, samples: slice) -> Self:
        return self if self.signs is None else dataclasses.replace(self, signs=self.signs[samples])

    # ---- The engine ----

    def _system(
        self, dispatch: Dispatch, batch: "_core.monte_carlo.Batch"
    ) -> "_core.monte_carlo.System":
        signs = None if self.signs is None else self.on(place_of(dispatch))["signs"]
        return {
            "batch": batch,
            "shape": self.shape,
            "coupling": self.coupling,
            "field": self.field,
            "signs": signs,
        }

    def start(
        self, dispatch: Dispatch, batch: "_core.monte_carlo.Batch", initial: InitialState
    ) -> Operand:
        return _core.monte_carlo.start(dispatch, self._system(dispatch, batch), initial)

    def read(
        self, dispatch: Dispatch, batch: "_core.monte_carlo.Batch", state: Operand, packed: bool
    ) -> NDArray[Any]:
        return _core.monte_carlo.read(dispatch, self._system(dispatch, batch), state, packed)

    def simulate(
        self,
        dispatch: Dispatch,
        batch: "_core.monte_carlo.Batch",
        state: Operand,
        run: "_core.monte_carlo.Run",
    ) -> None:
        _core.monte_carlo.simulate(dispatch, self._system(dispatch, batch), state, run)
