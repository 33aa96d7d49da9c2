PYTHON ?= python3
FAULTS ?= 200
BIN := .venv/bin
# The tests run two at a time, each with a service of its own, so libraries keep to one thread.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# The tests start many processes, each of which would otherwise compile our source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test chaos lint bench migration constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/neurocourse demo

test: .venv/installed-dev
	$(ONE_THREAD) $(BIN)/pytest -n 2 --dist loadfile --ignore tests/faults

chaos: .venv/installed-dev
	$(ONE_THREAD) NEUROCOURSE_TEST_FAULTS=$(FAULTS) $(BIN)/pytest -rP tests/faults

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(ONE_THREAD) $(BIN)/python -m benchmarks $(ONLY)

migration: .venv/installed-dev
	$(BIN)/python -P alembic/draft.py "$(NAME)"
	$(BIN)/ruff format alembic

constraints:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras pyproject.toml -o constraints.txt
