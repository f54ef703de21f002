"""The protocols of a user's own list: leaving something out, and cross-validation."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from bob_fas_cmfl.databases.base import GROUPS, Record
from bob_fas_cmfl.databases.labels import fold
from bob_fas_cmfl.databases.split import deal_subjects, split_subjects
from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.util.tables import column_name

DEFAULT = "default"
FORMS = (DEFAULT, "LOO_ATTACK", "LOO_COLUMN=VALUE", "fold1of5")
_LEAVE_OUT = re.compile(r"LOO[_-](?:([^=]+)=)?(.+)", re.IGNORECASE)
_FOLD = re.compile(r"fold(\d+|\*)of(\d+)", re.IGNORECASE)


def check_protocol(name: str) -> str:
    """Refuse a name of no known form. Its values are checked when rows are read."""
    if not (name.lower() == DEFAULT or _LEAVE_OUT.fullmatch(name) or is_fold(name)):
        raise unknown_name("protocol", name, FORMS)
    return DEFAULT if name.lower() == DEFAULT else name


def is_fold(name: str) -> bool:
    """Say whether it names a fold, or all folds."""
    return bool(_FOLD.fullmatch(name))


def expand(pattern: str, records: Sequence[Record]) -> list[str]:
    """Return the protocols that a name with ``*`` for its value stands for."""
    if folds := _FOLD.fullmatch(pattern):
        return [f"fold{n}of{folds[2]}" for n in range(1, int(folds[2]) + 1)]
    if not (match := _LEAVE_OUT.fullmatch(pattern)) or match[2] != "*":
        raise unknown_name("pattern", pattern, ("LOO_*", "LOO_COLUMN=*", "fold*of5"))
    values = map(_reader(match[1], records), records)
    return [
        pattern[:-1] + v for v in sorted({fold(v): v for v in values if v}.values())
    ]


def apply_protocol(name: str, records: Sequence[Record], seed: int) -> list[Record]:
    """Regroup records, which all have a group already. No subject gets two."""
    if folds := _FOLD.fullmatch(name):
        return _one_fold(records, folds[1], int(folds[2]), seed)
    if not (match := _LEAVE_OUT.fullmatch(name)):
        return list(records)
    value_of, value = _reader(match[1], records), fold(match[2])
    held = {r.key for r in records if fold(value_of(r)) == value}
    if not held:
        known = sorted(set(map(value_of, records)) - {""})[:20]
        raise unknown_name(match[1] or "attack type", match[2], known)
    people = {record.subject for record in records}
    owners = {record.subject for record in records if record.key in held}
    tested = {record.subject for record in records if record.group == "eval"}
    if 2 * len(owners) <= len(people):
        # Few people have it, so all of it is tested. An attack needs real faces too.
        tested = owners if match[1] else owners | tested
        rest = [replace(r, group="") for r in records if r.subject not in tested]
        others = split_subjects(rest, "", ("train", "dev"), seed)
    else:
        others = [record for record in records if record.subject not in tested]
    return [record for record in others if record.key not in held] + [
        replace(record, group="eval")
        for record in records
        if record.subject in tested
        and (record.key in held or not (match[1] or record.attack_type))
    ]


def _reader(column: str | None, records: Sequence[Record]) -> Callable[[Record], str]:
    name = column_name(column or "attack_type")
    if name in ("attack_type", "subject"):
        return lambda record: getattr(record, name)
    if name not in records[0].details:
        raise unknown_name("column", column, ["subject", *records[0].details])
    return lambda record: record.details[name]


def _one_fold(
    records: Sequence[Record], number: str, count: int, seed: int
) -> list[Record]:
    """Test one fold, take the next as dev, and train on the others."""
    people = len({record.subject for record in records})
    if not (
        len(GROUPS) <= count <= people
        and number.isdecimal()
        and 0 < int(number) <= count
    ):
        raise PadError(
            f"There is no fold {number} of {count}. With {people} subjects, there can "
            f"be 3 to {people} folds, counted from 1. To run all folds at once, use a "
            "grid."
        )
    folds = deal_subjects(records, range(count), seed, restart=False)
    groups = {int(number) - 1: "eval", int(number) % count: "dev"}
    return [replace(r, group=groups.get(folds[r.subject], "train")) for r in records]
