# From the repository's root:  conda env create -f conda/environment.yml
# Python comes from conda, and Bob from pip: it fixes the exact versions of its parts.
name: bob_fas_cmfl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint ../constraints.txt
      - --editable ..
