PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
LOWEST ?= .venv-lowest
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PYTEST := -m pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: setup demo test test-slow test-lowest check-gpu lint check-install bench-peers

setup: $(READY)

$(READY): pyproject.toml constraints.txt requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -r requirements-dev.txt -e ".[all]"
	touch $@

demo: $(READY)
	$(BIN)/latentune demo --force

# So that the tests give the same on every machine. `check-gpu` is for the GPU.
test test-slow test-lowest: export CUDA_VISIBLE_DEVICES :=

test: $(READY)
	$(BIN)/python $(PYTEST) -m "not slow"

# ppi-python, which the shares are checked against, brings numba, so the quick tests do without it.
test-slow: $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt ppi-python
	$(BIN)/python $(PYTEST) -m slow

test-lowest: $(LOWEST)/.ready
	$(LOWEST)/bin/python $(PYTEST)

$(LOWEST)/.ready: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -nE '/^dependencies/,/^all/p' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/python -m pip install --quiet -c $(LOWEST)/lowest.txt -r requirements-dev.txt -e ".[all]"
	touch $@

check-gpu: $(READY)
	@$(BIN)/python tests/accelerator.py $(BIN)/python -m pytest -n auto --maxprocesses 4 tests/test_accelerator.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: $(READY)
	bash scripts/check-install.sh $(BIN)/python

# disent needs torchvision, which needs another torch than the one that the project pins.
bench-peers: $(PEERS)/.ready
	@$(PEERS)/bin/python benchmarks/peers.py

$(PEERS)/.ready: pyproject.toml benchmarks/peers-requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet -r benchmarks/peers-requirements.txt -e .
	touch $@
