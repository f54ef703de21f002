"""The cells of an ``.xlsx`` workbook, as a spreadsheet program shows them."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from bob_fas_cmfl.errors import PadError

#: Stands for a formula whose result was never stored. It reads as a failed one.
UNCALCULATED = "#UNCALCULATED!"
#: Stands for the cells that a merged cell covers to its right.
MERGED = "#MERGED!"


def read_sheets(path: Path, max_bytes: int) -> Iterator[Iterator[list[str]]]:
    """Yield each sheet's rows. A merged cell counts in every row that it covers."""
    from openpyxl import load_workbook  # Slow to import.

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and extensions.
        try:
            with ZipFile(file) as archive:
                parts = [p for p in archive.infolist() if p.filename.endswith(".xml")]
                if sum(part.file_size for part in parts) > max_bytes:
                    raise PadError(
                        f"{path} unpacks to more than the limit of {max_bytes >> 20} "
                        'MB. Save it as "CSV UTF-8".'
                    )
                has_formulas = any(
                    re.search(rb"<(\w+:)?f[ >]", archive.read(part)) for part in parts
                )
            values = load_workbook(file, data_only=True)
            formulas = load_workbook(file) if has_formulas else values
        except PadError:
            raise
        except Exception as error:  # Damaged files raise every kind of exception.
            raise PadError(
                f"{path} is not a readable workbook ({error}). Save it again as .xlsx."
            ) from error
    for sheet in values.worksheets:
        yield _rows(sheet, formulas[sheet.title])


def _rows(sheet: Any, formulas: Any) -> Iterator[list[str]]:
    covered: dict[tuple[int, int], str] = {}
    for merged in sheet.merged_cells.ranges:
        text = _shown(merged.start_cell, formulas)
        for row, column in merged.cells if text else ():
            is_first = column == merged.min_col
            covered[row, column] = text if is_first else MERGED
    for row in sheet.iter_rows():
        yield [covered.get((c.row, c.column)) or _shown(c, formulas) for c in row]


def _shown(cell: Any, formulas: Any) -> str:
    """Return a cell as the user sees it: 7 in the format ``000`` is ``007``."""
    if cell.value is None:
        # A formula that gives empty text has the type of text.
        is_formula = formulas.cell(cell.row, cell.column).data_type == "f"
        return UNCALCULATED if is_formula and cell.data_type == "n" else ""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value)
