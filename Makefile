# `make demo` and `make test` start from a fresh Debian or Ubuntu machine with Rust.

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
SMART := $(TARGET)/release/smart
VENV := $(TARGET)/venv
PYTHON := SMART_BINARY=$(SMART) PYTHONPATH=tests:tests/peers $(VENV)/bin/python -B

# The oldest CUDA that the kit runs on.
export CUDARC_CUDA_VERSION ?= 13000

# Builds into $(TARGET)/$(1). It shares the compiled crates, and leaves the usual binary as it is.
build_apart = CARGO_BUILD_BUILD_DIR=$(TARGET) CARGO_TARGET_DIR=$(TARGET)/$(1) cargo build --release --locked
python_apart = $(subst $(SMART),$(TARGET)/$(1)/release/smart,$(PYTHON))

.PHONY: build demo dist gpu-kit test test-cluster test-codes test-kit test-vulkan test-gpu
.PHONY: lint lint-gpu check-gpu-builds bench accuracy packages

build: packages
	cargo build --release --locked

packages:
	@scripts/packages.sh

demo: build
	$(SMART) example demo
	$(SMART) run demo/smart.toml

dist: build
	scripts/dist.sh $(SMART) dist

gpu-kit: packages
	$(call build_apart,kit) --no-default-features --features "smart/cuda $(FEATURES)"
	scripts/gpu-kit.sh $(TARGET)/kit/release/smart dist

test: build $(VENV)/tests.installed
	cargo test --release --locked
	cargo build --release --locked --example forecast
	$(PYTHON) -m pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile \
		--ignore tests/cluster --ignore tests/codes --ignore tests/gpu

test-cluster: build $(VENV)/tests.installed
	@scripts/packages.sh cluster
	$(PYTHON) -m pytest -q tests/cluster

# Needs CODES_REPLAY, CODES_SOURCE and SMART_TEST_DATA: see docs/hybrid.md.
test-codes: build $(VENV)/tests.installed
	SMART_TEST_ALL=1 CODES_RUNS=$(TARGET)/codes $(PYTHON) -m pytest -q -s tests/codes

# Needs the CUDA toolkit in CUDA_HOME, but no GPU.
test-kit: gpu-kit $(VENV)/tests.installed
	$(call python_apart,kit) -m pytest -q tests/gpu --ignore tests/gpu/test_vulkan.py

test-vulkan: $(VENV)/tests.installed
	@scripts/packages.sh vulkan
	$(call build_apart,vulkan) --features "smart/wgpu $(FEATURES)"
	$(call python_apart,vulkan) -m pytest -q tests/gpu/test_vulkan.py

test-gpu: gpu-kit $(VENV)/bench.installed
	tar --extract --file dist/gpu-kit.tar.gz --directory $(TARGET)/kit
	PYTHON=$(VENV)/bin/python $(TARGET)/kit/gpu-kit/run.sh cuda dist/gpu-kit.json

lint: packages $(VENV)/tests.installed $(VENV)/lint.installed
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	cargo clippy --release --locked --all-targets --no-default-features -- -D warnings
	$(VENV)/bin/shellcheck --external-sources .ci/run .ci/gpu-inputs kit/*.sh scripts/*.sh slurm/*
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check kit tests
	$(VENV)/bin/mypy --cache-dir $(TARGET)/mypy

lint-gpu: packages
	cargo clippy --release --locked --all-targets --all-features -- -D warnings

# CI skips these two while their inputs are the ones recorded here.
check-gpu-builds: lint-gpu test-kit
	.ci/gpu-inputs >.ci/gpu-inputs.passed

bench: build $(VENV)/tests.installed $(VENV)/bench.installed
	$(PYTHON) tests/bench/dataset.py
	$(PYTHON) tests/bench/scale.py
	$(PYTHON) tests/bench/model.py
	$(PYTHON) tests/bench/aggregate.py
	$(PYTHON) tests/bench/patterns.py
	$(PYTHON) tests/bench/ends.py
	$(PYTHON) tests/bench/serve.py
	$(PYTHON) tests/bench/diagnosis.py
	$(PYTHON) tests/bench/place.py

accuracy: build $(VENV)/tests.installed $(VENV)/bench.installed
	$(PYTHON) tests/bench/networks.py --out $(TARGET)/accuracy
	$(PYTHON) tests/bench/curves.py --out $(TARGET)/accuracy
	$(PYTHON) tests/bench/accuracy.py --out $(TARGET)/accuracy
	$(PYTHON) tests/bench/regions.py --out $(TARGET)/accuracy

$(VENV)/bin/pip: | packages
	python3 -m venv $(VENV)

$(VENV)/%.installed: tests/requirements/%.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
