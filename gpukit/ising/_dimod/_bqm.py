"""A binary quadratic model of dimod as a `Model`, whose energies have the other sign convention."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from gpukit._messages import brief
from gpukit.ising._model._model import Model
from gpukit.ising._model._terms import MAX_ENERGY, Floats, Terms, check_size, sum_by_index


def _checked(biases: Any, owner: Callable[[int], object]) -> Floats:
    values = np.asarray(biases, np.float64)
    if not (valid := abs(values) <= MAX_ENERGY).all():
        at = int(valid.argmin())
        raise ValueError(
            f"biases must be finite and at most 1e100 in size, but that of {brief(owner(at))} is "
            f"{values[at]}: replace such values"
        )
    return values


def model_of(bqm: Any) -> tuple[Model, Sequence[Hashable]]:
    """For one or more variables: a model with the same energies, and the label of each spin."""
    check_size(bqm.num_variables, bqm.num_interactions)
    biases, (rows, columns, pair_biases), _, labels = bqm.to_numpy_vectors(return_labels=True)
    linear = _checked(biases, labels.__getitem__)
    quadratic = _checked(pair_biases, lambda at: (labels[rows[at]], labels[columns[at]]))
    # In the order of a matrix, so that a seed does not depend on the order of insertion.
    first, second = np.minimum(rows, columns), np.maximum(rows, columns)
    order = np.argsort(first.astype(np.int64) * len(labels) + second)
    order = order[quadratic[order] != 0]
    ends, quadratic = np.column_stack([first, second]).astype(np.int32)[order], quadratic[order]
    constant = float(bqm.offset)
    if bqm.vartype.name == "BINARY":  # x = (1 + s) / 2. dimod's own change may be in float32.
        linear, quadratic = linear / 2, quadratic / 4
        constant += linear.sum() + quadratic.sum()
        linear += sum_by_index(ends.ravel(), quadratic.repeat(2), len(labels))
    return Model._of(Terms(ends, -quadratic[None], 0 - linear[None], float(constant))), labels
