# Each target sets up what it needs in .venv. The machine needs Python 3.11 or later, gcc and g++.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SHELL := bash
.SHELLFLAGS := -o pipefail -c
# Modules are compiled on first import and kept, as most of what pip installs is never imported.
unexport PYTHONDONTWRITEBYTECODE

# -P keeps the working directory off the path, so that PYTHONPATH chooses the build.
PYTEST_ON = PYTHONPATH=$(CURDIR)/build/$(1)/lib $(BIN)/python -P -m pytest -q
# Forced inlining would double the time of this build, and the tests run no faster for it.
SANITIZERS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -Dalways_inline=unused
SANITIZERS += -fsanitize=float-cast-overflow
# AddressSanitizer already catches what the first two look for, and no class here is virtual.
SANITIZERS += -fno-sanitize=null,object-size,vptr
# Python leaks by design, and must load the sanitizer and the C++ library before the extension.
# It also allocates so often that long stack traces and a large quarantine slow it down.
ASAN_DEFAULTS := detect_leaks=0 allocator_may_return_null=1 malloc_context_size=0 quarantine_size_mb=16
# Only the search for leaks needs to know where thread-local storage is.
ASAN_DEFAULTS += intercept_tls_get_addr=0
PYTEST_SANITIZED = ASAN_OPTIONS="$(ASAN_DEFAULTS) $$ASAN_OPTIONS" \
    LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
    $(call PYTEST_ON,sanitized) --capture=sys -m "not large"
WRAPPER_TESTS := $(patsubst %,tests/runtime/test_%.py,arrays memory every_function failed_allocations)
# With host backtraces on, the sanitizer keeps Python's frames alive, and the leak tests fail.
COMPUTE_SANITIZER = compute-sanitizer --tool $(1) --show-backtrace device --error-exitcode 1
PYTEST_UNDER = $(COMPUTE_SANITIZER) $(BIN)/python -m pytest -q -m "not large" --no-cpu-cases
MEMCHECK_TESTS := tests/{counting,distributed,ising,modular,poisson,random} \
    tests/runtime/test_{arrays,asynchronous,changing_inputs,memory}.py
# Racecheck is slow, so it gets the tests that reach each use of shared memory.
RACECHECK_TESTS := tests/runtime/test_{arrays,memory}.py tests/counting/test_counting_kernels.py \
    tests/random/test_random_{passes,xorwow,ziggurat}.py \
    tests/ising/majority/test_majority_{evolve,settle}.py \
    tests/ising/monte_carlo/test_monte_carlo_{graphs,tiles,trajectory}.py \
    tests/modular/test_modular_fused.py tests/modular/test_modular_linalg.py::test_one_panel \
    tests/modular/test_modular_{bits,stacks}.py \
    tests/poisson/test_poisson_{queued,rounds}.py \
    tests/poisson/test_poisson_aggregation.py::test_a_gpu_takes_the_cpus_iterations \
    tests/poisson/test_poisson_classic.py::test_every_iterate_and_residual \
    tests/poisson/test_poisson_equation.py::test_awkward_shapes \
    tests/poisson/test_poisson_equation.py::test_insulators_cut_the_domain_into_floating_components
