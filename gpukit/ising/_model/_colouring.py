"""The order in which the general engine sweeps a graph: by the classes of a greedy colouring."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit import _core
from gpukit._arrays import check_room
from gpukit._places import NO_GPU, dispatch_to

Indices = NDArray[np.int32]

# A class is cut where the degree falls by a factor of 4, but not below this.
_LEAST_CUT_DEGREE = 32


class Colouring(NamedTuple):
    """Compressed sparse rows, with the sites in the order of a sweep."""

    order: Indices  # The user's site at each place,
    places: Indices  # and the inverse.
    classes: Indices  # [class][2]: the end of its places, and its largest degree.
    edge_starts: Indices
    neighbours: Indices
    bonds: Indices  # That each edge is half of.


def _rows(ends: Indices, sites: int) -> tuple[Indices, Indices, Indices]:
    """Each row's start; and each edge's other site and bond. A row's bonds are in order."""
    flat = ends.ravel()
    groups = _core.counting.group(dispatch_to(NO_GPU), flat, sites)
    halves, starts = np.asarray(groups["order"], np.int32), np.asarray(groups["offsets"], np.int32)
    return starts, flat.take(halves ^ 1), halves >> 1


def _stable_order(keys: Indices, descending: bool) -> Indices:
    found = _core.counting.argsort(dispatch_to(NO_GPU), keys, 0, descending)
    return np.asarray(found["order"], np.int32)


def _classes(colours: Indices, degrees: Indices) -> Indices:
    """Both are in the order of a sweep. A GPU shares out a site's edges by its class's degree."""
    size_class = np.frexp(degrees // _LEAST_CUT_DEGREE)[1] // 2
    ends = 1 + np.flatnonzero(np.diff(colours, append=-1) | np.diff(size_class, append=0))
    return np.stack([ends, degrees[np.append(0, ends[:-1])]], axis=1).astype(np.int32)


def colour_graph(ends: Indices, sites: int) -> Colouring:
    """Sites choose their colours in order of falling degree, and keep that order within each."""
    check_room(sites + 2 * len(ends), 40)
    starts, neighbours, bonds = _rows(ends, sites)
    degrees = np.diff(starts)
    order = _stable_order(degrees, descending=True)
    colours = _core.ising_graph.colour(sites, starts, neighbours, order)
    order = order.take(_stable_order(colours.take(order), descending=False))
    places = np.empty(sites, np.int32)
    places[order] = np.arange(sites)

    degrees, edge_starts = degrees.take(order), np.zeros(sites + 1, np.int32)
    np.cumsum(degrees, out=edge_starts[1:])
    moved = np.arange(len(bonds))  # Where each edge was, before its row moved.
    moved += (starts.take(order) - edge_starts[:-1]).repeat(degrees)
    return Colouring(
        order=order,
        places=places,
        classes=_classes(colours.take(order), degrees),
        edge_starts=edge_starts,
        neighbours=places.take(neighbours.take(moved)),
        bonds=bonds.take(moved),
    )
