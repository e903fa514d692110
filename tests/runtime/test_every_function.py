"""The rules for every function, over the table of them."""

import inspect
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from every_function import CASES, parts
from support import EMULATED, LAYOUTS, increase, is_numpys, run_python

import gpukit

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_with_arrays = pytest.mark.parametrize(
    "case", [pytest.param(case, id=name) for name, case in CASES.items() if case.arrays]
)


def public_functions():
    for job in ("counting", "ising", "modular", "poisson", "random"):
        for name in getattr(gpukit, job).__all__:
            public = getattr(getattr(gpukit, job), name)
            if inspect.isfunction(public):
                yield public
            elif inspect.isclass(public):
                members = (getattr(public, each) for each in vars(public) if each[0] != "_")
                yield from (each for each in members if callable(each) and not is_numpys(each))


def test_the_table_is_whole():
    """It calls every function and method, but for those that compute nothing."""
    called, before = set(), sys.getprofile()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        for case in CASES.values():
            case.run("cpu")
    finally:
        sys.setprofile(before)
    left_out = {f.__name__ for f in public_functions() if inspect.unwrap(f).__code__ not in called}
    assert left_out == {"load", "plot", "save", "spawn"}


@pytest.mark.parametrize("path", ["trial", "aggregation"])
def test_the_table_reaches_each_path_of_multigrid(path):
    assert increase(f"poisson_{path}s", lambda: CASES[f"poisson.solve {path}"].run("cpu")) == 1


@pytest.mark.parametrize("name", ["ising.Simulation dense", "ising.anneal dense"])
def test_the_table_reaches_the_kernel_for_dense_models(gpu, name):
    assert increase("mc_dense_calls", lambda: CASES[name].run("cuda")) > 0


def read_only(array):
    return np.broadcast_to(array.copy(), array.shape)


@each_with_arrays
def test_layouts(case, backend, place):
    for name, layout in (LAYOUTS | {"read-only": read_only}).items():
        arrays = [a if name == "transposed" and a.ndim < 2 else layout(a) for a in case.arrays]
        arrays = list(map(place, arrays))
        case.check(case.run(backend, arrays))
        for array, clean in zip(arrays, case.arrays, strict=True):
            assert np.array_equal(gpukit.to_numpy(array), clean)


def outcome(call, *arguments):
    try:
        return parts(call(*arguments))
    except (ValueError, np.linalg.LinAlgError) as error:
        return type(error)


@each_with_arrays
@pytest.mark.parametrize(
    "view", [lambda a: np.broadcast_to(a[:1], a.shape), lambda a: a[:0]], ids=["broadcast", "empty"]
)
def test_broadcast_and_empty(case, backend, place, view):
    """Where such an input has no answer, the reference refuses it too."""
    views = [view(array) for array in case.arrays]
    expected = outcome(lambda: tuple(case.answer([array.copy() for array in views])))
    got = outcome(case.run, backend, [place(array) for array in views])
    if isinstance(expected, type):
        assert got is expected
    else:
        case.check(tuple(got), expected)


@each_with_arrays
def test_masked_entries_are_refused(case):
    for index, array in enumerate(case.arrays):
        arrays = [*case.arrays[:index], np.ma.array(array, mask=True), *case.arrays[index + 1 :]]
        with pytest.raises(ValueError, match=r"has masked entries: pass"):
            case.run("cpu", arrays)


@each_case
def test_a_named_back_end_never_falls_back(case):
    with pytest.raises(gpukit.BackendError, match=r"backend=|cuda:99"):
        case.run("cuda:99")
    with pytest.raises(ValueError, match="backend must be"):
        case.run("gpu")


def test_four_threads_at_once(backend, tunables, threads):
    threads(3)
    tunables(cpu_task_bytes=1000)
    cases = list(CASES.values()) * (1 if EMULATED else 8)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda case: case.run(backend), cases))
    for case, result in zip(cases, results, strict=True):
        case.check(result)


def test_fork_before_and_after_use_and_exit_with_results_alive(backend):
    code = f"""
        import os, warnings, gpukit
        warnings.simplefilter("ignore", DeprecationWarning)  # Of a fork beside threads.
        gpukit.set_num_threads(3)
        gpukit._core.set_tunable("cpu_task_bytes", 1000)

        def check_in_child(backend):
            if (child := os.fork()) == 0:
                __import__("every_function").check_all(backend)
                raise SystemExit(0)
            assert os.waitpid(child, 0)[1] == 0

        check_in_child("{backend}")
        from every_function import CASES
        alive = [case.run("{backend}") for case in CASES.values()]
        alive.append(alive)
        check_in_child(None)
    """
    assert run_python(code).stderr == ""
