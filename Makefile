PYTHON ?= python3
BIN := .venv/bin
# The copy of Verilator that the tests fetch, if the system has none that is new enough.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test lint bench icarus verilator cells fashion

demo: $(BIN)/neuroloom icarus
	$(BIN)/neuroloom demo

# Each core has a worker of its own, so threads within one only get in the way.
test: .venv/dev icarus verilator cells
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev icarus fashion
	$(BIN)/python -m pip install --quiet -e '.[bench]'
	$(BIN)/python tests/benchmarks/run.py $(ONLY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "neuroloom needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(BIN)/neuroloom: pyproject.toml | $(BIN)/python
	@echo "Installing neuroloom into .venv (a minute or two, the first time)"
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	@echo "Installing neuroloom and its test tools into .venv"
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	@touch $@ $(BIN)/neuroloom

icarus verilator cells fashion:
	@sh .ci/install $@
