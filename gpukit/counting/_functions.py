"""The functions that sort, count and group keys."""

from functools import partial
from typing import Any

from gpukit import _core
from gpukit._arguments import flag, whole_number
from gpukit._dispatch import Call
from gpukit.counting._checks import bincount_axis, check_one_dimensional, sort_axis
from gpukit.counting._cost import estimate_cost
from gpukit.counting._operands import read_keys, read_sort_keys, read_weights
from gpukit.counting._results import Groups, UniqueCounts, UniqueInverse


def sort(
    keys: Any,
    *,
    axis: int | None = -1,
    descending: bool = False,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """Sort keys.

    Parameters
    ----------
    keys : array_like
        Bools, integers or floats. Any range works, and a narrow one is fastest. NaNs come last in
        either direction, and -0.0 equals 0.0.
    axis : int or None
        None sorts the flattened keys.
    descending : bool
    out : array, optional
        Receives the result, and may be `keys`. A call that fails leaves it untouched.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        By default where the data is, or for host data whichever is faster.

    Returns
    -------
    array
        Of the same kind and dtype as `keys`.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.sort([3, -1, 2, 3])
    array([-1,  2,  3,  3])
    """
    call = Call()
    source = read_sort_keys(call, keys)
    axis = sort_axis(source, axis)
    arguments = (source, axis, flag("descending", descending), call.output(out))
    cost = partial(estimate_cost, "sort", source, axis)
    return call.result(call.run(_core.counting.sort, arguments, backend, cost))


def argsort(
    keys: Any, *, axis: int | None = -1, descending: bool = False, backend: str | None = None
) -> Any:
    """The indices that sort keys. Equal keys stay in their order, in either direction.

    Parameters
    ----------
    keys, axis, descending, backend
        As for `sort`.

    Returns
    -------
    array of int64

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.argsort([3, -1, 2, 3], descending=True)
    array([0, 3, 2, 1])
    """
    call = Call()
    source = read_sort_keys(call, keys)
    axis = sort_axis(source, axis)
    arguments = (source, axis, flag("descending", descending))
    cost = partial(estimate_cost, "argsort", source, axis)
    order = call.run(_core.counting.argsort, arguments, backend, cost)["order"]
    return call.result(order)


def bincount(
    keys: Any,
    weights: Any = None,
    minlength: int = 0,
    *,
    axis: int | None = None,
    backend: str | None = None,
) -> Any:
    """Count how often each number occurs as a key, or sum the weights that go with it.

    Parameters
    ----------
    keys : array_like
        Integers from 0 up, or bools. 1-D unless `axis` is given.
    weights : array_like, optional
        Real, and shaped like `keys`.
    minlength : int
        The fewest bins.
    axis : int, optional
        Count along this axis, which the bins replace.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        As for `sort`.

    Returns
    -------
    array of int64, or of float64 with weights
        A sum is exact until it is rounded once, as in `math.fsum`. So it has the same bits on every
        back end, and for every order of the keys.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.bincount([1, 3, 1])
    array([0, 2, 0, 1])
    >>> gpukit.counting.bincount([[1, 1], [0, 2]], [[0.5, 2], [1, 4]], axis=1)
    array([[0. , 2.5, 0. ],
           [1. , 0. , 4. ]])
    """
    call = Call()
    source = read_keys(call, keys)
    axis = bincount_axis(source, axis)
    if weights is not None:
        weights = read_weights(call, weights, source.shape)
    arguments = (source, weights, whole_number("minlength", minlength), axis)
    cost = partial(estimate_cost, "bincount", source, axis, weights)
    histogram = call.run(_core.counting.bincount, arguments, backend, cost)["histogram"]
    return call.result(histogram)


def unique_counts(keys: Any, *, backend: str | None = None) -> UniqueCounts:
    """The distinct keys, and how often each occurs.

    Parameters
    ----------
    keys, backend
        As for `sort`. The keys may have any shape.

    Returns
    -------
    UniqueCounts
        The ascending `values`, and their int64 `counts`. As in `numpy.unique_counts`, each NaN is a
        value of its own.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.unique_counts([70, -5, 70])
    UniqueCounts(values=array([-5, 70]), counts=array([1, 2]))
    """
    call = Call()
    source = read_sort_keys(call, keys)
    cost = partial(estimate_cost, "unique_counts", source)
    results = call.run(_core.counting.unique, (source, False), backend, cost)
    return UniqueCounts(call.result(results["values"]), call.result(results["counts"]))


def unique_inverse(keys: Any, *, backend: str | None = None) -> UniqueInverse:
    """The distinct keys, and the index among them of every key.

    Parameters
    ----------
    keys, backend
        As for `sort`. The keys may have any shape.

    Returns
    -------
    UniqueInverse
        The ascending `values`, and int64 `inverse_indices` shaped like `keys`, such that
        ``values[inverse_indices]`` is `keys`.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.unique_inverse([70, -5, 70])
    UniqueInverse(values=array([-5, 70]), inverse_indices=array([1, 0, 1]))
    """
    call = Call()
    source = read_sort_keys(call, keys)
    cost = partial(estimate_cost, "unique_inverse", source)
    results = call.run(_core.counting.unique, (source, True), backend, cost)
    return UniqueInverse(call.result(results["values"]), call.result(results["inverse_indices"]))


def group(keys: Any, num_groups: int | None = None, *, backend: str | None = None) -> Groups:
    """List the members of each group, given the group of each member.

    Parameters
    ----------
    keys : array_like
        1-D integers from 0 to ``num_groups - 1``, or bools.
    num_groups : int, optional
        By default the greatest key plus 1.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        As for `sort`.

    Returns
    -------
    Groups
        `order` and `offsets`, both int64. The members of group ``g`` are
        ``order[offsets[g]:offsets[g + 1]]``, in input order.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.group([2, 0, 2], 4)
    Groups(order=array([1, 0, 2]), offsets=array([0, 1, 1, 3, 3]))
    """
    call = Call()
    source = read_keys(call, keys)
    check_one_dimensional(source)
    if num_groups is not None:
        num_groups = whole_number("num_groups", num_groups)
    cost = partial(estimate_cost, "argsort", source)
    results = call.run(_core.counting.group, (source, num_groups), backend, cost)
    return Groups(call.result(results["order"]), call.result(results["offsets"]))
