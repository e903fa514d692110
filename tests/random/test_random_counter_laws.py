"""CounterGenerator's samplers follow their laws."""

import math

import numpy as np
import pytest
from counter_support import FITS, FLOAT32_FITS, fit_of, independence_of
from scipy import special, stats

from gpukit.random import CounterGenerator
from gpukit.reference import _counter, _elementary

COUNT = 1 << 19
LEAST_P = 1e-4


@pytest.mark.parametrize("name", FITS)
def test_fit_and_independence(name):
    (method, parameters, law), rng = FITS[name], CounterGenerator(list(name.encode()))
    values, later = (getattr(rng, method)(*parameters, size=COUNT) for _ in range(2))
    assert fit_of(values, law) > LEAST_P
    assert independence_of(values[::2], values[1::2], law) > LEAST_P
    assert independence_of(values, later, law) > LEAST_P


@pytest.mark.parametrize("name", FLOAT32_FITS)
def test_float32(name):
    method, parameters, law = FITS[name]
    values = getattr(CounterGenerator(1), method)(*parameters, size=4 * COUNT, dtype="f4")
    assert fit_of(values, law) > LEAST_P
    for member in (1, 2, 3):
        assert independence_of(values[::4], values[member::4], law) > LEAST_P


def test_the_fit_test_sees_a_slightly_wrong_law():
    assert fit_of(CounterGenerator(1).poisson(10, COUNT), stats.poisson(10.05)) < 1e-9


def test_seeds_and_children_are_independent():
    streams = [CounterGenerator(0), CounterGenerator(1), *CounterGenerator(0).spawn(2)]
    first, *others = (rng.random(COUNT) for rng in streams)
    assert all(independence_of(first, other, stats.uniform()) > LEAST_P for other in others)


# ---- Huge and tiny parameters ----


@pytest.mark.parametrize(
    ("method", "parameters", "mean", "variance"),
    [
        ("poisson", (1e15,), 10**15, 1e15),
        ("poisson", (2.0**62,), 2**62, 2**62),
        ("binomial", (2**63 - 1, 0.5), 2**62, 2**61),
        ("binomial", (2**62, 1 - 2.0**-20), 2**62 - 2**42, 2**42),
        ("standard_gamma", (1e24,), 1e24, 1e24),
        ("beta", (1e18, 3e18), 0.25, 3 / 16 / 4e18),
        ("standard_t", (math.inf,), 0, 1),
    ],
)
def test_huge_parameters_give_the_normal_limit(method, parameters, mean, variance):
    values = getattr(CounterGenerator(2), method)(*parameters, COUNT)
    assert fit_of((values - mean) / math.sqrt(variance), stats.norm()) > LEAST_P
    if values.dtype == np.int64:  # No low bit is lost to a float.
        assert fit_of(values % 1024, stats.randint(0, 1024)) > LEAST_P


def test_tiny_parameters():
    rng = CounterGenerator(3)
    values = rng.standard_gamma(0.002, COUNT)
    for limit in (1e-300, 1e-200, 1e-100):
        share = stats.gamma.cdf(limit, 0.002)
        assert stats.binomtest(int((values < limit).sum()), COUNT, share).pvalue > LEAST_P
    ends = rng.beta(1e-320, 3e-320, COUNT)
    assert set(ends) == {0, 1}
    assert stats.binomtest(int(ends.sum()), COUNT, 0.25).pvalue > LEAST_P
    assert fit_of(rng.binomial(2**62, 2.0**-61, COUNT), stats.poisson(2)) > LEAST_P
    assert not rng.poisson([0, 5e-324, 1e-20], (999, 3)).any()
    assert not rng.standard_gamma([0, 5e-324], (999, 2)).any()
    assert (rng.binomial([0, 7, 7], [0.5, 0, 1], (999, 3)) == [0, 0, 7]).all()


# ---- What no sample could show ----


def highest_ratio(law, shift, a, b):
    """Of the probabilities to Hormann's unscaled hat, which is least at the far end of a step."""
    mean, deviation = law.mean(), law.std()
    k = np.arange(max(int(mean - 12 * deviation), 0), mean + 12 * deviation)
    distance = np.maximum(abs(k - mean - shift), abs(k + 1 - mean - shift))
    linear = 2 * a + b / 2 + distance
    u = (linear - np.sqrt(linear**2 - 2 * b * distance)) / (2 * b)
    return (law.pmf(k) * (a / (0.5 - u) ** 2 + b)).max()


def test_the_hats_lie_above_the_probabilities():
    rng = np.random.default_rng(0)
    for mean in [14.05, *(10 * np.exp(rng.exponential(1, 150))), 1e6]:
        b = 0.931 + 2.53 * math.sqrt(mean)
        ratio = highest_ratio(stats.poisson(mean), 0.43, -0.059 + 0.02483 * b, b)
        assert ratio < 1.01 * (1.1239 + 1.1328 / (b - 3.4))

        p = rng.choice([0.5, rng.uniform(0, 0.5)])
        law = stats.binom(math.ceil(mean / p), p)
        b = 1.15 + 2.53 * law.std()
        ratio = highest_ratio(law, 0.5, -0.0873 + 0.0248 * b + 0.01 * p, b)
        assert ratio < 1.01 * (2.83 + 5.1 / b) * law.std() * law.pmf(math.floor(law.mean() + p))


def test_the_saddle_point_form_is_poissons_probability():
    k, mean = np.arange(80.0), 17.3
    got = _counter._log_poisson(k + 1, k + 1 - mean) + np.log(np.sqrt((k + 1) / math.tau) / mean)
    np.testing.assert_allclose(got, stats.poisson.logpmf(k, mean), 1e-14, 1e-13)


@pytest.mark.parametrize(
    ("ours", "exact", "low", "high", "dtype"),
    [
        (_elementary.log, np.log, 1e-30, 1e30, "f8"),
        (_elementary.log, np.log, 0.5, 2, "f8"),
        (_elementary.log, np.log, 1e-13, 1, "f4"),
        (_elementary.exp, np.exp, 1e-9, 709, "f8"),
        (_elementary.exp, np.exp, -1e-9, -745, "f8"),
        (_elementary.expm1, special.expm1, 1e-300, 14, "f8"),
        *[(_elementary.sin, np.sin, 1e-7, math.pi / 4, dtype) for dtype in ("f4", "f8")],
        *[(_elementary.cos, np.cos, 1e-7, math.pi / 4, dtype) for dtype in ("f4", "f8")],
        (_elementary.log1pmx, lambda x: x * x * (x / 3 - 0.5), 1e-100, 1e-9, "f8"),
    ],
)
def test_elementary_functions(ours, exact, low, high, dtype):
    """The references have the core's bits."""
    x = np.geomspace(low, high, 20_001).astype(dtype)
    np.testing.assert_array_max_ulp(ours(x), exact(x.astype(float)).astype(dtype), 3)
