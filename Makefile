PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles each module when it is first imported, and most are never imported.
INSTALL := $(BIN)/pip install --no-compile --constraint tested-versions.txt
# TORCH=cpu, or a CUDA version such as cu130, takes that build of torch from its makers.
TORCH_INDEX ?= https://download.pytorch.org/whl/$(TORCH)
TORCH_FIRST := $(if $(TORCH),$(INSTALL) torch --index-url $(TORCH_INDEX))
unexport PYTHONDONTWRITEBYTECODE
# One process for each core. The tests of one file stay together, since they share fixtures.
PROCESSES ?= logical
PYTEST := $(BIN)/pytest -n $(PROCESSES) --maxprocesses 4 --dist loadfile --no-loadscope-reorder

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
	@echo "Installing raygen. On Linux, torch comes with about 3 GB of CUDA libraries;"
	@echo "without an NVIDIA GPU, 'make demo TORCH=cpu' leaves them out."
	$(TORCH_FIRST)
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml tested-versions.txt
	$(PYTHON) -m venv $(VENV)
	$(TORCH_FIRST)
	$(INSTALL) --editable ".[dev,meteor,pretrained]" --quiet
	touch $@ $(VENV)/installed
