# The checkers come from .venv, so that they are the releases that CI runs.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: imports
        name: imports point one way
        entry: .venv/bin/lint-imports
        language: system
        pass_filenames: false
        types: [python]