# Steps for each function. Kernels with many loops use up any budget, and the default is 225000.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=40000
# With nvcc but no GPU, tests compile only for the oldest architecture, which is the strictest.
TEST_ARCHS = $(shell ! nvidia-smi -L &>/dev/null && command -v nvcc >/dev/null && echo 75)
OLDEST_NUMPY := 'numpy==2.0.0; python_version < "3.13"'
C_FILES = $(shell find csrc cuda tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' \
    -o -name '*.inc' ! -name '*_tables.inc')
INCLUDES = $(shell $(BIN)/python -c 'import setup; print(*setup.C_FLAGS, *setup.PYTHON_FLAGS)')

.PHONY: demo bench notebooks test test-native test-emulated test-sanitized test-races \
    test-cpu-only test-outside-data test-install test-gpu test-gpu-suite test-gpu-memcheck \
    test-gpu-racecheck test-gpu-tools build wheel docs lint format clean

demo: build
	$(BIN)/python -m gpukit demo

bench: build
	$(BIN)/python -m gpukit bench

notebooks: build
	PYTHONPATH=$(CURDIR) $(BIN)/python tools/run_notebooks.py notebooks/*.ipynb

test: $(VENV)/.test
	@echo "Building and testing twice at once. Each run prints when it ends, in some minutes."
	@$(MAKE) --jobs=2 --output-sync --no-print-directory test-native test-sanitized
	@echo; for run in native wrappers sanitized; do echo "$$run: $$(tail -n 1 build/$$run.log)"; done

test-native docs: export GPUKIT_CUDA_ARCHS ?= $(TEST_ARCHS)
test-native: build
	$(BIN)/python -m pytest -q | tee build/native.log

# What a machine without nvcc gets. The host's objects are those of the native build.
test-cpu-only: $(VENV)/.test
	GPUKIT_CUDA_ARCHS=none $(BIN)/python setup.py -q build --build-lib build/cpu-only/lib
	$(call PYTEST_ON,cpu-only)

# These come after `make test`, whose builds they use.
test-outside-data:
	$(BIN)/python -m pytest -q -m outside_data
	$(PYTEST_SANITIZED) -m outside_data

# A quicker check of cuda/ than the sanitized one. The CPU's code is left to the native build.
test-emulated: $(VENV)/.test
	$(BIN)/python tests/emulator/build.py build/emulated
	$(call PYTEST_ON,emulated) --no-cpu-cases

# The sanitizer sees Python's objects only with PYTHONMALLOC=malloc, which halves the speed.
test-sanitized: $(VENV)/.test
	CFLAGS="$(CFLAGS) $(SANITIZERS)" $(BIN)/python tests/emulator/build.py build/sanitized
	PYTHONMALLOC=malloc $(PYTEST_SANITIZED) $(WRAPPER_TESTS) | tee build/wrappers.log
	$(PYTEST_SANITIZED) $(addprefix --ignore=,$(WRAPPER_TESTS)) \
	    --deselect "tests/test_project.py::test_examples_in_docs[" | tee build/sanitized.log

test-races:
	mkdir -p build
	gcc -std=c11 -D_GNU_SOURCE -Icsrc -Wall -Wextra $(CFLAGS) -O1 -g -fsanitize=thread -pthread \
	    tests/runtime/pool_races.c csrc/cpu/{pool,limits}.c csrc/core/{context,tunable}.c -o build/pool_races
	build/pool_races

# On a real GPU, with CuPy, PyTorch and JAX. A test that would be skipped for want of any fails.
test-gpu: test-gpu-suite test-gpu-memcheck test-gpu-racecheck test-gpu-tools
test-gpu-%: export GPUKIT_REQUIRE_GPU = 1
test-gpu-%: export NVCCFLAGS += -lineinfo

test-gpu-suite: build $(VENV)/.test-gpu
	$(BIN)/python -m pytest -q

test-gpu-memcheck: build $(VENV)/.test-gpu
	$(call PYTEST_UNDER,memcheck) $(MEMCHECK_TESTS)

test-gpu-racecheck: build $(VENV)/.test-gpu
	$(call PYTEST_UNDER,racecheck) $(RACECHECK_TESTS)

test-gpu-tools: build $(VENV)/.test-gpu
	for tool in memcheck racecheck initcheck synccheck; do \
	    PYTHONPATH=tests:$$PYTHONPATH $(call COMPUTE_SANITIZER,$$tool) $(BIN)/python \
	        -c 'import every_function; every_function.check_all("cuda")' || exit; \
	done

# A wheel with no CUDA, built from the source archive, runs outside the checkout on the oldest NumPy.
# With -Og, the build and the demo together take the least time.
test-install: $(VENV)/.test
	rm -rf build/install
	$(BIN)/python setup.py -q sdist --dist-dir build/install
	$(PYTHON) -m venv --without-pip build/install/venv
	GPUKIT_CUDA_ARCHS=none CFLAGS="$(CFLAGS) -Og" \
	    $(BIN)/python -m pip wheel -q --no-deps -w build/install build/install/*.tar.gz
	$(BIN)/python -m pip --python build/install/venv install -q --no-compile \
	    build/install/*-abi3-*.whl $(OLDEST_NUMPY)
	cd build/install && venv/bin/gpukit info | grep "built without CUDA" && venv/bin/gpukit demo

build: $(VENV)/.test
	$(BIN)/python -m build_support.cuda | xargs -r $(BIN)/python -m pip install -q
	$(BIN)/python setup.py -q build_ext --inplace

docs: build $(VENV)/.docs
	PYTHONPATH=$(CURDIR) $(BIN)/sphinx-build -q -W -E -c docs . build/docs

# auditwheel names it for the oldest C library that it can use, which depends on this machine's.
wheel: $(VENV)/.wheel
	rm -rf build/wheel build/lib.* dist/*.whl
	GPUKIT_CUDA_ARCHS=all $(BIN)/python -m pip wheel -v --no-deps -w build/wheel .
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --strip -w dist build/wheel/*.whl

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	find csrc -name '*.c' | xargs -P "$$(nproc)" -I {} \
	    $(BIN)/clang-tidy --quiet {} -- $(INCLUDES) -DGK_SIMD_LEVEL=avx2 -mavx2 $(ANALYZER_BUDGET)

format: $(VENV)/.lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(C_FILES)

clean:
	rm -rf build dist gpukit/*.so *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The package is built in place, so only what it depends on is installed.
$(addprefix $(VENV)/.,test test-gpu lint docs wheel): $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	    print(*project["optional-dependencies"]["$*"], sep="\n")' > $@.txt
	$(BIN)/python -m pip install -q --no-compile -r $@.txt
	touch $@

$(VENV)/.lint $(VENV)/.test-gpu $(VENV)/.docs: $(VENV)/.test
