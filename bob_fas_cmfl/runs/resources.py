"""Turning what a user types into databases, pipelines and Dask clients."""

from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clapper.config import load

from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.util.tables import is_table


def check_name(name: str, group: str, kind: str, others: Sequence[str] = ()) -> None:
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


def load_configs(names: Sequence[str], group: str, **options: Any) -> Any:
    """Run a chain of configs."""
    try:
        return load(list(names), entry_point_group=group, **options)
    except ImportError as error:
        raise PadError(
            f"A config could not be loaded: {error}. Install it, or mend the import."
        ) from error
    except KeyError as error:
        if error.args != ("database",):
            raise
        raise PadError(
            "A config needs the database before it. Give both as arguments, in that "
            "order, as in: bob pad vanilla-pad demo lbp-svm"
        ) from error


def resource(value: Any, group: str, variable: str, builtin: Sequence[str] = ()) -> Any:
    """Load an entry point, module or file; return anything else as it is."""
    while isinstance(value, str) and value not in builtin:
        check_name(value, group, variable.replace("_", " "), builtin)
        value = load_configs([value], group, attribute_name=variable)
    return value


def open_pipeline(value: Any) -> Any:
    """Return the pipeline. Bob 4's packages register theirs in another group."""
    is_older = value in list(entry_points(group="sklearn.pipeline").names)
    group = "sklearn.pipeline" if is_older else "bob.pad.pipeline"
    return resource(value, group, "pipeline")


def open_database(
    value: Any, directories: Mapping[str, str], is_target: bool = True, **options: Any
) -> Any:
    """Return the database, with its directory and the options that are not ``None``."""
    from bob_fas_cmfl.databases.base import PadDatabase
    from bob_fas_cmfl.databases.manifest import Manifest

    if isinstance(value, str | Path) and is_table(str(value)):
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


def open_source(
    text: Any, directories: Mapping[str, str], is_target: bool = False, **options: Any
) -> Any:
    """Return the database that ``DATABASE[:PROTOCOL]`` names."""
    protocol = None
    if isinstance(text, str) and not is_table(text):
        text, _, protocol = text.partition(":")
    return open_database(
        text, directories, is_target, protocol=protocol or None, **options
    )


def refuse_unused(directories: Mapping[str, str], databases: Sequence[Any]) -> None:
    """Refuse a ``NAME=PATH`` that no database of the run answers to."""
    names = [n for db in databases for n in getattr(db, "directory_names", ())]
    for name in directories.keys() - {"", *names}:
        raise unknown_name("database in --directory", name, names)
