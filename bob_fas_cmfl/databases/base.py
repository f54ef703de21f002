"""What all databases share: checks, and Bob's samples."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bob.pad.base.pipelines import Database
from bob.pipelines import Sample

from bob_fas_cmfl.captures.capture import Capture, Source
from bob_fas_cmfl.errors import PadError, first_few, unknown_name

GROUPS = ("train", "dev", "eval")
#: The ``attack_type`` of every attack, where Bob cannot take the real types.
POOLED = "attack"

#: Pipeline parameters, as ``{profile: {"step__parameter": value}}``.
Settings = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Record:
    """One labelled capture. An empty ``attack_type`` means bona fide."""

    key: str
    subject: str
    attack_type: str
    group: str
    source: Source
    details: Mapping[str, str] = field(default_factory=dict)


class Samples(list[Sample]):
    """Samples with their database's settings: Bob shows a pipeline nothing else."""

    def __init__(self, samples: Iterable[Sample], settings: Settings) -> None:
        super().__init__(samples)
        self.settings = settings


class PadDatabase(Database):
    """A list of records, served as Bob's samples. Making one reads no file.

    Parameters
    ----------
    protocol
        One of ``protocols``; the first by default.
    directory
        Where the files are.
    allow_missing
        Whether a run goes on when files are absent.
    seed
        Decides the groups, where the data defines none.
    settings
        Parameters for the pipelines that run on it: see :class:`PadPipeline`.
    """

    name: str
    protocols: Sequence[str] = ("default",)

    def __init__(
        self,
        protocol: str | None = None,
        directory: str | Path | None = None,
        allow_missing: bool = False,
        seed: int = 0,
        settings: Settings | None = None,
    ) -> None:
        self.protocol = self._known(protocol or self.protocols[0])
        self.directory = directory
        self.allow_missing = allow_missing
        self.seed = seed
        self.settings = settings or {}

    def _known(self, protocol: str) -> str:
        for known in self.protocols:
            if known.lower() == protocol.lower():
                return known
        raise unknown_name(f"{self.name} protocol", protocol, self.protocols)

    def configured(self, **options: Any) -> PadDatabase:
        """Return a copy with those constructor options that are not ``None``."""
        changed = copy(self)
        for name, value in vars(self).items():
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(changed, name)
            elif options.get(name) is not None:
                setattr(changed, name, options[name])
        changed.protocol = self._known(changed.protocol)
        return changed

    @property
    def directory_names(self) -> Sequence[str]:
        """The names that it answers to in ``--directory NAME=PATH``."""
        return (self.name,)

    def in_directories(
        self, directories: Mapping[str, str], is_target: bool = True
    ) -> PadDatabase:
        """Return a copy in its own entry of ``directories``; ``""`` is the target's."""
        names = [*self.directory_names, *([""] if is_target else [])]
        own = next((directories[name] for name in names if name in directories), None)
        return self.configured(directory=own)

    @abstractmethod
    def list_records(self) -> Iterable[Record]:
        """List the protocol's captures, in an order that never varies."""

    @cached_property
    def records(self) -> list[Record]:
        """The protocol's captures."""
        return list(self.list_records())

    @cached_property
    def absences(self) -> list[str]:
        """A line for each thing that should be there and is not."""
        files = (file for record in self.records for file in record.source.files)
        return [f"{file} does not exist" for file in files if not file.exists()]

    def overlaps(self) -> list[str]:
        """Return a line for each subject who is in more than one group."""
        groups: dict[str, dict[str, None]] = {}
        for record in self.records:
            groups.setdefault(record.subject, {})[record.group] = None
        return [
            f"subject {subject!r} is in {' and '.join(names)}"
            for subject, names in groups.items()
            if len(names) > 1
        ]

    def check_channels(self, channels: Sequence[str]) -> None:
        """Refuse a method that needs a channel which no capture has."""
        offered = {name for record in self.records for name in record.source.channels}
        if lacking := [name for name in channels if name not in offered]:
            raise PadError(
                f"The method needs {' and '.join(lacking)}, which {self.name} does not "
                f"have here. {self.channel_remedy(lacking)}"
            )

    def channel_remedy(self, lacking: Sequence[str]) -> str:
        """Say how to get these channels."""
        return "Choose a colour method, such as hyp-oc."

    def fit_samples(self) -> Samples:
        """Return the training samples."""
        return self.predict_samples("train")

    def predict_samples(self, group: str = "dev") -> Samples:
        """Return a group's samples, whose ``data`` are lazy captures."""
        if group not in GROUPS:
            raise unknown_name("group", group, GROUPS)
        self._refuse_faults()
        pooled = must_pool(*(self._attack_types(name) for name in ("dev", "eval")))
        samples = (_sample(r, pooled) for r in self.records if r.group == group)
        return Samples(samples, self.settings)

    def all_samples(self, groups: str | Sequence[str] | None = None) -> list[Sample]:
        """Return the training samples and those of ``groups``, by default of all."""
        chosen = [groups] if isinstance(groups, str) else groups or GROUPS
        names = dict.fromkeys(["train", *chosen])
        return [sample for name in names for sample in self.predict_samples(name)]

    def _refuse_faults(self) -> None:
        if overlaps := self.overlaps():
            raise PadError(
                f"In {self.name}, people are in more than one group, which makes error "
                f"rates look better than they are:\n{first_few(overlaps)}\n"
                "Keep all of a subject's captures in one group."
            )
        if self.absences and not self.allow_missing:
            raise PadError(
                f"Files of {self.name} are absent:\n{first_few(self.absences)}\n"
                "Check --directory, or add --allow-missing to run without them."
            )

    def _attack_types(self, group: str) -> set[str]:
        return {r.attack_type for r in self.records if r.group == group} - {""}

    def __repr__(self) -> str:
        return f"{self.name}:{self.protocol}"


def must_pool(dev_types: set[str], eval_types: set[str]) -> bool:
    """Say whether Bob's commands would crash: they look up dev's types in eval."""
    return bool(eval_types) and not dev_types <= eval_types


def _sample(record: Record, pooled: bool) -> Sample:
    attack = record.attack_type or None
    return Sample(
        Capture(record.source),
        key=record.key,
        subject=record.subject,
        is_bonafide=attack is None,
        attack_type=POOLED if attack and pooled else attack,
        pai=attack,
        annotations=None,
        **record.details,
    )
