PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-elasticsearch lint bench

demo: $(VENV)/base.installed
	@$(BIN)/es-cfd demo

test: lint
	$(BIN)/pytest $(PYTEST_ARGS)

ELASTICSEARCH_VERSIONS ?= 8.19.3 9.1.3

test-elasticsearch: $(VENV)/dev.installed
	set -e; for version in $(ELASTICSEARCH_VERSIONS); do \
		ES_CFD_TEST_ELASTICSEARCH=$$version $(BIN)/pytest --ignore tests/ingest $(PYTEST_ARGS); \
	done

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

BENCHMARKS ?= tagging indexing search gateway backfill relevance position

bench: $(VENV)/dev.installed
	$(BIN)/pip install --quiet --group bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

# pip reads dependency groups from version 25.1 on.
$(VENV)/pip.installed:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "pip>=25.1"
	@touch $@

$(VENV)/base.installed: pyproject.toml | $(VENV)/pip.installed
	$(BIN)/pip install --quiet --editable .
	@touch $@

# torch is pinned because other versions bring gigabytes of CUDA. Clients 8 and 9 need different
# transports, so 8 gets a folder of its own.
$(VENV)/dev.installed: pyproject.toml | $(VENV)/pip.installed
	$(BIN)/pip install --quiet --editable ".[train,ray]" --group dev "torch==2.13.0"
	$(BIN)/pip install --quiet --upgrade --target $(VENV)/client8 elasticsearch8
	@touch $@ $(VENV)/base.installed
