"""Dividing subjects between train, dev and eval."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

from bob_fas_cmfl.databases.base import Record
from bob_fas_cmfl.databases.labels import fold

# Subjects are dealt like cards: three to train for each one to dev and to eval.
_DEAL = ("train", "dev", "eval", "train", "train")


def split_subjects(
    records: Sequence[Record], divided: str, into: Collection[str], seed: int
) -> list[Record]:
    """Deal the subjects of the group ``divided`` into other groups.

    Both classes are spread over all of them. The seed and the subjects' names decide,
    not the order of the records.
    """
    order = [group for group in _DEAL if group in into]
    groups = deal_subjects([r for r in records if r.group == divided], order, seed)
    return [
        replace(record, group=groups[record.subject])
        if record.group == divided
        else record
        for record in records
    ]


def deal_subjects(
    records: Sequence[Record], order: Sequence[Any], seed: int, restart: bool = True
) -> dict[str, Any]:
    """Give each subject the next of ``order`` in turn, one kind after another."""
    classes: dict[str, set[bool]] = {}
    for record in records:
        classes.setdefault(record.subject, set()).add(bool(record.attack_type))
    # People with both classes come first, then bona fide only, then attacks only.
    strata: dict[tuple[int, bool], list[str]] = {}
    for subject in sorted(classes, key=lambda name: _lot(name, seed)):
        own = classes[subject]
        strata.setdefault((-len(own), min(own)), []).append(subject)
    deal, dealt = cycle(order), {}
    for _, subjects in sorted(strata.items()):
        if restart and len(subjects) >= len(set(order)):  # Enough to give each one.
            deal = cycle(order)
        dealt.update(dict(zip(subjects, deal, strict=False)))
    return dealt


def _lot(subject: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed}/{fold(subject)}".encode()).digest()
