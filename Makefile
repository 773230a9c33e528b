PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv finds or fetches the Python that .python-version names. Any python3 can install uv.
UV_VENV := $(abspath $(VENV)-uv)
UV := $(UV_VENV)/bin/uv
INSTALL := $(UV) pip install --quiet --constraint constraints.txt
OLDEST := $(VENV)/oldest-transformers
NEWEST := $(VENV)-3.15
# One thread in each of a few processes: tiny models gain nothing from more.
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
test test-oldest test-newest: export OMP_NUM_THREADS := 1

# uv compiles no bytecode, and without any each process takes 20 s to import torch.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest test-newest test-families test-server lint benchmarks constraints

demo: $(VENV)/.base
	$(BIN)/midsight audit

test: $(VENV)/.dev
	$(BIN)/python $(PYTEST)

# The engine's tests again, on the oldest transformers that is supported.
test-oldest: $(VENV)/.dev $(OLDEST)
	PYTHONPATH=$(OLDEST) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python $(PYTEST) -p xdist.plugin \
		-m 'not real and not families' \
		tests/engine tests/core/test_prompt.py tests/scorers tests/fixes

# Python 3.15, where everything but the ledger installs.
test-newest: $(NEWEST)/.dev
	$(NEWEST)/bin/python $(PYTEST) -m 'not real and not server and not families'

# Every causal family that transformers lists, as a tiny random model. The XML gives each one's path.
test-families: $(VENV)/.dev
	$(BIN)/python -m pytest -m families -rs -o junit_family=legacy --junitxml=$(VENV)/families.xml \
		tests/engine/test_families.py

# Needs llama-server (llama.cpp) on PATH, or its path in LLAMA_SERVER.
test-server: $(VENV)/.dev
	$(BIN)/python -m pytest -m server

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.dev
	$(INSTALL) --python $(VENV) --editable '.[benchmarks]'
	$(BIN)/python benchmarks/run.py

# Pin the latest release of every package.
constraints: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --no-annotate --extra all --extra dev \
		--custom-compile-command 'make constraints' --output-file constraints.txt pyproject.toml

# From the root folder, so that pyenv does not look for the Python that .python-version names.
$(UV):
	cd / && $(PYTHON) -m venv $(UV_VENV)
	$(UV_VENV)/bin/python -m pip install --quiet uv

$(VENV)/.python: .python-version | $(UV)
	$(UV) venv --quiet --clear $(VENV)
	touch $@

$(VENV)/.base: pyproject.toml constraints.txt $(VENV)/.python
	$(INSTALL) --python $(VENV) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt $(VENV)/.python
	$(INSTALL) --python $(VENV) --editable '.[all,dev]'
	touch $@ $(VENV)/.base

$(NEWEST)/.dev: pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --clear --python 3.15 $(NEWEST)
	$(INSTALL) --python $(NEWEST) --editable '.[all,dev]'
	touch $@

$(OLDEST): $(VENV)/.python
	$(UV) pip install --quiet --python $(VENV) --target $@ transformers==5.17.0
	touch $@
