"""One elimination, kept for many right-hand sides.

It is kept as a generalised inverse: a matrix g such that g @ b is the solution whose free variables
are 0, if there is one. Arithmetic is exact, so that is as good as triangular factors, and a solve
is one product. Unless the rows are independent, a second one checks that a @ x = b.
"""

import copy
import dataclasses
import math
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import gpukit
from gpukit import _core
from gpukit._arguments import pickle_version
from gpukit._dispatch import Call, checked_backend
from gpukit._places import Dispatch, Operand, kept_at_work, on_host
from gpukit.modular._bits import Bits, converted, read_matrix
from gpukit.modular._cost import elimination_cost, product_cost
from gpukit.modular._entries import Entries
from gpukit.modular._problem import Problem, compact_format, describe
from gpukit.modular._rules import (
    check_matrices,
    checked_prime,
    inconsistent_error,
    product_shape,
    residue_dtype,
    stack_of_system,
)

if TYPE_CHECKING:
    from gpukit._core.modular import _Format

_PICKLE_VERSION = 1
_MATRICES = ("a", "reduced", "inverse")


class Elimination(NamedTuple):
    """In gpukit's own memory, on the back end that made it."""

    a: Entries  # Its residues, with the dtype and the class that the user's matrix had.
    reduced: Entries
    inverse: Entries
    rank: Any
    pivot_columns: Operand
    has_independent_rows: bool


def _eliminate(dispatch: Dispatch, given: Entries, modulus: int) -> Elimination:
    own, form, shape = kept_at_work(dispatch), compact_format(modulus), given.shape

    def kept(array: Operand, columns: int) -> Entries:
        return given._replace(array=array, packed_columns=columns if form is None else None)

    a = kept(_core.modular.convert(own, modulus, given.for_core, False, form, shape), shape[-1])
    found = _core.modular.eliminate(
        own,
        describe(a, None, shape[:-2], modulus, form),
        ("rank", "pivot_columns", "reduced", "solution"),
    )
    return Elimination(
        a=a,
        reduced=kept(found["reduced"], shape[-1]),
        inverse=kept(found["solution"], shape[-2]),
        rank=found["rank"],
        pivot_columns=found["pivot_columns"],
        has_independent_rows=found["first_failure"] < 0,
    )


def keep_elimination(problem: Problem, a: Entries) -> Elimination:
    cost = partial(elimination_cost, problem.modulus, a, a.shape[:-2], 1.5)
    return problem.call.run(_eliminate, (a, problem.modulus), problem.backend, cost)


def _multiply(
    problem: Problem, a: Entries, b: Entries, form: "_Format", minus: Entries | None = None
) -> Entries:
    modulus, shape = problem.modulus, product_shape(a.shape, b.shape, None)
    c = None if minus is None else minus.for_core
    arguments = (modulus, 1, a.for_core, b.for_core, modulus - 1, c, form, shape, None)
    cost = partial(product_cost, modulus, a, b, math.prod(shape))
    product = problem.call.run(_core.modular.matmul, arguments, problem.backend, cost)
    return Entries(product, a.dtype, packed_columns=shape[-1] if form is None else None)


def _check_solution(problem: Problem, kept: Elimination, x: Entries, b: Entries) -> None:
    modulus, stack = problem.modulus, stack_of_system(kept.a.shape, b.shape)
    plain = residue_dtype(modulus)
    if len(b.shape) == 1 and stack:  # A product would take that stack of vectors for a matrix.
        vector = on_host(converted(problem.call, b, modulus, plain, problem.backend).array)
        b = Entries(vector[:, None], plain)
        x = _multiply(problem, kept.inverse, b, plain)
    form = plain if len(b.shape) == 1 else compact_format(modulus)
    residual = _multiply(problem, kept.a, x, form, minus=b)
    # A system with no unknowns has a solution just where its right-hand side is 0.
    no_unknowns = Entries(np.empty((kept.a.shape[-2], 0), plain), plain)
    found = problem.eliminate(("solution",), plain, no_unknowns, residual, stack)
    if found["first_failure"] >= 0:
        raise inconsistent_error(modulus, found["first_failure"], stack)


def solve_with(problem: Problem, kept: Elimination, b: Entries) -> Any:
    stack_of_system(kept.a.shape, b.shape)
    problem.call.parameter("the factors", kept.inverse.array, sets_kind_on_gpu=False)
    form = problem.result_format()
    x = _multiply(problem, kept.inverse, b, form)
    if not kept.has_independent_rows:
        _check_solution(problem, kept, x, b)
    return problem.result(x.array, form, x.shape[-1])


