"""CounterGenerator in NumPy: the same bits, from the same methods. docs/random.md names them."""

import decimal
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpukit import random
from gpukit._dispatch import Call
from gpukit.random._laws import PARAMETER_NAMES, as_scalar, read_law, result_shape
from gpukit.reference._elementary import HALF_PI, cos, exp, expm1, horner, log, log1pmx, sin

_LOW_HALF = 2**32 - 1


class _Trials(NamedTuple):
    """One attempt at each of some elements."""

    key: int
    time: int  # Philox's, for the first block.
    positions: Any

    def bits32(self, group_size: int, index: Any) -> Any:
        """Word `index` of each element's group, by Philox4x32-10. Words are held as uint64."""
        groups, index = self.positions // group_size, np.broadcast_to(index, self.positions.shape)
        time = np.uint64(self.time) + (index // 4).astype(np.uint64)
        words = [groups & _LOW_HALF, time & _LOW_HALF, time >> 32, groups >> 32]
        for round_ in range(10):
            first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
            words = [
                second >> 32 ^ words[1] ^ (self.key + round_ * 0x9E3779B9) & _LOW_HALF,
                second & _LOW_HALF,
                first >> 32 ^ words[3] ^ ((self.key >> 32) + round_ * 0xBB67AE85) & _LOW_HALF,
                first & _LOW_HALF,
            ]
        return np.choose(index % 4, words)

    def bits64(self, index: Any, group_size: int = 1) -> Any:
        return self.bits32(group_size, 2 * index + 1) << 32 | self.bits32(group_size, 2 * index)

    def members(self, group_size: int) -> Any:
        return (self.positions % group_size).astype(np.int64)


Variates = tuple[Any, Any]  # Values, and whether they are accepted.


# ---- Uniform and normal variates ----


def _unit(bits: Any) -> Any:
    return (bits >> 11) * 2.0**-53


def _fine_unit(bits: Any) -> Any:
    return (bits >> 32) * 2.0**-32 + ((bits & _LOW_HALF) + 0.5) * 2.0**-64


def _centred(bits: Any) -> Any:
    return (bits % 2**52 | 1) * 2.0**-52 - 0.5


def _coordinate(radius: Any, angle: Any, top_bits: Any, coordinate: Any) -> Any:
    cosine = np.where(top_bits >> 1, -cos(angle), cos(angle))
    return radius * np.where(top_bits % 2 == coordinate, cosine, sin(angle))


def _box_muller(radial: Any, angular: Any, coordinate: Any) -> Any:
    radius = np.sqrt(-2 * log(_fine_unit(radial)))
    return _coordinate(radius, _centred(angular) * HALF_PI, angular >> 62, coordinate)


def _in_range(low: Any, high: Any, unit: Any) -> Variates:
    values = low + (high - low) * unit
    return np.where(values < high, values, low), True


def _uniform(trials: _Trials, low: Any, high: Any) -> Variates:
    return _in_range(low, high, _unit(trials.bits64(trials.members(2), 2)))


def _uniform32(trials: _Trials, low: Any, high: Any) -> Variates:
    unit = (trials.bits32(4, trials.members(4)) >> 8) * 2.0**-24
    return _in_range(*np.array([low, high, unit], np.float32))


def _normal(trials: _Trials, loc: Any, scale: Any) -> Variates:
    z = _box_muller(trials.bits64(0, 2), trials.bits64(1, 2), trials.members(2))
    return loc + scale * z, True


def _normal32(trials: _Trials, loc: Any, scale: Any) -> Variates:
    first = trials.members(4) // 2 * 2
    radial, angular = trials.bits32(4, first), trials.bits32(4, first + 1)
    low_part = ((angular % 256 + 0.5) / 256).astype(np.float32)
    offset = (radial.astype(np.int32).astype(np.float32) + low_part) * 2.0**-32
    radius = np.sqrt(-2 * log(np.where(offset < 0, 1 + offset, offset), offset))
    angle = (((angular >> 7) % 2**23 | 1) * 2.0**-23 - 0.5).astype(np.float32) * HALF_PI
    z = _coordinate(radius, angle, angular >> 30, trials.members(2))
    return loc.astype(np.float32) + scale.astype(np.float32) * z, True


def _lognormal(trials: _Trials, mean: Any, sigma: Any) -> Variates:
    return exp(_normal(trials, mean, sigma)[0]), True


def _exponential(trials: _Trials, scale: Any, _: Any) -> Variates:
    return scale * np.abs(log(_fine_unit(trials.bits64(trials.members(2), 2)))), True


# ---- The gamma law and its relatives ----


def _marsaglia_tsang(trials: _Trials, first: int, shape: Any) -> tuple[Any, Any, Any]:
    """The variate is ``base * exp(log_uniform / shape)``, if it is accepted."""
    radial, angular, test, boost = (trials.bits64(first + word) for word in range(4))
    d, z = np.where(shape < 1, shape + 1, shape) - 1 / 3, _box_muller(radial, angular, 0)
    y = z / (3 * np.sqrt(d))
    excess = y * (3 + y * (3 + y))
    unit = _fine_unit(test)
    is_in_doubt = (1 - unit) * np.minimum(1 + y, 1) <= 0.75 * d * (y * y) * (y * y)
    is_under = (1 + y > 0) & (excess > -1) & (log(unit) <= z * z / 2 + d * log1pmx(excess))
    log_uniform = np.where(shape < 1, log(_fine_unit(boost)), 0)
    base = np.where(np.abs(y) < 2.0**-10, d + d * excess, d * ((1 + y) * (1 + y) * (1 + y)))
    return base, log_uniform, ~is_in_doubt | is_under


def _gamma(trials: _Trials, shape: Any, scale: Any) -> Variates:
    base, log_uniform, is_accepted = _marsaglia_tsang(trials, 0, shape)
    return scale * (base * np.where(shape == 0, 0, exp(log_uniform / shape))), is_accepted


def _chisquare(trials: _Trials, df: Any, _: Any) -> Variates:
    return _gamma(trials, df / 2, 2)


def _beta(trials: _Trials, a: Any, b: Any) -> Variates:
    x, log_x, has_x = _marsaglia_tsang(trials, 0, a)
    y, log_y, has_y = _marsaglia_tsang(trials, 4, b)
    least = np.minimum(a, b)
    boost = np.where(least < 1, exp((log_y * (least / b) - log_x * (least / a)) / least), 1)
    return 1 / (1 + y / x * boost), has_x & has_y


def _standard_t(trials: _Trials, df: Any, _: Any) -> Variates:
    df = np.minimum(df, 2.0**1000)
    base, log_uniform, is_accepted = _marsaglia_tsang(trials, 0, df / 2)
    z = _box_muller(trials.bits64(0), trials.bits64(1), 1)
    return z * (np.sqrt(df) / np.sqrt(2 * base)) * exp(-log_uniform / df), is_accepted


# ---- Discrete laws. Their values are Python's integers. ----


def _closed_integers(trials: _Trials, low: Any, high: Any) -> Variates:
    unit = trials.bits64(0).astype(object) << 64 | trials.bits64(1).astype(object)
    return low + ((high - low + 1) * unit >> 128), True


def _integers(trials: _Trials, low: Any, high: Any) -> Variates:
    return _closed_integers(trials, low, high - 1)


def _invert_count(trials: _Trials, rate: Any, odds: Any, tries: Any, used: int) -> Variates:
    others = expm1(rate)
    is_zero = _fine_unit(trials.bits64(0)) * (1 + others) > others
    rest, term = _unit(trials.bits64(1)) * others, odds * tries
    counts, is_searching = np.ones(rate.shape, np.int64), ~is_zero
    for k in range(2, 65):
        is_searching &= rest >= term
        counts += is_searching
        rest, term = (rest - term) * k, term * (odds * (tries := tries - used))
    return np.where(is_zero, 0, counts).astype(object), counts < 64


@functools.cache
def _small_stirling_errors() -> Any:
    with decimal.localcontext(prec=40):
        log_two_pi = decimal.Decimal("6.283185307179586476925286766559005768394").ln()
        errors = [
            decimal.Decimal(math.factorial(x)).ln()
            - (2 * x + 1) * decimal.Decimal(x).ln() / 2
            + (x - log_two_pi / 2)
            for x in range(1, 16)
        ]
    return np.array([0, *errors], np.float64)


def _log_poisson(x: Any, excess: Any) -> Any:
    inverse = 1 / x
    series = horner([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188], inverse * inverse) * inverse
    listed = _small_stirling_errors()[np.clip(np.nan_to_num(x), 0, 15).astype(int)]
    return x * log1pmx(-excess * inverse) - np.where(x < 16, listed, series)


def _propose_count(trials: _Trials, mean: Any, shift: float, a: Any, b: Any) -> tuple[Any, ...]:
    """The count as an integer and as a float, its excess over the mean, and a height."""
    u, base = _centred(trials.bits64(0)), np.floor(mean)
    inverse = 1 / (0.5 - np.abs(u))
    offset = np.floor((2 * a * inverse + b) * u + (mean - base + shift))
    height = _fine_unit(trials.bits64(1)) * (1.01 / (a * inverse * inverse + b))
    counts = base.astype(np.int64).astype(object) + offset.astype(np.int64).astype(object)
    return counts, base + offset, offset - (mean - base), height


def _by_mean(mean: Any, inverted: Variates, transformed: Variates) -> Variates:
    values, is_accepted = map(functools.partial(np.where, mean < 10), inverted, transformed)
    return values, is_accepted


def _poisson(trials: _Trials, mean: Any, _: Any) -> Variates:
    b = 0.931 + 2.53 * np.sqrt(mean)
    counts, k, excess, height = _propose_count(trials, mean, 0.43, -0.059 + 0.02483 * b, b)
    height = height * (1.1239 + 1.1328 / (b - 3.4)) * mean
    log_height = log(height * height * (4 * HALF_PI) * (1 / (k + 1))) / 2
    is_accepted = (k >= 0) & (log_height <= _log_poisson(k + 1, excess + 1))
    return _by_mean(mean, _invert_count(trials, mean, mean, 1.0, 0), (counts, is_accepted))


def _binomial(trials: _Trials, tries: Any, probability: Any) -> Variates:
    n, p = tries.astype(np.float64), np.where(probability > 0.5, 1 - probability, probability)
    mean = n * p
    deviation, mode = np.sqrt(mean * (1 - p)), np.floor(mean + p)
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    counts, k, excess, height = _propose_count(trials, mean, 0.5, a, b)
    height = height * (2.83 + 5.1 / b) * deviation
    spreads = (mode + 1) * (n - mode + 1) / ((k + 1) * (n - k + 1))

    def log_binomial(k: Any, excess: Any) -> Any:
        return _log_poisson(k + 1, 1 + excess) + _log_poisson(n - k + 1, 1 - excess)

    log_ratio = log_binomial(k, excess) - log_binomial(mode, mode - mean)
    is_accepted = (k >= 0) & (k <= n) & (log(height * height * spreads) / 2 <= log_ratio)
    inverted = _invert_count(trials, n * (p - log1pmx(-p)), p / (1 - p), n, 1)
    counts, is_accepted = _by_mean(mean, inverted, (counts, is_accepted))
    return np.where(probability > 0.5, tries - counts, counts), is_accepted


# ---- The generator ----

_SAMPLERS: dict[str, Callable[[_Trials, Any, Any], Variates]] = {
    sampler.__name__[1:]: sampler
    for sampler in (
        *(_uniform, _uniform32, _normal, _normal32, _lognormal, _exponential, _gamma, _chisquare),
        *(_beta, _standard_t, _integers, _closed_integers, _poisson, _binomial),
    )
}


def _check_with_numpy(name: str, dtype: np.dtype[Any], parameters: list[Any]) -> None:
    generator = np.random.Generator(np.random.PCG64(0))
    if name.endswith("integers"):
        generator.integers(*parameters, dtype=dtype, endpoint=name != "integers")
    else:
        getattr(generator, name)(*parameters[: len(PARAMETER_NAMES[name])])


class CounterGenerator(random.CounterGenerator):
    """Reads its arguments as gpukit's does, and leaves it to NumPy's generator to refuse them."""

    def _draw(self, name: str, given: tuple[Any, ...], size: Any, dtype: Any, out: Any) -> Any:
        law, target = read_law(Call(), name, given, dtype, out)
        shape = result_shape(law, size, target)
        _check_with_numpy(name, law[1], list(law[2:]))
        whole = {"integers": 2, "closed_integers": 2, "binomial": 1}.get(name, 0)
        first, second = (
            np.broadcast_to(each, shape or ()).astype(object if index < whole else float).ravel()
            for index, each in enumerate(law[2:])
        )
        values, left, attempt = np.empty(first.size, law[1]), np.arange(first.size), 0
        with np.errstate(all="ignore"):
            while left.size:
                trials = _Trials(
                    self._key, self._calls << 16 | attempt << 8, left.astype(np.uint64)
                )
                drawn, is_accepted = _SAMPLERS[law[0]](trials, first[left], second[left])
                is_accepted = np.broadcast_to(is_accepted, left.shape)
                values[left[is_accepted]] = drawn[is_accepted]
                left, attempt = left[~is_accepted], attempt + 1
        if values.dtype.kind == "f":
            values[np.isnan(values)] = np.nan
        self._calls += 1
        if target is not None:
            np.asarray(target)[...] = values.reshape(target.shape)
            return out
        return as_scalar(law, values.reshape(())) if shape is None else values.reshape(shape)
