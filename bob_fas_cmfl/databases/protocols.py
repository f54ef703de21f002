"""Protocols: which of a dataset's captures each group holds."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from bob_fas_cmfl.databases.base import GROUPS, Counts, Record


class Protocol(NamedTuple):
    """A filter on a dataset's records, and the counts that it should leave."""

    keeps: Callable[[Record], bool]
    counts: Counts


def everything(record: Record) -> bool:
    """Keep any record."""
    return True


def by_group(*counts: tuple[int, int]) -> Counts:
    """Name the bona fide and attack counts of train, dev and eval."""
    return dict(zip(GROUPS, counts, strict=True))


class Census:
    """A dataset's captures by type, from which protocols on attack types follow.

    Parameters
    ----------
    counts
        For each attack type, and ``""`` for bona fide: train, dev and eval.
    """

    def __init__(self, counts: Mapping[str, tuple[int, int, int]]) -> None:
        self.counts = counts
        self.types = [name for name in counts if name]

    def protocol(
        self, known: Collection[str], evaluated: Collection[str] | None = None
    ) -> Protocol:
        """Keep bona fide, the ``known`` types in train and dev, and those for eval."""
        allowed = {"train": known, "dev": known, "eval": evaluated or known}
        counts = {
            group: (self.counts[""][i], sum(self.counts[t][i] for t in allowed[group]))
            for i, group in enumerate(GROUPS)
        }
        return Protocol(lambda r: r.attack_type in ("", *allowed[r.group]), counts)

    def leave_one_out(self) -> dict[str, Protocol]:
        """Return ``LOO_<type>`` for each type that eval has: it is unseen till then."""
        return {
            f"LOO_{left}": self.protocol(set(self.types) - {left}, [left])
            for left in self.types
            if self.counts[left][-1]
        }


def numbers(text: str) -> set[int]:
    """Expand a list such as ``"1 4-7"``."""
    spans = (item.split("-") for item in text.split())
    return {n for span in spans for n in range(int(span[0]), int(span[-1]) + 1)}


def by_number(**lists: str) -> dict[int, str]:
    """Turn ``train="1 4-7"`` and the like into a name for each number."""
    return {number: name for name, text in lists.items() for number in numbers(text)}
