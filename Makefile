PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: install demo test test-gpu gpu-report golden lint figures report reproduce bench

install: $(READY)

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -e '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/dnnp reproduce fig4 data=mnist_5k frac=0.05,0.1,0.5 seed=0

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

test-gpu: $(READY)
	$(BIN)/pytest -q -m gpu

# It installs nothing, since such a machine may have no network: without .venv, it takes the Python at hand.
gpu-report:
	PYTHONPATH="$(CURDIR):$$PYTHONPATH" $(or $(wildcard $(BIN)/python),$(PYTHON)) -u scripts/gpu_report.py

golden: $(READY)
	$(BIN)/python tests/golden.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

figures: $(READY)
	$(BIN)/dnnp figures $(ARGS)

report: $(READY)
	$(BIN)/dnnp report $(ARGS)

reproduce: $(READY)
	$(BIN)/dnnp reproduce $(ARGS)

bench: $(READY)
	$(BIN)/python scripts/bench.py $(ARGS)
