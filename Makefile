# Bob needs NumPy 1.26, which ends at Python 3.12. Choose one with: make PYTHON=python3.11
PYTHON ?= $(shell for p in python3.12 python3.11; do $$p -c '' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
READY := .venv/installed
TESTED = requirements/$(shell $(PYTHON) -c 'import sys; print("python%d.%d" % sys.version_info[:2])').txt
INSTALL := $(BIN)/pip install --no-compile --no-deps
CUDA := ^(nvidia|cuda|triton)

.PHONY: install requirements pictures demo ready ready-small test test-slow test-clusters test-gpu test-installs bench bench-sizes lint doc

install: $(READY)

$(READY): pyproject.toml setup.py $(wildcard requirements/*.txt)
	@test -n "$(PYTHON)" || { echo "Bob needs Python 3.12 or 3.11. Install one; see doc/install.rst."; exit 1; }
	$(PYTHON) -m venv .venv
	@# pip unpacks on one core, so the CUDA libraries get a pip of their own.
	grep -E '$(CUDA)' $(TESTED) > .venv/cuda.txt; grep -Ev '$(CUDA)' $(TESTED) > .venv/rest.txt
	$(INSTALL) -r .venv/cuda.txt & $(INSTALL) -r .venv/rest.txt --editable . && wait $$!
	@# This uses every core, which pip does not. A few files are not meant to compile.
	$(BIN)/python -m compileall -qq -j0 .venv/lib || true
	touch $@

requirements:
	for python in python3.12 python3.11; do $$python requirements/refresh.py || exit; done

pictures: $(READY)
	$(BIN)/python doc/draw_pictures.py

demo: $(READY)
	$(BIN)/bob pad vanilla-pad demo cmfl -o results/cmfl
	$(BIN)/bob pad vanilla-pad demo hyp-oc -o results/hyp-oc

# PICTURES is a folder with the pictures that ready/sources.csv lists.
ready: $(READY)
	$(BIN)/bob pad vanilla-pad ready/sources.csv dino-oc --directory "$(PICTURES)" -o results/ready
	$(BIN)/python ready/include_model.py results/ready/model.safetensors ready

ready-small: $(READY)
	$(BIN)/bob pad vanilla-pad ready/sources.csv distilled --directory "$(PICTURES)" -o results/ready-small
	$(BIN)/python ready/include_model.py results/ready-small/model.safetensors ready-small

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -m slow

# As root on Debian, best in a throwaway machine: it installs both batch systems.
test-clusters: $(READY)
	tests/clusters/with-daemons $(BIN)/pytest -m cluster tests/clusters

# Where Bob cannot be installed, name any Python that has this package and its other
# libraries: make test-gpu GPU_PYTHON=python3
test-gpu: $(if $(GPU_PYTHON),,$(READY))
	OMP_NUM_THREADS=2 PYTHONPATH=tests:$$PYTHONPATH $(or $(GPU_PYTHON),$(BIN)/python) -m pytest --noconftest -m gpu -n auto --maxprocesses 6 tests/gpu
	PYTHONPATH=tests:$$PYTHONPATH $(or $(GPU_PYTHON),$(BIN)/python) -m benchmarks.run gpu

# Each case installs 2 to 7 GB for a while. tests/installs/run describes them.
CASES ?= python3.12:sdist python3.11:git python3.12:wheel python3.12:oldest micromamba:conda
test-installs: $(READY)
	tests/installs/run $(CASES)

# The baseline needs Bob's own video reader and cropper. They get a folder of their own,
# since they would slow down every bob command.
bench: $(READY)
	$(BIN)/pip install --quiet --prefix .venv/baseline --constraint $(TESTED) bob.bio.video bob.bio.face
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
