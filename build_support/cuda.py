"""Which GPUs a build is for, and which nvcc compiles for them.

Run as a module, it prints the NVIDIA wheels that a build in place needs on this machine.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# 13.2 is the first release whose headers suit glibc 2.42.
COMPILER_WHEELS = "cuda-toolkit[nvcc,cccl,cublas,nvrtc]==13.2.*"
LIBRARY_WHEELS = ["nvidia-cublas>=13.0.2,<14", "nvidia-cuda-nvrtc>=13,<14"]
WHEELS_MAJOR = 13

OLDEST_ARCHITECTURE = 75
# Each also runs on the later minor versions, such as 10.3 and 12.1.
ALL_ARCHITECTURES = (75, 80, 86, 89, 90, 100, 110, 120)
USUAL_ARCHITECTURES = (80, 90)

# The oldest Linux driver for each major version of CUDA.
OLDEST_DRIVERS = {12: 525, 13: 580}

NO_GPU = "nvidia-smi shows no GPU from 7.5 up"
CPU_ALONE = "set GPUKIT_CUDA_ARCHS=none to build for the CPU alone"

PROBE = """\
#include <cooperative_groups.h>
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>
#include <cmath>
#include <mutex>
int main() { return cudaGetLastError(); }
"""

# What nvcc says, and the cure.
CURES = {
    "unsupported GNU version": 'name an older one, as with NVCCFLAGS="-ccbin g++-12"',
    "exception specification": "this C library needs CUDA 13.2 or later",
    "Unsupported gpu architecture": "use another Toolkit, or change GPUKIT_CUDA_ARCHS",
    "c++20": "use CUDA 12 or later, and g++ 10 or later",
    "host compiler properties": "install gcc and g++",
    "No such file": "install the whole Toolkit, with the headers of cuBLAS and NVRTC",
}


@dataclass(frozen=True)
class Targets:
    """The architectures to compile for."""

    architectures: tuple[int, ...]
    is_required: bool  # Otherwise no GPU is known to need them, and the CPU alone will do.
    driver: int | None = None  # The one that will run the build, if that is known.

    def flags(self) -> list[str]:
        # The driver compiles this PTX for any later GPU that has no code of its own.
        portable = min(self.architectures) if self.is_required else OLDEST_ARCHITECTURE
        return [
            *(f"-gencode=arch=compute_{each},code=sm_{each}" for each in self.architectures),
            f"-gencode=arch=compute_{portable},code=compute_{portable}",
        ]

    def can_run(self, cuda_major: int) -> bool:
        return self.driver is None or self.driver >= OLDEST_DRIVERS.get(cuda_major, 0)


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    targets: Targets

    def command(self) -> list[str]:
        own = shlex.split(os.environ.get("NVCCFLAGS", ""))
        return [str(self.nvcc), "-std=c++20", *self.targets.flags(), *own]

    def link_flags(self) -> list[str]:
        """What is on PATH may be a script, so nvcc itself says where it is."""
        _, steps = output_of(*self.command(), "--dryrun", "-c", "any.cu")
        root = Path(re.search(r"_HERE_=(.*)", steps)[1]).parent
        return [f"-L{root / 'lib64'}", f"-L{root / 'lib'}", "-lcudart_static", "-lrt"]


def output_of(*command: str | Path) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return False, str(error)
    return done.returncode == 0, done.stdout + done.stderr


def native_targets() -> Targets | None:
    """For this machine's GPUs, if gpukit can use any."""
    _, text = output_of("nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv")
    gpus = re.findall(r"^(\d+)\.(\d), (\d+)", text, re.MULTILINE)
    usable = {int(major + minor) for major, minor, _ in gpus} - set(range(OLDEST_ARCHITECTURE))
    return Targets(tuple(sorted(usable)), True, int(gpus[0][2])) if usable else None


def named_architectures(word: str) -> tuple[int, ...]:
    if word == "all":
        return ALL_ARCHITECTURES
    if word == "native":
        if native := native_targets():
            return native.architectures
        sys.exit(f"gpukit: GPUKIT_CUDA_ARCHS says native, but {NO_GPU}")
    number = re.fullmatch(r"(?:sm_|compute_)?(\d\d?)\.?(\d)a?(?:\+ptx)?", word)
    if number is None or int(number[1] + number[2]) < OLDEST_ARCHITECTURE:
        sys.exit(
            f"gpukit: GPUKIT_CUDA_ARCHS cannot hold {word!r}: give compute capabilities from 7.5 "
            'up, such as "8.6 9.0", or native, all or none'
        )
    return (int(number[1] + number[2]),)


