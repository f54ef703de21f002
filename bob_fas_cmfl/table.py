"""Reading a table as people save it: any usual separator, encoding or spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from bob_fas_cmfl.errors import PadError

MAX_ROWS = 1_000_000
MAX_BYTES = 256 * 2**20
TITLE_ROWS = 100
# A lone column fits any, and then the first splits no name.
SEPARATORS = "\t,;|"
# What Excel writes as "CSV UTF-8", "Unicode text" and, in the West, "CSV".
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

#: A row's number as a spreadsheet shows it, and its cells by column.
Row = tuple[int, dict[str, str]]


def is_table(name: str) -> bool:
    """Tell a table's file from a resource's name, a config or a capture."""
    return name.lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"))


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """Return the rows under the first header that names the ``required`` columns.

    Cells are stripped text. Column names are in lower case, with ``_`` for spaces.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_long(path)
        if path.suffix.lower() in (".xls", ".ods"):
            raise PadError(f"{path} cannot be read in this format. Save it as .xlsx.")
        is_workbook = path.suffix.lower() == ".xlsx"
        fitting = (
            rows
            for table in (_sheets(path) if is_workbook else _splits(path))
            if (rows := _below_header(path, table, required)) is not None
        )
        found = list(islice(fitting, 2 if is_workbook else 1))
    except OSError as error:
        raise PadError(f"Cannot read {path}: {error.strerror}.") from error
    if not found:
        raise PadError(
            f"{path} has no header row with the columns {', '.join(required)}. Add "
            "one, with commas, semicolons or tabs between the names."
        )
    if len(found) > 1:
        raise PadError(f"{path} has such a table on several sheets. Keep one.")
    return found[0]


def _too_long(path: Path) -> PadError:
    return PadError(
        f"{path} is past the limit of {MAX_ROWS:,} rows or {MAX_BYTES >> 20} MB. List "
        "videos or folders of frames in place of single frames."
    )


def read_text(path: Path) -> str:
    """Return a table's text, in whichever encoding a spreadsheet saved it."""
    # Its own ranking takes some UTF-8 for Windows text, so the first that fits wins.
    fitting = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=inf)
    decoded = min(fitting, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
    if decoded is None:
        raise PadError(f'{path} is not text. Save it as "CSV UTF-8" or as .xlsx.')
    return str(decoded)


def _splits(path: Path) -> Iterator[Iterable[list[str]]]:
    """Yield the text's rows under each separator. The header tells which is meant."""
    text = read_text(path)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + TITLE_ROWS:
        raise _too_long(path)
    for separator in SEPARATORS:
        yield _split(path, text, separator)


def _split(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        raise PadError(
            f"{path}, line {reader.line_num}: {error}. Look for an unclosed quote."
        ) from error


def _sheets(path: Path) -> Iterator[Iterable[list[str]]]:
    from openpyxl import load_workbook  # Slow to import.

    with path.open("rb") as file:
        try:
            workbook = load_workbook(file, read_only=True, data_only=True)
        except Exception as error:  # Damaged files raise every kind of exception.
            raise PadError(
                f"{path} is no readable workbook ({error}). Save it again as .xlsx."
            ) from error
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs store a size that hides rows.
            yield ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _shown(cell: Any) -> str:
    """Return a cell as the user sees it: 7 in the format ``000`` is ``007``."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)


def column_name(cell: str) -> str:
    """Return a header's cell in lower case, with ``_`` for spaces."""
    name = re.sub(r"[\s_-]+", "_", cell.strip().lstrip("#").strip().lower())
    return {"file_name": "filename", "attacktype": "attack_type"}.get(name, name)


def _below_header(
    path: Path, table: Iterable[list[str]], required: Sequence[str]
) -> list[Row] | None:
    numbered = enumerate(table, 1)
    for number, cells in islice(numbered, TITLE_ROWS):
        header = [column_name(cell) for cell in cells]
        if len(set(required) & set(header)) >= min(2, len(required)):
            check_header(f"{path}, row {number}", header, required)
            break
    else:
        return None

    rows = []
    for number, cells in numbered:
        cells = [cell.strip() for cell in cells]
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
            named = zip(header, cells, strict=False)
            rows.append((number, {name: cell for name, cell in named if name}))
    return rows


def _swallows_rows(cells: Sequence[str], columns: int) -> bool:
    """Tell an unclosed quote, which takes in later rows, from a note of two lines."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(max(map(line.count, SEPARATORS)) >= columns - 1 for line in later_lines)


def check_header(place: str, header: Sequence[str], required: Sequence[str]) -> None:
    """Refuse a header that lacks a column, or has one twice."""
    for name in required:
        if name not in header:
            raise PadError(
                f"{place}: the header has no column {name!r}. It needs "
                f"{', '.join(required)}."
            )
    for name in filter(None, header):
        if header.count(name) > 1:
            raise PadError(f"{place}: the column {name!r} is there twice. Keep one.")
