# conda build conda/
{% set project = load_file_data(RECIPE_DIR + "/../pyproject.toml")["project"] %}
{% set version = load_file_regex(load_file="../bob_fas_cmfl/__init__.py", regex_pattern='__version__ = "(.*)"', from_recipe_dir=True) %}
{% set conda_names = {"torch": "pytorch", "opencv-python-headless": "py-opencv", "huggingface-hub": "huggingface_hub", "matplotlib": "matplotlib-base"} %}

package:
  name: {{ project["name"] }}
  version: {{ version.group(1) }}

source:
  path: ..

build:
  noarch: python
  number: {{ environ.get("NEXT_BUILD_NUMBER", 0) }}
  run_exports:
    - {{ pin_subpackage(project["name"]) }}
  script: "{{ PYTHON }} -m pip install --no-deps --no-build-isolation {{ SRC_DIR }}"

requirements:
  host:
    - python {{ project["requires-python"] }}
    - pip
    - setuptools >=77
  run:
    - python {{ project["requires-python"] }}
    # One package serves every Python, so a bound for some holds for all.
    {% for dependency in project["dependencies"] %}
    {% set requirement = dependency.split(";")[0] %}
    {% set name = requirement.split(">")[0].split("<")[0] %}
    - {{ conda_names.get(name, name) }} {{ requirement[name | length :] }}
    {% endfor %}

test:
  imports:
    - bob_fas_cmfl
  commands:
    - bob pad vanilla-pad demo cmfl -o results

about:
  summary: "{{ project["description"] }}"
  license: {{ project["license"] }}
  license_file: LICENSE