def _stored(entries: Entries) -> Any:
    array, columns = on_host(entries.array), entries.packed_columns
    return array if columns is None else Bits(array, columns)


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Factors:
    """The elimination of a matrix or a stack, which `factor` gives.

    Attributes
    ----------
    rank : int, or array of int64 for a stack
    pivot_columns : array of int64
        As `rref` gives them.
    """

    _VALIDATED_METHODS: ClassVar = ("solve", "null_space")

    rank: Any
    pivot_columns: Any
    _kept: Elimination = dataclasses.field(compare=False)
    _modulus: int = dataclasses.field(compare=False)
    _backend: str | None = dataclasses.field(compare=False)

    def _problem(self, dtype: DTypeLike | None, backend: str | None) -> Problem:
        problem = Problem(self._modulus, dtype, self._backend if backend is None else backend)
        problem.inputs.append(self._kept.a)
        return problem

    def solve(self, b: Any, *, dtype: DTypeLike | None = None, backend: str | None = None) -> Any:
        """Solve ``a @ x = b``, with no further elimination.

        Parameters
        ----------
        b : array_like
            As for `gpukit.modular.solve`.
        dtype : dtype, optional
        backend : str, optional
            By default that of `factor`.

        Returns
        -------
        array or Bits
            The solution whose free variables are 0, where `b` is and of its kind.

        Raises
        ------
        numpy.linalg.LinAlgError
            If there is none.
        """
        problem = self._problem(dtype, backend)
        return solve_with(problem, self._kept, problem.read("b", b))

    def null_space(self, *, dtype: DTypeLike | None = None, backend: str | None = None) -> Any:
        """A basis of the vectors ``x`` with ``a @ x = 0``, with no further elimination.

        Parameters
        ----------
        dtype : dtype, optional
        backend : str, optional
            By default that of `factor`.

        Returns
        -------
        array or Bits
            As `gpukit.modular.null_space` gives it.
        """
        problem, kept = self._problem(dtype, backend), self._kept
        problem.call.input("pivot_columns", self.pivot_columns)  # It has the matrix's kind.
        problem.call.parameter("the factors", kept.reduced.array, sets_kind_on_gpu=False)
        form = problem.result_format()
        record = describe(kept.reduced, None, kept.a.shape[:-2], self._modulus, form)
        found = problem.call.run(
            _core.modular.basis_of_reduced, (record, kept.pivot_columns), problem.backend
        )
        return problem.result(found["basis"], form, found["nullity"])

    def _reference(self) -> Any:
        a, reference = self._kept.a, gpukit.reference.modular
        given = reference._read("a", _stored(a), self._modulus)
        return reference._factor(
            given._replace(dtype=a.dtype, is_bits=a.is_bits, field=a.field), self._modulus
        )

    def __copy__(self) -> "Factors":
        return dataclasses.replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Factors":
        """The elimination never changes, so copies share it, on its back end."""
        public = {
            name: copy.deepcopy(getattr(self, name), memo) for name in ("rank", "pivot_columns")
        }
        return dataclasses.replace(self, **public)

    def __getstate__(self) -> dict[str, Any]:
        """Every matrix is a NumPy array or `Bits`, and `a` alone would do to make the rest."""
        kept = self._kept
        return {
            "version": _PICKLE_VERSION,
            **{name: _stored(getattr(kept, name)) for name in _MATRICES},
            "rank": self.rank if isinstance(self.rank, int) else on_host(kept.rank),
            "pivot_columns": on_host(kept.pivot_columns),
            "modulus": self._modulus,
            "dtype": kept.a.dtype,
            "field": kept.a.field,
            "is_bits": kept.a.is_bits,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickle_version(state, _PICKLE_VERSION)
        kind = {name: state[name] for name in ("dtype", "field", "is_bits")}
        a, reduced, inverse = (
            read_matrix(Call(), name, state[name], state["modulus"])._replace(**kind)
            for name in _MATRICES
        )
        rank, pivot_columns = state["rank"], state["pivot_columns"]
        is_full = bool(np.all(rank == a.shape[-2]))
        kept = Elimination(a, reduced, inverse, rank, pivot_columns, is_full)
        fields = {"rank": copy.copy(rank), "pivot_columns": pivot_columns.copy(), "_kept": kept}
        vars(self).update(fields, _modulus=state["modulus"], _backend=None)

    def __repr__(self) -> str:
        rank = f", rank {self.rank}" if isinstance(self.rank, int) else ""
        return f"<Factors: shape {self._kept.a.shape} modulo {self._modulus}{rank}>"


def _copy_for_user(problem: Problem, array: Operand) -> Any:
    """Indices, where the user's matrix is and of its kind."""
    problem.call.parameter("the factors", array, sets_kind_on_gpu=False)
    return problem.call.result(problem.call.run(_core.copy, (array, None), None))


def factor(a: Any, modulus: int, *, backend: str | None = None) -> Factors:
    """Eliminate a matrix once, modulo a prime, to solve for many right-hand sides.

    Parameters
    ----------
    a : array_like or Bits
        A matrix of any shape and rank, or a stack. It is copied.
    modulus : int
    backend : str, optional

    Returns
    -------
    Factors

    Examples
    --------
    >>> factors = factor([[1, 1, 0], [0, 1, 1]], 2)
    >>> factors.rank, factors.solve([1, 0]).tolist(), factors.null_space().T.tolist()
    (2, [1, 0, 0], [[1, 1, 1]])
    """
    problem = Problem(checked_prime("factor", modulus), None, checked_backend(backend))
    entries = problem.read("a", a)
    check_matrices(entries.shape)
    kept = keep_elimination(problem, entries)
    return Factors(
        rank=kept.rank if isinstance(kept.rank, int) else _copy_for_user(problem, kept.rank),
        pivot_columns=_copy_for_user(problem, kept.pivot_columns),
        _kept=kept,
        _modulus=problem.modulus,
        _backend=backend,
    )
