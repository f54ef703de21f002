"""Cache keys: digests of everything that goes into a result."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec, resolve_name
from inspect import isfunction, unwrap
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures.capture import Capture
from bob_fas_cmfl.captures.faces import Face

_PACKAGE = "bob_fas_cmfl"
# These cannot change a result. A weights file is keyed by its own state.
_IRRELEVANT = tuple(
    f"{_PACKAGE}.{name}"
    for name in ("errors", "parameters", "util", "networks.weights")
)
_DISTRIBUTIONS = {"PIL": "pillow", "sklearn": "scikit-learn"}


def digest(*parts: object) -> str:
    """Return a key for plain values."""
    text = json.dumps(parts, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_state(path: Path) -> object:
    """Return what changes whenever a file, or any in a folder, is written.

    Copying can keep a file's modification time, but never its change time.
    """
    try:
        if path.is_dir():
            return [file_state(member) for member in sorted(path.iterdir())]
        status = path.stat()
    except OSError:
        return None
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def steps_key(steps: Iterable[Any]) -> str | None:
    """Return the key of the steps' code and parameters, if all can be cached."""
    keys = [(code_key(step.__class__), step) for step in steps]
    if not all(code for code, _ in keys):
        return None
    return digest([(code, step.get_params()) for code, step in keys])


def crops_key(capture: Capture) -> str | None:
    """Return the key of a capture's crops, or ``None`` if no key can be complete."""
    source = capture.source
    if not ((reader := code_key(type(source))) and (steps := steps_key(capture.steps))):
        return None
    files = [file_state(file) for file in source.files]
    return digest(code_key(Face), reader, source, files, capture.frame_count, steps)


def encoder_key(estimator: Any, runtime: Any) -> str:
    """Return the key of a backbone before any training, which methods can share."""
    weights = estimator.weights_file()
    start = estimator.frozen_ or (
        file_state(weights) if weights else estimator.random_state
    )
    code = code_key(estimator.__class__, named=False)
    return digest(
        code, estimator.backbone, start, runtime.device.type, runtime.precision
    )


def model_key(estimator: Any, runtime: Any, training_set: object) -> str | None:
    """Return the key of what ``estimator`` learns, if its class can be cached."""
    if (code := code_key(estimator.__class__)) is None:
        return None
    parameters = {**estimator.training_parameters(), "weights": None}
    files = [file_state(file) for file in estimator.other_files()]
    start = encoder_key(estimator, runtime)
    return digest(code, start, parameters, files, training_set)


@cache
def code_key(kind: type, named: bool = True) -> str | None:
    """Return the key of all code that a class rests on, if it can be cached.

    That covers its modules and all that they import, and the versions of the libraries
    that they use. A class of another package is cached only if it sets
    ``cache_version``, since its results might also depend on files or settings.
    """
    is_ours = kind.__module__.startswith(f"{_PACKAGE}.")
    if (declared := vars(kind).get("cache_version", 0 if is_ours else None)) is None:
        return None
    found: dict[str, object] = {}
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0]
        if package == _PACKAGE or base is kind or _library_version(package) is None:
            for file in _files_of(base):
                _follow(Path(file), package, found)
    return digest(sorted(map(repr, found.values())), declared, named and kind.__name__)


def _files_of(kind: type) -> set[str]:
    """Return the file that defines a class. In a config, only its methods know that."""
    if file := getattr(sys.modules.get(kind.__module__), "__file__", None):
        return {file}
    methods = (unwrap(member) for member in vars(kind).values() if isfunction(member))
    return {m.__code__.co_filename for m in methods if m.__module__ == kind.__module__}


def _follow(file: Path, package: str, found: dict[str, object]) -> None:
    """Add a source file, and whatever it imports, to ``found``."""
    is_standard = package in sys.stdlib_module_names
    if str(file) in found or is_standard or file.suffix != ".py" or not file.is_file():
        return
    found[str(file)], imported = _parse(file)
    for name in imported:
        if name.startswith("."):
            folders = file.parts[:-1]
            inside = folders[len(folders) - folders[::-1].index(package) - 1 :]
            name = resolve_name(name, ".".join(inside))
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or f"{name}.".startswith(
            tuple(f"{module}." for module in _IRRELEVANT)
        ):
            continue
        if top not in (package, _PACKAGE) and (installed := _library_version(top)):
            found[top] = top, installed
        elif name != _PACKAGE:
            _follow(_source_file(name), top, found)


@cache
def _parse(file: Path) -> tuple[str, list[str]]:
    """Return a digest of the code, without comments, docstrings and error messages."""
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None
        elif isinstance(node, ast.Raise):
            node.exc = None
    return digest(ast.dump(tree)), list(_imports(tree))


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (module := "." * node.level + (node.module or ""))
            joint = "." if node.module else ""
            yield from (module + joint + alias.name for alias in node.names)


@cache
def _source_file(module: str) -> Path:
    try:
        return Path(getattr(find_spec(module), "origin", None) or "")
    except (ImportError, ValueError):  # It names a class or function, not a module.
        return Path()


@cache
def _library_version(name: str) -> str | None:
    if name == "cv2":  # Several distributions provide it.
        import cv2

        return cv2.__version__
    try:
        return version(_DISTRIBUTIONS.get(name, name))
    except (PackageNotFoundError, ValueError):
        return None
