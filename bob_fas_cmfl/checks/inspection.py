"""Looking a task over for whatever would spoil a long run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from bob.pipelines import Sample
from dask.system import CPU_COUNT
from tabulate import tabulate

from bob_fas_cmfl.captures.capture import Source
from bob_fas_cmfl.captures.memory_budget import room_for
from bob_fas_cmfl.captures.opening import capture_of
from bob_fas_cmfl.checks.depth import misplaced_depth, remark_on_depth
from bob_fas_cmfl.databases.base import GROUPS, PadDatabase
from bob_fas_cmfl.databases.leaks import near_equal
from bob_fas_cmfl.databases.task import Task
from bob_fas_cmfl.errors import CaptureError, PadError, first_few
from bob_fas_cmfl.util.progress import progress_bar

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
    near_equal: list[str] = field(default_factory=list)
    shared_subjects: list[str] = field(default_factory=list)
    misplaced_depth: list[str] = field(default_factory=list)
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
        thumbnails, inspection.faults["unreadable"] = first_frames(inspection.samples)
        inspection.near_equal = near_equal(thumbnails)
        inspection.shared_subjects = task.shared_subjects(inspection.samples)
        inspection.misplaced_depth = misplaced_depth(inspection.samples)
        return inspection

    def _list_group(self, task: Task, group: str) -> None:
        self.samples[group] = task.unchecked_samples(group)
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
            "attack_types": {g: _attack_types(s) for g, s in self.samples.items()},
            "near_equal": self.near_equal,
            "shared_subjects": self.shared_subjects,
            "misplaced_depth": self.misplaced_depth,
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
        parts = [
            "\n".join(lines),
            table,
            self.samples and describe_classes(self.samples),
            self.shared_subjects and remark_on_subjects(self.shared_subjects),
            self.near_equal and remark_on_near_equal(self.near_equal),
            self.misplaced_depth and remark_on_depth(self.misplaced_depth),
            *(faults or ["No faults found."]),
        ]
        return "\n\n".join(part for part in parts if part)

    def _against_published(self, group: str, name: str) -> str:
        count = self.counts(group)[name]
        due = self.published.get(group, {}).get(name)
        return str(count) if due is None else f"{count} of {due}"


def describe_classes(groups: Mapping[str, Sequence[Sample]]) -> str:
    """List every attack type with its count, so that a misread label shows."""
    samples = [sample for group in groups.values() for sample in group]
    types = _attack_types(samples)
    listed = ", ".join(f"{count} {name!r}" for name, count in types.items())
    bona_fide = len(samples) - sum(types.values())
    return f"Captures: {bona_fide} bona fide. Attacks: {listed or 'none'}."


def attack_type_of(sample: Sample) -> str:
    """Return the real attack type of any database's sample."""
    return (
        "" if sample.is_bonafide else str(vars(sample).get("pai") or sample.attack_type)
    )


def _attack_types(samples: Sequence[Sample]) -> dict[str, int]:
    types = Counter(filter(None, map(attack_type_of, samples)))
    return dict(sorted(types.items()))


def remark_on_subjects(lines: Sequence[str]) -> str:
    """Warn of names that two databases have in different groups."""
    return (
        f"The databases have {len(lines)} subject names in common. If those are the "
        f"same people, the error rates look better than they are:\n{first_few(lines)}"
    )


def remark_on_near_equal(lines: Sequence[str]) -> str:
    """Warn of captures that nearly repeat one in another group."""
    return (
        f"{len(lines)} captures nearly repeat a frame of another group. If they show "
        "the same person, the error rates look better than they are; give them one "
        f"subject and one group:\n{first_few(lines)}"
    )


def first_frames(
    groups: Mapping[str, Sequence[Sample]],
) -> tuple[dict[str, list[tuple[str, bytes]]], list[str]]:
    """Read each capture's first frame. Return the thumbnails, and every fault."""
    listed = [(g, s) for g, samples in groups.items() for s in samples]
    chunks = [listed[start : start + 32] for start in range(0, len(listed), 32)]
    thumbnails: dict[str, list[tuple[str, bytes]]] = {group: [] for group in groups}
    reasons: dict[str, None] = {}
    with (
        ThreadPoolExecutor(CPU_COUNT) as pool,
        progress_bar("Open files", len(listed), "capture") as bar,
    ):
        results = pool.map(
            lambda c: [_probe(capture_of(s).source) for _, s in c], chunks
        )
        for (group, sample), (thumbnail, faults) in zip(
            listed, chain.from_iterable(results), strict=True
        ):
            thumbnails[group].append((sample.key, thumbnail))
            reasons.update(dict.fromkeys(faults))
            bar.update()
    return thumbnails, list(reasons)


def _probe(source: Source) -> tuple[bytes, list[str]]:
    if not all(file.exists() for file in source.files):
        return b"", []  # These are listed as absent.
    try:
        with room_for(source.frame_pixels()):
            frame = source.probe()
            return frame.thumbnail(), list(frame.faults.values())
    except CaptureError as error:
        return b"", [str(error)]
