"""A user's own captures, listed in a CSV file or a spreadsheet."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases import labels
from bob_fas_cmfl.databases.base import GROUPS, PadDatabase, Record
from bob_fas_cmfl.databases.finder import FILE_COLUMNS, Finder
from bob_fas_cmfl.databases.split import split_subjects
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.table import Row, read_table

REQUIRED = ("filename", "subject", "attack_type")
_KNOWN = (*REQUIRED, "group", *FILE_COLUMNS.values())
# Other names for the group column. Ignoring one would replace the user's split.
_GROUP_ALIASES = ("split", "set", "subset", "partition")


class Manifest(PadDatabase):
    """A table with ``filename``, ``subject`` and ``attack_type`` (empty: bona fide).

    It may have ``group``, and a file column for ``depth``, ``infrared`` or
    ``thermal``. Without ``group``, subjects are split by ``seed``; without a dev
    group, one is taken from the training subjects. Paths start at ``directory``, or
    else at the table's own folder.
    """

    def __init__(self, path: str | Path, **options: Any) -> None:
        self.path = Path(path)
        self.name = str(path)
        super().__init__(**options)

    @property
    def directory_names(self) -> Sequence[str]:
        """The table's path, its name, and its name without the suffix."""
        return (self.name, self.path.name, self.path.stem)

    @cached_property
    def rows(self) -> list[Row]:
        """The table's rows."""
        rows = read_table(self.path, REQUIRED)
        if not rows:
            raise PadError(f"{self.path} has no rows under its header. List the files.")
        for column in rows[0][1].keys() - set(_KNOWN):
            near = get_close_matches(column, _KNOWN, n=1, cutoff=0.8)
            meant = "group" if column in _GROUP_ALIASES else "".join(near)
            if meant and meant not in rows[0][1]:
                raise PadError(
                    f"{self.path}: is the column {column!r} meant as {meant!r}? If so, "
                    "rename it; if not, delete it or give it a less similar name."
                )
        return rows

    @property
    def has_groups(self) -> bool:
        """Whether the table sets the groups itself."""
        return any(cells.get("group") for _, cells in self.rows)

    @property
    def chooses_groups(self) -> bool:
        """Whether the seed sets all groups, or takes a dev group out of train."""
        if not self.has_groups:
            return True
        named = {labels.GROUPS.get(labels.fold(row["group"])) for _, row in self.rows}
        return "train" in named and "dev" not in named

    def list_records(self) -> list[Record]:
        """List the rows, splitting the subjects where the table does not."""
        records = list(self._parse_rows())
        if not self.chooses_groups:
            return records
        if self.has_groups:
            return split_subjects(records, "train", ("train", "dev"), self.seed)
        if (count := len({record.subject for record in records})) < len(GROUPS):
            raise PadError(
                f"{self.path} has {count} subjects, who cannot fill train, dev and "
                "eval with different people. Record at least three, or add a group "
                "column."
            )
        return split_subjects(records, "", GROUPS, self.seed)

    def as_table(self) -> pd.DataFrame:
        """Return the manifest with the groups that were used, and whole paths."""
        rows = [
            {
                **{FILE_COLUMNS[c]: str(path) for c, path in files},
                "subject": record.subject,
                "attack_type": record.attack_type,
                "group": record.group,
            }
            for record in self.records
            for files in [zip(record.source.channels, record.source.files, strict=True)]
        ]
        return pd.DataFrame(rows)

    def channel_remedy(self, lacking: Sequence[str]) -> str:
        """Say how to list these channels."""
        return (
            f"Add a column {lacking[0]!r} with each capture's file, or choose a colour "
            "method, such as dino-oc."
        )

    def _parse_rows(self) -> Iterator[Record]:
        root = Path(self.directory or self.path.parent).expanduser().absolute()
        finder, subjects, has_groups = Finder(root), _Subjects(), self.has_groups
        first_rows: dict[object, int] = {}
        keys: set[str] = set()
        for number, cells in self.rows:
            try:
                for column in ("filename", "subject"):
                    if not cells[column]:
                        raise PadError(f"the {column} is empty. Fill it in.")
                paths = {
                    channel: finder.find(cells[column])
                    for channel, column in FILE_COLUMNS.items()
                    if cells.get(column)
                }
                first = first_rows.setdefault(tuple(paths.items()), number)
                if first != number:
                    raise PadError(
                        f"{paths[COLOUR]} is also in row {first}. List each capture "
                        "once, so that it is in one group and counts once."
                    )
                # Rows can share a colour file, as when an attack alters only depth.
                key = finder.key(paths[COLOUR])
                keys.add(key := f"{key} (row {number})" if key in keys else key)
                yield Record(
                    key=key,
                    subject=subjects.spelling(cells["subject"], number),
                    attack_type=labels.attack_type(cells["attack_type"]),
                    group=labels.group(cells["group"]) if has_groups else "",
                    source=Recording(paths),
                )
            except PadError as error:
                raise PadError(f"{self.path}, row {number}: {error}") from error


class _Subjects:
    """Gives one person one name, however the rows spell it."""

    def __init__(self) -> None:
        self.first_seen: dict[str, tuple[str, int]] = {}

    def spelling(self, cell: str, row: int) -> str:
        """Return the subject as first written."""
        folded = labels.fold(cell)
        identity = folded.lstrip("0") if folded.isdecimal() else folded
        first, first_row = self.first_seen.setdefault(identity, (cell, row))
        if labels.fold(first) != folded:
            raise PadError(
                f"is subject {cell!r} the same as {first!r} in row {first_row}? A "
                "spreadsheet may have dropped zeros. Write one person's name one way."
            )
        return first
