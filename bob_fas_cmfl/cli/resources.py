"""Turning what a user types into databases, pipelines and Dask clients."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from clapper.click import ConfigCommand
from clapper.config import load

from bob_fas_cmfl.errors import PadError, unknown_name

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


class PadCommand(ConfigCommand):
    """Bob's chain of config files, which also takes a manifest and explains typos."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, entry_point_group="bob.pad.config", **options)
        chain = next(p for p in self.params if isinstance(p, click.Argument))
        chain.callback = _with_manifests(chain.callback)


def _with_manifests(load_chain: Any) -> Callable[..., Any]:
    def callback(context: Any, parameter: Any, names: Sequence[str]) -> Any:
        manifests = [name for name in names if _is_manifest(name)]
        configs = [name for name in names if not _is_manifest(name)]
        if len(manifests) > 1:
            raise PadError("Give one manifest. To train on another, use --train-on.")
        for name in configs:
            _check_name(name, "bob.pad.config", "database, method or config")
        with _explaining_missing_files():
            load_chain(context, parameter, configs)
        if manifests:
            context.config_context["database"] = manifests[0]
        return names

    return callback


def _is_manifest(name: str) -> bool:
    return name.lower().endswith(_MANIFEST_SUFFIXES)


def _check_name(name: str, group: str, kind: str, others: Sequence[str] = ()) -> None:
    """Refuse a name that is no entry point, Python file or module."""
    target = name.rsplit(":", 1)[0]
    registered = sorted(entry_points(group=group).names)
    if target in registered or Path(target).is_file():
        return
    if target.endswith(".py"):
        raise PadError(f"The config file {target} does not exist. Check its path.")
    try:
        is_module = getattr(find_spec(target), "origin", None) is not None
    except (ImportError, ValueError):
        is_module = False
    if not is_module:
        raise unknown_name(kind, name, [*registered, *others])


@contextmanager
def _explaining_missing_files() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise PadError(f"A config could not be loaded: {error}.") from error


def resource(value: Any, group: str, variable: str, builtin: Sequence[str] = ()) -> Any:
    """Load an entry point, module or file; return anything else as it is."""
    while isinstance(value, str) and value not in builtin:
        _check_name(value, group, variable.replace("_", " "), builtin)
        with _explaining_missing_files():
            value = load([value], entry_point_group=group, attribute_name=variable)
    return value


def open_database(
    value: Any, directories: Mapping[str, str], is_target: bool = True, **options: Any
) -> Any:
    """Return the database, with its directory and the options that are not ``None``."""
    from bob_fas_cmfl.databases.base import PadDatabase
    from bob_fas_cmfl.databases.manifest import Manifest

    if isinstance(value, str | Path) and _is_manifest(str(value)):
        database = Manifest(value)
    else:
        database = resource(value, "bob.pad.database", "database")
    if isinstance(database, PadDatabase):
        return database.in_directories(directories, is_target).configured(**options)
    if (is_target and "" in directories) or options.get("protocol"):
        raise PadError(
            f"--protocol and --directory cannot change {type(database).__name__}, "
            "which comes from another package. Set them in a config file, as that "
            "package's manual shows."
        )
    return database


def open_source(text: Any, directories: Mapping[str, str], **options: Any) -> Any:
    """Return the database of ``--train-on DATABASE[:PROTOCOL]``."""
    protocol = None
    if isinstance(text, str) and not _is_manifest(text):
        text, _, protocol = text.partition(":")
    return open_database(text, directories, False, protocol=protocol or None, **options)


def parse_directories(texts: Sequence[str]) -> dict[str, str]:
    """Return ``[NAME=]PATH`` values by name; ``""`` stands for the main database."""
    directories = {}
    for text in map(str, texts):
        name, equals, path = text.partition("=")
        if not equals or Path(text).is_dir():
            name, path = "", text
        if not Path(path).expanduser().is_dir():
            raise PadError(f"The directory {path} does not exist. Check --directory.")
        directories[name] = path
    return directories


def refuse_unused(directories: Mapping[str, str], databases: Sequence[Any]) -> None:
    """Refuse a ``NAME=PATH`` that no database of the run answers to."""
    names = [n for db in databases for n in getattr(db, "directory_names", ())]
    for name in directories.keys() - {"", *names}:
        raise unknown_name("database in --directory", name, names)


def parse_overrides(texts: Sequence[str]) -> dict[str, Any]:
    """Return ``STEP__PARAM=VALUE`` values by name."""
    overrides = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise PadError(
                f"--set {text} has no value. Write it like --set classifier__epochs=20."
            )
        overrides[name.strip()] = _parse_value(value.strip())
    return overrides


def _parse_value(text: str) -> Any:
    words = {"none": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        parts = [part.strip() for part in text.strip("[]()").split(",")]
        is_list = len(parts) > 1 and all(part.isidentifier() for part in parts)
        return tuple(parts) if is_list else text
