"""Reading Bob's PAD score files, ours or not, and a run folder that holds them."""

import csv
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.util.tables import column_name, find_header, read_text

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
    def read(cls, folder: Path, by: str | None = None) -> "ScoredRun":
        """Read ``scores-dev.csv`` and ``scores-eval.csv``, or the four-column ones."""
        if not folder.is_dir():
            raise PadError(
                f"{folder} is not a folder. Name the one that holds a run's score "
                "files; bob pad vanilla-pad makes it from a database and a method."
            )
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
        tables = {group: read_scores(file, by) for group, file in files.items()}
        run = cls(folder, tables, files, read_record(folder))
        run._check_counts()
        return run

    @property
    def criterion(self) -> Any:
        """The run's criterion, or the thresholds that its trained model brought."""
        return self.record.get("model_thresholds") or self.record.get("criterion")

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


def read_scores(path: Path, by: str | None = None) -> pd.DataFrame:
    """Return ``claimed_id``, ``video_key``, ``is_bonafide``, ``pai`` and the scores.

    An empty score is a failure, as is ``nan``: Bob's own commands write both. The
    column ``by``, if one is named, comes under that very word.
    """
    cells = read_cells(path)
    if "real_id" in cells and "is_bonafide" not in cells:
        is_bonafide = (cells.claimed_id == cells.real_id).to_numpy(bool)
        attack_type = cells.real_id.str.removeprefix("attack/")
    else:
        is_bonafide = _converted(path, cells.is_bonafide, _flag, "True or False")
        attack_type = cells.get("pai", cells.attack_type)
    texts = {
        "claimed_id": cells.claimed_id,
        "video_key": cells.get("video_key", cells.test_label),
        "pai": attack_type.replace("", "attack").mask(is_bonafide, ""),
    }
    if by:
        known = {**cells, "subject": cells.claimed_id, "attack_type": texts["pai"]}
        if (name := column_name(by)) not in known:
            raise unknown_name(f"column of {path}:", by, known)
        texts["by"] = known[name]
    scores = ["score"]
    # Without frame_id, finalize-scores has averaged the score, but not the heads'.
    if "frame_id" in cells:
        texts["frame_id"] = cells.frame_id
        texts |= {"flaw": cells.flaw} if "flaw" in cells else {}
        scores += head_columns(cells).values() if "pai" in cells else ()
    table = pd.DataFrame({n: _in_file_order(t) for n, t in texts.items()})
    table["is_bonafide"] = is_bonafide
    for name in scores:
        table[name] = _converted(path, cells[name], _number, "one number, or nan")
    if (types := table.pai.nunique()) > MAX_ATTACK_TYPES + 1:
        raise PadError(
            f"{path} has {types - 1} attack types, and the limit is "
            f"{MAX_ATTACK_TYPES}. Give all attacks of one kind one name."
        )
    return table


def read_cells(path: Path) -> pd.DataFrame:
    """Return a score file's cells as stripped text."""
    text = _whole_text(path)
    four_columns = (0, " ", _FOUR_COLUMNS) if _has_four_columns(text) else None
    if (header := find_header(path, text, _REQUIRED) or four_columns) is None:
        raise PadError(
            f"{path} is not a PAD score file: it lacks a header with the columns "
            f"{', '.join(_REQUIRED)}."
        )
    skipped, separator, names = header
    # pandas would fill a short row with empty cells, which would count as a failure.
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    for number, row in enumerate(rows, 1):
        if len(row) != len(names) and number > skipped and "".join(row).strip():
            raise PadError(
                f"{path}, row {number}: it has {len(row)} of {len(names)} cells, so "
                "the file is cut short or damaged. Copy it again."
            )
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        skiprows=skipped,
        names=[name or str(place) for place, name in enumerate(names)],
        dtype="string[pyarrow]",
        na_filter=False,
        on_bad_lines="skip",
    ).apply(lambda column: column.str.strip())
    cells = cells[(cells.test_label != "") | (cells.score != "")]
    if cells.empty:
        raise PadError(f"{path} has a header but no scores. Run the scoring again.")
    return cells.reset_index(drop=True)


def _whole_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PadError(
                f"{path} is larger than the limit of {MAX_BYTES >> 20} MB. Score "
                "fewer frames of each video."
            )
        text = read_text(path)
    except OSError as error:
        raise PadError(f"Cannot read {path}: {error.strerror}.") from error
    if not text or text.isspace():
        raise PadError(f"{path} is empty. Run the scoring again.")
    if not text.endswith(("\n", "\r")):
        raise PadError(
            f"{path} ends in the middle of a line, so it seems cut short. Copy it "
            "again or, if it is whole, add a line break at its end."
        )
    return text


def _has_four_columns(text: str) -> bool:
    return len(text[: 2**16].splitlines()[0].split(" ")) == len(_FOUR_COLUMNS)


def _in_file_order(texts: pd.Series) -> pd.Categorical:
    codes, names = texts.factorize()
    return pd.Categorical.from_codes(codes, list(names))


def _flag(cell: str) -> bool:
    return bool(("false", "true", "0", "1").index(cell.lower()) % 2)


def _number(cell: str) -> float:
    return float(cell.replace(",", ".") or "nan")


def _converted(path: Path, cells: pd.Series, convert: Any, expected: str) -> np.ndarray:
    values = []
    for cell in cells.tolist():
        try:
            values.append(convert(cell))
        except ValueError as error:
            raise PadError(
                f"{path}: each {cells.name} must be {expected}, not {cell!r}."
            ) from error
    return np.array(values)
