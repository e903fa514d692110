"""`Model`: the couplings and fields of an Ising system."""

import functools
import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit import _core
from gpukit._arguments import pickle_version
from gpukit._arrays import check_room, dtype_kind, dtype_name
from gpukit._choice import Cost
from gpukit._dispatch import Call
from gpukit._places import Dispatch, Operand, on_host, place_of
from gpukit.ising._model import _stored
from gpukit.ising._model._colouring import Colouring, colour_graph
from gpukit.ising._model._graph import Graph
from gpukit.ising._model._lattice import Lattice
from gpukit.ising._model._matrices import check_fields, terms_of_couplings, terms_of_qubo
from gpukit.ising._model._multispin import MultiSpin
from gpukit.ising._model._terms import Floats, Terms, without_repeats
from gpukit.ising._spins import check_spin_values

_PICKLE_VERSION = 1
_FORMS = ("_terms", "_colouring", "_graph", "_multispin")


class Model:
    """An Ising model on any graph: ``H = -sum(J[i, j] s_i s_j over i < j) - sum(h_i s_i)``.

    It keeps its own copy of every array, and never changes.

    Parameters
    ----------
    couplings : array_like or scipy.sparse array
        The n x n matrix J, with a zero diagonal. It is symmetric, or has one triangle empty.
    fields : float or array_like
        h, for all spins or for each.

    Examples
    --------
    >>> triangle = Model([[0, -1, -1], [0, 0, -1], [0, 0, 0]])
    >>> triangle.energy([[1, 1, 1], [1, 1, -1]])
    array([ 3., -1.])
    """

    _VALIDATED_METHODS = ("energy",)

    def __init__(self, couplings: Any, fields: Any = 0.0) -> None:
        self._definition: Lattice | Terms = terms_of_couplings(couplings, fields)

    @classmethod
    def _of(cls, definition: Lattice | Terms) -> Self:
        model = cls.__new__(cls)
        model._definition = definition
        return model

    @classmethod
    def lattice(
        cls, shape: Any, coupling: Any = 1.0, field: Any = 0.0, *, periodic: Any = True
    ) -> Self:
        """A chain, or a square or cubic lattice, in which each site bonds to its neighbours.

        Further axes at the front of `coupling` or `field` are samples of the disorder.

        Parameters
        ----------
        shape : tuple of int
            One to three sides, each of at least 2.
        coupling : float or array_like
            It broadcasts to ``(..., len(shape), *shape)``, and ``coupling[a][site]`` joins that
            site to the next along axis ``a``.
        field : float or array_like
            It broadcasts to ``(..., *shape)``.
        periodic : bool or sequence of bool
            Whether the last site bonds to the first, on all axes or on each.

        Returns
        -------
        Model

        Examples
        --------
        >>> import numpy as np
        >>> signs = np.random.default_rng(0).choice([-1, 1], (100, 3, 8, 8, 8))
        >>> Model.lattice((8, 8, 8), signs)
        <Model: periodic lattice (8, 8, 8), samples (100,)>
        """
        return cls._of(Lattice.checked(shape, coupling, field, periodic))

    @classmethod
    def from_qubo(cls, q: Any) -> Self:
        """The model whose energy is ``x @ q @ x``, for the bits ``x = (1 + s) / 2``.

        Parameters
        ----------
        q : array_like or scipy.sparse array
            Any square matrix.

        Returns
        -------
        Model

        Examples
        --------
        >>> Model.from_qubo([[-1, 5], [0, -2]]).energy([[1, 1], [-1, 1]])
        array([ 2., -2.])
        """
        return cls._of(terms_of_qubo(q))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one system's spins."""
        return self._lattice.shape if self._lattice else (self._terms.sites,)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """Of the samples of the disorder. It leads the shape of every result."""
        return self._lattice.sample_shape if self._lattice else ()

    def __repr__(self) -> str:
        if (lattice := self._lattice) is None:
            return f"<Model: {self._terms.sites} spins, {len(self._terms.ends)} bonds>"
        kind = (
            "periodic"
            if all(lattice.periodic)
            else "partly periodic"
            if any(lattice.periodic)
            else "open"
        )
        samples = f", samples {lattice.sample_shape}" if lattice.sample_shape else ""
        return f"<Model: {kind} lattice {lattice.shape}{samples}>"

    def energy(self, spins: Any, *, backend: str | None = None) -> Any:
        """The total energy of each configuration, in float64, with the same bits on every back end.

        Parameters
        ----------
        spins : array_like
            -1 and +1, shaped ``(..., *shape)``. With samples, any further axes begin with
            `sample_shape`, or with 1 where the samples share their spins.
        backend : {"cpu", "cuda", "cuda:N"}, optional
            By default where the spins are, or for host data whichever is expected to be faster.

        Returns
        -------
        float or array
            With the shape of those further axes.
        """
        call = Call()
        given = self._spins_by_sample(on_host(call.input("spins", spins)))
        batch = given.shape[: given.ndim - len(self.shape)]
        if given.size == 0:
            return call.result(np.zeros(batch))
        lattices = math.prod(batch)
        terms = lattices * (self._terms.sites + len(self._terms.ends))
        cost = Cost(
            1e-9 * terms / _core.thread_count(), 2e-11 * terms, given.size + 16 * terms // lattices
        )
        energies = call.run(self._energies, (given, lattices), backend, lambda: cost).reshape(batch)
        return call.result(energies) if batch else float(energies)

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, **_stored.to_arrays(self._definition)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickle_version(state, _PICKLE_VERSION)
        self._definition = _stored.from_arrays(state)

    def _reference(self) -> "gpukit.reference.ising.Model":
        return gpukit.reference.ising.Model._of(self._definition)

    # ---- For the rest of the package ----

    def _spins_by_sample(self, spins: NDArray[Any]) -> NDArray[np.int8]:
        if dtype_kind(spins) not in "if":
            raise TypeError(
                f"spins must be of a signed or float dtype, not {dtype_name(spins)}: for bits x, "
                "pass np.where(x, 1, -1)"
            )
        samples, batch = self.sample_shape, spins.shape[: -len(self.shape)]
        leading = batch[: len(samples)] if batch else (1,) * len(samples)
        fits = len(leading) == len(samples) and all(
            n in (1, full) for n, full in zip(leading, samples, strict=True)
        )
        if spins.shape[-len(self.shape) :] != self.shape or not fits:
            wanted = ", ".join(map(str, (*samples, "...", *self.shape)))
            raise ValueError(f"spins must have shape ({wanted}), not {spins.shape}")
        shape = (*samples, *batch[len(samples) :], *self.shape)
        check_room(math.prod(shape), spins.itemsize + 2)
        check_spin_values(spins)
        return np.broadcast_to(spins.astype(np.int8, copy=False), shape)

    def _energies(self, dispatch: Dispatch, spins: Operand, lattices: int) -> Floats:
        return _core.ising_graph.energy(
            dispatch, self._terms.on(place_of(dispatch)), spins, lattices
        )

    @property
    def _lattice(self) -> Lattice | None:
        return self._definition if isinstance(self._definition, Lattice) else None

    @functools.cached_property
    def _earlier(self) -> dict[str, Any]:
        """The forms of a model that differed only in its field, from which these are soon made."""
        return {}

    @functools.cached_property
    def _terms(self) -> Terms:
        if not isinstance(self._definition, Lattice):
            return self._definition
        earlier: Terms | None = self._earlier.pop("_terms", None)
        if earlier is None:
            return self._definition.terms()
        return earlier.with_fields(self._definition.all_fields())

    @functools.cached_property
    def _colouring(self) -> Colouring:
        earlier: Colouring | None = self._earlier.pop("_colouring", None)
        return earlier or colour_graph(self._terms.ends, self._terms.sites)

    @functools.cached_property
    def _graph(self) -> Graph:
        earlier = self._earlier.pop("_graph", None)
        return Graph.of(self._terms, self._colouring, self._lattice, earlier)

    @functools.cached_property
    def _multispin(self) -> MultiSpin | None:
        if self._lattice is None or self._lattice.bond_strength is None:
            return None
        return MultiSpin.of(self._lattice, self._earlier.pop("_multispin", None))

    @functools.cached_property
    def _clean(self) -> MultiSpin | None:
        """For an even periodic lattice with one coupling and one field."""
        is_uniform = self._lattice is not None and self._lattice.uniform_coupling is not None
        return self._multispin if is_uniform else None

    def _satisfying_spins(self, with_fields: bool) -> NDArray[np.int8] | None:
        return self._graph.satisfying_spins(with_fields)

    def _engine(self, flips_clusters: bool) -> MultiSpin | Graph:
        """It does not depend on the back end, so that a seed means one thing."""
        return (self._clean if flips_clusters else self._multispin) or self._graph

    @functools.cached_property
    def _strength(self) -> float:
        """At least the size of the energy per spin, and near the largest local field's."""
        if (lattice := self._lattice) is None:
            return float(self._terms.site_strengths().max())
        coupling, field = (
            abs(without_repeats(v)).max(initial=0) for v in (lattice.coupling, lattice.field)
        )
        return float(len(lattice.shape) * coupling + field)

    def _with_field(self, field: Any) -> Self:
        if (lattice := self._lattice) is None:
            fields = check_fields("field", field, self._terms.sites)
            changed = self._of(self._terms.with_fields(fields[None]))
        else:
            changed = self._of(lattice.with_field(field))
        made = {name: form for name in _FORMS if (form := vars(self).get(name)) is not None}
        changed._earlier = self._earlier | made
        return changed
