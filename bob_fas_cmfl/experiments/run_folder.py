"""The files that a run leaves."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from bob_fas_cmfl.databases.base import GROUPS
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.files import remove_drafts, whole_file, write_text
from bob_fas_cmfl.settings import configured_folder

_RESULTS = (
    "run.json",
    *(f"scores-{group}{suffix}" for group in GROUPS for suffix in (".csv", "")),
    "model.safetensors",
    "failures.csv",
    "split.csv",
    "crops.json",
)


class RunFolder:
    """An output folder. Each file in it appears whole or not at all."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.model = self.path / "model.safetensors"
        self.failures = self.path / "failures.csv"
        self.split = self.path / "split.csv"
        self.own_cache = (self.path / "cache").absolute()
        self.crops = self.path / "crops.json"

    def choose_cache(self, given: str | Path | None = None) -> Path:
        """Return the given cache, else the one in Bob's settings, else this run's."""
        chosen = given or configured_folder("bob_fas_cmfl.cache") or self.own_cache
        return Path(chosen).expanduser().absolute()

    def scores(self, group: str) -> Path:
        """Return the path of a group's score file."""
        return self.path / f"scores-{group}.csv"

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Keep other runs out. A killed run's lock ends with its process."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise PadError(
                f"Another run is writing to {self.path}. Wait for it, or choose "
                "another folder with -o."
            ) from error
        except OSError as error:
            raise self._unusable(error) from error
        with held:
            yield

    def _unusable(self, error: OSError) -> PadError:
        return PadError(
            f"Cannot use {self.path} for the results: {error.strerror}. Choose "
            "another folder with -o."
        )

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
            remove_drafts(self.path)
        except OSError as error:
            raise self._unusable(error) from error

    def write_scores(self, group: str, table: pd.DataFrame) -> None:
        """Write Bob's CSV format, and the four columns that its ``cross`` reads."""
        with whole_file(self.scores(group)) as draft:
            # Bob takes only the literal ``nan`` for a failure.
            table.to_csv(draft, index=False, na_rep="nan")
        write_text(self.scores(group).with_suffix(""), _four_columns(table))

    def write_record(self, record: Mapping[str, Any]) -> None:
        """Write ``run.json``. It comes last, and so marks a finished run."""
        text = json.dumps(record, indent=2, default=str)
        write_text(self.path / "run.json", f"{text}\n")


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
