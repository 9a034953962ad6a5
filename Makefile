PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles each module when it is first imported, and most are never imported.
INSTALL := $(BIN)/pip install --no-compile --constraint tested-versions.txt --editable
unexport PYTHONDONTWRITEBYTECODE
# One process for each core. The tests of one file stay together, since they share fixtures.
PYTEST := $(BIN)/pytest -n logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo install-dev test test-slow test-all lint

demo: $(VENV)/installed
	$(BIN)/raygen demo

install-dev: $(VENV)/installed-dev

test: install-dev
	$(PYTEST) -m "not slow"

test-slow: install-dev
	$(PYTEST) -m slow

test-all: install-dev
	$(PYTEST) --durations 20

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml tested-versions.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) . --quiet
	touch $@

$(VENV)/installed-dev: pyproject.toml tested-versions.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) ".[dev,meteor,pretrained]" --quiet
	touch $@ $(VENV)/installed
