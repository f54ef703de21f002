"""A generated RGB-D database, for trying the package without any download."""

from collections.abc import Iterator
from itertools import product

from bob_fas_cmfl.databases.base import PadDatabase, Record
from bob_fas_cmfl.databases.drawn_faces import DrawnCapture
from bob_fas_cmfl.databases.protocols import Census, by_number

_PEOPLE = by_number(train="1-20", dev="21-30", eval="31-40")
_TAKES = ("", "", "", "makeup", "photo", "replay")
_PAINTED, _FLAT = ("makeup", "replay"), ("photo", "replay")
_CENSUS = Census({"": (60, 30, 30), **dict.fromkeys(_TAKES[3:], (20, 10, 10))})


class Demo(PadDatabase):
    """Drawn faces of 40 people, made anew whenever they are read.

    ``makeup`` shows only in colour, ``photo`` only in depth, ``replay`` in both.
    Error rates on it show that a pipeline works, and nothing about real attacks.
    """

    name = "demo"
    protocols = {
        "grandtest": _CENSUS.protocol(_CENSUS.types),
        **_CENSUS.leave_one_out(),
    }

    def list_records(self) -> Iterator[Record]:
        for person, (take, attack) in product(sorted(_PEOPLE), enumerate(_TAKES)):
            key = f"{person:02}/{attack or 'bonafide'}-{take}"
            source = DrawnCapture(person, take, attack in _PAINTED, attack in _FLAT)
            record = Record(key, f"{person:02}", attack, _PEOPLE[person], source)
            if self.protocols[self.protocol].keeps(record):
                yield record
