"""Routes each call of a generator to the core or to NumPy, which share one stream."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpukit import _core
from gpukit._core import DeviceArray
from gpukit._dispatch import Call, Placement
from gpukit._locks import refuse_reentry, with_lock
from gpukit._messages import warn
from gpukit._places import Operand
from gpukit.random._bit_generators import BUSY, BitGenerator, kind_of, numpy_generator
from gpukit.random._cost import fill_cost
from gpukit.random._requests import (
    BUILTIN_TYPES,
    METHODS_WITH_NUMPY_OUT,
    NUMBER_TYPES,
    PARAMETER_NAMES,
    Request,
    are_scalars,
    fills_transposed,
    is_plain_scalar,
    read_parameter,
    shape_of,
)
from gpukit.random._samplers import sampler_for
from gpukit.random._self_check import agrees_with_numpy
from gpukit.random._streams import has_odd_increment, is_layout_known, load_state, store_state

if TYPE_CHECKING:
    from gpukit._core.random import _Sampler

# For fewer values than this, NumPy has finished before the core would overtake it.
MIN_PARALLEL_SIZE = 1 << 14


def _no_cost() -> None:
    """For a call whose back end is settled."""


class Router:
    """What a `Generator` keeps beside its bit generator, and how its seven methods run."""

    def __init__(self, bit_generator: BitGenerator, device: str, backend: str | None) -> None:
        self.kind, self.lock = kind_of(bit_generator), bit_generator.lock
        self.placement = Placement(device, backend)
        self._is_unplaced = device == "cpu" and backend is None
        self.numpy = np.random.Generator(bit_generator)  # NumPy's own methods, on the same stream.
        # For `_core.random.draw`. A subclass may have a `state` of its own.
        is_direct = type(bit_generator) is np.random.PCG64 and is_layout_known()
        self._source = (bit_generator.capsule, self.lock, BUSY) if is_direct else None
        # For each method and options that NumPy has accepted, and the self-check passed.
        self._known_samplers: dict[tuple[str, tuple[Any, ...]], _Sampler] = {}

    def sample(
        self,
        method: str,
        parameters: tuple[Any, ...],
        options: tuple[Any, ...],
        size: Any,
        out: Any,
    ) -> Any:
        """The first three arguments are those of a `Request`, which most calls need not make."""
        if parameters and not BUILTIN_TYPES.issuperset(map(type, parameters)):
            parameters = tuple(map(read_parameter, PARAMETER_NAMES[method], parameters))
        # Scalars and small host arrays go straight to NumPy.
        if out is None:
            if type(size) is int and self._is_unplaced:  # The commonest case, with no more calls.
                is_for_numpy = size < MIN_PARALLEL_SIZE
            elif self.placement.device == "cpu":
                is_for_numpy = size is None or self._is_small(size)
            else:
                is_for_numpy = size is None and are_scalars(parameters)
            if is_for_numpy:
                refuse_reentry(self.lock, BUSY)
                return getattr(self.numpy, method)(*parameters, size, *options)
        elif (
            type(out) is np.ndarray
            and method in METHODS_WITH_NUMPY_OUT
            and self._is_small(out.size)
        ):
            refuse_reentry(self.lock, BUSY)
            return getattr(self.numpy, method)(size, *options, out)

        call = self.placement.call() if out is None else Call()
        target = call.output(out)
        # The core does the rest of a usual call for a GPU, which must take only microseconds.
        if (
            self._source
            and (self.placement.device != "cpu" if out is None else type(target) is DeviceArray)
            and (sampler := self._known_sampler(method, parameters, options))
            and ((shape := None if size is None else shape_of(size)) or size is None)
        ):
            arguments = self._source, sampler, shape, target, method in METHODS_WITH_NUMPY_OUT
            values = call.run(_core.random.draw, arguments, self.placement.backend, _no_cost)
            if values is not None:
                return call.result(values)
        request = Request(method, parameters, options)
        return with_lock(self.lock, self._draw, BUSY, call, request, size, target)

    def _is_small(self, size: Any) -> bool:
        """Whether NumPy is the faster way to a host array of this size."""
        if self.placement.backend is not None:
            return False
        if type(size) is int:
            return size < MIN_PARALLEL_SIZE
        return (shape := shape_of(size)) is not None and math.prod(shape) < MIN_PARALLEL_SIZE

    @functools.cached_property
    def _scratch(self) -> np.random.Generator:
        """For NumPy's work while the stream's lock is held: some versions cannot take it twice."""
        return numpy_generator(self.kind)

    def _draw(self, call: Call, request: Request, size: Any, target: Operand | None) -> Any:
        """The state changes last, so that a call that fails leaves it as it was."""
        if size is None and target is not None:
            size = target.shape
        shape, transposed = shape_of(size), fills_transposed(request.method, target)
        bit_generator = self.numpy.bit_generator
        before = load_state(bit_generator)
        if (
            shape is not None
            and 0 not in shape
            and has_odd_increment(before)
            and (sampler := self._known_sampler(*request) or self._checked_sampler(request))
        ):
            arguments = before, sampler, shape, target, transposed
            cost = functools.partial(fill_cost, sampler, shape)
            values, after = call.run(_core.random.fill, arguments, self.placement.backend, cost)
        else:
            store_state(self._scratch.bit_generator, before)
            values = np.asarray(request.call_on(self._scratch, size))
            values = values.reshape(values.shape[::-1]).T if transposed else values
            if target is not None:
                call.run(_core.copy, (values, target), "cpu", _no_cost)
            after = load_state(self._scratch.bit_generator)
        result = call.result(values)
        if load_state(bit_generator) != before:  # Some versions' lock lets a signal handler in.
            raise RuntimeError(f"a signal handler drew from the stream of {BUSY}")
        store_state(bit_generator, after)
        return result

    def _known_sampler(
        self, method: str, parameters: tuple[Any, ...], options: tuple[Any, ...]
    ) -> "_Sampler | None":
        """For valid numbers, with a method and options that have been checked before."""
        try:
            known = self._known_samplers.get((method, options))
        except TypeError:  # An option cannot be hashed.
            return None
        if not (known and parameters):
            return known
        are_numbers = NUMBER_TYPES.issuperset(map(type, parameters))
        return sampler_for(method, parameters, options, known[1]) if are_numbers else None

    def _checked_sampler(self, request: Request) -> "_Sampler | None":
        """None if NumPy must do the work. Bad arguments raise NumPy's own error."""
        if self.kind is not np.random.PCG64 or not all(map(is_plain_scalar, request.parameters)):
            return None
        dtype = request.call_on(self._scratch, 1).dtype  # NumPy checks the arguments.
        if (sampler := sampler_for(*request, dtype)) is None:
            return None
        if agrees_with_numpy(request.method, sampler[0], dtype):
            if all(isinstance(option, type | np.dtype | str | bool) for option in request.options):
                self._known_samplers[request.method, request.options] = sampler
            return sampler
        cause = f"gpukit does not draw {dtype} {request.method} as NumPy {np.__version__} does"
        if self.placement.names_backend():
            raise _core.BackendError(f"{cause}: upgrade gpukit, or name no back end to use NumPy")
        warn(f"{cause}, so NumPy draws it: upgrade gpukit", RuntimeWarning)
        return None
