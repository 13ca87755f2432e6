VERSION := $(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.python-$(VERSION)
IS_VERSION := -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))'

.PHONY: demo test weights lint docs

demo: $(VENV)/.core
	$(BIN)/skbiofuse demo

test: $(VENV)/.test weights
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

# The real networks' weights, for the tests.
weights: $(VENV)/.test
	$(BIN)/python -m tests.weights

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.dev
	$(BIN)/sphinx-build -W --keep-going -q docs docs/_build

# Use the first interpreter of the version in .python-version, or let uv fetch one.
$(READY):
	@for python in $(PYTHON) $(BIN)/python python$(VERSION) python3; do \
		if $$python $(IS_VERSION) 2>/dev/null; then exec $$python -m venv $(VENV); fi; \
	done; \
	if command -v uv >/dev/null; then exec uv venv --clear --seed --python $(VERSION) $(VENV); fi; \
	echo "Python $(VERSION) is needed: install it, or install uv (pipx install uv) to fetch it." >&2; \
	exit 1
	@$(BIN)/python $(IS_VERSION) || { echo "Delete $(VENV): it has another Python." >&2; exit 1; }
	touch $@

$(VENV)/.core: pyproject.toml $(READY)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml $(READY)
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
