PYTHON_VERSION := $(shell cat .python-version)
# Interpreters to try, in order. To name one: make PYTHON=/path/to/python3.14
PYTHON ?= python$(PYTHON_VERSION) python3 python "$$(uv python find $(PYTHON_VERSION) 2>/dev/null)"
VENV ?= .venv
BIN := $(VENV)/bin
CHECK_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")'

.PHONY: run test lint

# For example: make run ARGS="--data prices.csv"
run: $(VENV)/installed
	$(BIN)/python pipelines/local_runner.py $(ARGS)

test: $(VENV)/installed
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# mypy needs components/ and pipelines/ where they are installed: inside the package.
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -r cganuc_tf build/typed/ && cp -r components pipelines build/typed/cganuc_tf/
	cd build/typed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml cganuc_tf

$(VENV)/installed: $(VENV)/python-$(PYTHON_VERSION) requirements.txt setup.py
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# --clear replaces an environment of another Python version, and is never applied to any other directory.
$(VENV)/python-$(PYTHON_VERSION):
	@for python in $(PYTHON); do \
		if "$$python" $(CHECK_VERSION) 2>/dev/null; then \
			echo "Creating $(VENV) with $$python"; \
			"$$python" -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV) && touch $@; exit; \
		fi; \
	done; \
	printf '%s\n' >&2 \
		"Python $(PYTHON_VERSION) is required and was not found. TensorFlow has no build for later versions." \
		"Install it in one of these ways, then run make again:" \
		"  uv python install $(PYTHON_VERSION)" \
		"  pyenv install $(PYTHON_VERSION)" \
		"  an installer from https://www.python.org/downloads/" \
		"If it is installed outside PATH: make PYTHON=/path/to/python$(PYTHON_VERSION)"; \
	exit 1
