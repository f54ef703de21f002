# From the repository's root:  conda env create -f conda/environment.yml
# Python and a CPU-only torch come from conda. Bob comes from pip, since it fixes the
# exact versions of its parts. For a GPU, write pytorch-gpu.
name: bob_fas_cmfl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu>=2.7
  - torchvision
  - numpy=1.26
  - setuptools<80.9
  - pip
  - pip:
      - ..[export]
