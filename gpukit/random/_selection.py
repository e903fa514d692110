"""`permutation`, `shuffle` and `choice`: which calls the core takes, and which NumPy keeps."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpukit import _core
from gpukit._arguments import axis_number
from gpukit._arrays import host_if_array, is_on_gpu
from gpukit._core import DeviceArray
from gpukit._dispatch import Call
from gpukit._frameworks import library_of
from gpukit._locks import refuse_reentry
from gpukit._places import Operand, on_host
from gpukit.random._bit_generators import BUSY
from gpukit.random._cost import choice_cost, permutation_cost
from gpukit.random._requests import shape_of
from gpukit.random._router import MIN_PARALLEL_SIZE, Router
from gpukit.random._samplers import cdf_of
from gpukit.random._self_check import selections_agree_with_numpy
from gpukit.random._streams import has_odd_increment

_CORE_DTYPES = "?bBhHiIlLqQefdFD"
_HOST_TYPES = frozenset([int, list, tuple, range, np.ndarray, type(None)])


def _is_plainly_small(router: Router, picks: Any, *arguments: Any) -> bool:
    """Spares the commonest of NumPy's calls some microseconds."""
    if router.placement.backend or not _HOST_TYPES.issuperset(map(type, arguments)):
        return False
    refuse_reentry(router.lock, BUSY)
    return picks is None or (type(picks) is int and picks < MIN_PARALLEL_SIZE)


def _may_overlap(array: Any) -> bool:
    """Whether two of its elements may share memory, as in a sliding window."""
    extent = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < extent:
            return True
        extent += stride * (length - 1)
    return False


class _Selection:
    """One call. The core takes a count, or an array of numbers, unless NumPy would be faster."""

    def __init__(self, router: Router, name: str, given: Any, axis: Any) -> None:
        self.router, self.call, self.given = router, Call(), given
        self.target: Operand | None = None
        self.is_placed = is_on_gpu(name, given)  # Whether NumPy cannot simply make the call.
        self.population: int | Operand | None = None
        self.count, self.axis, self.item_bytes = 0, 0, 8
        if self.is_placed or (
            type(given) is np.ndarray and given.dtype.char in _CORE_DTYPES and given.dtype.isnative
        ):
            self.given = array = self.call.parameter(name, given, sets_kind_on_gpu=True)
            if (
                array.size
                and isinstance(axis, int | np.integer)
                and -array.ndim <= axis < array.ndim
            ):
                self.population, self.axis = array, int(axis) % array.ndim
                self.count = array.shape[self.axis]
                self.item_bytes = array.nbytes // self.count
        elif type(given) in (int, np.int32, np.int64) and 0 < given < 2**63:
            self.population = self.count = int(given)

    def write_to(self, out: Any) -> None:
        self.target = self.call.output(out)
        self.is_placed |= out is not None

    def size_for_target(self, axis: Any) -> tuple[int, ...] | None:
        if self.target is None:
            return None
        axes = self.given.ndim if hasattr(self.given, "ndim") else np.ndim(self.given)
        first, shape = axis_number(axis, axes) if axes else 0, self.target.shape
        return shape[first : len(shape) - max(axes - 1, 0) + first]

    def _can_use_core(self, stream: bytes) -> bool:
        if self.router.kind is not np.random.PCG64 or not has_odd_increment(stream):
            return False
        if not (agrees := selections_agree_with_numpy()):
            self.router.report_mismatch("a permutation or a choice")
        return agrees

    def run(
        self,
        picks: int,
        in_core: Callable[[bytes], tuple[Operand, bytes]],
        in_numpy: Callable[[np.random.Generator, Any], Any],
    ) -> Any:
        """`picks` is 0 for a call that only NumPy can make."""
        router, picks = self.router, 0 if self.population is None else picks
        least = 1 if router.placement.backend else MIN_PARALLEL_SIZE
        if picks < least and not self.is_placed:
            refuse_reentry(router.lock, BUSY)
            return in_numpy(router.numpy, self.given)

        def draw(stream: bytes) -> tuple[Operand, bytes]:
            if picks and self._can_use_core(stream):
                return in_core(stream)
            given = on_host(self.given) if isinstance(self.given, DeviceArray) else self.given
            return router.with_numpy(
                self.call, lambda rng: in_numpy(rng, given), self.target, stream
            )

        return router.advance(self.call, draw)

    def permute(self, stream: bytes) -> tuple[Operand, bytes]:
        assert self.population is not None
        copies = 1 if isinstance(self.population, int) else 2
        cost = partial(permutation_cost, self.count, copies * self.count * self.item_bytes)
        arguments = stream, self.population, self.axis, self.target
        return self.call.run(_core.random.permute, arguments, self.router.placement.backend, cost)

    def choose(self, shape: tuple[int, ...], p: Any, stream: bytes) -> tuple[Operand, bytes]:
        assert self.population is not None
        if p is not None:
            self.router.scratch.choice(self.count, 0, p=p)  # NumPy checks the probabilities.
        items = 0 if isinstance(self.population, int) else self.count
        cost = partial(choice_cost, shape, items, self.item_bytes)
        arguments = stream, self.population, self.axis, self.target, shape, cdf_of(p)
        return self.call.run(_core.random.choose, arguments, self.router.placement.backend, cost)


def permutation(router: Router, x: Any, axis: Any, out: Any) -> Any:
    if out is None and _is_plainly_small(router, getattr(x, "size", x), x):
        return router.numpy.permutation(x, axis)
    selection = _Selection(router, "x", x, axis)
    selection.write_to(out)
    return selection.run(
        selection.count, selection.permute, lambda rng, given: rng.permutation(given, axis)
    )


def shuffle(router: Router, x: Any, axis: Any) -> None:
    """A tensor on the host is shuffled as an array: NumPy would swap views, and lose rows."""
    if _is_plainly_small(router, getattr(x, "size", None), x):
        router.numpy.shuffle(x, axis)
        return
    is_foreign = library_of(x) is not None or is_on_gpu("x", x)
    selection = _Selection(router, "x", x if is_on_gpu("x", x) else host_if_array("x", x), axis)
    is_writable_array = type(x) is np.ndarray and x.flags.writeable and not _may_overlap(x)
    if not (is_foreign or (is_writable_array and selection.count >= MIN_PARALLEL_SIZE)):
        refuse_reentry(router.lock, BUSY)
        router.numpy.shuffle(x, axis)
        return

    def in_numpy(generator: np.random.Generator, given: Any) -> Any:
        generator.shuffle(copy := given.copy(), axis)
        return copy

    selection.write_to(x)
    selection.run(selection.count, selection.permute, in_numpy)


def choice(
    router: Router, a: Any, size: Any, replace: Any, p: Any, axis: Any, shuffles: Any, out: Any
) -> Any:
    if out is None and _is_plainly_small(router, size, a, p):
        return router.numpy.choice(a, size, replace, p, axis, shuffles)
    selection = _Selection(router, "a", a, axis)
    if is_on_gpu("p", p):
        if selection.population is None and not selection.is_placed:  # A GPU holds only numbers.
            p = host_if_array("p", p)
        else:
            p, selection.is_placed = on_host(selection.call.input("p", p)), True
    selection.write_to(out)
    size = selection.size_for_target(axis) if size is None else size
    shape = shape_of(size) or ()
    return selection.run(
        math.prod(shape) if shape and replace and not np.ma.isMaskedArray(p) else 0,
        partial(selection.choose, shape, p),
        lambda rng, given: rng.choice(given, size, replace, p, axis, shuffles),
    )
