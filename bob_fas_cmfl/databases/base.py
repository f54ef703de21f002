"""What all databases share: checks, and Bob's samples."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bob.pad.base.pipelines import Database
from bob.pipelines import Sample

from bob_fas_cmfl.captures.capture import DEFAULT_FRAMES, Capture, Source
from bob_fas_cmfl.channels import sensors_for
from bob_fas_cmfl.databases.leaks import Member, in_several_groups, shared_files
from bob_fas_cmfl.errors import PadError, first_few, unknown_name
from bob_fas_cmfl.util.wording import as_typed

GROUPS = ("train", "dev", "eval")
#: The ``attack_type`` of every attack, where Bob cannot take the real types.
POOLED = "attack"

#: Pipeline parameters, as ``{profile: {"step__parameter": value}}``.
Settings = Mapping[str, Mapping[str, Any]]
#: For each group, the numbers of bona fide captures and of attacks.
Counts = Mapping[str, tuple[int, int]]


@dataclass(frozen=True)
class Record:
    """One labelled capture of a database.

    Attributes
    ----------
    key
        The capture's name in score files.
    subject
        The person who is shown.
    attack_type
        The kind of attack, such as ``"print"``. It is empty for bona fide.
    group
        ``"train"``, ``"dev"`` or ``"eval"``.
    source
        Where its frames come from, such as a :class:`Recording`.
    details
        Further columns for the score files, by name.
    frames
        How many frames to take, if not the database's own number.
    """

    key: str
    subject: str
    attack_type: str
    group: str
    source: Source
    #: Further columns of the score files.
    details: Mapping[str, str] = field(default_factory=dict)
    #: How many frames to take, if not the database's own number.
    frames: int | None = None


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
    frames
        How many evenly spread frames to take from each video.
    settings
        Parameters for the pipelines that run on it: see :class:`PadPipeline`.
    """

    name: str
    protocols: Collection[str] = ("default",)
    #: Other names by which papers and packages know a protocol.
    aliases: Mapping[str, str] = {}
    #: Whether a dataset's owner has set the groups, so that users cannot mend them.
    is_published = False
    # bob.pad.face's configs read these two, to choose their crop.
    annotation_type = "eyes-center"
    fixed_positions = None

    def __init__(
        self,
        protocol: str | None = None,
        directory: str | Path | None = None,
        allow_missing: bool = False,
        seed: int = 0,
        frames: int = DEFAULT_FRAMES,
        settings: Settings | None = None,
    ) -> None:
        self.protocol = self._known(protocol or next(iter(self.protocols)))
        self.directory = directory
        self.allow_missing = allow_missing
        self.seed = seed
        self.frames = frames
        self.settings = settings or {}

    def _known(self, protocol: str) -> str:
        names = {**self.aliases, **{name: name for name in self.protocols}}
        for name, known in names.items():
            if _letters(name) == _letters(str(protocol)):
                return known
        raise unknown_name(f"{self.name} protocol", protocol, self.protocols)

    def configured(self, **options: Any) -> PadDatabase:
        """Return a copy with those constructor options that are not ``None``."""
        changed = copy(self)
        for name in vars(self):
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
        records = list(self.list_records())
        for record in (r for r in records if r.group not in GROUPS):
            raise unknown_name(f"group of {record.key}:", record.group, GROUPS)
        return records

    def list_absences(self, groups: Sequence[str] = GROUPS) -> Iterable[str]:
        """Give a line for each thing that these groups should have, and lack."""
        files = (f for r in self.records if r.group in groups for f in r.source.files)
        return [f"{file} does not exist" for file in files if not file.exists()]

    def protocol_settings(self) -> Settings:
        """Return the settings that hold for the chosen protocol."""
        return self.settings

    def published_counts(self) -> Counts | None:
        """Return what a whole download holds, if the owner says."""
        return None

    def release(self) -> str | None:
        """Say which form of the dataset was found, if it has several."""
        return None

    @cached_property
    def overlaps(self) -> list[str]:
        """A line for each subject and each file that is in more than one group."""
        subjects = ((f"subject {r.subject!r}", r.group) for r in self.records)
        members = [Member(r.source, r.group, self.is_published) for r in self.records]
        return in_several_groups(subjects) + shared_files(members)

    def channels(self) -> list[str]:
        """Return the channels that at least one capture has."""
        return list({name: None for r in self.records for name in r.source.channels})

    def check_channels(self, channels: Sequence[str]) -> None:
        """Refuse a method that needs a channel which no capture has."""
        offered = self.channels()
        if lacking := [name for name in sensors_for(channels) if name not in offered]:
            raise PadError(
                f"The method needs {' and '.join(lacking)}, which {self.name} does not "
                f"have here. {self.channel_remedy(lacking)}"
            )

    def channel_remedy(self, lacking: Sequence[str]) -> str:
        """Say how to get these channels."""
        return "Choose a colour method, such as dino-oc."

    def fit_samples(self) -> list[Sample]:
        """Return the training samples."""
        return self.predict_samples("train")

    def predict_samples(self, group: str = "dev") -> list[Sample]:
        """Return a group's samples, unless files are absent or subjects overlap."""
        if group not in GROUPS:
            raise unknown_name("group", group, GROUPS)
        self._refuse_faults(group)
        return self.samples(group)

    def samples(self, group: str) -> list[Sample]:
        """Return a group's samples, whose ``data`` are lazy captures."""
        pooled = must_pool(*(self._attack_types(name) for name in ("dev", "eval")))
        records = (record for record in self.records if record.group == group)
        settings = self.protocol_settings()
        return [_sample(record, self.frames, pooled, settings) for record in records]

    def all_samples(self, groups: str | Sequence[str] | None = None) -> list[Sample]:
        """Return the training samples and those of ``groups``, by default of all."""
        chosen = [groups] if isinstance(groups, str) else groups or GROUPS
        names = dict.fromkeys(["train", *chosen])
        return [sample for name in names for sample in self.predict_samples(name)]

    def _refuse_faults(self, group: str) -> None:
        if self.overlaps:
            raise PadError(
                f"The groups of {self.name} overlap, which makes error rates look "
                f"better than they are:\n{first_few(self.overlaps)}\n"
                "Keep each subject and each file in one group."
            )
        if not self.allow_missing and (absences := list(self.list_absences([group]))):
            raise PadError(
                f"Files of {self.name} are absent:\n{first_few(absences)}\nCheck "
                f"{as_typed('directory')}, or add {as_typed('allow_missing', True)} "
                "to run without them."
            )

    def _attack_types(self, group: str) -> set[str]:
        return {r.attack_type for r in self.records if r.group == group} - {""}

    def __repr__(self) -> str:
        return f"{self.name}:{self.protocol}"


