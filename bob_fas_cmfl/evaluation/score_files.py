"""Reading Bob's PAD score files, ours or not, and a run folder that holds them."""

import csv
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.table import (
    SEPARATORS,
    TITLE_ROWS,
    check_header,
    column_name,
    read_text,
)

#: Starts the name of each head's column in a score file.
HEAD_PREFIX = "score_"
MAX_BYTES = 2**30
MAX_ATTACK_TYPES = 100

_REQUIRED = ("claimed_id", "test_label", "is_bonafide", "attack_type", "score")
_FOUR_COLUMNS = ["claimed_id", "real_id", "test_label", "score"]


@dataclass
class ScoredRun:
    """A folder's score tables by group, and its ``run.json`` if it has one."""

    folder: Path
    tables: dict[str, pd.DataFrame]
    files: dict[str, Path] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "ScoredRun":
        """Read ``scores-dev.csv`` and ``scores-eval.csv``, or the four-column ones."""
        if not folder.is_dir():
            raise PadError(f"{folder} is no folder. Name the one with the score files.")
        present = {file.name.lower(): file for file in folder.iterdir()}
        files = {
            group: present[name]
            for group in ("dev", "eval")
            for name in (f"scores-{group}", f"scores-{group}.csv")
            if name in present
        }
        if not files:
            raise PadError(
                f"{folder} has neither scores-dev.csv nor scores-eval.csv. Name the "
                "output folder of a finished run."
            )
        tables = {group: read_scores(file) for group, file in files.items()}
        run = cls(folder, tables, files, read_record(folder))
        run._check_counts()
        return run

    def _check_counts(self) -> None:
        """Notice a file that ends early, but at the end of a line."""
        for group, table in self.tables.items():
            # Bob's finalize-scores drops frame_id, and leaves a row for each capture.
            unit = "frames" if "frame_id" in table else "captures"
            due = self.record.get("counts", {}).get(group, {}).get(unit, len(table))
            if len(table) < due:
                raise PadError(
                    f"{self.files[group]} is cut short: it has {len(table)} of the "
                    f"{due} rows that run.json counts. Copy it again, or, if you took "
                    "rows out, move run.json away."
                )


def read_record(folder: Path) -> dict[str, Any]:
    """Return our ``run.json``. Another program's file of that name is passed over."""
    try:
        record = json.loads((folder / "run.json").read_bytes())
        return record if "bob_fas_cmfl" in record["versions"] else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def head_columns(table: pd.DataFrame) -> dict[str, str]:
    """Return the column of each head, by the head's name."""
    columns = (name for name in table.columns if name.startswith(HEAD_PREFIX))
    return {name.removeprefix(HEAD_PREFIX): name for name in columns}


def read_scores(path: Path) -> pd.DataFrame:
    """Return ``claimed_id``, ``video_key``, ``is_bonafide``, ``pai`` and the scores.

    An empty score is a failure, as is ``nan``: Bob's own commands write both.
    """
    cells = _Cells(path)
    if "real_id" in cells.names and "is_bonafide" not in cells.names:
        real = cells.text("real_id")
        is_bonafide = pc.equal(cells.text("claimed_id"), real)
        attack_type = pc.replace_substring_regex(real, "^attack/", "")
    else:
        is_bonafide = cells.flags("is_bonafide")
        attack_type = cells.text("pai" if "pai" in cells.names else "attack_type")
    attack_type = pc.if_else(pc.equal(attack_type, ""), "attack", attack_type)
    capture = "video_key" if "video_key" in cells.names else "test_label"
    texts = {
        "claimed_id": cells.text("claimed_id"),
        "video_key": cells.text(capture),
        "pai": pc.if_else(is_bonafide, "", attack_type),
    }
    table = pd.DataFrame(
        {n: t.dictionary_encode().to_pandas() for n, t in texts.items()}
    )
    table["is_bonafide"] = is_bonafide.to_numpy()
    table["score"] = cells.numbers("score")
    # Without frame_id, finalize-scores has averaged the score, but not the heads'.
    if "frame_id" in cells.names:
        table["frame_id"] = cells.text("frame_id").dictionary_encode().to_pandas()
        for name in (n for n in cells.names if n.startswith(HEAD_PREFIX)):
            if "pai" in cells.names:
                table[name] = cells.numbers(name)
    if (types := table.pai.nunique()) > MAX_ATTACK_TYPES + 1:
        raise PadError(
            f"{path} has {types - 1} attack types, and the limit is "
            f"{MAX_ATTACK_TYPES}. Give all attacks of one kind one name."
        )
    return table


