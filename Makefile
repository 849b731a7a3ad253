# `make` builds with the compilers and the MPI that it finds. On Debian or Ubuntu it installs what is missing.

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
SMART := $(TARGET)/release/smart
PORTABLE := $(TARGET)/portable/bin/smart
TRIPLE := $(shell uname -m)-unknown-linux-gnu
VENV := $(TARGET)/venv
PYTHON := SMART_BINARY=$(SMART) PYTHONPATH=tests:tests/peers:tests/cluster $(VENV)/bin/python -B

# The oldest CUDA that the kit runs on.
export CUDARC_CUDA_VERSION ?= 13000

# Builds into $(TARGET)/$(1). It shares the compiled crates, and leaves the usual binary as it is.
build_apart = CARGO_BUILD_BUILD_DIR=$(TARGET) CARGO_TARGET_DIR=$(TARGET)/$(1) cargo build --release --locked
python_apart = $(subst $(SMART),$(TARGET)/$(1)/release/smart,$(PYTHON))

.PHONY: build demo dist portable gpu-kit test test-cluster test-mpich test-codes test-kit test-vulkan test-gpu
.PHONY: lint lint-gpu check-gpu-builds bench accuracy packages

build: packages
	@scripts/note-mpi.sh $(TARGET)
	cargo build --release --locked

packages:
	@scripts/packages.sh

demo: build
	$(SMART) example demo
	$(SMART) run demo/smart.toml

dist: build
	scripts/dist.sh $(SMART) dist

# Zig links against an old glibc. The archive gets the wheel's binary.
portable: $(VENV)/portable.installed
	@scripts/packages.sh portable
	rm -f dist/smart-*.whl
	PATH=$(VENV)/bin:$$PATH maturin build --release --zig --compatibility manylinux_2_28 \
		--target $(TRIPLE) --features "portable $(FEATURES)" --out dist
	rm -rf $(TARGET)/portable
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --target $(TARGET)/portable dist/smart-*.whl
	scripts/dist.sh $(PORTABLE) dist portable

gpu-kit: portable
	scripts/gpu-kit.sh $(PORTABLE) dist

test: build $(VENV)/tests.installed
	@scripts/packages.sh test
	cargo test --release --locked
	cargo build --release --locked --example forecast
	$(PYTHON) -m pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile \
		--ignore tests/cluster --ignore tests/codes --ignore tests/gpu --ignore tests/portable

test-cluster: build $(VENV)/tests.installed
	@scripts/packages.sh cluster
	$(PYTHON) -m pytest -q tests/cluster

# Another setting for mpi-sys keeps its build for MPICH beside the usual one.
test-mpich: $(VENV)/tests.installed
	@scripts/packages.sh cluster
	MPICC=mpicc.mpich $(call build_apart,mpich) --config profile.release.package.mpi-sys.opt-level=2
	SMART_MPIRUN=mpirun.mpich $(call python_apart,mpich) -m pytest -q -m processes \
		--ignore tests/cluster --ignore tests/codes --ignore tests/gpu --ignore tests/portable

# Needs CODES_REPLAY, CODES_SOURCE and SMART_TEST_DATA: see docs/hybrid.md.
test-codes: build $(VENV)/tests.installed
	SMART_TEST_ALL=1 CODES_RUNS=$(TARGET)/codes $(PYTHON) -m pytest -q -s tests/codes

# Needs the CUDA toolkit in CUDA_HOME and an old glibc in OLD_GLIBC, but no GPU: see .ci/run.
test-kit: gpu-kit $(VENV)/tests.installed
	$(subst $(SMART),$(PORTABLE),$(PYTHON)) -m pytest -q tests/gpu tests/portable --ignore tests/gpu/test_vulkan.py

test-vulkan: $(VENV)/tests.installed
	@scripts/packages.sh vulkan
	$(call build_apart,vulkan) --features "smart/wgpu $(FEATURES)"
	$(call python_apart,vulkan) -m pytest -q tests/gpu/test_vulkan.py

test-gpu: gpu-kit $(VENV)/bench.installed
	mkdir -p $(TARGET)/kit
	tar --extract --file dist/gpu-kit.tar.gz --directory $(TARGET)/kit
	PYTHON=$(VENV)/bin/python $(TARGET)/kit/gpu-kit/run.sh cuda dist/gpu-kit.json

lint: packages $(VENV)/tests.installed $(VENV)/lint.installed
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	cargo clippy --release --locked --all-targets --no-default-features -- -D warnings
	$(VENV)/bin/shellcheck --external-sources .ci/run .ci/gpu-inputs kit/*.sh scripts/*.sh slurm/*
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check kit packaging tests
	$(VENV)/bin/mypy --cache-dir $(TARGET)/mypy

lint-gpu: packages
	cargo clippy --release --locked --all-targets --all-features -- -D warnings

# CI skips these while their inputs are the ones recorded here.
check-gpu-builds: lint-gpu test-kit test-mpich
	.ci/gpu-inputs >.ci/gpu-inputs.passed

bench: build $(VENV)/tests.installed $(VENV)/bench.installed
	$(PYTHON) tests/bench/dataset.py
	$(PYTHON) tests/bench/scale.py
	$(PYTHON) tests/bench/s3.py
	$(PYTHON) tests/bench/model.py
	$(PYTHON) tests/bench/aggregate.py
	$(PYTHON) tests/bench/patterns.py
	$(PYTHON) tests/bench/ends.py
	$(PYTHON) tests/bench/serve.py
	$(PYTHON) tests/bench/diagnosis.py
	$(PYTHON) tests/bench/place.py
	$(PYTHON) tests/bench/growth.py
	$(PYTHON) tests/bench/sweep.py

accuracy: build $(VENV)/tests.installed $(VENV)/bench.installed
	$(PYTHON) tests/bench/networks.py --out $(TARGET)/accuracy
	$(PYTHON) tests/bench/curves.py --out $(TARGET)/accuracy
	$(PYTHON) tests/bench/accuracy.py --out $(TARGET)/accuracy
	$(PYTHON) tests/bench/regions.py --out $(TARGET)/accuracy

$(VENV)/bin/pip:
	@scripts/packages.sh python
	python3 -m venv $(VENV)

$(VENV)/%.installed: tests/requirements/%.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