def chosen_targets() -> Targets | None:
    """None if CUDA is turned off."""
    words = re.findall(r"[^\s,;]+", os.environ.get("GPUKIT_CUDA_ARCHS", "").lower())
    if words == ["none"]:
        return None
    native = native_targets()
    if not words:
        return native or Targets(USUAL_ARCHITECTURES, is_required=False)
    named = {each for word in words for each in named_architectures(word)}
    runs_here = native and "all" not in words and not named.isdisjoint(native.architectures)
    return Targets(tuple(sorted(named)), True, native.driver if runs_here else None)


@functools.cache
def fault_of(toolkit: Toolkit) -> str | None:
    """In one line, why it cannot build gpukit and the cure. None if it can."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.cu")
        source.write_text(PROBE)
        works, text = output_of(*toolkit.command(), "-c", source, "-o", source.with_suffix(".o"))
    if not works or "c++20" in text:  # With an old g++, nvcc only warns that it ignores the flag.
        cause = re.search(r"(?:error|fatal|warning) *: *(.*)", text) or re.search("(.*)", text)
        cure = next((CURES[sign] for sign in CURES if sign in text), "install another Toolkit")
        return f"{toolkit.nvcc} fails with [{cause[1].strip()[:120]}]: {cure}"
    major = int(re.search(r"release (\d+)", output_of(toolkit.nvcc, "--version")[1])[1])
    if not toolkit.targets.can_run(major):
        return (
            f"{toolkit.nvcc} is CUDA {major}, which driver {toolkit.targets.driver} cannot run: "
            f"update the driver to {OLDEST_DRIVERS[major]}, or use an older Toolkit"
        )
    return None


def toolkit_on_path(targets: Targets) -> Toolkit | str:
    """A Toolkit that works, or else why there is none."""
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        return "nvcc is not on PATH"
    # Called through a link, nvcc does not find its parts. But a link to ccache must keep its name.
    target = Path(nvcc).resolve()
    toolkit = Toolkit(target if target.name == "nvcc" else Path(nvcc), targets)
    return fault_of(toolkit) or toolkit


def needs_wheels() -> bool:
    targets = chosen_targets()
    return (
        targets is not None
        and targets.is_required
        and targets.can_run(WHEELS_MAJOR)
        and isinstance(toolkit_on_path(targets), str)
    )


def compiler_requirements() -> list[str]:
    return [COMPILER_WHEELS] if needs_wheels() else []


def library_requirements() -> list[str]:
    """With no Toolkit, the build will find cuBLASLt and NVRTC only in NVIDIA's wheels.

    A build for every GPU goes to other machines, which take the `cuda` extra if they need it.
    """
    if needs_wheels() and chosen_targets().architectures != ALL_ARCHITECTURES:
        return LIBRARY_WHEELS
    return []


def toolkit_in_wheels(targets: Targets, reason: str) -> Toolkit:
    """`reason` says why the one on PATH will not do."""
    if not targets.can_run(WHEELS_MAJOR):
        sys.exit(
            f"gpukit: {reason}. NVIDIA's wheels have nvcc only for CUDA {WHEELS_MAJOR}, which "
            f"driver {targets.driver} cannot run: put a CUDA 12 Toolkit on PATH, or {CPU_ALONE}"
        )
    paths = (Path(entry, f"nvidia/cu{WHEELS_MAJOR}/bin/nvcc") for entry in sys.path)
    nvcc = next(filter(Path.exists, paths), None)
    if nvcc is None:
        sys.exit(
            f"gpukit: {reason}. Another way is pip install '{COMPILER_WHEELS}', or {CPU_ALONE}"
        )
    toolkit = Toolkit(nvcc.absolute(), targets)
    if fault := fault_of(toolkit):
        sys.exit(f"gpukit: {fault}, or {CPU_ALONE}")
    print(f"gpukit: using nvcc from NVIDIA's wheels, since {reason}", file=sys.stderr)
    return toolkit


def find_toolkit() -> Toolkit | None:
    """None means a build for the CPU alone. If a GPU is wanted and nothing works, this exits."""
    targets = chosen_targets()
    if targets is None:
        return None
    found = toolkit_on_path(targets)
    if isinstance(found, Toolkit):
        return found
    if targets.is_required:
        return toolkit_in_wheels(targets, found)
    print(f"gpukit: building for the CPU alone, as {NO_GPU} and {found}", file=sys.stderr)
    return None


if __name__ == "__main__":
    print(*compiler_requirements(), sep="\n")
