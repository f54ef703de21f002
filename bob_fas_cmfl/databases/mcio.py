"""Hyp-OC's cross-dataset protocols on MSU-MFSD, CASIA-MFSD, Replay-Attack and OULU."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import Any

from bob_fas_cmfl.databases.base import GROUPS, Counts, PadDatabase, Record, Settings
from bob_fas_cmfl.databases.scanned import ScannedDatabase
from bob_fas_cmfl.util.settings import configured_folder

_LEAVE_ONE_OUT = ("OCI_to_M", "OMI_to_C", "OCM_to_I", "ICM_to_O")
_PAIRS = tuple(f"{source}_to_{target}" for source, target in permutations("MCIO", 2))


class Mcio(PadDatabase):
    """Train and dev are those of the sources; eval is that of the target.

    Parameters
    ----------
    members
        The four datasets, by their letters. Each keeps its own number of frames, and
        as the only source its own settings.
    by_protocol
        Settings that replace ``settings`` for some protocols.
    """

    name = "mcio"
    is_published = True
    protocols = (*_LEAVE_ONE_OUT, *_PAIRS)
    aliases = {
        "".join(order) + joint + protocol[-1]: protocol
        for protocol in protocols
        for order in permutations(protocol.partition("_")[0])
        for joint in ("", "to")
    }

    def __init__(
        self,
        members: Mapping[str, ScannedDatabase],
        by_protocol: Mapping[str, Settings] | None = None,
        **options: Any,
    ) -> None:
        self.members = members
        self.by_protocol = by_protocol or {}
        super().__init__(**options)

    @property
    def directory_names(self) -> Sequence[str]:
        """Its own name, for a folder that holds all datasets, and each of theirs."""
        return (self.name, *(member.name for member in self.members.values()))

    def in_directories(
        self, directories: Mapping[str, str], is_target: bool = True
    ) -> PadDatabase:
        members = {
            letter: member.in_directories(directories, is_target=False)
            for letter, member in self.members.items()
        }
        own = directories.get(self.name, directories.get("") if is_target else None)
        return self.configured(members=members, directory=own)

    @cached_property
    def parts(self) -> list[tuple[PadDatabase, Sequence[str]]]:
        """The datasets of the protocol, each with the groups that it gives."""
        sources, _, target = self.protocol.partition("_to_")
        groups = {**dict.fromkeys(sorted(sources), ("train", "dev")), target: ("eval",)}
        return [(self._located(self.members[x]), names) for x, names in groups.items()]

    def _located(self, member: ScannedDatabase) -> PadDatabase:
        directory = (
            member.directory
            or self.directory
            or member.configured_directory()
            or configured_folder(f"bob.db.{self.name}.directory")
        )
        return member.configured(directory=directory)

    def list_records(self) -> Iterator[Record]:
        for member, groups in self.parts:
            for record in member.records:
                if record.group in groups:
                    yield replace(
                        record,
                        key=f"{member.name}/{record.key}",
                        subject=f"{member.name}/{record.subject}",
                        details={"dataset": member.name},
                        frames=member.frames,
                    )

    def list_absences(self, groups: Sequence[str] = GROUPS) -> Iterator[str]:
        for member, given in self.parts:
            yield from member.list_absences([g for g in given if g in groups])

    def published_counts(self) -> Counts:
        totals = dict.fromkeys(GROUPS, (0, 0))
        for member, groups in self.parts:
            for group, (bona_fide, attacks) in (
                member.published_counts() or {}
            ).items():
                if group in groups:
                    totals[group] = (
                        totals[group][0] + bona_fide,
                        totals[group][1] + attacks,
                    )
        return totals

    def protocol_settings(self) -> Settings:
        if self.protocol in _PAIRS:
            return self.members[self.protocol[0]].settings
        return self.by_protocol.get(self.protocol, self.settings)
