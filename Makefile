PYTHON ?= python3

.PHONY: run test lint lock

run: .venv/installed
	.venv/bin/python app.py $(ARGS)

test: .venv/installed
	.venv/bin/python -m pytest $(ARGS)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	npx --yes @biomejs/biome@2.6.13 ci

# Upgrades the lock within pyproject.toml's ranges. Packages that match the regular expression HOLD keep their version.
HOLD ?= torch|torchvision
lock: | .venv/bin/uv
	awk '/^($(HOLD))==/' requirements.lock | .venv/bin/uv pip compile pyproject.toml --constraints - --upgrade \
		--all-extras --universal --python-version 3.11 --system-certs --quiet --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.lock

.venv/bin/uv: | .venv/bin/pip
	.venv/bin/python -m pip install --constraint requirements.lock uv

.venv/installed: requirements.lock pyproject.toml | .venv/bin/pip
	.venv/bin/python -m pip install --no-deps --requirement requirements.lock
	.venv/bin/python -m pip install --no-deps --no-build-isolation --editable .
	touch $@

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("PYTHON must be 3.11 or later, got " + sys.version)'
	$(PYTHON) -m venv .venv
