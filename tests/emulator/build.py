"""Builds a copy of gpukit whose CUDA code runs on the CPU.

Usage, from the repository's root: python tests/emulator/build.py FOLDER
The package is then in FOLDER/lib. $CFLAGS reaches every file, and so can add sanitizers.
Without them, the host's objects are those of the native build.
"""

import runpy
import shutil
import sys
from pathlib import Path

import setuptools

sys.path.insert(0, str(Path.cwd()))
project = runpy.run_path("setup.py")
REPLACED = {Path("cuda/driver.cu"), Path("cuda/modular/blas.cu")}
WRAPPED = ["malloc", "realloc", "posix_memalign", "free", "gk_claim_host_memory"]  # faults.cpp


class BuildEmulated(project["BuildCore"]):
    def host_folder(self):
        if any(flag.startswith("-fsanitize") for flag in self.common_flags()):
            return self.build_temp
        return self.get_finalized_command("build").build_temp

    def cuda_commands(self):
        compiler = [
            *project["CXX"],
            "-std=c++20",
            *project["CUDA_INCLUDES"],
            *project["HOST_FLAGS"],
        ]
        compiler += [*self.common_flags(), "-Itests/emulator", "-Wno-unknown-pragmas"]
        compiler += ["-fno-strict-aliasing", "-x", "c++"]
        sources = {*Path("cuda").rglob("*.cu"), *Path("tests/emulator").glob("*.cpp")} - REPLACED
        wraps = [f"-Wl,--wrap={name}" for name in WRAPPED]
        return {str(source): [*compiler, str(source)] for source in sorted(sources)}, wraps


folder = Path(sys.argv[1])
shutil.rmtree(folder / "lib", ignore_errors=True)
shutil.copytree("gpukit", folder / "lib/gpukit", ignore=shutil.ignore_patterns("*.so", "*.pyc"))
setuptools.setup(
    script_args=["-q", "build_ext", f"--build-lib={folder}/lib", f"--build-temp={folder}/temp"],
    ext_modules=[project["CORE"]],
    cmdclass={"build_ext": BuildEmulated},
)
