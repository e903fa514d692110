"""The public `Generator`: NumPy's interface, with methods that run on gpukit's back ends."""

import functools
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

import gpukit
from gpukit import _core
from gpukit._locks import refuse_reentry
from gpukit._tracing import Traits
from gpukit.random import _selection
from gpukit.random._bit_generators import BUSY, BitGenerator, bit_generator_for, set_state
from gpukit.random._requests import METHODS_WITH_NUMPY_OUT, PARAMETER_NAMES
from gpukit.random._router import Router

_SAMPLERS = (*METHODS_WITH_NUMPY_OUT, *PARAMETER_NAMES)


class Generator(np.random.Generator):
    """A `numpy.random.Generator` on PCG64, with NumPy's values and states. See `default_rng`.

    Parameters
    ----------
    bit_generator : numpy.random.PCG64 or numpy.random.PCG64DXSM
        NumPy itself draws from the second.
    device, backend : str
        As for `default_rng`.
    """

    _VALIDATED_METHODS = (*_SAMPLERS, "permutation", "shuffle", "choice")

    def __init__(
        self, bit_generator: BitGenerator, *, device: str = "cpu", backend: str | None = None
    ) -> None:
        self._router = Router(bit_generator, device, backend)
        super().__init__(bit_generator)

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(type(self), **self._router.placement.options)
        return make, (self.bit_generator,)

    def __repr__(self) -> str:
        kind, placement = self._router.kind.__name__, self._router.placement
        return f"<gpukit.random.Generator({kind}, {placement}) at {id(self):#x}>"

    def spawn(self, n_children: int) -> list[Self]:  # type: ignore[override]
        """Independent generators with NumPy's streams, and this one's `device` and `backend`.

        Parameters
        ----------
        n_children : int

        Returns
        -------
        list of Generator
        """
        children: list[Any] = self.bit_generator.spawn(n_children)
        return [type(self)(child, **self._router.placement.options) for child in children]

    def random(self, size: Any = None, dtype: DTypeLike = np.float64, out: Any = None) -> Any:
        """Floats in [0, 1), as `numpy.random.Generator.random` gives.

        Parameters
        ----------
        size : int or tuple of int, optional
            By default the shape of `out`, or else one scalar.
        dtype : {float64, float32}
        out : array, optional
            Receives the values, on the host or a GPU. As in NumPy, it is contiguous.

        Returns
        -------
        array or scalar
            A new array is on the generator's `device`.
        """
        return self._router.sample("random", (), (dtype,), size, out)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None, *, out: Any = None) -> Any:
        """Floats in [low, high), as `numpy.random.Generator.uniform` gives.

        Parameters
        ----------
        low, high : float or array_like
        size, out
            As for `random`, but `out` may have any layout.

        Returns
        -------
        array or scalar
        """
        return self._router.sample("uniform", (low, high), (), size, out)

    def integers(  # type: ignore[override]
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
        *,
        out: Any = None,
    ) -> Any:
        """Integers in a range, as `numpy.random.Generator.integers` gives.

        Parameters
        ----------
        low, high : int or array_like
            With no `high`, the range is from 0 to `low`.
        size, out
            As for `random`, but `out` may have any layout.
        dtype : integer or bool dtype
        endpoint : bool
            Whether the range includes its upper end.

        Returns
        -------
        array or scalar
        """
        return self._router.sample("integers", (low, high), (dtype, endpoint), size, out)

    def standard_normal(
        self, size: Any = None, dtype: DTypeLike = np.float64, out: Any = None
    ) -> Any:
        """What `numpy.random.Generator.standard_normal` gives.

        Parameters
        ----------
        size, dtype, out
            As for `random`.

        Returns
        -------
        array or scalar
        """
        return self._router.sample("standard_normal", (), (dtype,), size, out)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None, *, out: Any = None) -> Any:
        """Normal variates, as `numpy.random.Generator.normal` gives.

        Parameters
        ----------
        loc, scale : float or array_like
            The mean and the standard deviation.
        size, out
            As for `random`, but `out` may have any layout.

        Returns
        -------
        array or scalar
        """
        return self._router.sample("normal", (loc, scale), (), size, out)

    def standard_exponential(
        self, size: Any = None, dtype: DTypeLike = np.float64, method: str = "zig", out: Any = None
    ) -> Any:
        """What `numpy.random.Generator.standard_exponential` gives.

        Parameters
        ----------
        size, dtype, out
            As for `random`.
        method : {"zig", "inv"}
            The second needs the host's logarithm for each value, so host threads always draw it.

        Returns
        -------
        array or scalar
        """
        return self._router.sample("standard_exponential", (), (dtype, method), size, out)

    def exponential(self, scale: Any = 1.0, size: Any = None, *, out: Any = None) -> Any:
        """Exponential variates, as `numpy.random.Generator.exponential` gives.

        Parameters
        ----------
        scale : float or array_like
            The mean.
        size, out
            As for `random`, but `out` may have any layout.

        Returns
        -------
        array or scalar
        """
        return self._router.sample("exponential", (scale,), (), size, out)

    def permutation(self, x: Any, axis: int = 0, *, out: Any = None) -> Any:
        """A shuffled copy, in the order that `numpy.random.Generator.permutation` gives.

        Parameters
        ----------
        x : int or array_like
            An integer stands for ``numpy.arange(x)``.
        axis : int
        out : array, optional
            Receives the result, on the host or a GPU.

        Returns
        -------
        array
            On the GPU if `x` or `out` is, and otherwise NumPy's, whatever the `device`.
        """
        return _selection.permutation(self._router, x, axis, out)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffle in place, as `numpy.random.Generator.shuffle` does.

        Parameters
        ----------
        x : array or mutable sequence
            It may be on a GPU.
        axis : int
        """
        _selection.shuffle(self._router, x, axis)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
        *,
        out: Any = None,
    ) -> Any:
        """A random sample, as `numpy.random.Generator.choice` gives.

        Parameters
        ----------
        a : int or array_like
            An integer stands for ``numpy.arange(a)``.
        size : int or tuple of int, optional
            By default what `out` has room for, or else one item.
        replace : bool
            A sample without replacement is drawn by NumPy itself.
        p : array_like, optional
            The probability of each item. By default they are equal.
        axis : int
            That of `a` along which the items lie.
        shuffle : bool
            Whether a sample without replacement is in random order.
        out : array, optional
            Receives the result, on the host or a GPU.

        Returns
        -------
        array or scalar
            On the GPU if `a`, `p` or `out` is, and otherwise NumPy's, whatever the `device`.
        """
        return _selection.choice(self._router, a, size, replace, p, axis, shuffle, out)

    def _reference(self) -> np.random.Generator:
        bit_generator = self._router.kind(0)
        set_state(bit_generator, self.bit_generator.state)
        return gpukit.reference.random.Generator(bit_generator)


def _forward_to_numpy(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method, assigned=("__name__", "__qualname__", "__doc__"))
    def forward(self: Generator, /, *args: Any, **kwargs: Any) -> Any:
        refuse_reentry(self._router.lock, BUSY)
        return method(self._router.numpy, *args, **kwargs)

    return forward


# NumPy's other methods call those above, and could not use results that are on a GPU. So they
# run on a plain NumPy generator that shares the stream.
for _name, _method in vars(np.random.Generator).items():
    if callable(_method) and not _name.startswith("_") and _name not in vars(Generator):
        setattr(Generator, _name, _forward_to_numpy(_method))


def _add_scalar_shortcut(method: str) -> Traits:
    """Python's frames would take longer than NumPy does, so the core reads the arguments itself."""
    attribute = sys.intern(f"_source_of_{method}")
    source = functools.cached_property(lambda self: self._router.scalar_source(method))
    source.__set_name__(Generator, attribute)
    setattr(Generator, attribute, source)
    parameters = len(PARAMETER_NAMES.get(method, ()))
    shortcut = functools.partial(_core.random.draw_one, attribute, parameters)
    return Traits(is_stateful=True, shortcut=shortcut)


