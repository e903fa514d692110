"""Calls that return before the GPU has finished."""

import contextlib
from collections.abc import Callable, Iterator

from gpukit import _core

_after_blocks: list[Callable[[], None]] = []


def after_each_block(action: Callable[[], None]) -> Callable[[], None]:
    """For a job that gives warnings about deferred calls, whose checks can only raise errors."""
    _after_blocks.append(action)
    return action


def _end_block() -> None:
    try:
        _core.end_asynchronous()
    finally:
        for action in _after_blocks:
            action()


@contextlib.contextmanager
def asynchronous() -> Iterator[None]:
    """Let this thread's calls return with their work still queued on the GPU.

    Inside the block, a call whose arrays are all on the GPU does not wait at its end. Its result is
    ordered on the current stream of PyTorch or CuPy, as their own results are. A `DeviceArray` is
    safe to use at any time. Blocks nest, and leaving the outermost waits.

    Raises
    ------
    ValueError
        At the end of the outermost block, for the first bad data that only the GPU could see.

    Examples
    --------
    >>> import gpukit
    >>> rng = gpukit.random.default_rng(0, device=gpukit.backends()[-1])
    >>> matrix = rng.integers(0, 7, (2, 2))
    >>> with gpukit.asynchronous():
    ...     for _ in range(10):
    ...         matrix = gpukit.modular.matmul(matrix, matrix, 7)
    >>> gpukit.to_numpy(matrix).shape
    (2, 2)
    """
    _core.begin_asynchronous()
    try:
        yield
    except BaseException as error:
        try:
            _end_block()
        except (ValueError, _core.BackendError, Warning) as earlier:  # It may well be the cause.
            error.add_note(f"An earlier call in the asynchronous block had failed: {earlier}")
        raise
    _end_block()
