PYTHON ?= python3
BIN = .venv/bin

.PHONY: run test test-slow lint docs gpu-check benchmark-tools benchmark-check

run: .venv/installed
	$(BIN)/survnets train

test: .venv/installed-test
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

test-slow: .venv/installed-test
	$(BIN)/pytest -n 2 --dist worksteal -m slow

docs: .venv/installed
	$(BIN)/python docs/make_reference.py

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.gpu

benchmark-tools: .venv/installed-benchmark

# Every benchmark that is a command, at a tiny size, two at a time.
BENCHMARKS = $(basename $(notdir $(shell grep -l '^if __name__' benchmarks/*.py)))

benchmark-check: .venv/installed-benchmark
	$(MAKE) --jobs=2 --keep-going $(BENCHMARKS:%=tiny-%)

tiny-gpu: ARGUMENTS = --device cpu
tiny-%:
	BENCHMARK_TINY=1 OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.$* $(ARGUMENTS) >/dev/null

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
