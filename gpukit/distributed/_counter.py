"""`CounterGenerator` for Dask: a block needs only its elements' positions in the whole array."""

import functools
import inspect
import math
import threading
from collections.abc import Callable
from typing import Any, Self

import dask.array as da
import numpy as np

from gpukit import _core, random
from gpukit._arrays import as_operand
from gpukit._choice import Cost
from gpukit._dispatch import Call, checked_backend
from gpukit._locks import with_lock
from gpukit._places import on_host
from gpukit.distributed._blocks import as_blocks, chunks_of, outline
from gpukit.random._bit_generators import BUSY
from gpukit.random._cost import counter_fill_cost
from gpukit.random._laws import METHODS, PARAMETER_NAMES, read_law, result_shape


def _row_starts(shape: tuple[int, ...], location: list[tuple[int, int]]) -> bytes:
    """The first position of each stretch of a block that is consecutive in the whole array."""
    cut_axes = [axis for axis, ends in enumerate(location) if ends != (0, shape[axis])]
    last, starts = max(cut_axes, default=-1), np.zeros(1, np.uint64)
    for axis, (low, high) in enumerate(location[: last + 1]):
        indices = np.arange(low, high if axis < last else low + 1, dtype=np.uint64)
        starts = np.add.outer(starts, indices * math.prod(shape[axis + 1 :]))
    return starts.tobytes() or bytes(8)  # An empty block has one empty stretch.


def _sample_block(
    *parameters: Any, name: str, key: int, number: int, backend: str | None, block_info: Any
) -> Any:
    """One Dask task. The first argument only carries the result's chunks."""
    call, info = Call(), block_info[None]
    law, _ = read_law(call, name, parameters[1:], info["dtype"], None)
    shape, starts = info["chunk-shape"], _row_starts(info["shape"], info["array-location"])

    def cost() -> Cost | None:
        has_long_rows = math.prod(shape) > 1000 * len(starts)  # A GPU takes a launch for each.
        return counter_fill_cost(law, shape) if has_long_rows else None

    arguments = law, key, number, starts, shape, None
    return on_host(call.run(_core.random.counter_fill, arguments, backend, cost))


def _read_parameter(name: str, value: Any) -> Any:
    """A number, or a Dask array."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = on_host(as_operand(name, value))[()]
    return value if np.isscalar(value) else as_blocks(name, value)


def _with_chunks(parameter: Any, chunks: tuple[tuple[int, ...], ...]) -> Any:
    """An axis of length 1 stays so, and Dask gives its one block to every task."""
    if not isinstance(parameter, da.Array):
        return parameter
    array = parameter[(None,) * (len(chunks) - parameter.ndim)]
    pairs = zip(chunks, array.shape, strict=True)
    return array.rechunk(tuple((1,) if length == 1 else own for own, length in pairs))


class _Arguments:
    """Stands in for the one-machine generator, to learn what a method asks of it."""

    def _draw(self, *arguments: Any) -> tuple[Any, ...]:
        return arguments


class CounterGenerator:
    """Draws lazy Dask arrays with the values of `gpukit.random.CounterGenerator`, for any chunks.

    It has the same methods, with ``chunks=`` in the place of ``out=``. Parameters may be Dask
    arrays, whose values are checked when they are computed.

    Parameters
    ----------
    seed
        As for `gpukit.random.CounterGenerator`.
    backend : {"cpu", "cuda", "cuda:N"}, optional
        For the workers.

    Examples
    --------
    >>> import gpukit
    >>> counts = CounterGenerator(42).poisson(3.0, (300, 200), chunks=64).compute()
    >>> bool((counts == gpukit.random.CounterGenerator(42).poisson(3.0, (300, 200))).all())
    True
    """

    _VALIDATED_METHODS = METHODS

    def __init__(self, seed: Any = None, *, backend: str | None = None) -> None:
        self._backend = checked_backend(backend)
        self._stream = random.CounterGenerator(seed, backend="cpu")
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(type(self), backend=self._backend)
        return make, *self._stream.__reduce__()[1:]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._stream.__setstate__(state)

    def __repr__(self) -> str:
        return f"<gpukit.distributed.CounterGenerator(backend={self._backend!r}) at {id(self):#x}>"

    @property
    def seed(self) -> Any:
        """As for `gpukit.random.CounterGenerator`."""
        return self._stream.seed

    def spawn(self, n_children: int) -> list[Self]:
        """Independent generators, with this one's `backend`.

        Parameters
        ----------
        n_children : int

        Returns
        -------
        list of CounterGenerator
        """
        children = self._stream.spawn(n_children)
        return [type(self)(child.seed, backend=self._backend) for child in children]

    def _reference(self) -> Any:
        return self._stream._reference()

    def _draw(self, name: str, given: tuple[Any, ...], size: Any, dtype: Any, chunks: Any) -> Any:
        parameters = [
            _read_parameter(each, value)
            for each, value in zip(PARAMETER_NAMES[name], given, strict=True)
        ]
        outlines = [outline(each) if isinstance(each, da.Array) else each for each in parameters]
        law, _ = read_law(Call(), name, tuple(outlines), dtype, None)
        shape = result_shape(law, size, None) or ()
        if chunks is None:
            lazy = [each for each in given if isinstance(each, da.Array) and each.shape == shape]
            chunks = lazy[0].chunks if lazy else "auto"
        chunks = chunks_of(chunks, shape, law[1])

        def build_and_advance() -> Any:
            stream = self._stream
            task = functools.partial(
                _sample_block,
                name=name,
                key=stream._key,
                number=stream._calls,
                backend=self._backend,
            )
            grid = da.empty(tuple(map(len, chunks)), chunks=1)
            blocks = [_with_chunks(each, chunks) for each in parameters]
            meta = np.empty((0,) * len(shape), law[1])
            values = da.map_blocks(task, grid, *blocks, chunks=chunks, dtype=law[1], meta=meta)
            if 0 in shape or any(isinstance(each, da.Array) for each in given):
                stream._calls += 1
            else:  # One value for each of the parameters checks them, and counts the call.
                stream._draw(name, given, None, dtype, None)
            return values

        return with_lock(self._lock, build_and_advance, BUSY)


def _lazy_method(name: str) -> Callable[..., Any]:
    eager = inspect.unwrap(getattr(random.CounterGenerator, name))

    def method(self: CounterGenerator, /, *args: Any, chunks: Any = None, **kwargs: Any) -> Any:
        *arguments, out = eager(_Arguments(), *args, **kwargs)
        if out is not None:
            raise TypeError("a lazy result takes no out: pass chunks= instead")
        return self._draw(*arguments, chunks)  # type: ignore[call-arg]

    signature = inspect.signature(eager)
    kept = [each for each in signature.parameters.values() if each.name != "out"]
    chunks = inspect.Parameter("chunks", inspect.Parameter.KEYWORD_ONLY, default=None)
    vars(method)["__signature__"] = signature.replace(parameters=[*kept, chunks])
    method.__name__, method.__qualname__ = name, f"CounterGenerator.{name}"
    method.__doc__ = f"""A lazy `gpukit.random.CounterGenerator.{name}`.

        Parameters
        ----------
        {", ".join(each.name for each in kept[1:])}
            As there.
        chunks : optional
            As for `dask.array.ones`. By default those of a Dask parameter, or else "auto".

        Returns
        -------
        dask.array.Array
        """
    return method


for _name in METHODS:
    setattr(CounterGenerator, _name, _lazy_method(_name))
