"""The cache's folder. Only this module knows its layout."""

import shutil
import uuid
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, Timeout

from bob_fas_cmfl.cache.keys import crops_key, digest
from bob_fas_cmfl.captures.capture import Capture
from bob_fas_cmfl.captures.faces import Face, crop
from bob_fas_cmfl.captures.quality import Quality
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.checksummed import (
    CHECKSUMMED,
    read_checksummed,
    write_checksummed,
)
from bob_fas_cmfl.util.locks import acquire_lock, locked
from bob_fas_cmfl.util.ownership import DRAFT, KEYED, MODEL
from bob_fas_cmfl.util.settings import configured_folder

KINDS = ("crops", "features", "models", "scores")
_RUNS = "runs"
_SCRATCH = "bob_fas_cmfl-"

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Cache:
    """A folder of results, each in a file that is named by its key."""

    root: Path

    @classmethod
    def of_run(cls, output: Path, given: str | Path | None = None) -> "Cache":
        """Return the given cache, else the one in Bob's settings, else the run's."""
        chosen = given or configured_folder("bob_fas_cmfl.cache") or output / "cache"
        return cls(Path(chosen).expanduser().absolute())

    def path(self, kind: str, key: str, group: str = "") -> Path:
        """Return an entry's file. The entries of a ``group`` share a folder."""
        return self.root / kind / group / f"{key}.safetensors"

    def faces(self, capture: Capture) -> list[Face]:
        """Return handles on a capture's faces, cropping them if they are absent."""
        key = crops_key(capture)
        if key and (faces := read_faces(self.path("crops", key, key[:2]))):
            return faces
        faces = crop(capture)
        values = [
            (
                f.index,
                f.digests,
                f.faults,
                f.thumbnail.hex(),
                f.quality.shape,
                *f.quality.flaws,
            )
            for f in faces
        ]
        # A failure to read may pass, as on a network disk, so it is never looked up.
        if not key or any(face.unreadable for face in faces):
            key = digest(values)
        images = {
            f"{face.index}/{name}": image
            for face in faces
            for name, image in face.store.items()  # type: ignore[union-attr]
        }
        path = self.path("crops", key, key[:2])
        write_checksummed(path, images, values, is_cheap=True)
        return [
            replace(face, store=path, quality=face.quality._replace(colours=None))
            for face in faces
        ]

    def scores(self, model: str, key: str, compute: Callable[[], Columns]) -> Columns:
        """Return a model's scores, computing them if they are absent or damaged."""
        if saved := read_checksummed(path := self.path("scores", key, model)):
            return saved[0]
        write_checksummed(path, arrays := compute(), is_cheap=True)
        return arrays

    def forget_model(self, key: str) -> None:
        """Delete a model and its scores."""
        model, scores = self.path("models", key), self.path("scores", key, key).parent
        for file in (model, model.with_suffix(".lock"), *scores.glob("*")):
            KEYED.remove(file)

    def sizes(self) -> dict[str, int]:
        """Return the bytes of each kind."""
        ours, _ = self._survey()
        return {kind: sum(f.stat().st_size for f in own) for kind, own in ours.items()}

    def clear(self) -> list[Path]:
        """Delete all that runs have cached, and return the other files, which stay."""
        ours, others = self._survey()
        self._refuse_if_busy()
        files = [file for kind in ours.values() for file in kind]
        for file in files:
            file.unlink()
        for folder in {file.parent for file in files}:
            with suppress(OSError):  # It still holds other files.
                folder.rmdir()
        return others

    def move(self, destination: Path) -> None:
        """Move it, and leave a link by which runs and settings still find it."""
        self._survey()
        self._refuse_if_busy()
        real = self.root.resolve()
        if destination.resolve().is_relative_to(real) or any(destination.glob("*")):
            raise PadError(
                f"{destination} must be a new or empty folder outside the cache."
            )
        if others := {entry.name for entry in real.iterdir()} - {_RUNS, *KINDS}:
            raise PadError(f"{real} also holds {min(others)}. Move that away first.")
        if destination.is_dir():
            destination.rmdir()
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(real, destination)  # Between disks, it deletes only after copying.
        real.symlink_to(destination.absolute())

    def _survey(self) -> tuple[dict[str, list[Path]], list[Path]]:
        """Return our files by kind, and all others among them."""
        ours: dict[str, list[Path]] = {}
        others: list[Path] = []
        for kind in KINDS:
            for file in (f for f in (self.root / kind).rglob("*") if not f.is_dir()):
                (ours.setdefault(kind, []) if _is_entry(file) else others).append(file)
        runs = self.root / _RUNS
        was_used = runs.is_dir() and not any(
            not entry.name.startswith(_SCRATCH) for entry in runs.iterdir()
        )
        if not ours and (others or not was_used):
            raise PadError(
                f"{self.root} is not a cache. Name a run's folder, or that of --cache."
            )
        return ours, others

    def _refuse_if_busy(self) -> None:
        for lock in (self.root / _RUNS).glob(f"{_SCRATCH}{'[0-9a-f]' * 32}/lock*"):
            try:
                with locked(lock.with_name("lock")):
                    shutil.rmtree(lock.parent, ignore_errors=True)  # A killed run's.
            except Timeout as error:
                raise PadError(
                    f"A run is using {self.root}. Wait until it has ended."
                ) from error


class Scratch:
    """A run's own folder in the cache. Its lock shows that the run is alive."""

    def __init__(self, cache: Cache) -> None:
        self.folder = cache.root / _RUNS / f"{_SCRATCH}{uuid.uuid4().hex}"
        try:
            # It holds faces, which the usual umask would show to every user.
            cache.root.mkdir(0o770, parents=True, exist_ok=True)
            self.folder.mkdir(0o770, parents=True)
            lock = acquire_lock(self.folder / "lock")
        except OSError as error:
            raise PadError(
                f"Cannot use {cache.root} as the cache: {error.strerror}. Choose "
                "another folder with --cache."
            ) from error
        #: Deletes the folder. That also happens when this object or the process ends.
        self.close = weakref.finalize(self, _release, lock, self.folder)


def _release(lock: BaseFileLock, folder: Path) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


def read_faces(path: Path) -> list[Face] | None:
    """Return handles on a file's faces, or ``None`` if it is absent or damaged."""
    if (saved := read_checksummed(path)) is None:
        return None
    return [_face(path, *values) for values in saved[1]]


def _face(
    path: Path,
    index: int,
    digests: Any,
    faults: Any,
    thumbnail: str = "",
    shape: float | None = None,
    *flaws: str,
) -> Face:
    picture = bytes.fromhex(thumbnail)
    return Face(
        index, digests, faults, path, picture, quality=Quality(flaws, None, shape)
    )


def _is_entry(file: Path) -> bool:
    """Ask for the name and the mark, since other programs name files by digests too."""
    if file.is_symlink() or not KEYED.is_ours(file):
        return DRAFT.is_ours(file)
    if file.suffix == ".lock" and not file.stat().st_size:
        file = file.with_suffix(".safetensors")
    return CHECKSUMMED.is_ours(file) or MODEL.is_ours(file)  # 0.3.0 kept model files.
