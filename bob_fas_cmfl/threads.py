"""Sharing the cores between frames. torch is imported late: it takes seconds."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

# Beyond this, threads only wait for Python's lock. Processes scale further.
_MAX_THREADS = 8


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Let this thread's torch use ``count`` cores in the block."""
    import torch

    before = torch.get_num_threads()
    if count == before:  # Setting it would empty torch's cache of kernels.
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def one_core_each() -> Iterator[ThreadPoolExecutor]:
    """Yield a thread for each core that torch may use, for work on separate frames."""
    import torch

    count = min(torch.get_num_threads(), _MAX_THREADS)
    # A new thread takes the number that was last set.
    with torch_threads(1):
        pool = ThreadPoolExecutor(count)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
