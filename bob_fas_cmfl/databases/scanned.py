"""Datasets that are found by scanning a download and parsing its file names."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from bob_fas_cmfl.captures.folders import files_under
from bob_fas_cmfl.databases.base import (
    GROUPS,
    Counts,
    PadDatabase,
    Record,
    count_classes,
)
from bob_fas_cmfl.databases.protocols import Protocol
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.settings import configured_folder
from bob_fas_cmfl.util.wording import as_typed

Found = tuple[Path, re.Match[str]]


class ScannedDatabase(PadDatabase):
    """A download, at any depth under ``directory``. Other files are ignored."""

    protocols: Mapping[str, Protocol]
    #: Matches the end of a capture's path, from a ``/`` on, in any letter case.
    pattern: str
    #: One such path, for messages.
    example: str
    #: The name under which bob.pad.face keeps this dataset's directory, if it does.
    bob_name: str | None = None
    is_published = True

    @abstractmethod
    def parse(self, found: Sequence[Found]) -> Iterable[Record]:
        """Label the files. Skip those that are in no protocol."""

    def configured_directory(self) -> Path | None:
        """Return the directory in Bob's settings, if there is one."""
        names = filter(None, [self.name, self.name.replace("-", "_"), self.bob_name])
        folders = (configured_folder(f"bob.db.{name}.directory") for name in names)
        return next(filter(None, folders), None)

    @cached_property
    def root(self) -> Path:
        """The folder that is scanned."""
        root = self.directory or self.configured_directory()
        if root is None or not Path(root).expanduser().is_dir():
            cause = f"{root} does not exist" if root else "is not set"
            option = as_typed("directory", metavar=f"{self.name}=PATH")
            raise PadError(
                f"The directory of {self.name} {cause}. Give it with {option}, or "
                f"store it:\n  bob config set bob.db.{self.name}.directory PATH"
            )
        return Path(root).expanduser().absolute()

    @cached_property
    def found(self) -> list[Found]:
        """The files whose names fit. Of two copies, the shallower comes first."""
        pattern = re.compile(f"/{self.pattern}$", re.IGNORECASE)
        matches = ((path, pattern.search(path)) for path in files_under(self.root))
        found = [(Path(path), match) for path, match in matches if match]
        if not found:
            raise PadError(
                f"{self.root} holds no file of {self.name}, such as {self.example}. "
                "Unpack the download, and give the folder that holds it."
            )
        return sorted(found, key=lambda item: (len(item[0].parts), item[0]))

    def list_records(self) -> list[Record]:
        by_key: dict[str, Record] = {}
        for record in self.parse(self.found):
            by_key.setdefault(record.key, record)
        keeps = self.protocols[self.protocol].keeps
        return [by_key[key] for key in sorted(by_key) if keeps(by_key[key])]

    def published_counts(self) -> Counts:
        return self.protocols[self.protocol].counts

    def list_absences(self, groups: Sequence[str] = GROUPS) -> Iterator[str]:
        yield from self.shortfalls(groups)
        yield from super().list_absences(groups)

    def shortfalls(self, groups: Sequence[str]) -> Iterator[str]:
        """Give a line for each class that has fewer captures than were published."""
        found, due = count_classes(self.records), self.published_counts()
        kinds = ("bona fide captures", "attacks")
        for group in groups:
            for kind, count, published in zip(
                kinds, found[group], due[group], strict=True
            ):
                if count < published:
                    yield (
                        f"{self.root} has {count} of the {published} {kind} of "
                        f"{self.name}'s {group} group"
                    )
