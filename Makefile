PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-all lint

setup: .venv/installed
	$(BIN)/raybody download --all

demo: setup
	rm -rf demo
	$(BIN)/raybody label examples/photos demo

test: setup
	$(BIN)/pytest -m "not slow"

test-all: setup
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@
