"""The public interface, which every later release must keep.

data/interface.txt has a line for each name. A change may add a line, or an optional parameter at
the end of one. `python tests/test_interface.py` prints the lines as they now are.
"""

import dataclasses
import inspect
import re

from support import ROOT, is_numpys, need_module

import gpukit
from gpukit import _cli

PACKAGES = ["", ".counting", ".distributed", ".ising", ".modular", ".poisson", ".random"]
REFERENCES = [f".reference{job}" for job in PACKAGES if job not in ("", ".distributed")]
NOT_IN_ALL = {".ising": ["Sampler"]}  # They need an extra.


def signature(function):
    whole = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty)
        for p in whole.parameters.values()
        if not re.match("self$|_", p.name)
    ]
    text = str(whole.replace(parameters=bare, return_annotation=whole.empty))
    return text.replace(repr(gpukit.ising.DEFAULT_WEIGHTS), "DEFAULT_WEIGHTS")


def class_lines(name, kind):
    """Results have only attributes, in any order, but a named tuple's order counts."""
    bases = ", ".join(base.__name__ for base in kind.__bases__)
    fields = (
        [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )
    is_result = "Attributes" in (kind.__doc__ or "") and "Parameters" not in kind.__doc__
    is_made_by_users = "__init__" in vars(kind) and not is_result
    arguments = signature(kind) if is_made_by_users or hasattr(kind, "_fields") else ""
    yield f"{name}{arguments}: {bases}"
    for member in sorted({*vars(kind), *fields} - set(getattr(kind, "_fields", ()))):
        value = getattr(kind, member, None)
        if not member.startswith("_") and not is_numpys(value):
            yield f"{name}.{member}{signature(value) if callable(value) else ''}"


def lines():
    need_module("dimod")
    for package in PACKAGES + REFERENCES:
        module = need_module(f"gpukit{package}")
        for name in [*module.__all__, *NOT_IN_ALL.get(package, ())]:
            value, path = getattr(module, name), f"gpukit{package}.{name}"
            if inspect.isclass(value):
                yield from class_lines(path, value)
            else:
                yield f"{path}{signature(value) if callable(value) else ''}"


def test_it_is_as_pinned():
    assert list(lines()) == (ROOT / "tests/data/interface.txt").read_text().splitlines()


def test_pickles_would_name_public_places():
    for package in PACKAGES:
        module = need_module(f"gpukit{package}")
        for value in filter(callable, (getattr(module, name) for name in module.__all__)):
            assert value.__module__ == module.__name__


def test_the_commands_arguments():
    options = _cli._parser().parse_args(["bench", "poisson", "--quick", "--json", "rows.json"])
    assert (options.job, options.quick, options.json.name) == ("poisson", True, "rows.json")
    assert re.search(r"\{info,demo,bench\}", _cli._parser().format_usage())


if __name__ == "__main__":
    print(*lines(), sep="\n")
