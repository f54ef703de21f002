"""Small parts of messages."""

import click


def counted(count: int, noun: str) -> str:
    """Return the count with its noun, such as "1 person" or "2,000 people"."""
    plural = "people" if noun == "person" else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def as_typed(option: str, value: str | bool = "", metavar: str = "") -> str:
    """Return an option as this user writes it: on the command line, or in Python.

    A ``metavar`` stands in for the value, on the command line only.
    """
    if not click.get_current_context(silent=True):
        return f"{option}={value!r}" if value else f"the parameter {option}"
    flag, value = f"--{option.replace('_', '-')}", value or metavar
    return f"{flag} {value}" if value and value is not True else flag
