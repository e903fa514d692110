"""Reads keys and weights as the checked operands of a call."""

from typing import Any

from gpukit._arrays import without_long_double
from gpukit._dispatch import Call
from gpukit._places import Operand
from gpukit.counting._checks import check_weights, checked_keys, checked_sort_keys


def read_keys(call: Call, given: Any) -> Operand:
    return checked_keys(call.input("keys", given), given)


def read_sort_keys(call: Call, given: Any) -> Operand:
    return checked_sort_keys(call.input("keys", given), given)


def read_weights(call: Call, given: Any, shape: tuple[int, ...]) -> Operand:
    weights = call.input("weights", given)
    check_weights(weights, shape)
    return without_long_double(weights)
