PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
OLDEST := $(VENV)/oldest-transformers

.PHONY: demo test test-oldest test-server lint benchmarks

demo: $(VENV)/.base
	$(BIN)/midsight audit

test: $(VENV)/.dev
	$(BIN)/python -m pytest

# The engine's tests again, on the oldest transformers that is supported.
test-oldest: $(VENV)/.dev $(OLDEST)
	PYTHONPATH=$(OLDEST) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest -m 'not real' \
		tests/test_engine.py tests/test_prompt.py tests/test_scorers.py tests/test_fixes.py

# Needs llama-server (llama.cpp) on PATH, or its path in LLAMA_SERVER.
test-server: $(VENV)/.dev
	$(BIN)/python -m pytest -m server tests/test_llama_server.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/.dev
	$(INSTALL) --editable '.[benchmarks]'
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[all,dev]'
	touch $@ $(VENV)/.base

$(OLDEST): | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ transformers==5.17.0
