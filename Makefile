PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
BIN := $(VENV)/bin
PACKAGES := corpora harness impl oracles properties reports spec

.PHONY: check test lint install

check: install
	$(BIN)/tokspec check --html tokspec-out/report.html

test: install
	$(BIN)/pytest -n auto -q

lint: EXTRAS = test,dev
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p tokspec
	$(BIN)/lint-imports

# A strict editable install links file by file, so it is redone when the list of files changes.
install:
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@{ echo $(EXTRAS); cat pyproject.toml; find $(PACKAGES) -type f ! -name '*.pyc' | sort; } > $(VENV)/wanted
	@cmp -s $(VENV)/wanted $(VENV)/installed || { \
		$(BIN)/python -m pip install -q -e '.[$(EXTRAS)]' --config-settings editable_mode=strict && \
		cp $(VENV)/wanted $(VENV)/installed; }
