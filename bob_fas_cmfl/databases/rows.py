"""The one reader of manifests, for every command."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bob_fas_cmfl.captures.calibration import CALIBRATION, Calibration, read_calibration
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.databases import labels
from bob_fas_cmfl.databases.columns import (
    detail_names,
    refuse_contradictions,
    refuse_misnamed,
)
from bob_fas_cmfl.databases.finder import FILE_COLUMNS, Finder
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.progress import say
from bob_fas_cmfl.util.tables import Row, read_table

_MAX_TYPES = 100


@dataclass(frozen=True)
class ManifestRow:
    """One capture. A column that is absent or was not asked for is empty.

    Attributes
    ----------
    number
        The row's number, as a spreadsheet shows it.
    filename, key
        The colour file as it was typed, and its path from the manifest's root.
    paths
        The file of each channel.
    calibration
        That of the camera, if the row names a file.
    details
        The cells of the other columns, for the score files.
    """

    number: int
    filename: str
    key: str
    paths: Mapping[str, Path]
    subject: str
    attack_type: str
    group: str
    calibration: Calibration | None
    details: Mapping[str, str]

    @property
    def source(self) -> Recording:
        """The row's capture."""
        return Recording(self.paths, calibration=self.calibration)


def read_manifest(
    path: Path,
    directory: str | Path | None = None,
    required: Sequence[str] = (),
    optional: Collection[str] = (),
) -> list[ManifestRow]:
    """Return the files of every row, and those of its labels that are asked for.

    Raises
    ------
    PadError
        If a cell or a column is unclear. The message names its row or its name.
    """
    table = read_table(path, ["filename", *required])
    if not table:
        raise PadError(f"{path} has no rows under its header. List the files.")
    wanted = [*required, *optional]
    try:
        refuse_misnamed(table, [*FILE_COLUMNS.values(), CALIBRATION, *wanted])
    except PadError as error:
        raise PadError(f"{path}: {error}") from error
    used = [c for c in wanted if c in required or any(row.get(c) for _, row in table)]
    root = Path(directory or path.parent).expanduser().absolute()
    parser, rows = _RowParser(Finder(root), used, detail_names(table)), []
    for number, cells in table:
        try:
            rows.append(parser.parse(number, cells))
        except PadError as error:
            raise PadError(f"{path}, row {number}: {error}") from error
    if "attack_type" in wanted:
        try:
            refuse_contradictions(table, [bool(row.attack_type) for row in rows])
        except PadError as error:
            raise PadError(f"{path}: {error}") from error
        _remark_on_empty_labels(path, table)
        _remark_on_names(path, rows)
    return rows


class _RowParser:
    def __init__(
        self, finder: Finder, used: Collection[str], details: Mapping[str, str]
    ) -> None:
        self.finder, self.used, self.details = finder, used, details
        self.spellings: dict[object, tuple[str, int]] = {}
        self.calibration = cache(lambda cell: read_calibration(finder.find(cell)))

    def parse(self, number: int, row: Mapping[str, str]) -> ManifestRow:
        cells = {c: row.get(c, "") for c in (*FILE_COLUMNS.values(), *self.used)}
        for column, cell in cells.items():
            labels.check_cell(column, cell)
            if not cell and column in ("filename", "subject"):
                raise PadError(f"the {column} is empty. Fill it in.")
        paths = {
            c: self.finder.find(cells[k]) for c, k in FILE_COLUMNS.items() if cells[k]
        }
        return ManifestRow(
            number,
            cells["filename"],
            self.finder.key(next(iter(paths.values()))),
            paths,
            self._subject(cells["subject"], number) if "subject" in cells else "",
            labels.attack_type(cells.get("attack_type", "")),
            labels.group(cells["group"]) if "group" in cells else "",
            self.calibration(row[CALIBRATION]) if row.get(CALIBRATION) else None,
            {name: row[column] for column, name in self.details.items()},
        )

    def _subject(self, cell: str, number: int) -> str:
        """Return the name as first written, so that one person has one name."""
        if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", cell):
            raise PadError(
                f"the subject {cell!r} is a number that a spreadsheet has rounded. "
                "Format the column as text, and type it again."
            )
        first, row = self.spellings.setdefault(labels.person(cell), (cell, number))
        if first != cell and labels.fold(first) != labels.fold(cell):
            raise PadError(
                f"is subject {cell!r} the same as {first!r} in row {row}? Write one "
                "person's name one way, and give two people clearly different names."
            )
        return first


def _remark_on_empty_labels(path: Path, table: Sequence[Row]) -> None:
    """Where real faces are labelled as such, an empty cell may have been forgotten."""
    cells = [(number, row.get("attack_type", "")) for number, row in table]
    empty = [number for number, cell in cells if not cell]
    spelled = next((cell for _, cell in cells if labels.says_bona_fide(cell)), None)
    if empty and spelled:
        say(
            f"{path}: {len(empty)} rows, from row {empty[0]} on, have no attack_type, "
            f"while others say {spelled!r}. Both count as bona fide."
        )


def _remark_on_names(path: Path, rows: Sequence[ManifestRow]) -> None:
    """Point out real faces that are named like attacks, as after merged cells."""
    types = {row.attack_type for row in rows} - {""}
    bona_fide = [row for row in rows if not row.attack_type]
    for name in sorted(types)[:_MAX_TYPES]:
        word = re.compile(rf"(?<![a-z]){re.escape(name)}(?![a-z])")
        named = [row for row in bona_fide if word.search(row.filename.lower())]
        if 0 < len(named) < len(bona_fide):
            say(
                f"{path}: {len(named)} rows, from row {named[0].number} on, count as "
                f"bona fide, although their files are named {name!r}. If they are "
                "attacks, fill in their attack_type."
            )
