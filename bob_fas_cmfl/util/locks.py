"""File locks that end with their holder, also on file systems without ``flock``."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_LEASE_SECONDS = 30.0


def acquire_lock(path: Path, waits: bool = False) -> BaseFileLock:
    """Return the held lock. Unless it ``waits``, raise ``Timeout`` if it is taken.

    Some Lustre mounts have no ``flock``. There, the holder keeps renewing a lease, and
    one that has not been renewed for half a minute is taken over.
    """
    lock: BaseFileLock = FileLock(path, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(timeout=-1 if waits else 0)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lease = f"{path}.lease"
        lock = SoftFileLease(lease, lease_duration=_LEASE_SECONDS, thread_local=False)
        lock.acquire(timeout=-1 if waits else 1.5 * _LEASE_SECONDS)
    return lock


@contextmanager
def locked(path: Path, waits: bool = False) -> Iterator[None]:
    """Hold the lock during a block."""
    lock = acquire_lock(path, waits)
    try:
        yield
    finally:
        lock.release()
