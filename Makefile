PYTHON ?= python3
BIN := .venv/bin
# uv finds or fetches the Python of .python-version, whichever one `python3` is.
UV ?= $(or $(shell command -v uv),.uv/bin/uv)

# Or each process would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-all lint

setup: .venv/installed
	$(BIN)/python -m compileall -q raybody
	$(BIN)/raybody download --all

demo: .venv/light
	rm -rf demo
	$(BIN)/raybody label examples/photos demo

test: setup
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test-all: setup
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Without torch, which only training and GPUs need.
.venv/light: .venv/made pyproject.toml
	$(UV) pip install --python .venv --compile-bytecode --editable .
	touch $@

# Compiling all of torch would take a minute, and little of it is imported.
.venv/installed: .venv/made pyproject.toml
	$(UV) pip install --python .venv --editable ".[dev]"
	touch $@

.venv/made: .python-version | $(filter .uv/%,$(UV))
	$(BIN)/python -V 2>/dev/null | grep -qF " $$(cat .python-version)." || $(UV) venv --clear .venv
	touch $@

# From outside the checkout, where pyenv would refuse a .python-version that it does not have.
.uv/bin/uv:
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet "uv>=0.14"
