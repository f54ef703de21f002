"""The one rule for deleting and replacing: only what this package provably wrote.

Every write names its :class:`Proof`. A file that stands alone carries a mark in its
own bytes. Formats that have no room for one are listed in a receipt beside them.
"""

import os
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bob_fas_cmfl.errors import PadError

#: Pictures get this as their ``Software`` or comment.
PICTURE_MARK = "Written by bob_fas_cmfl"
_SEARCHED_BYTES = 2**16


class Proof(ABC):
    """A way to tell our files of one kind from all others."""

    #: What such a file is, for messages.
    description: str

    @abstractmethod
    def covers(self, path: Path) -> bool:
        """Say whether this existing file is provably ours."""

    def note(self, draft: Path, path: Path) -> None:  # noqa: B027
        """Make a finished draft provable, before it is renamed to ``path``."""

    def is_ours(self, path: Path) -> bool:
        """Say whether it is a readable file, and provably ours."""
        try:
            return path.is_file() and self.covers(path)
        except OSError:
            return False

    def check(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        """Refuse to replace one of the command's inputs, or a file that is not ours."""
        if not os.path.lexists(path):
            return
        if is_among(path, inputs):
            raise PadError(
                f"{path} is an input of this command, so it is not replaced. Choose "
                "another name for the output."
            )
        if not self.is_ours(path):
            raise PadError(
                f"{path} already exists and is not {self.description}, so it is not "
                "replaced. Move it away, or choose another name for the output."
            )

    def remove(self, path: Path) -> bool:
        """Delete the file if it is ours, and say whether it was."""
        if is_ours := self.is_ours(path):
            path.unlink(missing_ok=True)
        return is_ours


@dataclass(frozen=True)
class Mark(Proof):
    """A pattern near the start or the end of a file."""

    description: str
    pattern: bytes
    at_end: bool = False

    def covers(self, path: Path) -> bool:
        with path.open("rb") as file:
            if self.at_end:
                file.seek(max(0, path.stat().st_size - _SEARCHED_BYTES))
            return bool(re.search(self.pattern, file.read(_SEARCHED_BYTES), re.DOTALL))


@dataclass(frozen=True)
class UniqueName(Proof):
    """A name that nobody else would choose. It proves even a damaged file."""

    description: str
    pattern: str

    def covers(self, path: Path) -> bool:
        return bool(re.fullmatch(self.pattern, path.name))


@dataclass(frozen=True)
class Receipt(Proof):
    """A hidden list of the names and checksums of all that was written in a folder.

    A file that has been edited since is the user's work, and no longer ours.
    """

    description: str
    file: Path

    def covers(self, path: Path) -> bool:
        return path.name in self.names() and _entry(path, path.name) in self._entries()

    def note(self, draft: Path, path: Path) -> None:
        self._add([_entry(draft, path.name)])

    def note_names(self, names: Iterable[str]) -> None:
        """List files without checksums. They can then be moved, but not deleted."""
        self._add([f"- {name}" for name in names])

    def names(self) -> set[str]:
        """Return every name that was ever listed."""
        return {entry.partition(" ")[2] for entry in self._entries()}

    def _entries(self) -> list[str]:
        if not self.file.exists():
            return []
        return os.fsdecode(self.file.read_bytes()).splitlines()

    def _add(self, entries: list[str]) -> None:
        # A leading line break keeps an entry whole after one that a full disk cut.
        with self.file.open("ab") as file:
            file.write(os.fsencode("".join(f"\n{entry}" for entry in entries)))


MODEL = Mark("a model file", rb'\A.{8}\{"__metadata__":\{"bob_fas_cmfl":')
ONNX = Mark("an exported model", rb"\x0a\x0cbob_fas_cmfl\x12", at_end=True)
PAGE = Mark("a report", rb"<footer><p>Made by bob_fas_cmfl ", at_end=True)
FIGURES = Mark("a report's figures", rb'\A\{\n  "confidence": [\d.]+,\n  "runs": \[')
PICTURE = Mark(
    "a picture that bob pad drew",
    rb"(tEXtSoftware\x00|\xff\xfe..)" + PICTURE_MARK.encode(),
)
NEW_ONLY = UniqueName("a file that may be replaced", "")
DRAFT = UniqueName("a draft", r"\.bob_fas_cmfl-[0-9a-f]{32}\.part")
KEYED = UniqueName("a cache entry", r"[0-9a-f]{32}\.\w+")


def is_among(path: Path, files: Iterable[Path]) -> bool:
    """Say whether ``path`` is one of these files, under any name."""
    return path.exists() and any(f.exists() and path.samefile(f) for f in files)


def _entry(content: Path, name: str) -> str:
    crc = 0
    with content.open("rb") as file:
        while block := file.read(2**22):
            crc = zlib.crc32(block, crc)
    return f"{content.stat().st_size}:{crc:08x} {name}"
