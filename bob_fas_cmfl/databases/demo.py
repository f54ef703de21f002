"""A generated RGB-D database, for trying the package without any download."""

from collections.abc import Iterator
from itertools import product

from bob_fas_cmfl.databases.base import PadDatabase, Record
from bob_fas_cmfl.databases.drawn_faces import DrawnCapture
from bob_fas_cmfl.databases.protocols import Attacks, leave_one_out

# Each kind of capture: its attack type, whether it is painted, whether it is flat.
_KINDS = (
    ("", False, False),
    ("", False, False),
    ("", False, False),
    ("makeup", True, False),
    ("photo", False, True),
    ("replay", True, True),
)
_TYPES = ("makeup", "photo", "replay")
_PROTOCOLS = {"grandtest": Attacks(_TYPES, _TYPES), **leave_one_out(_TYPES, _TYPES)}
_PEOPLE = {"train": range(1, 21), "dev": range(21, 31), "eval": range(31, 41)}


class Demo(PadDatabase):
    """Drawn faces of 40 people, made anew whenever they are read.

    ``makeup`` shows only in colour, ``photo`` only in depth, ``replay`` in both.
    Error rates on it show that a pipeline works, and nothing about real attacks.
    """

    name = "demo"
    protocols = tuple(_PROTOCOLS)

    def list_records(self) -> Iterator[Record]:
        """List the protocol's captures."""
        for group, people in _PEOPLE.items():
            for person, (take, kind) in product(people, enumerate(_KINDS)):
                attack, painted, flat = kind
                if _PROTOCOLS[self.protocol].keep(attack, group):
                    key = f"{person:02}/{attack or 'bonafide'}-{take}"
                    source = DrawnCapture(person, take, painted, flat)
                    yield Record(key, f"{person:02}", attack, group, source)
