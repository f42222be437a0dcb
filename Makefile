PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow test-kills test-browser test-tools test-clusters test-cgroup2 lint bench bench-peers bench-clusters screenshot clean

## Watch real jobs go through a throwaway server.
run: .venv/installed
	@$(BIN)/python examples/tour.py

test: .venv/installed
	$(BIN)/pytest -q -n 3 $(TESTS)

## The few tests that would make `make test` half as long again.
test-slow: .venv/installed
	$(BIN)/pytest -q -n 3 -m slow $(TESTS)

## Kills the server 100 times under load, and prints the counts. SEED chooses the work and the moments.
test-kills: .venv/installed
	KILLS=100 $(BIN)/pytest -q -s tests/faults/test_kills.py

## Drives the pages in Chromium. As root on Debian it installs that, and Node.js, if they are missing.
test-browser: .venv/installed
	tests/web/install
	$(BIN)/pytest -q -n 3 -m browser $(or $(TESTS),tests/web)

## As root: installs JupyterHub's proxy, Snakemake, Dask, promtool and the like, and runs them against Dibs.
test-tools: .venv/installed
	tests/tools/install
	$(BIN)/pytest -q -n 3 $(or $(TESTS),tests/tools)

## As root: installs, starts and stops Kubernetes, Nomad and PostgreSQL.
test-clusters: .venv/installed
	tests/clusters/scripts/install-packages
	$(BIN)/pytest -q -n 3 --dist loadgroup $(or $(TESTS),tests/clusters)

## As root: installs qemu, and runs the local back end's tests on Debian's kernel with cgroup v2 and systemd.
test-cgroup2: .venv/installed
	tests/cgroup2/install
	tests/cgroup2/run $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python benchmarks/one_machine.py
	$(BIN)/python benchmarks/large_policy.py
	$(BIN)/python benchmarks/large_files.py
	$(BIN)/python benchmarks/logs.py
	$(BIN)/python benchmarks/services.py
	$(BIN)/python benchmarks/slurm.py
	PYTHONPATH=. $(BIN)/python benchmarks/pages.py
	PYTHONPATH=. $(BIN)/python benchmarks/preview.py
	$(BIN)/python -m benchmarks.core
	$(BIN)/python -m benchmarks.limits
	PYTHONPATH=. $(BIN)/python benchmarks/big_server.py

## As root: installs, starts and stops Slurm, Nomad and HyperQueue, and measures Dibs beside them.
bench-peers: .venv/installed
	$(BIN)/python -m benchmarks.peers

bench-clusters: .venv/installed
	tests/clusters/scripts/install-packages
	PYTHONPATH=. $(BIN)/python benchmarks/servers.py
	PYTHONPATH=. $(BIN)/python benchmarks/kubernetes.py

## As root: draws the README's picture from a real run.
screenshot: .venv/installed
	tests/web/install
	PYTHONPATH=. $(BIN)/python docs/screenshot.py

clean:
	rm -rf .venv .tools

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Dibs needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	@echo "Installing Dibs into .venv, which takes about a minute."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	@touch $@
