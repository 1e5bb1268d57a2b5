# Each target does its own set-up. docs/maintainers/testing.md describes the tests.

PYTHON ?= python3
VENV ?= .venv
# Live tests mostly wait for daemons, so more workers than cores still pays.
WORKERS ?= 3
PYTEST_ARGS ?=
# 23 or 25. Without it the tests run the HTCondor on PATH, or else 23.
HTCONDOR ?= $(RECONCILER_TEST_HTCONDOR)
export RECONCILER_TEST_HTCONDOR := $(HTCONDOR)
CYCLES ?= 500

BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--constraint requirements-dev.txt
LONG_PYTEST := $(BIN)/pytest --timeout 0 --capture no

.PHONY: help demo demo-recording test test-host lint bench soak kills churn churn-23 churn-25 fuzz programs

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile

demo: $(VENV)/.product ## replay a recorded pool with faults; needs no HTCondor
	@$(BIN)/htcondor-reconciler demo

test: programs ## run the unit tests and the tests on real daemons
	$(BIN)/pytest -n $(WORKERS) $(PYTEST_ARGS)

test-host: $(VENV)/.dev ## deploy the product in a virtual machine with HTCondor as packaged
	$(LONG_PYTEST) tests/host $(PYTEST_ARGS)

lint: $(VENV)/.dev ## check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: programs ## time the product beside the stock tools
	$(BIN)/python -m tests.bench $(BENCH_ARGS)

soak: churn kills ## run the long tests
	RECONCILER_TEST_HTCONDOR=25 $(LONG_PYTEST) tests/soak/test_against_negotiator.py
	$(LONG_PYTEST) tests/soak --ignore tests/soak/test_long_churn.py \
		--ignore tests/soak/test_kill.py $(PYTEST_ARGS)

kills: programs ## kill the daemon 1,000 times
	$(LONG_PYTEST) -n $(WORKERS) tests/soak/test_kill.py $(PYTEST_ARGS)

churn: programs ## watch busy pools of HTCondor 23 and 25 side by side, for CYCLES cycles each
	$(MAKE) --jobs 2 --output-sync churn-23 churn-25

churn-23 churn-25: churn-%: $(VENV)/.dev
	RECONCILER_TEST_HTCONDOR=$* CHURN_CYCLES=$(CYCLES) $(LONG_PYTEST) tests/soak/test_long_churn.py

fuzz: $(VENV)/.dev ## fuzz the parsers for some minutes
	$(BIN)/pytest tests/fuzz --timeout 0 $(PYTEST_ARGS)

demo-recording: programs ## record the demo's pool again
	$(BIN)/python -m tests.support.record_demo

# The tests start the product thousands of times, and Python may be set to cache no bytecode.
programs: $(VENV)/.dev
	$(BIN)/python -m compileall -q reconciler migrations
	$(BIN)/python -m tests.support.programs

$(VENV)/.product: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.product

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || \
		{ echo "Python 3.15 or later is needed. Name one: make PYTHON=python3.15" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
