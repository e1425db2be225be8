# Every target sets up what it needs in .venv, with the versions in constraints.txt.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CUDA := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo ,cuda)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=worksteal
READY := $(VENV)/.ready$(CUDA)

# A small run that learns in minutes on two cores. Flags in ARGS come later, and so win.
DEMO := --algo=coco --env=InvertedPendulum-v4 --seeds=2 --steps=25000 --eval_every=2500

.PHONY: run test test-all lint benchmark setup

run: $(READY)
	$(BIN)/python -m experiments.mujoco $(DEMO) $(ARGS)

test: $(READY)
	$(PYTEST) -m 'not more' $(ARGS)

test-all: $(READY)
	$(PYTEST) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/.peers
	$(BIN)/python -m benchmarks.throughput $(ARGS)

setup: $(READY)

$(READY): setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 13) else \
	"coco-jax needs Python 3.11 to 3.13. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) '.[dev$(CUDA)]'
	touch $@

$(VENV)/.peers: $(READY)
	$(INSTALL) '.[peers]'
	touch $@
