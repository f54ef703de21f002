"""The cache as a whole: who uses it, its size, and moving or clearing it."""

import shutil
import uuid
import weakref
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from bob_fas_cmfl.errors import PadError

KINDS = ("crops", "features", "models", "scores")
_RUNS = "runs"


class Claim:
    """A run's own folder in the cache. Its lock shows that the run is alive."""

    def __init__(self, cache: Path) -> None:
        self.folder = cache / _RUNS / uuid.uuid4().hex
        lock = FileLock(self.folder / "lock", thread_local=False)
        try:
            # They hold faces, which the usual umask would show to every user.
            for private in (cache, cache / "crops"):
                private.mkdir(0o770, parents=True, exist_ok=True)
            self.folder.mkdir(parents=True)
            lock.acquire()
        except OSError as error:
            raise PadError(
                f"Cannot use {cache} as the cache: {error.strerror}. Choose another "
                "folder with --cache."
            ) from error
        weakref.finalize(self, _release, lock, self.folder)

    def release(self) -> None:
        """End the claim. It also ends with this object, or the process."""
        shutil.rmtree(self.folder, ignore_errors=True)


def _release(lock: FileLock, folder: Path) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


def _parts(cache: Path) -> Iterator[Path]:
    """Yield only what runs made: the folder may hold the user's other files."""
    if not (cache / _RUNS).is_dir() and not (cache / "crops").is_dir():
        raise PadError(f"{cache} is no cache. Name a run's folder, or that of --cache.")
    for part in (cache / kind for kind in KINDS):
        if part.is_dir() and all(map(_is_ours, part.iterdir())):
            yield part


def _is_ours(entry: Path) -> bool:
    """Tell by its name, which is a digest or a draft's."""
    key = entry.name.partition(".")[0]
    return len(key) in (0, 2, 32) and set(key) <= set("0123456789abcdef")


def sizes(cache: Path) -> dict[str, int]:
    """Return the bytes of each kind."""
    return {
        part.name: sum(
            file.stat().st_size for file in part.rglob("*") if file.is_file()
        )
        for part in _parts(cache)
    }


def _refuse_if_busy(cache: Path) -> None:
    for lock in (cache / _RUNS).glob(f"{'[0-9a-f]' * 32}/lock"):
        try:
            with FileLock(lock, timeout=0):
                shutil.rmtree(lock.parent, ignore_errors=True)  # A killed run's.
        except Timeout as error:
            raise PadError(
                f"A run is using {cache}. Wait until it has ended."
            ) from error


def clear(cache: Path) -> None:
    """Delete all that runs have cached."""
    parts = list(_parts(cache))
    _refuse_if_busy(cache)
    for part in parts:
        shutil.rmtree(part)


def move(cache: Path, destination: Path) -> None:
    """Move the cache, and leave a link by which runs and settings still find it."""
    parts, real = list(_parts(cache)), cache.resolve()
    _refuse_if_busy(cache)
    if destination.resolve().is_relative_to(real) or any(destination.glob("*")):
        raise PadError(
            f"{destination} must be a new or empty folder outside the cache."
        )
    if others := {e.name for e in cache.iterdir()} - {_RUNS, *(p.name for p in parts)}:
        raise PadError(f"{cache} also holds {min(others)}. Move that away first.")
    if destination.is_dir():
        destination.rmdir()
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(real, destination)  # Between disks, it deletes only after copying.
    real.symlink_to(destination.absolute())
