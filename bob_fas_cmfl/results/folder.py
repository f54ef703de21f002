"""The files that a run leaves."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import Timeout

from bob_fas_cmfl.databases.base import GROUPS
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.score_files import read_record
from bob_fas_cmfl.util.files import remove_drafts, whole_file, write_text
from bob_fas_cmfl.util.locks import acquire_lock
from bob_fas_cmfl.util.ownership import Receipt, is_among
from bob_fas_cmfl.util.progress import say

_RECORD = "run.json"
# The record marks a finished run, so it is always written, moved and deleted last.
_RESULTS = (
    *(f"scores-{group}{suffix}" for group in GROUPS for suffix in (".csv", "")),
    "model.safetensors",
    "weights.safetensors",
    "training.csv",
    "failures.csv",
    "split.csv",
    "crops.json",
    _RECORD,
)


class RunFolder:
    """An output folder. Each file in it appears whole or not at all."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.model = self.path / "model.safetensors"
        self.weights = self.path / "weights.safetensors"
        self.training = self.path / "training.csv"
        self.failures = self.path / "failures.csv"
        self.split = self.path / "split.csv"
        self.crops = self.path / "crops.json"
        self.receipt = Receipt(
            "the result of an earlier run", self.path / ".bob_fas_cmfl-run"
        )

    def scores(self, group: str) -> Path:
        """Return the path of a group's score file."""
        return self.path / f"scores-{group}.csv"

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Keep other runs out. A killed run's lock ends with its process."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = acquire_lock(self.path / ".bob_fas_cmfl-lock")
        except Timeout as error:
            raise PadError(
                f"Another run is writing to {self.path}. Wait for it, or choose "
                "another folder with -o."
            ) from error
        except OSError as error:
            raise self._unusable(error) from error
        try:
            yield
        finally:
            held.release()

    def _unusable(self, error: OSError) -> PadError:
        return PadError(
            f"Cannot use {self.path} for the results: {error.strerror}. Choose "
            "another folder with -o."
        )

    def start(self, inputs: Sequence[Path]) -> None:
        """Make room for a run's results, or refuse a file that is in their way."""
        self._refuse_others(except_names=self._listed())
        self.set_aside_results(inputs)
        self._refuse_others()

    def set_aside_results(self, inputs: Sequence[Path] = ()) -> None:
        """Move a finished run into ``previous/``, and delete a failed one's remains.

        Neither can then pass for the new run's results, however that one ends. The
        ``inputs`` of the new run stay where they are.
        """
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            listed = self._listed()
            earlier = [
                file
                for file in _results(self.path)
                if file.name in listed and not is_among(file, inputs)
            ]
            if read_record(self.path):
                previous = self._make_room(inputs)
                for file in earlier:
                    file.rename(previous / file.name)
            else:
                for file in earlier:
                    self.receipt.remove(file)
            remove_drafts(self.path)
        except OSError as error:
            raise self._unusable(error) from error

    def _listed(self) -> set[str]:
        """Return the names of our results. Runs of 0.3.0 left no receipt."""
        if not self.receipt.file.exists() and read_record(self.path):
            self.receipt.note_names(file.name for file in _results(self.path))
        return self.receipt.names()

    def _refuse_others(self, except_names: Collection[str] = ()) -> None:
        for file in _results(self.path):
            # Many runs write no split, and the others do so before any work.
            if file != self.split and file.name not in except_names:
                self.receipt.check(file)

    def _make_room(self, inputs: Sequence[Path]) -> Path:
        """Return the first of ``previous``, ``previous-2``... that is wholly ours."""
        for number in count(1):
            folder = self.path / ("previous" if number == 1 else f"previous-{number}")
            if not os.path.lexists(folder):
                folder.mkdir()
            if (
                folder.is_dir()
                and not folder.is_symlink()
                and all(
                    self.receipt.is_ours(file) and not is_among(file, inputs)
                    for file in folder.iterdir()
                )
            ):
                break
        # Without a record, it holds the part of this run that was moved before a kill.
        if (folder / _RECORD).exists():
            for file in _results(folder):
                self.receipt.remove(file)
        if number > 1:
            say(
                f"The earlier results are in {folder}, since previous/ has other files."
            )
        return folder

    def write_scores(self, group: str, table: pd.DataFrame) -> None:
        """Write Bob's CSV format, and the four columns that its ``cross`` reads."""
        with whole_file(self.scores(group), self.receipt) as draft:
            # Bob takes only the literal ``nan`` for a failure.
            table.to_csv(draft, index=False, na_rep="nan")
        older = self.scores(group).with_suffix("")
        write_text(older, _four_columns(table), self.receipt)

    def write_record(self, record: Mapping[str, Any]) -> None:
        """Write ``run.json``. It comes last, and so marks a finished run."""
        text = json.dumps(record, indent=2, default=str)
        write_text(self.path / _RECORD, f"{text}\n", self.receipt)


def _results(folder: Path) -> list[Path]:
    return [folder / name for name in _RESULTS if os.path.lexists(folder / name)]


def _four_columns(table: pd.DataFrame) -> str:
    """Return Bob's older format, in which two equal names mean bona fide."""
    # Bob reads it as ASCII, with spaces between the cells and # before a comment.
    claimed, label, attack = (
        table[column].astype(str).str.replace(r'[\s"#]', "_", regex=True)
        for column in ("claimed_id", "test_label", "attack_type")
    )
    real = claimed.where(table.is_bonafide, "attack/" + attack)
    lines = claimed + " " + real + " " + label + " " + table.score.astype(str) + "\n"
    return "".join(lines).encode("ascii", "backslashreplace").decode()
