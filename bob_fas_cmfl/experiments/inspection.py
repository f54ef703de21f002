"""Looking a task over for whatever would spoil a long run."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from bob.pipelines import Sample
from dask.system import CPU_COUNT
from tabulate import tabulate

from bob_fas_cmfl.captures.capture import Source
from bob_fas_cmfl.databases.base import GROUPS, PadDatabase
from bob_fas_cmfl.errors import CaptureError, PadError, first_few
from bob_fas_cmfl.experiments.frames import with_capture
from bob_fas_cmfl.experiments.task import Task
from bob_fas_cmfl.progress import progress_bar

_CLASSES = ("bonafide", "attack")
_FAULT_TITLES = {
    "absent": "Absent files (check --directory, or run with --allow-missing)",
    "unreadable": "Unreadable files (each would score nan)",
    "overlaps": "In more than one group (keep each subject and file in one)",
    "unusable": "Unusable",
}


@dataclass
class Inspection:
    """What a task holds, and what is wrong with it."""

    samples: dict[str, list[Sample]] = field(default_factory=dict)
    published: dict[str, dict[str, int]] = field(default_factory=dict)
    databases: list[dict[str, Any]] = field(default_factory=list)
    faults: dict[str, list[str]] = field(
        default_factory=lambda: {kind: [] for kind in _FAULT_TITLES}
    )

    @classmethod
    def of(cls, task: Task) -> "Inspection":
        """List every group, and open every file."""
        inspection = cls()
        for group in GROUPS:
            inspection._list_group(task, group)
        inspection.faults["overlaps"] += task.shared_files(inspection.samples)
        for database in {id(d): d for g in GROUPS for d in task.databases(g)}.values():
            if isinstance(database, PadDatabase):
                inspection._describe(database)
        samples = [sample for group in GROUPS for sample in inspection.samples[group]]
        inspection.faults["unreadable"] = _unreadable([s.data.source for s in samples])
        return inspection

    def _list_group(self, task: Task, group: str) -> None:
        self.samples[group] = list(map(with_capture, task.unchecked_samples(group)))
        databases = task.databases(group)
        ours = [database for database in databases if isinstance(database, PadDatabase)]
        for database in ours:
            if not database.allow_missing:
                self.faults["absent"] += database.list_absences([group])
        due = [counts[group] for db in ours if (counts := db.published_counts())]
        if len(due) == len(databases):
            totals = map(sum, zip(*due, strict=True))
            self.published[group] = dict(zip(_CLASSES, totals, strict=True))
        if not self.counts(group)["bonafide"]:
            lack = "has no bona fide capture" if self.samples[group] else "is empty"
            self.faults["unusable"].append(f"the {group} group {lack}; add captures")

    def _describe(self, database: PadDatabase) -> None:
        channels = database.channels()
        self.databases.append(
            {
                "name": database.name,
                "protocol": database.protocol,
                "release": database.release(),
                "channels": channels,
            }
        )
        self.faults["overlaps"] += database.overlaps
        if database.records and not channels:
            try:
                database.check_channels(["rgb"])
            except PadError as error:
                self.faults["unusable"].append(str(error))

    def counts(self, group: str) -> dict[str, int]:
        """Count a group's captures by class."""
        bona_fide = sum(bool(sample.is_bonafide) for sample in self.samples[group])
        return {"bonafide": bona_fide, "attack": len(self.samples[group]) - bona_fide}

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong."""
        return not any(self.faults.values())

    def as_json(self) -> dict[str, Any]:
        """Return everything that was found."""
        return {
            **{group: self.counts(group) for group in self.samples},
            "published": self.published,
            "databases": self.databases,
            "faults": self.faults,
            "ok": self.ok,
        }

    def report(self) -> str:
        """Return the same for a person, with the first few faults of each kind."""
        lines = [
            f"{db['name']}, protocol {db['protocol']}: "
            + (f"{db['release']}; " if db["release"] else "")
            + f"channels {', '.join(db['channels']) or 'none'}"
            for db in self.databases
        ]
        rows = [
            [
                group,
                len({sample.subject for sample in samples}),
                *(self._against_published(group, name) for name in _CLASSES),
            ]
            for group, samples in self.samples.items()
        ]
        headers = ["", "subjects", "bona fide", "attacks"]
        table = tabulate(rows, headers, stralign="right", disable_numparse=True)
        faults = [
            f"{_FAULT_TITLES[kind]}:\n{first_few(found, 10)}"
            for kind, found in self.faults.items()
            if found
        ]
        parts = ["\n".join(lines), table, *(faults or ["No faults found."])]
        return "\n\n".join(filter(None, parts))

    def _against_published(self, group: str, name: str) -> str:
        count = self.counts(group)[name]
        due = self.published.get(group, {}).get(name)
        return str(count) if due is None else f"{count} of {due}"


def _unreadable(sources: Sequence[Source]) -> list[str]:
    chunks = [sources[start : start + 32] for start in range(0, len(sources), 32)]
    reasons: dict[str, None] = {}
    with (
        ThreadPoolExecutor(CPU_COUNT) as pool,
        progress_bar("Open files", len(sources), "capture") as bar,
    ):
        results = pool.map(lambda chunk: list(map(_probe, chunk)), chunks)
        for result in results:
            reasons.update({reason: None for found in result for reason in found})
            bar.update(len(result))
    return list(reasons)


def _probe(source: Source) -> list[str]:
    if not all(file.exists() for file in source.files):
        return []  # These are listed as absent.
    try:
        return list(source.probe().values())
    except CaptureError as error:
        return [str(error)]
