PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The product alone, and with the extras and tools for development.
USABLE := $(VENV)/.usable
READY := $(VENV)/.installed
# Where Python may not cache bytecode, as in many containers, every command would compile torch anew.
UV_INSTALL := $(BIN)/uv pip install --python $(BIN)/python $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)
# uv picks torch's build for this machine. Where PyTorch's index is out of reach it takes PyPI's; pip knows your mirrors.
INSTALL = $(UV_INSTALL) --torch-backend=auto -e $(1) || $(UV_INSTALL) -e $(1) || $(BIN)/pip install -e $(1)

.PHONY: install demo test test-gpu gpu-report golden lint figures report reproduce bench

install: $(READY)

$(BIN)/uv:
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'uv>=0.8'

$(USABLE): pyproject.toml | $(BIN)/uv
	$(call INSTALL,.)
	touch $@

$(READY): pyproject.toml | $(BIN)/uv
	$(call INSTALL,'.[dev]')
	touch $@ $(USABLE)

demo: $(USABLE)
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

figures: $(USABLE)
	$(BIN)/dnnp figures $(ARGS)

report: $(USABLE)
	$(BIN)/dnnp report $(ARGS)

reproduce: $(READY)
	$(BIN)/dnnp reproduce $(ARGS)

bench: $(READY)
	$(BIN)/python scripts/bench.py $(ARGS)
