"""Which samples a run trains on and scores, within one database or across several."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bob.pipelines import Sample

from bob_fas_cmfl.databases.base import PadDatabase, own_capture
from bob_fas_cmfl.databases.labels import person
from bob_fas_cmfl.databases.leaks import Member, in_several_groups, shared_files
from bob_fas_cmfl.errors import PadError


@dataclass(frozen=True)
class Task:
    """A target database, and the ones to train on if it is not the same.

    Attributes
    ----------
    target
        Gives the eval group. Any of Bob's PAD databases will do.
    sources
        Give the training and dev groups.
    dev_from_target
        Whether dev, and so the threshold, is the target's even so.
    """

    target: Any
    sources: Sequence[Any] = ()
    dev_from_target: bool = False
    _listed: dict[str, list[Sample]] = field(
        default_factory=dict, init=False, repr=False
    )

    def databases(self, group: str) -> Sequence[Any]:
        """Return the databases that a group comes from."""
        targets = group == "eval" or (group == "dev" and self.dev_from_target)
        return [self.target] if targets or not self.sources else self.sources

    def samples(self, group: str) -> list[Sample]:
        """Return a group's samples, unless it is empty or its databases have faults."""
        if group not in self._listed:
            self._listed[group] = self._list(group)
        return self._listed[group]

    def _list(self, group: str) -> list[Sample]:
        databases = self.databases(group)
        lists = [_listed(database, group) for database in databases]
        for database, listed in zip(databases, lists, strict=True):
            if not listed:
                raise PadError(_empty_group_message(database, group))
        return self._merged(databases, lists)

    def unchecked_samples(self, group: str) -> list[Sample]:
        """Return a group's samples, whatever is wrong with its databases."""
        databases = self.databases(group)
        lists = [
            db.samples(group) if isinstance(db, PadDatabase) else _listed(db, group)
            for db in databases
        ]
        return self._merged(databases, lists)

    def _merged(
        self, databases: Sequence[Any], lists: Sequence[Sequence[Sample]]
    ) -> list[Sample]:
        if not self.sources:
            return list(lists[0])
        pairs = zip(databases, lists, strict=True)
        renamed = (self._renamed(s, db) for db, samples in pairs for s in samples)
        # Two protocols of one database share captures.
        return list({sample.key: sample for sample in renamed}.values())

    def shared_files(self, groups: Mapping[str, Sequence[Sample]]) -> list[str]:
        """Return a line for each file that two databases put in different groups."""
        members = [
            Member(capture.source, group, self._is_published(group))
            for group, samples in (groups.items() if self.sources else ())
            for sample in samples
            if (capture := own_capture(sample)) is not None
        ]
        return shared_files(members)

    def shared_subjects(self, groups: Mapping[str, Sequence[Sample]]) -> list[str]:
        """Return a line for each name that two databases put in different groups.

        They may be different people, so that is no fault. Published datasets all count
        their subjects from 1, and are not compared with each other.
        """
        if not self.sources or all(map(self._is_published, groups)):
            return []
        names: dict[object, str] = {}
        return in_several_groups(
            (names.setdefault(person(name), f"subject {name!r}"), group)
            for group, samples in groups.items()
            for name in dict.fromkeys(s.subject.partition("/")[2] for s in samples)
        )

    def _is_published(self, group: str) -> bool:
        return all(getattr(db, "is_published", True) for db in self.databases(group))

    def check_channels(self, group: str, channels: Sequence[str]) -> None:
        """Refuse a group whose databases lack these channels."""
        for database in self.databases(group):
            if isinstance(database, PadDatabase):
                database.check_channels(channels)

    def _renamed(self, sample: Sample, database: Any) -> Sample:
        """Put the database's name before key and subject, which others may share."""
        names = list(dict.fromkeys(map(_name, (self.target, *self.sources))))
        stems = [Path(name).stem for name in names]
        position = names.index(_name(database))
        label = stems[position]
        if stems.count(label) > 1:
            label += f"-{position + 1}"
        renamed = copy(sample)
        renamed.key = f"{label}/{sample.key}"
        renamed.subject = f"{label}/{sample.subject}"
        return renamed


def _listed(database: Any, group: str) -> Sequence[Sample]:
    if group == "train":
        return database.fit_samples()
    return database.predict_samples(group=group)


def _name(database: Any) -> str:
    return str(getattr(database, "name", type(database).__name__))


def _empty_group_message(database: Any, group: str) -> str:
    remedies = {
        "train": "train on another database with --train-on",
        "dev": "score eval alone with -g eval",
        "eval": "score dev alone with -g dev",
    }
    return (
        f"The {group} group of {_name(database)} is empty. Add captures to it, or "
        f"{remedies[group]}."
    )
