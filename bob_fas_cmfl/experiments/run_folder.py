"""The files that a run leaves."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bob_fas_cmfl.databases.base import GROUPS
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.files import whole_file
from bob_fas_cmfl.settings import configured_folder

_RESULTS = (
    *(f"scores-{group}{suffix}" for group in GROUPS for suffix in (".csv", "")),
    "model.safetensors",
    "run.json",
    "failures.csv",
    "split.csv",
)


class RunFolder:
    """An output folder. Each file in it appears whole or not at all."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.model = self.path / "model.safetensors"
        self.failures = self.path / "failures.csv"
        self.split = self.path / "split.csv"

    def choose_cache(self, given: str | Path | None = None) -> Path:
        """Return the given cache, else the one in Bob's settings, else this run's."""
        chosen = given or configured_folder("bob_fas_cmfl.cache") or self.path / "cache"
        return Path(chosen).expanduser().absolute()

    def scores(self, group: str) -> Path:
        """Return the path of a group's score file."""
        return self.path / f"scores-{group}.csv"

    def set_aside_results(self, keep: Sequence[Path] = ()) -> None:
        """Move an earlier run's results into ``previous/``, except those to ``keep``.

        They can then never pass for the new run's, however that one ends.
        """
        earlier = [
            file
            for name in _RESULTS
            if (file := self.path / name).exists() and not any(map(file.samefile, keep))
        ]
        previous = self.path / "previous"
        try:
            (previous if earlier else self.path).mkdir(parents=True, exist_ok=True)
            for name in _RESULTS if earlier else ():
                (previous / name).unlink(missing_ok=True)
            for file in earlier:
                shutil.move(file, previous)
        except OSError as error:
            raise PadError(
                f"Cannot use {self.path} for the results: {error.strerror}. Choose "
                "another folder with -o."
            ) from error

    def write_scores(self, group: str, table: pd.DataFrame) -> None:
        """Write Bob's CSV format, in which only the literal ``nan`` marks a failure."""
        with whole_file(self.scores(group)) as draft:
            table.to_csv(draft, index=False, na_rep="nan")

    def write_four_columns(self, group: str, table: pd.DataFrame) -> None:
        """Write Bob's older format, in which two equal names mean bona fide."""
        claimed, label, attack = (
            table[column].astype(str).str.replace(r"\s", "_", regex=True)
            for column in ("claimed_id", "test_label", "attack_type")
        )
        real = claimed.where(table.is_bonafide, "attack/" + attack)
        lines = claimed + " " + real + " " + label + " " + table.score.astype(str)
        with whole_file(self.scores(group).with_suffix("")) as draft:
            draft.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def write_for_people(self, path: Path, table: pd.DataFrame) -> None:
        """Write a CSV in which a spreadsheet takes no cell for a formula."""
        guarded = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        with whole_file(path) as draft:
            guarded.to_csv(draft, index=False)

    def write_record(self, record: Mapping[str, Any]) -> None:
        """Write ``run.json``."""
        with whole_file(self.path / "run.json") as draft:
            draft.write_text(json.dumps(record, indent=2, default=str) + "\n")
