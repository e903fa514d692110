"""Estimates for `backend=None`, fitted to an H100 and its host."""

import math

from gpukit import _core
from gpukit._choice import Cost
from gpukit.modular._entries import Entries

# Work that takes the CPU less than this is done before the GPU would be.
_MIN_SECONDS = 150e-6

# Each pair is the seconds on one thread, and on the GPU.
_ENTRY = (0.5e-9, 2e-12)  # For each int8 GEMM, as are the next.
_TERM = (8e-12, 1.5e-15)
_PIVOT = (20e-6, 3e-6)  # They are found one after another.
_BIT_BYTE = (0.15e-9, 2e-12)  # Modulo 2.
_BIT_TERM = (1.5e-13, 4e-16)
_BIT_PIVOT = (1.2e-6, 0.4e-6)
_SMALL_TERM = (1e-9, 1e-12)  # In matrices that one thread or block eliminates whole.
_SMALL_BIT_TERM = (5e-12, 4e-14)
_SMALL_MEMBER_SECONDS = 5e-6
# A product's first terms cost the CPU more, until blocks and threads pay: how many, and each.
_FIRST_TERMS, _FIRST_BIT_TERMS = (2e6, 60e-12), (1.5e8, 1e-12)

_SMALL_SIDE, _SMALL_BIT_SIDE = 200, 400
_MIN_PACKED_TERMS = 64
_MIN_ENTRIES = 2000  # Fewer are not worth an estimate.


def _cost(
    parallel: list[float], serial: list[float], moved_bytes: int, tasks: float = math.inf
) -> Cost | None:
    if parallel[0] + serial[0] < _MIN_SECONDS:
        return None
    threads = min(_core.thread_count(), tasks, max(parallel[0] / _MIN_SECONDS, 1))
    return Cost(
        parallel[0] / threads**0.8 + serial[0], 40e-6 + parallel[1] + serial[1], moved_bytes
    )


def _cost_by_slices(modulus: int, multiply_adds: float, entries: int, pivots: int) -> Cost | None:
    bits = (modulus - 1).bit_length()
    gemms = 1 if bits <= 8 else 4 if bits <= 16 else 2 + bits // 4  # Limbs, or else CRT moduli.
    parallel = [gemms * (entries * _ENTRY[i] + multiply_adds * _TERM[i]) for i in (0, 1)]
    serial = [pivots * each for each in _PIVOT]
    serial[0] += gemms * min(multiply_adds, _FIRST_TERMS[0]) * _FIRST_TERMS[1]
    return _cost(parallel, serial, entries * max(bits // 8, 1))


def _cost_by_bits(multiply_adds: float, moved_bytes: int, pivots: int) -> Cost | None:
    parallel = [moved_bytes * _BIT_BYTE[i] + multiply_adds * _BIT_TERM[i] for i in (0, 1)]
    serial = [pivots * each for each in _BIT_PIVOT]
    serial[0] += min(multiply_adds, _FIRST_BIT_TERMS[0]) * _FIRST_BIT_TERMS[1]
    return _cost(parallel, serial, moved_bytes)


def product_cost(
    modulus: int, a: Entries, b: Entries, outputs: int, times: float = 1
) -> Cost | None:
    terms = a.shape[-1]
    is_packed = a.packed_columns is not None or b.packed_columns is not None
    if is_packed or (modulus == 2 and terms >= _MIN_PACKED_TERMS):
        moved_bytes = a.array.nbytes + b.array.nbytes + outputs // (8 if is_packed else 1)
        return _cost_by_bits(times * outputs * terms, moved_bytes, 0)
    entries = a.array.size + b.array.size + outputs
    return _cost_by_slices(modulus, times * outputs * terms, entries, 0)


def elimination_cost(modulus: int, a: Entries, stack: tuple[int, ...], work: float) -> Cost | None:
    """`work` is the multiply-adds, in units of rows * columns * min(rows, columns)."""
    *_, rows, columns = a.shape
    members, max_rank, moved_bytes = math.prod(stack), min(rows, columns), 2 * a.array.nbytes
    entries = members * rows * columns
    if entries < _MIN_ENTRIES:
        return None
    if max(rows, columns) <= (_SMALL_BIT_SIDE if modulus == 2 else _SMALL_SIDE):
        terms = entries * (work * max_rank + 16)  # Each entry is also read and reduced.
        cpu, gpu = _SMALL_BIT_TERM if modulus == 2 else _SMALL_TERM
        serial = [0, max_rank * (_BIT_PIVOT if modulus == 2 else _PIVOT)[1]]
        parallel = [terms * cpu + members * _SMALL_MEMBER_SECONDS, terms * gpu]
        return _cost(parallel, serial, moved_bytes, tasks=-(-members // 8))
    if modulus == 2:
        return _cost_by_bits(work * entries * max_rank, moved_bytes, members * max_rank)
    return _cost_by_slices(modulus, work * entries * max_rank, 2 * entries, members * max_rank)
