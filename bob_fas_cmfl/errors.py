"""Errors that a user can mend. Each message gives the cause and the remedy."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import click


class PadError(click.ClickException, ValueError):
    """Bad input. Any ``bob`` command prints it without a traceback."""


class CaptureError(PadError):
    """One capture cannot be read. A run scores it ``nan`` and goes on."""


class ClusterError(PadError):
    """The workers cannot do any work. It ends a whole grid."""


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> PadError:
    """Return the error for a mistyped name, suggesting the closest choice."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    closest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[closest[0]]!r}?" if closest else ""
    listed = ", ".join(by_lower_case.values())
    return PadError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def first_few(lines: Sequence[str], limit: int = 5) -> str:
    """Indent the first lines of a list that may be too long to print."""
    rest = [f"... and {len(lines) - limit} more"] if len(lines) > limit else []
    return "\n".join(f"  {line}" for line in [*lines[:limit], *rest])
