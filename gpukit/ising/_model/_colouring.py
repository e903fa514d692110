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
    """Each row's start; and for each edge, its other site and its bond. A row's bonds are in order."""
    flat = ends.ravel()
    groups = _core.counting.group(dispatch_to(NO_GPU), flat, sites)
    halves, starts = np.asarray(groups["order"], np.int32), np.asarray(groups["offsets"], np.int32)
    return starts, flat[halves ^ 1], halves >> 1


def _classes(colours: Indices, degrees: Indices) -> Indices:
    """Both are in the order of a sweep. A GPU shares out a site's edges by its class's degree."""
    size_class = np.frexp(degrees // _LEAST_CUT_DEGREE)[1] // 2
    ends = 1 + np.flatnonzero(np.diff(colours, append=-1) | np.diff(size_class, append=0))
    return np.stack([ends, degrees[np.append(0, ends[:-1])]], axis=1).astype(np.int32)


def colour_graph(ends: Indices, sites: int) -> Colouring:
    """Sites choose their colours in order of falling degree, and keep that order within each."""
    check_room(sites + 2 * len(ends), 40)
    starts, neighbours, _ = _rows(ends, sites)
    degrees = np.diff(starts)
    order = np.argsort(-degrees, kind="stable").astype(np.int32)
    colours = _core.ising_graph.colour(sites, starts, neighbours, order)
    order = order[np.argsort(colours[order], kind="stable")]
    places = np.empty(sites, np.int32)
    places[order] = np.arange(sites)
    return Colouring(
        order, places, _classes(colours[order], degrees[order]), *_rows(places[ends], sites)
    )
