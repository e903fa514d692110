"""The choice of GPUs and of a compiler, with stand-ins for nvidia-smi and nvcc."""

import sys
import tomllib

import pytest
from support import ROOT

sys.path.append(str(ROOT))  # Last, so that it does not change which gpukit is tested.
from build_support import backend, cuda

NVIDIA_SMI = "echo 'compute_cap, driver_version'\n"
NVCC = """case "$*" in
    --version) echo "Cuda compilation tools, release {0}, V{0}.88"; exit;;
    *--dryrun*) echo "#$ _HERE_=${{0%/*}}"; exit;;
    *sm_85*) echo "nvcc fatal   : Unsupported gpu architecture 'compute_85'"; exit 1;;
    *-ccbin*) exit;;
esac
"""

# The first lines of real failures.
FAILURES = {
    "probe.cu:2:10: fatal error: cublasLt.h: No such file or directory": "whole Toolkit",
    "/usr/include/bits/mathcalls.h(206): error: exception specification is incompatible with "
    'that of previous function "rsqrt"': "CUDA 13.2 or later",
    "host_config.h:137:2: error: #error -- unsupported GNU version! gcc versions later than 12 "
    "are not supported!": "-ccbin",
    "nvcc fatal   : Unsupported gpu architecture 'sm_120'": "GPUKIT_CUDA_ARCHS",
    "nvcc fatal   : Value 'c++20' is not defined for option 'std'": "CUDA 12 or later",
    "gcc: No such file or directory\nnvcc fatal : Failed to preprocess host compiler properties.": (
        "install gcc"
    ),
    "Segmentation fault": "another Toolkit",
}


class Machine:
    def __init__(self, folder):
        self.folder = folder

    def program(self, name, script):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)
        return path

    def add_gpus(self, *capabilities, driver="580.65.06"):
        lines = "".join(f"echo '{each}, {driver}'\n" for each in capabilities)
        self.program("bin/nvidia-smi", NVIDIA_SMI + lines)

    def add_toolkit(self, release="13.0", failure=None):
        (self.folder / "failure").write_text(f"{failure}\n1 error detected\n")
        fail = f'while read -r line; do echo "$line"; done < {self.folder}/failure; exit 1'
        return self.program("bin/nvcc", NVCC.format(release) + (fail if failure else "true"))

    def add_wheels(self):
        return self.program("site/nvidia/cu13/bin/nvcc", NVCC.format("13.2") + "true")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in "GPUKIT_CUDA_ARCHS", "NVCCFLAGS":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    return Machine(tmp_path)


def refusal():
    with pytest.raises(SystemExit) as raised:
        cuda.find_toolkit()
    assert "\n" not in raised.value.code
    return raised.value.code


@pytest.mark.parametrize(
    ("names", "architectures"),
    [
        ("", (86, 120)),
        ("native", (86, 120)),
        ("8.6", (86,)),
        ("90 86", (86, 90)),
        ("sm_75,12.0;10.0", (75, 100, 120)),
        ("Native 8.0+PTX 86", (80, 86, 120)),
        ("all", (75, 80, 86, 89, 90, 100, 110, 120)),
    ],
)
def test_architectures(machine, monkeypatch, names, architectures):
    machine.add_gpus("12.0", "6.1", "8.6", "8.6")
    monkeypatch.setenv("GPUKIT_CUDA_ARCHS", names)
    *native, portable = cuda.chosen_targets().flags()
    assert native == [f"-gencode=arch=compute_{each},code=sm_{each}" for each in architectures]
    assert portable.endswith(f"code=compute_{architectures[0]}")


@pytest.mark.parametrize("names", ["7.0", "8", "hopper", "90 none", "9.0.1", "native"])
def test_bad_architectures_are_refused(machine, monkeypatch, names):
    monkeypatch.setenv("GPUKIT_CUDA_ARCHS", names)
    assert "GPUKIT_CUDA_ARCHS" in refusal()


def test_a_toolkit_with_no_gpu_builds_for_any(machine):
    nvcc = machine.add_toolkit()
    toolkit = cuda.find_toolkit()
    assert toolkit.nvcc == nvcc
    assert toolkit.targets.flags()[-1].endswith("code=compute_75")


