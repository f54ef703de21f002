"""Small parts of messages."""

import click


def counted(count: int, noun: str) -> str:
    """Return the count with its noun, such as "1 person" or "2,000 people"."""
    plural = "people" if noun == "person" else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def as_typed(option: str, value: str) -> str:
    """Return a choice as this user writes it: on the command line, or in Python."""
    in_command = click.get_current_context(silent=True)
    return f"--{option} {value}" if in_command else f"{option}={value!r}"
