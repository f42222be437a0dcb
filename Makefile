PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-clusters lint bench bench-clusters clean

## Watch real jobs go through a throwaway server.
run: .venv/installed
	@$(BIN)/python examples/tour.py

test: .venv/installed
	$(BIN)/pytest -q -n 3 $(TESTS)

## As root: installs, starts and stops Kubernetes, Nomad and PostgreSQL.
test-clusters: .venv/installed
	tests/clusters/scripts/install-packages
	$(BIN)/pytest -q -n 3 --dist loadgroup $(or $(TESTS),tests/clusters)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python benchmarks/one_machine.py
	$(BIN)/python benchmarks/large_policy.py
	$(BIN)/python benchmarks/services.py

bench-clusters: .venv/installed
	tests/clusters/scripts/install-packages
	PYTHONPATH=. $(BIN)/python benchmarks/servers.py
	PYTHONPATH=. $(BIN)/python benchmarks/kubernetes.py

clean:
	rm -rf .venv .tools

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Dibs needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	@echo "Installing Dibs into .venv, which takes about a minute."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	@touch $@
