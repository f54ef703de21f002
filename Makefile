# Python 3.10, 3.11 or 3.12. Choose one with: make demo PYTHON=python3.11
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: install demo ready test test-slow test-clusters test-installs bench bench-sizes lint doc

install: $(READY)

$(READY): pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/bob pad vanilla-pad demo cmfl -o results/cmfl
	$(BIN)/bob pad vanilla-pad demo hyp-oc -o results/hyp-oc

# PICTURES is a folder with the pictures that ready/sources.csv lists.
ready: $(READY)
	$(BIN)/bob pad vanilla-pad ready/sources.csv dino-oc --directory "$(PICTURES)" -o results/ready
	$(BIN)/python ready/write_head.py results/ready/model.safetensors

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -m slow

# As root on Debian, best in a throwaway machine: it installs both batch systems.
test-clusters: $(READY)
	tests/clusters/with-daemons $(BIN)/pytest -m cluster tests/clusters

# Each case installs 2 to 7 GB for a while. tests/installs/run describes them.
CASES ?= python3.10:sdist python3.11:git python3.12:wheel python3.10:oldest micromamba:conda
test-installs: $(READY)
	tests/installs/run $(CASES)

# The baseline needs Bob's own video reader and cropper.
bench: $(READY)
	$(BIN)/pip install --quiet --constraint constraints.txt bob.bio.video bob.bio.face
	PYTHONPATH=tests $(BIN)/python -m benchmarks.run $(SECTIONS)

bench-sizes: $(READY)
	PYTHONPATH=tests $(BIN)/python -m benchmarks.sizes $(SECTIONS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

doc: $(READY)
	$(BIN)/sphinx-build --fail-on-warning --quiet doc doc/_build
