"""The cache as a whole: who uses it, its size, and moving or clearing it."""

import shutil
import uuid
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.ownership import DRAFT, KEYED, MODEL, Mark

KINDS = ("crops", "features", "models", "scores")
_RUNS = "runs"
_CLAIM = "bob_fas_cmfl-"
# Its two entries of metadata come in either order.
_SEALED = Mark(
    "a cache entry",
    rb'\A.{8}\{"__metadata__":\{"(crc":"[0-9a-f]{8}","values|values)":"',
)


class Claim:
    """A run's own folder in the cache. Its lock shows that the run is alive."""

    def __init__(self, cache: Path) -> None:
        self.folder = cache / _RUNS / f"{_CLAIM}{uuid.uuid4().hex}"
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


def _survey(cache: Path) -> tuple[dict[str, list[Path]], list[Path]]:
    """Return our files by kind, and all others among them."""
    ours: dict[str, list[Path]] = {}
    others = []
    for kind in KINDS:
        for file in (f for f in (cache / kind).rglob("*") if not f.is_dir()):
            if _is_entry(file):
                ours.setdefault(kind, []).append(file)
            else:
                others.append(file)
    runs = cache / _RUNS
    was_used = runs.is_dir() and all(e.name.startswith(_CLAIM) for e in runs.iterdir())
    if not ours and (others or not was_used):
        raise PadError(f"{cache} is no cache. Name a run's folder, or that of --cache.")
    return ours, others


def _is_entry(file: Path) -> bool:
    """Ask for the name and the mark, since other programs name files by digests too."""
    if file.is_symlink() or not KEYED.is_ours(file):
        return DRAFT.is_ours(file)
    is_lock = file.suffix == ".lock" and not file.stat().st_size
    if is_lock:
        return MODEL.is_ours(file.with_suffix(".safetensors"))
    return _SEALED.is_ours(file) or MODEL.is_ours(file)


def sizes(cache: Path) -> dict[str, int]:
    """Return the bytes of each kind."""
    ours, _ = _survey(cache)
    return {kind: sum(f.stat().st_size for f in files) for kind, files in ours.items()}


def _refuse_if_busy(cache: Path) -> None:
    for lock in (cache / _RUNS).glob(f"{_CLAIM}{'[0-9a-f]' * 32}/lock"):
        try:
            with FileLock(lock, timeout=0):
                shutil.rmtree(lock.parent, ignore_errors=True)  # A killed run's.
        except Timeout as error:
            raise PadError(
                f"A run is using {cache}. Wait until it has ended."
            ) from error


def clear(cache: Path) -> list[Path]:
    """Delete all that runs have cached, and return the other files, which stay."""
    ours, others = _survey(cache)
    _refuse_if_busy(cache)
    files = [file for kind in ours.values() for file in kind]
    for file in files:
        file.unlink()
    for folder in {file.parent for file in files}:
        with suppress(OSError):  # It still holds other files.
            folder.rmdir()
    return others


def move(cache: Path, destination: Path) -> None:
    """Move the cache, and leave a link by which runs and settings still find it."""
    _survey(cache)
    _refuse_if_busy(cache)
    real = cache.resolve()
    if destination.resolve().is_relative_to(real) or any(destination.glob("*")):
        raise PadError(
            f"{destination} must be a new or empty folder outside the cache."
        )
    if others := {entry.name for entry in cache.iterdir()} - {_RUNS, *KINDS}:
        raise PadError(f"{cache} also holds {min(others)}. Move that away first.")
    if destination.is_dir():
        destination.rmdir()
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(real, destination)  # Between disks, it deletes only after copying.
    real.symlink_to(destination.absolute())
