PYTHON ?= python3
BIN = .venv/bin

.PHONY: run test lint gpu-check benchmark-tools

run: .venv/installed
	$(BIN)/survnets train

test: .venv/installed-test
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.gpu

benchmark-tools: .venv/installed-benchmark

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
