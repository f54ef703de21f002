# Python 3.10, 3.11 or 3.12. Choose one with: make demo PYTHON=python3.11
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: install demo test test-slow lint doc

install: $(READY)

$(READY): pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/bob pad vanilla-pad demo cmfl -o results/cmfl
	$(BIN)/bob pad vanilla-pad demo hyp-oc -o results/hyp-oc

test: $(READY)
	$(BIN)/pytest

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

doc: $(READY)
	$(BIN)/sphinx-build --fail-on-warning --quiet doc doc/_build
