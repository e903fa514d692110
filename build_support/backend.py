"""setuptools' build back end (PEP 517), which also asks for NVIDIA's wheels if they are needed."""

from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

from build_support.cuda import compiler_requirements


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return [*build_meta.get_requires_for_build_wheel(config_settings), *compiler_requirements()]


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    return [*build_meta.get_requires_for_build_editable(config_settings), *compiler_requirements()]