TRAITS = {f"Generator.{method}": _add_scalar_shortcut(method) for method in _SAMPLERS}


def default_rng(seed: Any = None, *, device: str = "cpu", backend: str | None = None) -> Generator:
    """Make a generator that gives exactly what ``numpy.random.default_rng(seed)`` gives.

    Any sequence of calls has NumPy's values and leaves NumPy's state. `random`, `uniform`,
    `integers`, `standard_normal`, `normal`, `standard_exponential` and `exponential` run in
    parallel, and all take ``out=``. So do `permutation` and `choice`; and `shuffle` works on a GPU.
    The other methods are NumPy's own, on the same stream. `CounterGenerator` has them in parallel.

    Parameters
    ----------
    seed : None, int, array_like of ints, SeedSequence, PCG64 or Generator
        As in NumPy. The stream of a PCG64 or a generator is shared, not copied. A new stream is
        always PCG64's, whichever kind NumPy's default becomes.
    device : str
        Where the first seven methods put new arrays: ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
    backend : str, optional
        Where they do the work. By default on the GPU if the result is, and else where it is faster.

    Returns
    -------
    Generator

    Examples
    --------
    >>> import numpy as np
    >>> ours, numpys = default_rng(42), np.random.default_rng(42)
    >>> np.array_equal(ours.normal(size=100_000), numpys.normal(size=100_000))
    True
    >>> ours.poisson(50) == numpys.poisson(50)
    True
    """
    generator = Generator(bit_generator_for(seed), device=device, backend=backend)
    options = generator._router.placement.options
    if isinstance(seed, Generator) and seed._router.placement.options == options:
        return seed  # As NumPy returns a generator that it is given.
    return generator
