"""A model in the general engine's form, which csrc/core/ising/monte_carlo/graph/graph.h gives."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arrays import check_room
from gpukit._places import NO_GPU, Dispatch, Operand, place_of
from gpukit.ising._model._colouring import Colouring, Indices
from gpukit.ising._model._lattice import Lattice
from gpukit.ising._model._packing import InitialState, pack, unpack
from gpukit.ising._model._resident import Resident
from gpukit.ising._model._terms import Floats, Terms

# A graph with this many sites, and this share of all possible edges, also gets a matrix.
_MIN_DENSE_SITES, _MIN_DENSE_SHARE = 64, 1 / 8
_BY_SAMPLE = ("edges", "fields", "all_up_fields", "units", "matrix")


def choose_units(terms: Terms) -> Floats:
    """For each sample, the least power of 2 in which every site's strength is below 2**30."""
    exponents = np.frexp(terms.site_strengths().max(axis=1))[1]
    units: Floats = np.ldexp(1.0, np.maximum(exponents - 30, -1022))
    return units


def _matrix(colouring: Colouring, couplings: Indices, padded: int) -> Indices | None:
    sites, edges = len(colouring.order), len(colouring.bonds)
    if sites < _MIN_DENSE_SITES or edges < _MIN_DENSE_SHARE * sites**2:
        return None
    check_room(len(couplings) * sites * padded, 4)
    matrix = np.zeros((len(couplings), sites, padded), np.int32)
    matrix[:, np.arange(sites).repeat(np.diff(colouring.edge_starts)), colouring.neighbours] = (
        couplings
    )
    return matrix


@dataclasses.dataclass(frozen=True, eq=False)
class Graph(Resident):
    columns: int  # The last side of the user's shape.
    constant: float
    colours: Indices
    edge_starts: Indices
    edges: Indices
    fields: Indices
    all_up_fields: Indices
    units: Floats
    places: Indices
    parities: NDArray[np.uint8]
    matrix: Indices | None

    @classmethod
    def of(cls, terms: Terms, colouring: Colouring, lattice: Lattice | None) -> Self:
        padded, units = -(-terms.sites // 4) * 4, choose_units(terms)
        check_room(terms.samples * (terms.sites + len(colouring.bonds)), 20)
        edges = np.empty((terms.samples, len(colouring.bonds), 2), np.int32)
        edges[..., 0] = colouring.neighbours
        fields, all_up_fields = np.empty((2, *terms.fields.shape), np.int32)
        for sample, unit in enumerate(units):
            couplings, own = (
                np.rint(terms.couplings[sample] / unit),
                np.rint(terms.fields[sample] / unit),
            )
            edges[sample, :, 1] = couplings.astype(np.int32)[colouring.bonds]
            fields[sample] = own[colouring.order]
            all_up_fields[sample] = (own + terms.sums_at_sites(couplings, couplings))[
                colouring.order
            ]
        odd = np.zeros(padded, np.uint8)
        if lattice is not None:
            odd[colouring.places] = lattice.parities()
        return cls(
            columns=terms.sites if lattice is None else lattice.shape[-1],
            constant=terms.constant,
            colours=colouring.classes,
            edge_starts=colouring.edge_starts,
            edges=edges,
            fields=fields,
            all_up_fields=all_up_fields,
            units=units,
            places=colouring.places,
            parities=odd,
            matrix=_matrix(colouring, edges[..., 1], padded),
        )

    def _for_core(self) -> dict[str, Any]:
        record = super()._for_core()
        del record["columns"]
        return record | {
            "sites": len(self.places),
            "edge_count": self.edges.shape[1],
            "colour_count": len(self.colours),
            "largest_class": int(np.diff(self.colours[:, 0], prepend=0).max()),
        }

    def for_samples(self, samples: slice) -> Self:
        arrays = {name: getattr(self, name) for name in _BY_SAMPLE}
        return dataclasses.replace(
            self, **{n: a[samples] for n, a in arrays.items() if a is not None}
        )

    def satisfying_spins(self, with_fields: bool) -> NDArray[np.int8] | None:
        """For each sample, spins that satisfy all its bonds; or None if any sample is frustrated."""
        spins = _core.ising_graph.satisfy(self.on(NO_GPU), len(self.units), with_fields)
        return None if spins is None else spins.reshape(self.fields.shape)[:, self.places]

    # ---- The engine ----

    def system(
        self, dispatch: Dispatch, batch: "_core.monte_carlo.Batch"
    ) -> "_core.ising_graph.System":
        return {"batch": batch, "graph": self.on(place_of(dispatch))}

    def start(
        self, dispatch: Dispatch, batch: "_core.monte_carlo.Batch", initial: InitialState
    ) -> Operand:
        assert not isinstance(initial, int)
        spins = None if initial is None else unpack(initial, self.columns)
        return _core.ising_graph.start(dispatch, self.system(dispatch, batch), spins)

    def read(
        self, dispatch: Dispatch, batch: "_core.monte_carlo.Batch", state: Operand, packed: bool
    ) -> NDArray[Any]:
        to_host = dispatch | {"result_on_gpu": False}
        spins = np.asarray(_core.ising_graph.read(to_host, self.system(dispatch, batch), state))
        return pack(spins.reshape(-1, self.columns)) if packed else spins

    def simulate(
        self,
        dispatch: Dispatch,
        batch: "_core.monte_carlo.Batch",
        state: Operand,
        run: "_core.monte_carlo.Run",
    ) -> None:
        _core.ising_graph.simulate(dispatch, self.system(dispatch, batch), state, run)
