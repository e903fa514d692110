"""The wrapper around public functions, where nothing traces them."""

import inspect
import pickle

import pytest
from support import run_python

import gpukit


@pytest.mark.parametrize("name", ["counting", "ising", "modular", "poisson", "random"])
def test_functions_pickle_by_name_and_show_their_source(name):
    for package in (getattr(gpukit, name), getattr(gpukit.reference, name)):
        for function in filter(inspect.isfunction, map(vars(package).get, package.__all__)):
            assert pickle.loads(pickle.dumps(function)) is function
            assert f"def {function.__name__}(" in inspect.getsource(function)


def test_no_framework_is_imported():
    code = """
        import sys, every_function
        every_function.check_all("cpu")
        print({"torch", "jax"} & set(sys.modules))
    """
    assert run_python(code).stdout == "set()\n"


def test_a_framework_of_an_unknown_release_stops_no_call():
    code = """
        import sys, types, gpukit
        sys.modules.update(torch=types.ModuleType("torch"), jax=types.ModuleType("jax"))
        print(gpukit.counting.argsort([3, 1]))
    """
    assert run_python(code).stdout == "[1 0]\n"
