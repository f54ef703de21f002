"""Protocols that choose which attack types each group holds."""

from collections.abc import Collection, Iterable
from typing import NamedTuple


class Attacks(NamedTuple):
    """The types in train and dev, and those in eval. Bona fide captures always stay."""

    known: Collection[str]
    evaluated: Collection[str]

    def keep(self, attack_type: str, group: str) -> bool:
        """Say whether the protocol holds such a capture."""
        allowed = self.evaluated if group == "eval" else self.known
        return not attack_type or attack_type in allowed


def leave_one_out(types: Collection[str], left: Iterable[str]) -> dict[str, Attacks]:
    """Return a protocol ``LOO_<type>`` for each type in ``left``."""
    return {f"LOO_{one}": Attacks(set(types) - {one}, {one}) for one in left}
