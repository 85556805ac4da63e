PYTHON ?= python3
VENV ?= .venv
ifdef EXTRAS
LINT_EXTRAS := $(EXTRAS)
else
EXTRAS := test
LINT_EXTRAS := test,dev
endif
BIN := $(VENV)/bin
PYTEST := pytest -n auto --dist worksteal -q -r sfE
PACKAGES := corpora harness impl oracles properties reports spec
# The real tokenizers; the chat templates are in `templates` beside them.
MODELS := $(or $(TOKSPEC_MODELS),$(CURDIR)/$(if $(wildcard ../shared/models),../shared,.files)/models)

.PHONY: check scoreboard test test-full test-lowest files lint install

# Only these get the default, as the variable turns `make test` into the full suite.
files test-full scoreboard: export TOKSPEC_MODELS := $(MODELS)

check: install
	$(BIN)/tokspec check

test: install
	$(BIN)/$(PYTEST)

test-full: files
	$(BIN)/$(PYTEST)

scoreboard: files
	$(BIN)/tokspec scoreboard

files: install
	@$(BIN)/python scripts/fetch_files.py "$$TOKSPEC_MODELS"

# The offline suite, with each dependency at the lowest version that pyproject.toml allows.
test-lowest:
	@$(PYTHON) -m venv --clear .venv-lowest
	@$(PYTHON) scripts/lowest_versions.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/python -m pip install -q -c .venv-lowest/constraints.txt '.[test]'
	env -u TOKSPEC_MODELS -u TOKSPEC_REQUIRE_ALL .venv-lowest/bin/$(PYTEST) -r fE

lint:
	@$(MAKE) -s install EXTRAS=$(LINT_EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p tokspec
	$(BIN)/lint-imports --no-cache

# A strict editable install links file by file, so it is redone when the list of files changes.
# compileall uses every core, as pip does not; a file that it cannot compile is no error.
install:
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@{ echo $(EXTRAS); cat pyproject.toml; find $(PACKAGES) -type f ! -name '*.pyc' | sort; } > $(VENV)/wanted
	@cmp -s $(VENV)/wanted $(VENV)/installed || { \
		echo "Installing tokspec into $(VENV)" && \
		$(BIN)/python -m pip install -q --no-compile -e '.[$(EXTRAS)]' --config-settings editable_mode=strict && \
		{ $(BIN)/python -m compileall -qq -j0 -x '/(tests|lexers)/' $(VENV)/lib build || true; } && \
		cp $(VENV)/wanted $(VENV)/installed; }
