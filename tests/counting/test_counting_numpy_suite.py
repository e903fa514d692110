"""NumPy's own tests of its histograms, with gpukit's in their place."""

import functools
import importlib

import numpy as np
import pytest

from gpukit import counting

CLASSES = {
    "TestHistogram": "test_histograms",
    "TestHistogramdd": "test_histograms",
    "TestHistogram2d": "test_twodim_base",
}

# What the manual lists as not offered.
NOT_OFFERED = {
    "test_big_arrays": "2**31 bins or more",
    "test_datetime": "dates",
    "test_dispatch": "__array_function__",
    "test_exotic_weights": "complex numbers and objects",
    "test_gh_28400": "named rules",
    "test_histogram_bin_edges": "named rules",
    "test_masked_mask_ignored": "masked entries",
    "test_precision": "long doubles",
    "test_some_nan_values": "named rules",
}


def arguments_of(test):
    """Each set of keywords that the test's marks ask for."""
    choices = [{}]
    for mark in getattr(test, "pytestmark", []):
        if mark.name == "parametrize":
            names, rows = mark.args
            names = names.replace(" ", "").split(",") if isinstance(names, str) else names
            rows = [row if len(names) > 1 else [row] for row in rows]
            choices = [old | dict(zip(names, row, strict=True)) for old in choices for row in rows]
    return choices


def cases():
    for name, module in CLASSES.items():
        tests = getattr(importlib.import_module(f"numpy.lib.tests.{module}"), name)
        for method in vars(tests):
            if method.startswith("test") and method not in NOT_OFFERED:
                for arguments in arguments_of(getattr(tests, method)):
                    if not isinstance(arguments.get("bins"), str):  # A named rule.
                        yield pytest.param(tests, method, arguments, id=f"{name}.{method}")


@pytest.mark.parametrize(("tests", "method", "arguments"), list(cases()))
def test_numpy(monkeypatch, backend, tests, method, arguments):
    for name in ("histogram", "histogram2d", "histogramdd"):
        ours = functools.partial(getattr(counting, name), backend=backend)
        monkeypatch.setattr(np, name, ours)
        monkeypatch.setattr(f"{tests.__module__}.{name}", ours, raising=False)
    getattr(tests(), method)(**arguments)
