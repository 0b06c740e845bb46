PYTHON ?= python3
INSTALLED := .venv/.installed

.PHONY: all demo test lint

all: $(INSTALLED)

$(INSTALLED): pyproject.toml systemd/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint systemd/requirements.txt --editable '.[trainer,opcua,s7,slmp,dev]'
	.venv/bin/python -m compileall -q edge_runtime trainer  # pip skips this for an editable install
	touch $@

demo: $(INSTALLED)
	.venv/bin/tbm-trainer demo

test: $(INSTALLED)
	.venv/bin/pytest --numprocesses 2

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
