"""Routes each call of a generator to the core or to NumPy, which share one stream."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from gpukit import _core
from gpukit._arrays import is_on_gpu
from gpukit._core import DeviceArray
from gpukit._dispatch import Call, Placement
from gpukit._locks import refuse_reentry, with_lock
from gpukit._messages import warn
from gpukit._places import Operand
from gpukit.random._bit_generators import BUSY, BitGenerator, kind_of, numpy_generator
from gpukit.random._cost import fill_cost
from gpukit.random._laws import is_real, number_if_scalar
from gpukit.random._requests import (
    BUILTIN_TYPES,
    METHODS_WITH_NUMPY_OUT,
    NUMBER_TYPES,
    PARAMETER_NAMES,
    STANDARD_PARAMETERS,
    Request,
    are_scalars,
    broadcast_shape,
    fills_transposed,
    is_plain_scalar,
    read_parameter,
    shape_of,
)
from gpukit.random._samplers import DISTRIBUTIONS, sampler_for, standard_sampler
from gpukit.random._self_check import agrees_with_numpy
from gpukit.random._streams import has_odd_increment, is_layout_known, load_state, store_state

if TYPE_CHECKING:
    from gpukit._core.random import _Sampler

# For fewer values than this, NumPy has finished before the core would overtake it.
MIN_PARALLEL_SIZE = 1 << 14


class Router:
    """What a `Generator` keeps beside its bit generator, and how its samplers run."""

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
            shape = (
                broadcast_shape(parameters, size, out) if method in STANDARD_PARAMETERS else None
            )
            if shape and not self._is_for_numpy(math.prod(shape), *parameters, out):
                return self._sample_with_arrays(method, parameters, shape, out)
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
            values = call.run(_core.random.draw, arguments, self.placement.backend)
            if values is not None:
                return call.result(values)
        request = Request(method, parameters, options)
        return self.advance(call, functools.partial(self._draw, call, request, size, target))

    def _sample_with_arrays(
        self, method: str, given: tuple[Any, ...], shape: tuple[int, ...], out: Any
    ) -> Any:
        call = self.placement.call() if out is None else Call()
        names = PARAMETER_NAMES[method]
        parameters = [
            call.parameter(name, value, sets_kind_on_gpu=False)
            for name, value in zip(names, given, strict=True)
        ]
        target, standard = call.output(out), Request(method, STANDARD_PARAMETERS[method], ())

        def draw(stream: bytes) -> tuple[Operand, bytes]:
            if not (
                has_odd_increment(stream)
                and all(map(is_real, parameters))
                and (sampler := self._known_sampler(*standard) or self._checked_sampler(standard))
            ):
                request = Request(method, tuple(map(read_parameter, names, given)), ())
                return self.with_numpy(
                    call, lambda rng: request.call_on(rng, shape), target, stream
                )
            first, second, *_ = *map(number_if_scalar, parameters), 0.0
            law = method, sampler[1], first, second
            arguments = stream, standard_sampler(sampler), shape, target, False, law
            cost = functools.partial(fill_cost, sampler, shape, parameters)
            return call.run(_core.random.fill, arguments, self.placement.backend, cost)

        return self.advance(call, draw)

    def _is_for_numpy(self, count: int, *arrays: Any) -> bool:
        """Whether NumPy is the faster way to a host result of this size, from these arguments."""
        return (
            self._is_unplaced
            and count < MIN_PARALLEL_SIZE
            and not any(is_on_gpu("an argument", array) for array in arrays)
        )

    def _is_small(self, size: Any) -> bool:
        """Whether NumPy is the faster way to a host array of this size."""
        if self.placement.backend is not None:
            return False
        if type(size) is int:
            return size < MIN_PARALLEL_SIZE
        return (shape := shape_of(size)) is not None and math.prod(shape) < MIN_PARALLEL_SIZE

    @functools.cached_property
    def scratch(self) -> np.random.Generator:
        """For NumPy's work while the stream's lock is held: some versions cannot take it twice."""
        return numpy_generator(self.kind)

    def advance(self, call: Call, draw: Callable[[bytes], tuple[Operand, bytes]]) -> Any:
        """`draw` takes the stream, and gives values and the stream after them.

        The state changes last, so that a call that fails leaves it as it was.
        """

        def draw_and_store() -> Any:
            before = load_state(bit_generator := self.numpy.bit_generator)
            values, after = draw(before)
            result = call.result(values)
            if load_state(bit_generator) != before:  # Some versions' lock lets a handler in.
                raise RuntimeError(f"a signal handler drew from the stream of {BUSY}")
            store_state(bit_generator, after)
            return result

        return with_lock(self.lock, draw_and_store, BUSY)

    def with_numpy(
        self,
        call: Call,
        draw: Callable[[np.random.Generator], Any],
        target: Operand | None,
        stream: bytes,
    ) -> tuple[Operand, bytes]:
        """For `advance`, where the core cannot do the work."""
        store_state(self.scratch.bit_generator, stream)
        values = np.asarray(draw(self.scratch))
        if target is not None:
            call.run(_core.copy, (values, target), "cpu")
        return values, load_state(self.scratch.bit_generator)

    def _draw(
        self, call: Call, request: Request, size: Any, target: Operand | None, stream: bytes
    ) -> tuple[Operand, bytes]:
        if size is None and target is not None:
            size = target.shape
        shape, transposed = shape_of(size), fills_transposed(request.method, target)
        if (
            shape is not None
            and 0 not in shape
            and has_odd_increment(stream)
            and (sampler := self._known_sampler(*request) or self._checked_sampler(request))
        ):
            arguments = stream, sampler, shape, target, transposed
            cost = functools.partial(fill_cost, sampler, shape)
            return call.run(_core.random.fill, arguments, self.placement.backend, cost)

        def draw(generator: np.random.Generator) -> Any:
            values = np.asarray(request.call_on(generator, size))
            return values.reshape(values.shape[::-1]).T if transposed else values

        return self.with_numpy(call, draw, target, stream)

    def scalar_source(self, method: str) -> tuple[Any, ...] | None:
        """For `_core.random.draw_one`. None if NumPy must draw the method's scalars."""
        distribution = DISTRIBUTIONS[method]
        dtype = np.dtype(np.int64 if method == "integers" else np.float64)
        if self._source and agrees_with_numpy(method, distribution, dtype):
            return *self._source, distribution
        return None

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
        dtype = request.call_on(self.scratch, 1).dtype  # NumPy checks the arguments.
        if (sampler := sampler_for(*request, dtype)) is None:
            return None
        if agrees_with_numpy(request.method, sampler[0], dtype):
            if all(isinstance(option, type | np.dtype | str | bool) for option in request.options):
                self._known_samplers[request.method, request.options] = sampler
            return sampler
        self.report_mismatch(f"{dtype} {request.method}")
        return None

    def report_mismatch(self, what: str) -> None:
        cause = f"gpukit does not draw {what} as NumPy {np.__version__} does"
        if self.placement.names_backend():
            raise _core.BackendError(f"{cause}: upgrade gpukit, or name no back end to use NumPy")
        warn(f"{cause}, so NumPy draws it: upgrade gpukit", RuntimeWarning)
