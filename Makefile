PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find cpp tests benchmarks -name '*.cpp' -o -name '*.h')
# uv links packages from its cache, so a fresh clone has them in seconds.
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python
# With the build requirements kept in .venv, rebuilds are incremental and clang-tidy finds the headers.
INSTALL := PATH="$(CURDIR)/$(BIN):$$PATH" $(UV) --no-build-isolation --reinstall-package otel-gpu \
	-C build-dir=build/develop -C cmake.define.OTEL_GPU_DEVELOP=ON
# Many tests spend their time waiting for a program, so there are more workers than cores.
WORKERS ?= $(shell echo $$(($$(nproc) * 2)))
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist worksteal
MPIS := .venv/mpi/mpich .venv/mpi/openmpi

ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
# With paths that count from here, every clone shares one cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
endif

.PHONY: demo test test-slow test-oldest check sanitize lint format develop clean

demo: develop
	rm -rf build/demo
	OTEL_SERVICE_NAME=demo $(BIN)/opentelemetry-instrument --gpu --gpu_output build/demo \
		$(BIN)/python examples/opencl_demo.py
	$(BIN)/otel-gpu report build/demo --html build/demo/report.html

test: develop
	$(PYTEST) -m 'not slow'

test-slow: develop .venv/pytorch .venv/bridges
	$(PYTEST) -m slow

# What meets the SDK, again on the oldest release that we support.
ON_OLDEST := tests/export tests/launch tests/sdk tests/capture/test_parents.py \
	$(addprefix tests/lifecycle/test_,instrumentor.py job.py own_providers.py)
test-oldest: develop .venv/oldest-sdk/installed
	.venv/oldest-sdk/bin/python -m pytest -n $(WORKERS) --dist worksteal -m 'not slow' $(ON_OLDEST)

check:
	.ci/run

# Not the tests of memory or of sheer rate, which sanitizers change, nor those that bring their own
# LD_PRELOAD or gRPC exporter, nor those of NVIDIA's counter library, which loads with RTLD_DEEPBIND.
# Thread's allows no thread after a fork, holds signals back from a thread that makes no call into
# libc, and MPI and PTI are not built for it.
SANITIZED := tests/unit tests/aggregate tests/counters tests/sources tests/capture/test_parents.py tests/capture/test_capture.py \
	$(addprefix tests/lifecycle/test_,clocks.py exits.py properties.py threads.py)
UNSANITIZED := storm or another_tool_keeps or late_start or fills_the_memory or where_pip or \
	no_python_in_charge or oneccl or nvidia_counters or with_counters_too or command_lists_them
sanitize: export SANITIZED_WORKERS = $(shell echo $$(($$(nproc) + 1)))
sanitize: develop
	scripts/sanitize address,undefined $(SANITIZED) -k 'not ($(UNSANITIZED))'
	scripts/sanitize thread $(SANITIZED) -k 'not ($(UNSANITIZED) or daemon_threads or never_lets_go)' \
		--ignore tests/sources/test_mpi.py --ignore-glob 'tests/sources/test_xpu*' \
		--ignore tests/counters/test_intel_counters.py

lint: develop .venv/lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	@$(BIN)/python scripts/tidy.py build/develop $(filter %.cpp,$(NATIVE))

format: .venv/lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(NATIVE)

develop: .venv/develop

.venv/develop: .venv/tools $(MPIS) $(NATIVE) CMakeLists.txt $(shell find cpp tests benchmarks -name CMakeLists.txt) \
		otel_gpu/schema.py scripts/generate_schema_header.py
	$(INSTALL) --editable '.[demo]'
	@cat build/develop/tests/abi/left-out.txt
	scripts/ensure-opencl $(CURDIR)/$(BIN)/python
	touch $@

.venv/tools: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(UV) --group build --group test
	touch $@

# The two wheels install files of the same names, so each has a prefix of its own.
$(MPIS): .venv/mpi/%: | .venv/tools
	$(UV) --prefix $@ $*

# Apart, since Logfire would cap the SDK and load itself into pytest. Sentry 3 has no span processor.
.venv/bridges: | .venv/tools
	$(UV) --target $@ --no-deps logfire-sdk executing 'sentry-sdk<3'

.venv/oldest-sdk/installed: .venv/develop scripts/layer-environment
	scripts/layer-environment $(@D) --group oldest-sdk
	touch $@

.venv/lint .venv/pytorch: .venv/%: .venv/tools
	$(UV) --group $*
	touch $@

clean:
	rm -rf .venv build
