SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c '$(SUPPORTED)' 2>/dev/null && echo $$python && break; done)
INSTALLED := .venv/.installed

.PHONY: all demo test lint pins

all: $(INSTALLED)

$(INSTALLED): pyproject.toml pins.txt systemd/requirements.txt
	@$(or $(PYTHON),false) -c '$(SUPPORTED)' || { \
		echo "tbm-edge needs Python 3.11, 3.12, 3.13 or 3.14. Name one: make PYTHON=/path/to/python3.14"; \
		exit 1; } >&2
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint pins.txt --constraint systemd/requirements.txt \
		--editable '.[trainer,opcua,s7,slmp,dev]'
	.venv/bin/python -m compileall -q edge_runtime trainer  # pip skips this for an editable install
	touch $@

demo: $(INSTALLED)
	.venv/bin/tbm-trainer demo

# Many tests wait for a real timeout, so a third process has room on two cores.
test: $(INSTALLED)
	.venv/bin/pytest --numprocesses 3 --dist worksteal

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

pins:
	.ci/pins --upgrade
