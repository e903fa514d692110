"""Builds gpukit._core: C for the host, and CUDA for the GPUs that build_support/cuda.py chooses."""

import fcntl
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

from build_support import cuda

DEPENDENCIES = ["numpy>=2.0", "tqdm>=4.63"]

CC = shlex.split(os.environ.get("CC", "gcc"))
CXX = shlex.split(os.environ.get("CXX", "g++"))

# Contraction would make floating-point results depend on the instruction set. Nothing traps or
# reads errno, and saying so lets loops with conditions and square roots be vectorised.
FLOAT_FLAGS = ["-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
HOST_FLAGS = ["-fPIC", "-fvisibility=hidden", *FLOAT_FLAGS, "-Wall", "-Wextra"]
C_FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-Icsrc"]
PYTHON_FLAGS = ["-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include()]
CUDA_INCLUDES = ["-Icsrc", "-Icuda"]
NVCC_FLAGS = ["-O3", "--fmad=false", "-Xfatbin=-compress-all", "-Xcompiler=" + ",".join(HOST_FLAGS)]

# Otherwise a short loop's speed varies by a tenth with where the linker happens to put it.
SIMD_FLAGS = ["-falign-loops=32"]
# csrc/cpu/simd.c checks for the same features.
AVX2 = ["-mavx2", "-mbmi2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vnni"]
SIMD_LEVELS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    SIMD_LEVELS |= {"avx2": AVX2, "avx512": AVX512}

NO_CUDA = Path("csrc/cpu/no_cuda.c")

# An object file's name, and the command that compiles it.
Commands = dict[str, list[str]]


def run_if_outdated(command: list[str], output: Path, inputs: list[Path]) -> None:
    record = output.with_name(output.name + ".command")
    if output.exists() and record.exists() and record.read_text() == shlex.join(command):
        built = output.stat().st_mtime_ns
        if all(path.exists() and path.stat().st_mtime_ns < built for path in inputs):
            return
    print(f"building {output}\n", end="", flush=True)  # One write, since threads share it.
    if status := subprocess.run([*command, "-o", str(output)], check=False).returncode:
        raise CompileError(f"{command[0]} failed with status {status} while building {output}")
    record.write_text(shlex.join(command))


def compile_object(output: Path, command: list[str]) -> Path:
    rule = output.with_suffix(".d")
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The emulated build may want the same object.
        words = shlex.split(rule.read_text().replace("\\\n", " ")) if rule.exists() else [str(rule)]
        inputs = [Path(word) for word in words if not word.endswith((":", ".o"))]
        run_if_outdated([*command, "-c", "-MMD", "-MF", str(rule)], output, inputs)
    return output


class BuildCore(build_ext):
    """Compiles in parallel, and only what changed."""

    def common_flags(self) -> list[str]:
        """For every compilation and the link."""
        return ["-O3", *shlex.split(os.environ.get("CFLAGS", ""))]

    def host_folder(self) -> str:
        """Where the objects of `host_commands` go."""
        return self.build_temp

    def host_commands(self) -> Commands:
        compiler = [*CC, *C_FLAGS, *HOST_FLAGS, *self.common_flags()]
        commands = {}
        for source in sorted(set(Path("csrc").rglob("*.c")) - {NO_CUDA}):
            if source.name.endswith(".simd.c"):
                for level, flags in SIMD_LEVELS.items():
                    defines = [*SIMD_FLAGS, *flags, f"-DGK_SIMD_LEVEL={level}"]
                    commands[f"{source}.{level}"] = [*compiler, *defines, str(source)]
            else:
                includes = PYTHON_FLAGS if source.parts[1] == "python" else []
                commands[str(source)] = [*compiler, *includes, str(source)]
        return commands

    def cuda_commands(self) -> tuple[Commands, list[str]]:
        """The CUDA back end's objects, and what they need at the link."""
        toolkit = cuda.find_toolkit()
        if toolkit is None:
            return {str(NO_CUDA): [*CC, *C_FLAGS, *HOST_FLAGS, str(NO_CUDA)]}, []
        compiler = [*toolkit.command(), *CUDA_INCLUDES, *NVCC_FLAGS]
        sources = sorted(Path("cuda").rglob("*.cu"))
        return {str(source): [*compiler, str(source)] for source in sources}, toolkit.link_flags()

    def build_extension(self, ext: Extension) -> None:
        device, libraries = self.cuda_commands()
        host = self.host_commands()
        commands = {Path(self.build_temp, f"{name}.o"): device[name] for name in device}
        commands |= {Path(self.host_folder(), f"{name}.o"): host[name] for name in host}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_object, commands, commands.values()))
        link = [*CXX, "-shared", *self.common_flags(), *map(str, objects), *libraries]
        link += ["-pthread", "-ldl", "-Wl,--version-script=csrc/python/exports.map"]
        linked = Path(self.build_temp, "core.so")
        run_if_outdated(link, linked, objects)
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # Writing over a loaded library would crash its process.
        shutil.copy2(linked, target)


CORE = Extension("gpukit._core", sources=[], py_limited_api=True)

if __name__ == "__main__":
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("gpukit: free-threaded Python is not supported: use a Python that has the GIL")
    setup(
        install_requires=[*DEPENDENCIES, *cuda.library_requirements()],
        ext_modules=[CORE],
        cmdclass={"build_ext": BuildCore},
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
    )
