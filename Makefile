PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint

demo: $(VENV)/installed
	$(BIN)/raygen demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -m "not slow"

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml tested-versions.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint tested-versions.txt --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --constraint tested-versions.txt --editable ".[dev,meteor,pretrained]"
	touch $@
