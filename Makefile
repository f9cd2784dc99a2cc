PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test install lint cluster cluster-stop

demo: $(INSTALLED)
	$(BIN)/steadyrec sweep demo

test: $(INSTALLED)
	$(BIN)/python -m pytest

install: $(INSTALLED)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

cluster: $(INSTALLED)
	$(BIN)/python -m steadyrec.cluster.head start

cluster-stop: $(INSTALLED)
	$(BIN)/python -m steadyrec.cluster.head stop

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "steadyrec needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
