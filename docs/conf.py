"""Sphinx's settings. The source directory is the repository's root, so links work as on GitHub."""

import inspect
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from sphinx.application import Sphinx

import gpukit

project = "gpukit"
release = gpukit.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/**", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build"]

myst_heading_anchors = 4
nb_execution_mode = "off"  # The notebooks hold their outputs.
highlight_language = "none"
smartquotes_action = "D"  # Dashes only, since quotes in docstrings are often code.

default_role = "py:obj"
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # The docstrings give the types, and an array's hint is Any.
napoleon_google_docstring = False
# These keep several names that share a description on one line.
napoleon_use_param = False
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme = "furo"
html_title = f"gpukit {release}"
html_static_path = ["site/style.css"]
html_css_files = ["style.css"]
html_copy_source = False
html_show_copyright = False


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """Appends the sidebar's contents to the README, where GitHub would show them as code."""
    if name == root_doc:
        source[0] += "\n" + Path(app.confdir, "site/contents.txt").read_text()


def add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.name == "html":
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def escape(app: Sphinx, kind: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """|m| is no substitution, and what precedes a colon in an attribute's text is no type."""
    lines[:] = [re.sub(r"(``.*?``|>>>.*)|\|", lambda m: m[1] or r"\|", line) for line in lines]
    if kind in ("attribute", "property") and lines and lines[0]:
        lines[0] = f": {lines[0]}"


def tidy_signature(
    app: Sphinx, kind: str, name: str, obj: Any, options: Any, signature: str | None, _: Any
) -> tuple[str, str] | None:
    """Hides private fields and the signatures of results, and gives defaults by name."""
    if not signature:
        return None
    text = obj.__doc__ or ""
    if "Attributes\n" in text and "Parameters\n" not in text:
        return "", ""
    signature = re.sub(r", _\w+", "", signature)
    signature = re.sub(r"<class '(.*?)'>", r"\1", signature)
    return re.sub(r"weights=array\(.*?\)", "weights=DEFAULT_WEIGHTS", signature), ""


def skip_member(app: Sphinx, kind: str, name: str, obj: Any, *_: Any) -> bool | None:
    """Skips the methods that a generator only forwards to NumPy's, and a named tuple's fields."""
    is_forwarded = (
        inspect.isfunction(obj) and inspect.unwrap(obj) in vars(np.random.Generator).values()
    )
    return is_forwarded or (obj.__doc__ or "").startswith("Alias for field number") or None


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index)
    app.connect("autodoc-process-docstring", escape, priority=400)  # Before Napoleon.
    app.connect("autodoc-process-signature", tidy_signature)
    app.connect("autodoc-skip-member", skip_member)
