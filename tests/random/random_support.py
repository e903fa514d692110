"""Generators in step with NumPy's, and streams with chosen words."""

import math
import re

import numpy as np
import pytest
from support import CPU_LEVELS, ROOT

import gpukit

TILE = 2048  # Draws.
PCG64_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
INTEGER_DTYPES = [np.dtype(kind + size) for kind in "iu" for size in "1248"] + [np.dtype(bool)]

# One call for each kernel: a method, and its arguments but for the size.
CALLS = {
    "random-f8": ("random", {}),
    "random-f4": ("random", {"dtype": np.float32}),
    "uniform": ("uniform", {"low": -3.7, "high": 9.1}),
    "standard_normal-f8": ("standard_normal", {}),
    "standard_normal-f4": ("standard_normal", {"dtype": np.float32}),
    "normal": ("normal", {"loc": 1.1, "scale": 0.3}),
    "standard_exponential-f8": ("standard_exponential", {}),
    "standard_exponential-f4": ("standard_exponential", {"dtype": np.float32}),
    "exponential": ("exponential", {"scale": 2.3}),
    "inversion-f8": ("standard_exponential", {"method": "inv"}),
    "inversion-f4": ("standard_exponential", {"method": "inv", "dtype": np.float32}),
    "bool": ("integers", {"low": 2, "dtype": bool}),
    "i1": ("integers", {"low": -100, "high": 29, "dtype": np.int8}),
    "u1-full-range": ("integers", {"low": 256, "dtype": np.uint8}),
    "u2": ("integers", {"low": 40_000, "dtype": np.uint16}),
    "i2-full-range": ("integers", {"low": -512, "high": 511, "dtype": np.int16, "endpoint": True}),
    "i4": ("integers", {"low": -(2**30), "high": 2**31, "dtype": np.int32}),
    "u4-full-range": ("integers", {"low": 2**32, "dtype": np.uint32}),
    "i8-1000": ("integers", {"low": 0, "high": 1000}),
    "i8-half-rejected": ("integers", {"low": 0, "high": 2**31 + 1}),
    "i8-narrow-full-range": ("integers", {"low": -5, "high": 2**32 - 5}),
    "u8": ("integers", {"low": 2**63 + 1, "dtype": np.uint64}),
    "i8-full-range": ("integers", {"low": -(2**63), "high": 2**63}),
}
ZIGGURATS = [name for name in CALLS if name.startswith("standard")]


class GeneratorPair:
    """Makes each call on a gpukit generator and on NumPy's, and compares bits and states."""

    def __init__(self, seed=0, state=None, **options):
        self.ours = gpukit.random.default_rng(seed, **options)
        self.numpys = np.random.default_rng(seed)
        if state is not None:
            self.ours.bit_generator.state = self.numpys.bit_generator.state = state

    def check(self, method, /, *args, **kwargs):
        got = getattr(self.ours, method)(*args, **kwargs)
        kwargs.pop("out", None)
        expected = getattr(self.numpys, method)(*args, **kwargs)
        assert_same_bits(got, expected)
        self.assert_in_step()
        return got

    def call(self, name, size, **more):
        method, arguments = CALLS[name]
        return self.check(method, **arguments, size=size, **more)

    def assert_in_step(self):
        assert self.ours.bit_generator.state == self.numpys.bit_generator.state


def assert_same_bits(got, expected):
    got, expected = gpukit.to_numpy(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    got, expected = (np.ravel(a).view(f"u{min(a.itemsize, 8)}") for a in (got, expected))
    if not np.array_equal(got, expected):
        np.testing.assert_array_equal(got, expected)


def state_with_words(first, second=0, words_before=0, high=0):
    """A PCG64 state whose stream has the words `first` and `second`, after `words_before` others.

    A state below 2**122 is not rotated, so its word is the exclusive or of its halves. The
    increment is chosen to step from the first such state to the second, whose high half is the even
    number `high`, or one more.
    """
    high += 1 - (first ^ second) % 2  # Makes the increment odd.
    increment = ((high << 64 | second ^ high) - first * PCG64_MULTIPLIER) % 2**128
    bit_generator = np.random.PCG64(0)
    bit_generator.state = bit_generator.state | {"state": {"state": first, "inc": increment}}
    return bit_generator.advance(-words_before - 1).state


class Ziggurat:
    """Builds draws for one ziggurat from the shipped tables. NumPy judges what they give."""

    def __init__(self, name):
        self.is_normal, self.bits = "normal" in name, 8 * int(name[-1])
        text = (ROOT / "csrc/core/random/ziggurat_tables.inc").read_text()
        numbers = np.reshape([float.fromhex(n) for n in re.findall(r"0x[^,}]+", text)], (4, 3, -1))
        self.limits, self.widths, self.heights = numbers[ZIGGURATS.index(name)]
        self.magnitude_count = 2**23 if self.bits == 32 else 2**52 if self.is_normal else 2**53
        self.uniform_bits = 24 if self.bits == 32 else 53
        self.float_type = np.float32 if self.bits == 32 else np.float64

    def draw(self, layer, magnitude):
        if self.is_normal:
            return int(magnitude) << 9 | layer
        return (int(magnitude) << 8 | layer) << (3 if self.bits == 64 else 1)

    def state(self, draw, uniform, position):
        """A stream with `draw` at `position`, and then the uniform with these top bits."""
        next_draw = uniform << (self.bits - self.uniform_bits)
        if self.bits == 64:
            return state_with_words(draw, next_draw, position)
        words = (draw << 32, next_draw) if position % 2 else (next_draw << 32 | draw, 0)
        return state_with_words(*words, position // 2)

    def first_uniform_above(self, layer, density):
        """The least uniform, as an integer, that the wedge test rejects. By bisection."""
        top, bottom = self.float_type(self.heights[layer - 1]), self.float_type(self.heights[layer])
        low, high = 0, 2**self.uniform_bits - 1
        while low < high:
            middle = (low + high) // 2
            height = (top - bottom) * self.float_type(middle * 2.0**-self.uniform_bits) + bottom
            low, high = (middle + 1, high) if float(height) < density else (low, middle)
        return low

    def candidate(self, layer, magnitude):
        return float(self.float_type(magnitude) * self.float_type(self.widths[layer]))

    def slow_attempts(self):
        """A draw and the uniform that follows it, for each kind of attempt."""
        top, uniforms = self.magnitude_count - 1, 2**self.uniform_bits
        x = self.candidate(1, top // 2)
        tie = self.first_uniform_above(1, math.exp(-0.5 * x * x if self.is_normal else -x))
        return [
            (self.draw(0, top), uniforms - 1),  # A tail, which for the normal takes many tries.
            (self.draw(9, top), uniforms - 1024),  # A rejection whose uniform looks like a tail.
            (self.draw(1, top // 2), tie),
        ]


@pytest.fixture(params=[*CPU_LEVELS, "cpu-threaded", "cuda", "cuda-chunked", "cuda-rounds"])
def random_backend(request, tunables, take_path):
    """A back end for random numbers, where small calls may take the paths of large ones."""
    path = request.param
    if path == "cpu-threaded":
        tunables(cpu_task_bytes=1000, random_task_fallbacks=1, xorwow_round_values=9000)
    if path == "cuda-chunked":
        tunables(output_min_chunk_bytes=50_001, random_round_tiles=3, xorwow_round_values=5000)
    if path == "cuda-rounds":
        tunables(random_serial_steps=64, random_thread_groups=3, random_warp_elements=100)
        tunables(random_single_pass_draws=0, output_min_chunk_bytes=70_001, random_round_tiles=5)
    return take_path(path)
