"""Transformers and extractors by name, through the ``bob.pad.transformer`` group."""

from importlib.metadata import entry_points
from typing import Any

from bob_fas_cmfl.errors import unknown_name

GROUP = "bob.pad.transformer"


def transformer(name: str, **parameters: Any) -> Any:
    """Build the registered transformer ``name``, such as ``"cmfl-extractor"``."""
    registered = entry_points(group=GROUP)
    if name not in registered.names:
        raise unknown_name("transformer", name, sorted(registered.names))
    return registered[name].load()(**parameters)


def describe(step: Any) -> dict[str, Any] | None:
    """Return what :func:`transformer` needs to rebuild ``step``, if it is registered.

    A subclass is not described: its name would rebuild the parent.
    """
    target = f"{type(step).__module__}:{type(step).__qualname__}"
    for entry in entry_points(group=GROUP, value=target):
        return {"name": entry.name, "parameters": step.get_params(deep=False)}
    return None
