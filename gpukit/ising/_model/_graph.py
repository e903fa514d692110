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


def _whole(values: Floats, units: Floats) -> Indices:
    return np.rint(values / units[:, None]).astype(np.int32)


def _edges(terms: Terms, units: Floats, colouring: Colouring) -> tuple[Indices, Indices]:
    """Each sample's edges, and the sum of their couplings at each site."""
    edges = np.empty((terms.samples, len(colouring.bonds), 2), np.int32)
    sums = np.zeros(terms.fields.shape, np.int32)
    bonded = np.flatnonzero(np.diff(colouring.edge_starts))
    starts, step = colouring.edge_starts[bonded].astype(np.intp), terms.samples_per_block
    for start in range(0, terms.samples, step):
        block = slice(start, start + step)
        couplings = _whole(terms.couplings[block], units[block]).take(colouring.bonds, axis=1)
        edges[block, :, 0], edges[block, :, 1] = colouring.neighbours, couplings
        sums[block, bonded] = np.add.reduceat(couplings, starts, axis=1, dtype=np.int32)
    return edges, sums


def _matrix(colouring: Colouring, couplings: Indices, padded: int) -> Indices | None:
    sites, edges = len(colouring.order), len(colouring.bonds)
    if sites < _MIN_DENSE_SITES or edges < _MIN_DENSE_SHARE * sites**2:
        return None
    check_room(len(couplings) * sites * padded, 4)
    matrix = np.zeros((len(couplings), sites, padded), np.int32)
    cells = (np.arange(sites) * padded).repeat(np.diff(colouring.edge_starts))
    cells += colouring.neighbours
    for sample, values in zip(matrix, couplings, strict=True):
        sample.reshape(-1)[cells] = values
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
    def of(
        cls,
        terms: Terms,
        colouring: Colouring,
        lattice: Lattice | None,
        earlier: Self | None = None,
    ) -> Self:
        """`earlier` is of the same couplings, and its edges serve again if the units do."""
        check_room(terms.samples * (4 * terms.sites + len(colouring.bonds)), 8)
        padded, units = -(-terms.sites // 4) * 4, choose_units(terms)
        fields = _whole(terms.fields, units).take(colouring.order, axis=1)
        if earlier is not None and np.array_equal(units, earlier.units):
            sums = earlier.all_up_fields - earlier.fields
            return earlier.replaced(fields=fields, all_up_fields=fields + sums)
        edges, sums = _edges(terms, units, colouring)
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
            all_up_fields=fields + sums,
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
            "serial_edges": int(self.colours[:, 1].sum()),
        }

    def for_samples(self, samples: slice) -> Self:
        arrays = {name: getattr(self, name) for name in _BY_SAMPLE}
        return dataclasses.replace(
            self, **{n: a[samples] for n, a in arrays.items() if a is not None}
        )

    def satisfying_spins(self, with_fields: bool) -> NDArray[np.int8] | None:
        """For each sample, spins that satisfy all its bonds; or None if any is frustrated."""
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
