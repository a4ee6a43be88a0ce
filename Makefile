PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run install test lint demo

# Pass options as in: make run ARGS="--port 9000"
run: $(INSTALLED)
	exec $(BIN)/gmie serve $(ARGS)

install: $(INSTALLED)

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On your own class folders: make demo ARGS=path/to/photos
demo: $(INSTALLED)
	$(BIN)/gmie demo $(ARGS)

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("gmie needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint requirements.txt --editable '.[heic,dev]'
	touch $@
