"""Using torch inside any program, and sharing the cores between frames.

torch is imported late, because that takes seconds.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

# Beyond this, threads only wait for Python's lock. Processes scale further.
_MAX_THREADS = 8
_FIRST_PROCESS = os.getpid()
_locks: dict[int, Lock] = {}  # By process, since a fork can copy a lock that is held.


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Shield a block from the modes that the calling thread has put torch in.

    In a forked process it takes one core, since OpenMP's threads are gone there and
    torch would wait for them for ever.
    """
    import torch

    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if os.getpid() != _FIRST_PROCESS:
            stack.enter_context(torch_threads(1))
        yield


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Let this thread's torch use ``count`` cores in the block."""
    before = _set_threads(count)
    try:
        yield
    finally:
        _set_threads(before)


@contextmanager
def one_core_each() -> Iterator[ThreadPoolExecutor]:
    """Yield a thread for each core that torch may use, for work on separate frames."""
    import torch

    with _locks.setdefault(os.getpid(), Lock()):
        count = min(torch.get_num_threads(), _MAX_THREADS)
    pool = ThreadPoolExecutor(count, initializer=_set_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _set_threads(count: int) -> int:
    """Set the number for this thread alone, and return the one that it had.

    torch also makes it the default of every later thread, so that is put back.
    """
    import torch

    with _locks.setdefault(os.getpid(), Lock()):
        before = torch.get_num_threads()
        if count != before:  # Setting it would empty torch's cache of kernels.
            default = _in_new_thread(torch.get_num_threads)
            torch.set_num_threads(count)
            if count != default:
                _in_new_thread(lambda: torch.set_num_threads(default))
    return before


def _in_new_thread(function: Callable[[], Any]) -> Any:
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()