class _Cells:
    """A score file's columns as text. Errors name the file and the row."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = self._whole_text()
        self.title_rows, self.separator, self.names = self._header(text)
        self.columns = self._split(text)
        if not len(self.columns):
            raise PadError(f"{path} has a header but no scores. Run the scoring again.")

    def _whole_text(self) -> str:
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise PadError(
                    f"{self.path} is past the limit of {MAX_BYTES >> 20} MB. Score "
                    "fewer frames of each video."
                )
            text = read_text(self.path)
        except OSError as error:
            raise PadError(f"Cannot read {self.path}: {error.strerror}.") from error
        if not text or text.isspace():
            raise PadError(f"{self.path} is empty. Run the scoring again.")
        if not text.endswith(("\n", "\r")):
            raise PadError(
                f"{self.path} ends in the middle of a line, so it seems cut short. "
                "Copy it again or, if it is whole, add a line break at its end."
            )
        return text

    def _header(self, text: str) -> tuple[int, str, list[str]]:
        lines = text[: 2**16].splitlines()[:TITLE_ROWS]
        for number, line in enumerate(lines, 1):
            for separator in SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator))
                names = [column_name(cell) for cell in cells]
                if len(set(names) & set(_REQUIRED)) > 1:
                    check_header(str(self.path), names, _REQUIRED)
                    return number, separator, names
        if len(lines[0].split(" ")) == len(_FOUR_COLUMNS):
            return 0, " ", _FOUR_COLUMNS
        raise PadError(
            f"{self.path} is no PAD score file: it has no header with the columns "
            f"{', '.join(_REQUIRED)}."
        )

    def _split(self, text: str) -> pa.Table:
        misfits = []

        def judge(row: Any) -> str:
            if row.text.strip(f"{self.separator} \t"):
                misfits.append(row)
            return "error" if misfits else "skip"

        try:
            columns = pyarrow.csv.read_csv(
                io.BytesIO(text.encode()),
                pyarrow.csv.ReadOptions(
                    skip_rows=self.title_rows,
                    column_names=self.names,
                    use_threads=False,  # Or rows have no numbers.
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=judge,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string())
                ),
            )
        except pa.ArrowInvalid as error:
            if not misfits:
                return pa.table({})
            raise PadError(
                f"{self.path}, row {misfits[0].number}: it has "
                f"{misfits[0].actual_columns} of {len(self.names)} cells, so the file "
                "is cut short or damaged. Copy it again."
            ) from error
        blank = pc.and_(
            *(pc.equal(columns[name], "") for name in ("test_label", "score"))
        )
        return columns.filter(pc.invert(blank))

    def text(self, name: str) -> pa.ChunkedArray:
        """Return a column without the spaces around its cells."""
        return pc.utf8_trim_whitespace(self.columns[name])

    def flags(self, name: str) -> pa.ChunkedArray:
        """Return a column of True and False, or of 1 and 0."""
        return self._cast(name, self.text(name), pa.bool_(), "True or False")

    def numbers(self, name: str) -> np.ndarray:
        """Return a column of scores."""
        text = self.text(name)
        if self.separator != ",":
            text = pc.replace_substring(text, ",", ".")
        text = pc.if_else(pc.equal(text, ""), "nan", text)
        return self._cast(name, text, pa.float64(), "one number, or nan").to_numpy()

    def _cast(self, name: str, text: Any, kind: Any, expected: str) -> pa.ChunkedArray:
        try:
            return text.cast(kind)
        except pa.ArrowInvalid as error:
            raise PadError(
                f"{self.path}: each {name} must be {expected}. {error}."
            ) from error