def count_classes(records: Iterable[Record]) -> Counts:
    """Count each group's bona fide captures and attacks."""
    tally = Counter((record.group, bool(record.attack_type)) for record in records)
    return {group: (tally[group, False], tally[group, True]) for group in GROUPS}


def must_pool(dev_types: set[str], eval_types: set[str]) -> bool:
    """Say whether Bob's commands would crash: they look up dev's types in eval."""
    return bool(eval_types) and not dev_types <= eval_types


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _sample(record: Record, frames: int, pooled: bool, settings: Settings) -> Sample:
    attack = record.attack_type or None
    sample = Sample(
        Capture(record.source, record.frames or frames),
        key=record.key,
        subject=record.subject,
        is_bonafide=attack is None,
        attack_type=POOLED if attack and pooled else attack,
        pai=attack,
        annotations=None,
        **record.details,
    )
    # Bob shows a pipeline nothing but samples. It writes no private attribute out.
    sample._settings = settings
    return sample


def agreed_settings(samples: Iterable[Sample]) -> dict[str, dict[str, Any]]:
    """Return the settings that the databases of all these samples have in common."""
    own = (getattr(sample, "_settings", None) for sample in samples)
    first, *others = {id(s): s or {} for s in own}.values() or [{}]
    return {
        profile: {
            name: value
            for name, value in values.items()
            if all((name, value) in s.get(profile, {}).items() for s in others)
        }
        for profile, values in first.items()
    }


def own_capture(sample: Sample) -> Capture | None:
    """Return the capture of a sample of our databases, without loading any other's."""
    data = vars(sample).get("data")
    return data if isinstance(data, Capture) else None
