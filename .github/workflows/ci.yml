name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  # The runner has no CUDA Toolkit, so here the kernels are compiled and tested on the emulator.
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  # nvcc comes from NVIDIA's wheels. The container's old C library lets the wheel run widely.
  wheel:
    runs-on: ubuntu-24.04
    container: quay.io/pypa/manylinux_2_28_x86_64
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: make wheel PYTHON=python3.11 NVCCFLAGS=--Werror=all-warnings
      - name: Run the demo from the wheel
        run: |
          python3.11 -m venv /tmp/fresh
          /tmp/fresh/bin/pip install dist/*.whl
          /tmp/fresh/bin/gpukit demo
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
