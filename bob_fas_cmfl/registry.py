"""Transformers and extractors by name, through the ``bob.pad.transformer`` group."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from bob_fas_cmfl.errors import unknown_name
from bob_fas_cmfl.util.process import importing_politely

GROUP = "bob.pad.transformer"


def _registered(name: str) -> Any:
    registered = entry_points(group=GROUP)
    if name not in registered.names:
        raise unknown_name("transformer", name, sorted(registered.names))
    with importing_politely():
        return registered[name].load()


def transformer(name: str, **parameters: Any) -> Any:
    """Build a transformer of the group ``bob.pad.transformer`` by its name.

    Raises
    ------
    PadError
        If no transformer has that name. The message lists those that exist.

    Examples
    --------
    >>> from bob_fas_cmfl import transformer
    >>> transformer("face-cropper", size=112)
    FaceCropper(size=112)
    """
    return _registered(name)(**parameters)


def rebuild(description: Mapping[str, Any], base: type) -> Any:
    """Undo :func:`describe`. A file can name only registered subclasses of ``base``."""
    kind = _registered(description["name"])
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise TypeError(f"{description['name']} is no {base.__name__}.")
    parameters = description["parameters"].items()
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in parameters})


def describe(step: Any) -> dict[str, Any] | None:
    """Return what :func:`transformer` needs to rebuild ``step``, if it is registered.

    A subclass is not described: its name would rebuild the parent.
    """
    target = f"{type(step).__module__}:{type(step).__qualname__}"
    for entry in entry_points(group=GROUP, value=target):
        return {"name": entry.name, "parameters": step.get_params(deep=False)}
    return None
