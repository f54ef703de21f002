"""Telling which piece of work kills its process.

Dask blames every task that a dead worker held. So a worker leaves a mark while it works
on one thing, and the marks that remain name the real cause.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from bob_fas_cmfl.errors import PadError

MAX_DEATHS = 3
_folder: ContextVar[Path | None] = ContextVar("attempts", default=None)


@contextmanager
def counting_deaths(folder: Path | None) -> Iterator[None]:
    """Keep marks in a folder that all workers of this run, and no others, share."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


@contextmanager
def attempt(key: str, refusal: PadError) -> Iterator[None]:
    """Do the work that ``key`` names, unless it has killed too many processes."""
    if (folder := _folder.get()) is None:
        yield
        return
    if len(list(folder.glob(f"{key}.*"))) >= MAX_DEATHS:
        raise refusal
    mark = folder / f"{key}.{uuid.uuid4().hex}"
    mark.touch()
    try:
        yield
    finally:
        mark.unlink(missing_ok=True)
