"""CounterGenerator's laws, beside SciPy's."""

import math
import warnings

import numpy as np
from scipy import stats

import gpukit

# A method, its parameters and SciPy's law: on both sides of every switch of method.
FITS = [
    ("random", (), stats.uniform()),
    ("uniform", (-3, 5), stats.uniform(-3, 8)),
    ("standard_normal", (), stats.norm()),
    ("lognormal", (1, 3), stats.lognorm(3, scale=math.e)),
    ("exponential", (2.5,), stats.expon(scale=2.5)),
    *[("gamma", (shape, 2), stats.gamma(shape, scale=2)) for shape in (0.3, 0.999, 1, 7.5, 1e5)],
    *[("chisquare", (df,), stats.chi2(df)) for df in (1.99, 2)],
    *[("beta", ab, stats.beta(*ab)) for ab in [(0.4, 0.99), (0.5, 3), (1, 1), (4, 0.9), (2, 5e3)]],
    *[("standard_t", (df,), stats.t(df)) for df in (0.7, 1.99, 2, 30)],
    ("integers", (-3, 1000), stats.randint(-3, 1000)),
    *[("poisson", (lam,), stats.poisson(lam)) for lam in (1e-3, 0.7, 9.999, 10, 14.05, 800, 1e6)],
    *[
        ("binomial", (n, p), stats.binom(n, p))
        for n, p in [
            *[(1, 0.3), (19, 0.5), (20, 0.5), (23, 0.458), (100, 0.0999), (100, 0.1), (100, 0.9)],
            *[(100, 0.9001), (10**6, 0.6), (10**9, 5e-9), (10**9, 2e-8)],
        ]
    ],
]
FITS = {f"{method}{parameters}": (method, parameters, law) for method, parameters, law in FITS}
FLOAT32_FITS = ["random()", "standard_normal()", "exponential(2.5,)", "gamma(7.5, 2)"]


def fit_of(values, law):
    """The p-value of a chi-square test, whose bins reach as far into each tail as they can."""
    tails = np.geomspace(20 / values.size, 0.01, 12)
    shares = np.concatenate([tails, np.linspace(0.02, 0.98, 97), 1 - tails])
    with warnings.catch_warnings(action="ignore"):  # Rough edges will do.
        inner = law.ppf(shares)
    if hasattr(law, "pmf"):
        inner = np.concatenate([inner - 0.5, inner + 0.5])
    if values.dtype == np.float32:  # Uniform ones lie on this grid.
        inner = np.ceil(inner.astype(np.float32) * 2**24) / 2**24
    edges = np.concatenate([[-np.inf], np.unique(inner), [np.inf]])
    counts = gpukit.to_numpy(gpukit.counting.histogram(values, edges).hist)
    expected = np.diff(law.cdf(edges)) * values.size
    assert counts.sum() == values.size
    assert not counts[expected == 0].any()
    is_full = expected > 5
    statistic = ((counts - expected)[is_full] ** 2 / expected[is_full]).sum()
    return stats.chi2.sf(statistic, is_full.sum() - 1)


def independence_of(first, second, law):
    """The p-value of a chi-square test of their table of counts."""
    inner = np.unique(law.ppf([0.001, 0.05, 0.2, 0.4, 0.5, 0.6, 0.8, 0.95, 0.999]))
    edges = np.concatenate([[-np.inf], inner + 0.5 * hasattr(law, "pmf"), [np.inf]])
    table = gpukit.to_numpy(gpukit.counting.histogram2d(first, second, edges).hist)
    enough = 5 * math.sqrt(first.size)
    table = table[table.sum(1) > enough][:, table.sum(0) > enough]
    return stats.chi2_contingency(table, correction=False).pvalue


def draw_parameters(rng, method, shape):
    """Arrays that mix a method's branches."""
    wide = 10 ** rng.uniform(-2, 3, (2, *shape))
    low = rng.integers(-(2**40), 2**40, shape)
    return {
        "uniform": (-wide[0], wide[1]),
        "integers": (low, low + (wide[0] ** 6).astype(int) + 1),
        "normal": (wide[0] - 1, wide[1]),
        "lognormal": (wide[0] - 1, wide[1]),
        "gamma": tuple(wide),
        "beta": tuple(wide),
        "binomial": ((wide[0] ** 2).astype(int), rng.random(shape)),
        **dict.fromkeys(["random", "standard_normal", "standard_exponential"], ()),
    }.get(method, (wide[0],))
