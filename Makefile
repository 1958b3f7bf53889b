PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# One more than the cores, up to four: tests also wait, for Ray, the hub and the browser.
TEST_WORKERS ?= $(shell $(BIN)/python -c 'import os; print(min(4, (os.cpu_count() or 1) + 1))')

.PHONY: base install demo test lint

base: .venv/.base

install: .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev,llm,minari,ray,speech]"
	touch .venv/.base $@

demo: base
	$(BIN)/simgym demo

# One thread in each of several processes is faster than several threads in one. tests/conftest.py orders the files.
test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder --durations 20

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
