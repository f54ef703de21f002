"""A limit on the pixels that this process's threads work on at the same time."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

# Finding a face takes 15 bytes for each pixel. This allows four 12-megapixel photos.
_MAX_PIXELS = 50_000_000
# glibc keeps the memory that a thread has freed for that thread, until this is called.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


class _Budget:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.changed, self.used = Condition(), 0


_budget = _Budget()
os.register_at_fork(after_in_child=_budget.reset)  # A child has none of the threads.


@contextmanager
def room_for(pixels: int) -> Iterator[None]:
    """Wait until a frame of this size fits. A larger one waits until it is alone."""
    with _budget.changed:
        _budget.changed.wait_for(
            lambda: not _budget.used or _budget.used + pixels <= _MAX_PIXELS
        )
        _budget.used += pixels
    try:
        yield
    finally:
        if pixels > _MAX_PIXELS // 8 and _malloc_trim:
            _malloc_trim(0)
        with _budget.changed:
            _budget.used -= pixels
            _budget.changed.notify_all()
