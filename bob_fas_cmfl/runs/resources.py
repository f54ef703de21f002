"""Turning what a user types into databases, pipelines and Dask clients."""

from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clapper.config import load

from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.estimators.included import INCLUDED
from bob_fas_cmfl.util.ownership import MODEL
from bob_fas_cmfl.util.tables import is_table


def check_name(name: str, group: str, kind: str, others: Sequence[str] = ()) -> None:
    """Refuse a name that is no entry point, Python file or module."""
    target = name.rsplit(":", 1)[0]
    registered = sorted(entry_points(group=group).names)
    if target in registered:
        return
    if Path(target).is_file():
        return _check_config(Path(target), kind)
    if target.endswith(".py"):
        raise PadError(f"The config file {target} does not exist. Check its path.")
    try:
        is_module = getattr(find_spec(target), "origin", None) is not None
    except (ImportError, ValueError):
        is_module = False
    if not is_module:
        raise unknown_name(kind, name, [*registered, *others])


def _check_config(path: Path, kind: str) -> None:
    """Refuse a file that is no Python, before it is run as that."""
    from bob_fas_cmfl.captures.formats import is_photo_or_video

    if is_model(path):
        what = "a trained model, which serves as a method"
    elif is_table(path.name):
        what = (
            "a table; a manifest serves as a database, and scores go to bob pad report"
        )
    elif is_photo_or_video(path):
        what = "a capture; judge it with bob pad score, or list it in a manifest"
    else:
        try:
            compile(path.read_bytes(), path, "exec")
            return
        except (SyntaxError, ValueError, OSError) as error:
            what = f"not a readable config in Python ({error})"
    raise PadError(f"A {kind} is needed here, but {path} is {what}.")


def load_configs(names: Sequence[str], group: str, **options: Any) -> Any:
    """Run a chain of configs."""
    try:
        return load(list(names), entry_point_group=group, **options)
    except ImportError as error:
        raise PadError(
            f"A config could not be loaded: {error}. Install it, or correct the import."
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


def is_model(name: Any) -> bool:
    """Tell a model file, or ``ready``, from a method's or a config's name."""
    if not isinstance(name, str | Path):
        return False
    has_suffix = Path(name).suffix.lower() == ".safetensors"
    return name in INCLUDED or has_suffix or MODEL.is_ours(Path(name))


def open_list(name: Any, **options: Any) -> Any:
    """Return the manifest or the folder of classes that is named, or else ``None``."""
    if not isinstance(name, str | Path) or name in _registered_names():
        return None
    from bob_fas_cmfl.databases.class_folders import ClassFolders
    from bob_fas_cmfl.databases.manifest import Manifest

    if Path(name, "run.json").is_file():
        raise PadError(
            f"{name} is a run's folder. To measure its model, name "
            f"{Path(name, 'model.safetensors')}; for its figures, use bob pad report."
        )
    if Path(name).is_dir():
        return ClassFolders(name, **options)
    return Manifest(name, **options) if is_table(str(name)) else None


def _registered_names() -> set[str]:
    """Return the names that a folder of the same name must not hide."""
    groups = ("bob.pad.config", "bob.pad.database", "bob.pad.pipeline")
    names = (name for group in groups for name in entry_points(group=group).names)
    return {*INCLUDED, *names}


def load_captures(
    path: str | Path, group: str | None = None, **options: Any
) -> tuple[list[Any], Any, Any]:
    """Return the captures of a manifest or a folder of classes, for scikit-learn.

    Parameters
    ----------
    path
        The manifest, or the folder.
    group
        ``"train"``, ``"dev"`` or ``"eval"``. By default, all captures are returned.
    **options
        Those of :class:`Manifest`, such as ``directory`` and ``protocol``.

    Returns
    -------
    X : list of Capture
        The captures, which are read only when they are used.
    y : numpy.ndarray
        1 for bona fide, and 0 for an attack.
    groups : numpy.ndarray
        Each capture's subject.

    Raises
    ------
    PadError
        If the list cannot be read, or files that it names are missing.
    """
    import numpy as np

    if (database := open_list(Path(path), **options)) is None:
        raise PadError(f"{path} is neither a manifest nor a folder of classes.")
    samples = (
        database.predict_samples(group)
        if group
        else database.for_measuring().all_samples()
    )
    labels = np.array([sample.is_bonafide for sample in samples], int)
    return [s.data for s in samples], labels, np.array([s.subject for s in samples])


def open_pipeline(value: Any) -> Any:
    """Return the pipeline. Bob 4's packages register theirs in another group."""
    if is_model(value):
        from bob_fas_cmfl.estimators.model_file import load_model
        from bob_fas_cmfl.pipeline.pad_pipeline import PadPipeline

        return PadPipeline.around(load_model(value))
    is_older = value in list(entry_points(group="sklearn.pipeline").names)
    group = "sklearn.pipeline" if is_older else "bob.pad.pipeline"
    return resource(value, group, "pipeline")


def open_database(
    value: Any, directories: Mapping[str, str], is_target: bool = True, **options: Any
) -> Any:
    """Return the database, with its directory and the options that are not ``None``."""
    from bob_fas_cmfl.databases.base import PadDatabase

    database = open_list(value) or resource(value, "bob.pad.database", "database")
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
    if isinstance(text, str) and not Path(text).exists():
        text, _, protocol = text.partition(":")
    return open_database(
        text, directories, is_target, protocol=protocol or None, **options
    )


def refuse_unused(directories: Mapping[str, str], databases: Sequence[Any]) -> None:
    """Refuse a ``NAME=PATH`` that no database of the run answers to."""
    names = [n for db in databases for n in getattr(db, "directory_names", ())]
    for name in directories.keys() - {"", *names}:
        raise unknown_name("database in --directory", name, names)
