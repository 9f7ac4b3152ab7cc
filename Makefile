# Every target sets up what it needs in .venv. Only Rust and Python 3.11 or later must be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src -name '*.rs')
# A folder of .npz files for the benchmarks. Without one, all but `lean` use public tables.
DATA ?=

.PHONY: demo test test-rust test-sklearn lint sweep bench shapes lean study figures dist

demo: $(VENV)/built $(VENV)/demo
	$(BIN)/python examples/demo.py

test: test-rust $(VENV)/built $(VENV)/test
	$(BIN)/pytest -q -n auto

test-rust:
	cargo test --release

test-sklearn: $(VENV)/built $(VENV)/test
	$(BIN)/python tests/sklearn_suite.py

# Everything uses the release profile, so that build scripts and macros compile once.
lint: $(VENV)/built $(VENV)/test $(VENV)/lint
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --release --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --release --no-deps
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml leansvm._core

sweep: $(VENV)/built
	OMP_NUM_THREADS=1 $(BIN)/python tests/sweep.py 10000

bench: $(VENV)/built $(VENV)/bench
	$(BIN)/python -m benches.compare $(if $(DATA),--data $(DATA))

shapes: $(VENV)/built $(VENV)/test
	$(BIN)/python -m benches.shapes
	$(BIN)/python -m benches.interfaces

lean: $(VENV)/built $(VENV)/bench
	$(BIN)/python -m benches.lean $(DATA)

study: $(VENV)/built $(VENV)/bench
	$(BIN)/python -m benches.study $(if $(DATA),--data $(DATA))

figures: $(VENV)/built $(VENV)/test
	$(BIN)/python examples/figures.py docs/images

dist: $(VENV)/tools
	$(BIN)/maturin build --release --sdist --out dist --interpreter $(BIN)/python

$(VENV)/tools:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q --upgrade "pip>=25.1" "maturin>=1.9,<2"
	touch $@

$(VENV)/built: $(VENV)/tools $(SOURCES)
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release
	touch $@

$(VENV)/demo $(VENV)/test $(VENV)/lint $(VENV)/bench: $(VENV)/tools pyproject.toml
	$(BIN)/python -m pip install -q --group $(notdir $@)
	touch $@
