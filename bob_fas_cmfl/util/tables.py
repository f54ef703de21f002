"""Reading a table as people save it: with any usual separator, or as a workbook."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.workbooks import MERGED, read_sheets

MAX_ROWS = 1_000_000
MAX_BYTES = 256 * 2**20
TITLE_ROWS = 100
_HEAD_CHARACTERS = 2**16
# The tab comes first: a table of one column fits every separator, and file names are
# least likely to hold a tab.
SEPARATORS = "\t,;|"
# Marks that pasting and old programs leave in a cell.
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a\u202c\u2060\ufeff\x1a]")

#: A row's number as a spreadsheet shows it, and its cells by column.
Row = tuple[int, dict[str, str]]


def is_table(name: str) -> bool:
    """Tell a table's file from a resource's name, a config or a capture."""
    return name.lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"))


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """Return the rows under the first header that names the ``required`` columns.

    Cells are stripped text. Column names are in lower case, with ``_`` for spaces. A
    column without a name is called by its position, as in ``"column 3"``.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_long(path)
        if path.suffix.lower() in (".xls", ".ods"):
            raise PadError(f"{path} cannot be read in this format. Save it as .xlsx.")
        if path.suffix.lower() == ".xlsx":
            tables: Any = read_sheets(path, MAX_BYTES)
        else:
            tables = _text_rows(path, required)
        found = [
            _below_header(path, rows, header[1])
            for rows in (enumerate(table, 1) for table in tables)
            if (header := _header(path, rows, required))
        ]
    except OSError as error:
        raise PadError(f"Cannot read {path}: {error.strerror}.") from error
    if not found:
        raise PadError(
            f"{path} has no header row with the columns {', '.join(required)}. Add "
            "one, with commas, semicolons or tabs between the names."
        )
    if len(found) > 1:
        raise PadError(
            f"{path} has a table with these columns on several sheets. Keep only one "
            "of them."
        )
    return found[0]


def _too_long(path: Path) -> PadError:
    return PadError(
        f"{path} is larger than the limit of {MAX_ROWS:,} rows or {MAX_BYTES >> 20} "
        "MB. List videos or folders of frames in place of single frames."
    )


def read_text(path: Path) -> str:
    """Return text in UTF-8, or in UTF-16 if its first bytes declare that.

    Nothing in a file tells one Windows code page from another, so those are refused.
    """
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PadError(
            f"{path}, line {line}: the text is not in UTF-8, so names could be "
            'garbled. Save it as "CSV UTF-8" or as .xlsx.'
        ) from error


def find_header(
    path: Path, text: str, required: Sequence[str]
) -> tuple[int, str, list[str]] | None:
    """Return the header's row number, separator and columns, if there is one."""
    for separator in SEPARATORS:
        rows = enumerate(_split(path, text[:_HEAD_CHARACTERS] + "\n", separator), 1)
        if header := _header(path, rows, required):
            return header[0], separator, header[1]
    return None


def _text_rows(path: Path, required: Sequence[str]) -> list[Iterator[list[str]]]:
    text = read_text(path)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + TITLE_ROWS:
        raise _too_long(path)
    header = find_header(path, text, required)
    return [_split(path, text, header[1])] if header else []


def _split(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    widths = [0, 0, 0]
    try:
        for cells in reader:
            widths = [*widths[1:], len(cells)]
            yield cells
    except csv.Error as error:
        raise PadError(
            f"{path}, line {reader.line_num}: {error}. Look for an unclosed quote."
        ) from error
    if not text.endswith(("\n", "\r")) and widths[0] == widths[1] > widths[2] > 1:
        raise PadError(
            f"{path}, row {reader.line_num}: the file ends in the middle of this row. "
            "Copy it again or, if it is whole, add a line break at its end."
        )


def column_name(cell: str) -> str:
    """Return a header's cell in lower case, with ``_`` for spaces."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", cell))
    name = re.sub(r"[\s_-]+", "_", plain.strip().lstrip("#").strip().lower())
    return {"file_name": "filename", "attacktype": "attack_type"}.get(name, name)


def _header(
    path: Path, rows: Iterator[tuple[int, list[str]]], required: Sequence[str]
) -> tuple[int, list[str]] | None:
    """Consume the rows up to the first that names some ``required`` columns."""
    for number, cells in islice(rows, TITLE_ROWS):
        header = ["" if cell == MERGED else column_name(cell) for cell in cells]
        if len(set(required) & set(header)) >= min(2, len(required)):
            _check_header(f"{path}, row {number}", header, required)
            return number, header
    return None


def _below_header(
    path: Path, numbered: Iterable[tuple[int, list[str]]], header: Sequence[str]
) -> list[Row]:
    rows = []
    names = [name or f"column {place}" for place, name in enumerate(header, 1)]
    for number, cells in numbered:
        cells = [_INVISIBLE.sub("", cell).strip() for cell in cells]
        if number > MAX_ROWS + TITLE_ROWS:
            raise _too_long(path)
        if any(cells[len(header) :]) or _swallows_rows(cells, len(header)):
            raise PadError(
                f"{path}, row {number}: the cells do not fit the header's "
                f"{len(header)} columns. Put any cell that holds the separator in "
                "quotes, and close every quote."
            )
        # Tables that were joined end to end repeat the header.
        if any(cells) and not all(
            column_name(cell) == name for cell, name in zip(cells, header, strict=False)
        ):
            cells += [""] * (len(header) - len(cells))
            rows.append((number, dict(zip(names, cells, strict=False))))
    return rows


def _swallows_rows(cells: Sequence[str], columns: int) -> bool:
    """Tell an unclosed quote, which takes in later rows, from a note of two lines."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(max(map(line.count, SEPARATORS)) >= columns - 1 for line in later_lines)


def _check_header(place: str, header: Sequence[str], required: Sequence[str]) -> None:
    """Refuse a header that lacks a column, or has one twice."""
    for name in required:
        if name not in header:
            raise PadError(
                f"{place}: the header has no column {name!r}. It needs "
                f"{', '.join(required)}, and has {', '.join(filter(None, header))}. "
                "Rename or add that column."
            )
    for name in filter(None, header):
        if header.count(name) > 1:
            raise PadError(f"{place}: the column {name!r} is there twice. Keep one.")
