"""The layers, the extension's exports, importing, and the docs."""

import doctest
import functools
import graphlib
import inspect
import re
import subprocess

import pytest
from support import ROOT, is_numpys, need_module, run_python

import gpukit

JOBS = ["counting", "distributed", "ising", "modular", "poisson", "random"]
PACKAGES = ["gpukit", *(f"gpukit.{job}" for job in JOBS)]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

# What each layer may include.
ALLOWED = {
    "csrc/python": r"backend\.h|python/.*|core/.*",
    "csrc/core": r"backend\.h|core/.*",
    "csrc/cpu": r"backend\.h|core/.*|cpu/.*",
    "cuda": r"backend\.h|core/.*|[a-z0-9_/]+\.(cuh|inc)",
}


def sources_in(layer):
    return [path for path in (ROOT / layer).rglob("*") if path.suffix[:2] in (".c", ".h", ".i")]


@functools.cache
def core_headers_of(path):
    """The headers of the core that a file includes, directly or not."""
    direct = {
        ROOT / "csrc" / name for name in re.findall(r'#include "(core/.*)"', path.read_text())
    }
    return direct.union(*map(core_headers_of, direct))


@pytest.mark.parametrize("layer", ALLOWED)
def test_includes_go_one_way(layer):
    sources = sources_in(layer)
    assert sources
    for path in sources:
        text = path.read_text()
        for name in re.findall(r'#include "(.*)"', text):
            assert re.fullmatch(ALLOWED[layer], name), f"{path} includes {name}"
        assert layer == "csrc/python" or "<Python.h>" not in text
        assert layer == "cuda" or "#include <cuda" not in text


@pytest.mark.parametrize("layer", ["csrc/cpu", "cuda"])
def test_back_ends_see_no_function_of_the_core_that_takes_a_context(layer):
    headers = set().union(*map(core_headers_of, sources_in(layer)))
    assert headers
    for header in headers:
        assert not re.search(r"\w\(gk_context \*", header.read_text()), header


def test_the_cores_files_call_each_other_in_no_circle():
    code = {
        path: re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
        for path in (ROOT / "csrc/core").rglob("*.c")
    }
    exported = r"^(?!static)\w[\w *]*?\b(gk_\w+)(?:\(| =)"
    homes = {name: path for path in code for name in re.findall(exported, code[path], re.MULTILINE)}
    uses = {
        path: {homes[name] for name in re.findall(r"\w+", text) if name in homes} - {path}
        for path, text in code.items()
    }
    # This one recursion is meant: a skinny product copies its operands by a product with no terms.
    del uses[ROOT / "csrc/core/modular/mul_skinny.c"]
    assert any(uses.values())
    graphlib.TopologicalSorter(uses).prepare()  # Raises a CycleError that lists the circle.


def test_cuda_folder_cannot_shadow_nvidias_packages():
    paths = list((ROOT / "cuda").rglob("*"))
    assert not [
        p for p in paths if p.suffix == ".py" or p.name in ("core", "bindings", "pathfinder")
    ]


def test_only_the_entry_point_is_exported():
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", gpukit._core.__file__]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "PyInit__core\n"


@pytest.mark.parametrize("name", PACKAGES)
def test_examples_in_docstrings(name):
    results = doctest.testmod(need_module(name))
    assert (results.failed, results.attempted > 0) == (0, True)


def public_names(owner, names):
    for name in names:
        value = getattr(owner, name)
        if not name.startswith("_") and callable(value):
            yield value
            if inspect.isclass(value):
                yield from public_names(value, vars(value))


@pytest.mark.parametrize("name", PACKAGES)
def test_docstrings_name_every_parameter(name):
    package = need_module(name)
    for public in public_names(package, package.__all__):
        assert public.__doc__, public
        if inspect.isfunction(public) and not is_numpys(public):
            sections = public.__doc__.partition("Parameters\n")[2]
            for parameter in inspect.signature(public).parameters.keys() - {"self"}:
                assert re.search(rf"\b{parameter}\b", sections), (public, parameter)


def examples_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_examples_in_docs(page):
    exec(examples_in(page), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_docs(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_importing_loads_little():
    code = """
        import sys, gpukit
        print([name for name in sys.modules if name.count(".") == 1 and "gpukit" in name])
        from gpukit import *
        print({"dask", "matplotlib", "scipy", "tqdm"} & set(sys.modules))
    """
    at_first, heavy = run_python(code).stdout.splitlines()
    assert not any(job in at_first for job in JOBS)
    assert heavy == "set()"
    assert set(gpukit.__all__) <= set(dir(gpukit))


def test_threads_may_each_load_a_job_first():
    code = """
        import gpukit
        from concurrent.futures import ThreadPoolExecutor
        names = ["reference", "ising", "random", "poisson", "counting", "modular"]
        print(all(ThreadPoolExecutor(6).map(lambda name: getattr(gpukit, name).__all__, names)))
    """
    assert run_python(code).stdout == "True\n"


def test_a_missing_dask_names_the_extra():
    code = "import sys, gpukit; sys.modules['dask'] = None; gpukit.distributed"
    assert "gpukit[dask]" in run_python(code, check=False).stderr