@pytest.mark.parametrize("release", ["12.4", "13.0"])
def test_a_toolkit_that_works_needs_no_wheels(machine, release):
    machine.add_gpus("9.0")
    nvcc = machine.add_toolkit(release)
    machine.add_wheels()
    assert cuda.compiler_requirements() == cuda.library_requirements() == []
    assert cuda.find_toolkit().nvcc == nvcc


@pytest.mark.parametrize("gpus", [None, (), ("7.0",)])
@pytest.mark.parametrize("failure", [None, "Segmentation fault"])
def test_no_gpu_and_no_compiler_is_a_build_for_the_cpu(machine, capsys, gpus, failure):
    if gpus is not None:
        machine.add_gpus(*gpus)
    if failure:
        machine.add_toolkit(failure=failure)
    assert cuda.compiler_requirements() == []
    assert cuda.find_toolkit() is None
    assert "for the CPU alone" in capsys.readouterr().err


def test_cuda_can_be_turned_off(machine, monkeypatch):
    machine.add_gpus("9.0")
    monkeypatch.setenv("GPUKIT_CUDA_ARCHS", "none")
    assert cuda.compiler_requirements() == []
    assert cuda.find_toolkit() is None


@pytest.mark.parametrize("names", ["", "8.6", "all"])
def test_a_gpu_with_no_toolkit_takes_the_wheels(machine, monkeypatch, names):
    if not names:
        machine.add_gpus("9.0")
    monkeypatch.setenv("GPUKIT_CUDA_ARCHS", names)
    monkeypatch.setattr(backend.build_meta, "get_requires_for_build_wheel", lambda _: ["other"])
    assert backend.get_requires_for_build_wheel() == ["other", cuda.COMPILER_WHEELS]
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert cuda.library_requirements() == ([] if names == "all" else extras["cuda"])
    assert f"pip install '{cuda.COMPILER_WHEELS}'" in refusal()
    nvcc = machine.add_wheels()
    assert cuda.find_toolkit().nvcc == nvcc


@pytest.mark.parametrize(("failure", "cure"), FAILURES.items())
def test_a_faulty_toolkit_is_explained_or_passed_over(machine, failure, cure):
    machine.add_gpus("9.0")
    machine.add_toolkit(failure=failure)
    assert failure.rpartition(": ")[2][:30] in refusal()
    assert cure in refusal()
    assert cuda.compiler_requirements() == [cuda.COMPILER_WHEELS]
    nvcc = machine.add_wheels()
    assert cuda.find_toolkit().nvcc == nvcc


def test_every_architecture_is_probed(machine, monkeypatch):
    machine.add_toolkit()
    monkeypatch.setenv("GPUKIT_CUDA_ARCHS", "8.5 9.0")
    assert "compute_85" in refusal()


def test_the_cure_for_a_new_gcc_works(machine, monkeypatch):
    nvcc = machine.add_toolkit(failure="error: #error -- unsupported GNU version!")
    monkeypatch.setenv("NVCCFLAGS", "-ccbin g++-12")
    assert cuda.find_toolkit().nvcc == nvcc


@pytest.mark.parametrize("is_link", [False, True])
def test_the_runtime_is_that_of_the_real_nvcc(machine, is_link):
    real = machine.program("cuda/bin/nvcc", NVCC.format("13.0"))
    on_path = machine.program("bin/nvcc", f'exec {real} "$@"')
    if is_link:
        on_path.unlink()
        on_path.symlink_to(real)
    assert f"-L{machine.folder}/cuda/lib64" in cuda.find_toolkit().link_flags()


@pytest.mark.parametrize("names", ["", "8.0 9.0"])
@pytest.mark.parametrize("release", [None, "13.0"])
def test_nothing_is_built_that_the_driver_cannot_run(machine, monkeypatch, release, names):
    monkeypatch.setenv("GPUKIT_CUDA_ARCHS", names)
    machine.add_gpus("8.0", driver="550.54.15")
    machine.add_wheels()
    if release:
        machine.add_toolkit(release)
    assert cuda.compiler_requirements() == []
    assert "driver 550 cannot run" in refusal()
    assert "CUDA 12 Toolkit" in refusal()


def test_an_older_driver_takes_its_own_toolkit(machine):
    machine.add_gpus("8.0", driver="550.54.15")
    nvcc = machine.add_toolkit("12.4")
    assert cuda.find_toolkit().nvcc == nvcc
