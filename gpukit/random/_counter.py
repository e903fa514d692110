"""The public `CounterGenerator`. csrc/core/random/laws.h has its samplers."""

import copy
import functools
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

import gpukit
from gpukit import _core
from gpukit._arguments import one_of, whole_number
from gpukit._dispatch import Call, Placement
from gpukit._locks import with_lock
from gpukit._messages import unreadable
from gpukit._places import Operand
from gpukit.random._bit_generators import BUSY
from gpukit.random._cost import counter_fill_cost
from gpukit.random._laws import METHODS, Law, as_scalar, read_law, result_shape

_DEFAULT_POOL_SIZE = 4  # Of a SeedSequence.
_FROM_THE_START = bytes(8)  # One row, at position 0.


def _seed_sequence_for(seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    try:
        return np.random.SeedSequence(copy.deepcopy(seed))
    except (TypeError, ValueError) as error:
        raise unreadable("seed", "a seed", error) from None


class CounterGenerator:
    """Every common distribution in parallel, with the same bits on every back end and machine.

    Its methods have NumPy's signatures, broadcasting and errors, but values of their own. Element
    ``i`` of the ``k``-th call depends only on the seed, ``k``, ``i`` and that element's parameters.
    Array parameters on a GPU put the result there, as their kind.

    Parameters
    ----------
    seed : None, int, array_like of ints or numpy.random.SeedSequence
        By default the operating system gives one, which `seed` then shows.
    device : str
        Where new arrays go: ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
    backend : str, optional
        Where the work runs. By default on the GPU if any array is, and else where it is faster.

    Examples
    --------
    >>> CounterGenerator(42).poisson([0.5, 20, 3000], (2, 3))
    array([[   1,   21, 3014],
           [   0,   24, 3021]])
    """

    _VALIDATED_METHODS = METHODS

    def __init__(
        self, seed: Any = None, *, device: str = "cpu", backend: str | None = None
    ) -> None:
        self._sequence = _seed_sequence_for(seed)
        self._key = int(self._sequence.generate_state(1, np.uint64)[0])
        self._placement = Placement(device, backend)
        self._calls = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(type(self), **self._placement.options)
        return make, (copy.deepcopy(self._sequence),), {"calls": self._calls}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._calls = state["calls"]

    def __repr__(self) -> str:
        seed = f"seed={self._sequence.entropy}, spawn_key={self._sequence.spawn_key}"
        return f"<gpukit.random.CounterGenerator({seed}, {self._placement}), calls={self._calls}>"

    @property
    def seed(self) -> Any:
        """A seed that starts the same stream again. A spawned generator's is a SeedSequence."""
        entropy, spawn_key = copy.deepcopy(self._sequence.entropy), self._sequence.spawn_key
        fresh = np.random.SeedSequence(
            entropy, spawn_key=spawn_key, pool_size=self._sequence.pool_size
        )
        return entropy if not spawn_key and fresh.pool_size == _DEFAULT_POOL_SIZE else fresh

    def spawn(self, n_children: int) -> list[Self]:
        """Independent generators, with this one's `device` and `backend`.

        Parameters
        ----------
        n_children : int

        Returns
        -------
        list of CounterGenerator
        """
        children = self._sequence.spawn(whole_number("n_children", n_children))
        return [type(self)(child, **self._placement.options) for child in children]

    def random(self, size: Any = None, dtype: DTypeLike | None = None, out: Any = None) -> Any:
        """Floats in [0, 1).

        Parameters
        ----------
        size : int or tuple of int, optional
            By default the shape of `out`, or else that of the parameters.
        dtype : {float64, float32}, optional
            By default that of `out`, or else float64.
        out : array, optional
            Receives the values, on the host or a GPU, in any layout.

        Returns
        -------
        array or scalar
        """
        return self._draw("uniform", (0.0, 1.0), size, dtype, out)

    def uniform(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        size: Any = None,
        *,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Any:
        """Floats in [low, high).

        Parameters
        ----------
        low, high : float or array_like
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("uniform", (low, high), size, dtype, out)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: DTypeLike | None = None,
        endpoint: bool = False,
        *,
        out: Any = None,
    ) -> Any:
        """Integers in a range.

        Parameters
        ----------
        low, high : int or array_like
            With no `high`, the range is from 0 to `low`.
        dtype : integer or bool dtype, optional
            By default that of `out`, or else int64.
        endpoint : bool
            Whether the range includes its upper end.
        size, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        low, high = (0, low) if high is None else (low, high)
        if type(high) is int and high == 2**64 and not endpoint:  # The core's bounds have 64 bits.
            high, endpoint = high - 1, True
        law = "closed_integers" if endpoint else "integers"
        return self._draw(law, (low, high), size, dtype, out)

    def standard_normal(
        self, size: Any = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """Normal variates with mean 0 and standard deviation 1.

        Parameters
        ----------
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("normal", (0.0, 1.0), size, dtype, out)

    def normal(
        self,
        loc: Any = 0.0,
        scale: Any = 1.0,
        size: Any = None,
        *,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Any:
        """Normal variates.

        Parameters
        ----------
        loc, scale : float or array_like
            The mean and the standard deviation.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("normal", (loc, scale), size, dtype, out)

    def lognormal(
        self,
        mean: Any = 0.0,
        sigma: Any = 1.0,
        size: Any = None,
        *,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Any:
        """The exponentials of normal variates.

        Parameters
        ----------
        mean, sigma : float or array_like
            The mean and the standard deviation of the logarithm.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("lognormal", (mean, sigma), size, dtype, out)

    def standard_exponential(
        self, size: Any = None, dtype: DTypeLike | None = None, method: str = "zig", out: Any = None
    ) -> Any:
        """Exponential variates with mean 1.

        Parameters
        ----------
        method : {"zig", "inv"}
            NumPy's two methods, which here give the same values.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        one_of("method", method, ("zig", "inv"))
        return self._draw("exponential", (1.0,), size, dtype, out)

    def exponential(
        self, scale: Any = 1.0, size: Any = None, *, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """Exponential variates.

        Parameters
        ----------
        scale : float or array_like
            The mean.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("exponential", (scale,), size, dtype, out)

    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """Gamma variates with scale 1.

        Parameters
        ----------
        shape : float or array_like
            At least 0.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("gamma", (shape, 1.0), size, dtype, out)

    def gamma(
        self,
        shape: Any,
        scale: Any = 1.0,
        size: Any = None,
        *,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Any:
        """Gamma variates, whose mean is ``shape * scale``.

        Parameters
        ----------
        shape, scale : float or array_like
            At least 0.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("gamma", (shape, scale), size, dtype, out)

    def beta(
        self, a: Any, b: Any, size: Any = None, *, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """Beta variates, whose mean is ``a / (a + b)``.

        Parameters
        ----------
        a, b : float or array_like
            Positive.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("beta", (a, b), size, dtype, out)

    def chisquare(
        self, df: Any, size: Any = None, *, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """Chi-square variates.

        Parameters
        ----------
        df : float or array_like
            The degrees of freedom, which are positive.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("chisquare", (df,), size, dtype, out)

    def standard_t(
        self, df: Any, size: Any = None, *, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """Variates of Student's t distribution.

        Parameters
        ----------
        df : float or array_like
            The degrees of freedom, which are positive.
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._draw("standard_t", (df,), size, dtype, out)

    def poisson(self, lam: Any = 1.0, size: Any = None, *, out: Any = None) -> Any:
        """Poisson counts.

        Parameters
        ----------
        lam : float or array_like
            The mean, from 0 to 9.2e18.
        size, out
            As for `random`.

        Returns
        -------
        array of int64, or int
        """
        return self._draw("poisson", (lam,), size, np.int64, out)

    def binomial(self, n: Any, p: Any, size: Any = None, *, out: Any = None) -> Any:
        """The successes in `n` trials.

        Parameters
        ----------
        n : int or array_like
        p : float or array_like
            The probability of a success.
        size, out
            As for `random`.

        Returns
        -------
        array of int64, or int
        """
        return self._draw("binomial", (n, p), size, np.int64, out)

    def _reference(self) -> "gpukit.reference.random.CounterGenerator":
        reference = gpukit.reference.random.CounterGenerator(self._sequence)
        reference._calls = self._calls
        return reference

    def _draw(self, name: str, given: tuple[Any, ...], size: Any, dtype: Any, out: Any) -> Any:
        call = self._placement.call() if out is None else Call()
        law, target = read_law(call, name, given, dtype, out)
        if (shape := result_shape(law, size, target)) is None:
            return as_scalar(law, with_lock(self._lock, self._fill, BUSY, Call(), law, (), None))
        return with_lock(self._lock, self._fill, BUSY, call, law, shape, target)

    def _fill(self, call: Call, law: Law, shape: tuple[int, ...], target: Operand | None) -> Any:
        """The count changes last, so that a call that fails leaves it as it was."""
        arguments = law, self._key, self._calls, _FROM_THE_START, shape, target
        cost = functools.partial(counter_fill_cost, law, shape)
        values = call.run(_core.random.counter_fill, arguments, self._placement.backend, cost)
        result = call.result(values)
        self._calls += 1
        return result
