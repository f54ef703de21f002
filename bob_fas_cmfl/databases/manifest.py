"""A user's own captures, listed in a CSV file or a spreadsheet."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pandas as pd

from bob_fas_cmfl.captures.calibration import CALIBRATION
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases.base import GROUPS, PadDatabase, Record
from bob_fas_cmfl.databases.finder import FILE_COLUMNS
from bob_fas_cmfl.databases.own_protocols import (
    DEFAULT,
    FORMS,
    apply_protocol,
    check_protocol,
    expand,
)
from bob_fas_cmfl.databases.rows import ManifestRow, read_manifest
from bob_fas_cmfl.databases.split import split_subjects
from bob_fas_cmfl.errors import PadError


class Manifest(PadDatabase):
    """A database that is listed in a table. :doc:`/own-data` describes the columns.

    If the table has no column ``group``, its subjects are split by ``seed``. If it has
    no dev group, one is taken from the training subjects.

    Parameters
    ----------
    path
        A CSV or ``.xlsx`` file with ``filename``, ``subject`` and ``attack_type``.
    **options
        Those of :class:`PadDatabase`. The table's paths start at ``directory``, or else
        at its own folder. ``protocol`` can be ``LOO_ATTACK``, ``LOO_COLUMN=VALUE``, or
        a fold such as ``fold1of5``.
    """

    protocols = FORMS
    #: Whether a list without groups is all eval, since nothing is trained on it.
    is_all_eval = False

    def __init__(self, path: str | Path, **options: Any) -> None:
        self.path = Path(path)
        self.name = str(path)
        super().__init__(**options)

    def _known(self, protocol: str) -> str:
        return check_protocol(str(protocol))

    def expand(self, pattern: str) -> list[str]:
        """Return the protocols that a name with ``*`` stands for."""
        return expand(pattern, list(self._records()))

    def for_measuring(self) -> "Manifest":
        """Return it for a model that needs neither training nor a threshold."""
        changed = copy(self)
        changed.is_all_eval = not self.has_groups and self.protocol == DEFAULT
        for cached in ("records", "overlaps"):
            changed.__dict__.pop(cached, None)
        return changed

    @property
    def directory_names(self) -> Sequence[str]:
        """The table's path, its name, and its name without the suffix."""
        return (self.name, self.path.name, self.path.stem)

    @cached_property
    def rows(self) -> list[ManifestRow]:
        """The table's rows."""
        required = ["subject", "attack_type"]
        return read_manifest(self.path, self.directory, required, ["group"])

    @property
    def has_groups(self) -> bool:
        """Whether the table sets the groups itself."""
        return bool(self.rows[0].group)

    @property
    def chooses_groups(self) -> bool:
        """Whether the seed sets all groups, or takes a dev group out of train."""
        named = {row.group for row in self.rows}
        is_whole = self.has_groups and ("train" not in named or "dev" in named)
        return not self.is_all_eval and not (is_whole and self.protocol == DEFAULT)

    def list_records(self) -> list[Record]:
        """List the rows, splitting the subjects where the table does not."""
        records = list(self._records())
        if self.is_all_eval:
            return [replace(record, group="eval") for record in records]
        named = {record.group for record in records}
        if self.protocol != DEFAULT and not named >= {"train", "eval"}:
            records, named = [replace(record, group="") for record in records], {""}
        if "" in named:
            if (count := len({record.subject for record in records})) < len(GROUPS):
                raise PadError(
                    f"{self.path} has {count} subjects, who cannot fill train, dev and "
                    "eval with different people. Record at least three, or add a group "
                    "column."
                )
            records = split_subjects(records, "", GROUPS, self.seed)
        elif "train" in named and "dev" not in named:
            records = split_subjects(records, "train", ("train", "dev"), self.seed)
        return apply_protocol(self.protocol, records, self.seed)

    def as_table(self) -> pd.DataFrame:
        """Return the manifest with the groups that were used, and whole paths."""
        rows = [
            {
                **{FILE_COLUMNS[c]: str(path) for c, path in row.paths.items()},
                **({CALIBRATION: str(row.calibration.path)} if row.calibration else {}),
                "subject": record.subject,
                "attack_type": record.attack_type,
                "group": record.group,
                **record.details,
            }
            for record in self.records
            for row in [cast("Recording", record.source)]
        ]
        return pd.DataFrame(rows)

    def channel_remedy(self, lacking: Sequence[str]) -> str:
        """Say how to list these channels."""
        return (
            f"Add a column {lacking[0]!r} with each capture's file, or set "
            "classifier__head=rgb, or choose a colour method, such as hyp-oc."
        )

    def _records(self) -> Iterator[Record]:
        first_rows: dict[object, int] = {}
        keys: set[str] = set()
        for row in self.rows:
            first = first_rows.setdefault(tuple(row.paths.items()), row.number)
            if first != row.number:
                raise PadError(
                    f"{self.path}, row {row.number}: {row.paths[COLOUR]} is also in "
                    f"row {first}. List each capture once, so that it is in one group "
                    "and counts once."
                )
            # Rows can share a colour file, as when an attack alters only depth.
            key = f"{row.key} (row {row.number})" if row.key in keys else row.key
            keys.add(key)
            yield Record(
                key, row.subject, row.attack_type, row.group, row.source, row.details
            )
