"""`aggregate`."""

from functools import partial
from typing import Any

from gpukit import _core
from gpukit._arguments import whole_number
from gpukit._dispatch import Call
from gpukit.counting._checks import check_one_dimensional, check_values, native_name
from gpukit.counting._cost import estimate_aggregate
from gpukit.counting._operands import read_keys
from gpukit.counting._statistics import output_of


def aggregate(
    keys: Any,
    values: Any,
    how: str = "sum",
    *,
    num_groups: int | None = None,
    fill_value: float = 0,
    backend: str | None = None,
) -> Any:
    """A statistic of the values in each group.

    Parameters
    ----------
    keys : array_like
        The group of each value: 1-D integers from 0 to ``num_groups - 1``, or bools. For other
        labels, pass the `inverse_indices` of `unique_inverse`.
    values : array_like
        Real, and shaped ``(len(keys), ...)``.
    how : {"sum", "mean", "var", "min", "max", "argmin", "argmax"}
        Dtypes and NaNs are as in NumPy's function of that name. An index is into `keys`, and is the
        first of those that tie.
    num_groups : int, optional
        By default the greatest key plus 1.
    fill_value : number
        For a group with no members. Its index is always -1.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        As for `sort`.

    Returns
    -------
    array
        Shaped ``(num_groups, ...)``. Sums are exact until they are rounded once. Every statistic
        has the same bits on every back end.

    Examples
    --------
    >>> import gpukit
    >>> gpukit.counting.aggregate([0, 2, 0], [1.5, 7.0, 2.5], "mean", fill_value=float("nan"))
    array([ 2., nan,  7.])
    >>> gpukit.counting.aggregate([0, 2, 0], [[1, 9], [5, 5], [3, 2]], "argmax")
    array([[ 2,  0],
           [-1, -1],
           [ 1,  1]])
    """
    call = Call()
    groups = read_keys(call, keys)
    check_one_dimensional(groups)
    operand = call.input("values", values)
    check_values(operand, groups)
    output = output_of(how, native_name(operand), fill_value)
    if num_groups is not None:
        num_groups = whole_number("num_groups", num_groups)
    arguments = (groups, operand, how, num_groups, output)
    cost = partial(estimate_aggregate, groups, operand)
    return call.result(call.run(_core.counting.aggregate, arguments, backend, cost)["statistics"])
