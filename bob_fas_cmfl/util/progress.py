"""Progress bars and remarks that suit both a terminal and a cluster's log file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import RLock

from tqdm import tqdm

_SLOW_SECONDS = 5
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)
_listener: ContextVar[Callable[[str], object] | None] = ContextVar("tell", default=None)


class _Bar(tqdm):
    """A bar that starts no thread, and leaves multiprocessing's start method unset."""

    monitor_interval = 0


_Bar.set_lock(RLock())


@contextmanager
def forwarded(tell: Callable[[str], object]) -> Iterator[None]:
    """On a worker, whose bars nobody sees: send remarks and milestones to ``tell``."""
    token = _listener.set(tell)
    try:
        yield
    finally:
        _listener.reset(token)


def milestone(text: str) -> None:
    """Repeat what a bar shows, for a user who is elsewhere."""
    if tell := _listener.get():
        tell(text)


@contextmanager
def briefly() -> Iterator[None]:
    """For many runs in a row: make each remark once, and show only slow bars."""
    token = _said.set(set())
    try:
        yield
    finally:
        _said.reset(token)


def say(remark: str) -> None:
    """Write a line to standard error, clear of any bar."""
    said = _said.get()
    if tell := _listener.get():
        tell(remark)
    elif said is None or remark not in said:
        _Bar.write(remark, file=sys.stderr)
    if said is not None:
        said.add(remark)


def progress_bar(
    description: str, total: int, unit: str, shown: bool = True, main: bool = False
) -> tqdm:
    """Return a bar on standard error; a log gets an update every half minute."""
    interval = 0.2 if sys.stderr.isatty() else 30
    passing = _said.get() is not None and not main
    return _Bar(
        desc=description,
        total=total,
        unit=unit,
        disable=not shown,
        delay=_SLOW_SECONDS * passing,
        leave=not passing,
        mininterval=interval,
        miniters=1,
        position=None if sys.stderr.isatty() else 0,  # A log has no cursor to move.
        dynamic_ncols=True,
    )
