PYTHON ?= python3
BIN := .venv/bin
# Tests start many processes, which should not each compile the sources.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test docs bench lowest

demo: .venv/.core
	$(BIN)/tabrl learn FrozenLake-v1 --agent q-learning --steps 2e6 --seed 0

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 -m bounds

lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) tools/lowest.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/pip install -q -c .venv-lowest/constraints.txt -e ".[dev]"
	.venv-lowest/bin/pytest -n 2

docs: .venv/.core
	$(BIN)/python tools/reference.py > docs/reference.md

bench: .venv/.bench
	$(BIN)/python -m benchmarks

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.core
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
