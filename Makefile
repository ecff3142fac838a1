PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test format

demo: .venv/installed
	$(BIN)/wholedoc train examples/contracts/train.jsonl -o build/demo --time 25s --overwrite
	$(BIN)/wholedoc predict build/demo examples/contracts/new.jsonl
	$(BIN)/wholedoc evaluate build/demo examples/contracts/new.jsonl

test: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

format: .venv/installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
