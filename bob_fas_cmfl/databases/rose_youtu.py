"""ROSE-Youtu (Li et al., IEEE TIFS 2018): phone videos of prints, replays and masks."""

from collections.abc import Iterator, Sequence

from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases.base import Record
from bob_fas_cmfl.databases.protocols import Protocol, by_group, by_number, everything
from bob_fas_cmfl.databases.scanned import Found, ScannedDatabase

# The owner defines no dev group; this one is GRAD-GPAD's.
_GROUPS = by_number(train="2-7 9 10", dev="11 12", eval="13-18 20-23")
# The owner's description gives this number. The counts by group are GRAD-GPAD's, 3,497.
_OWNERS_COUNT = 3350


class RoseYoutu(ScannedDatabase):
    """The attack type is the name's first field; ``G`` is bona fide."""

    name = "rose-youtu"
    pattern = (
        r"(?P<name>(?P<label>G|P[sq]|V[lm]|M[cful])_N?T_(?P<device>HS|HW|IP|5s|ZTE)_"
        r"w?g_E_(?P<subject>\d+)_\d+\.mp4)"
    )
    example = "10/G_NT_5s_wg_E_10_1.mp4"
    protocols = {
        "grandtest": Protocol(
            everything, by_group((348, 1041), (100, 259), (449, 1300))
        )
    }

    def shortfalls(self, groups: Sequence[str]) -> Iterator[str]:
        """Take a download for whole if it has the owner's count, and every subject."""
        subjects = {int(record.subject) for record in self.records}
        if len(self.records) < _OWNERS_COUNT or subjects != _GROUPS.keys():
            yield from super().shortfalls(groups)

    def parse(self, found: Sequence[Found]) -> Iterator[Record]:
        for path, match in found:
            subject, label = match["subject"], match["label"].capitalize()
            if group := _GROUPS.get(int(subject)):
                yield Record(
                    key=f"{subject}/{match['name']}",
                    subject=subject,
                    attack_type="" if label == "G" else label,
                    group=group,
                    source=Recording({COLOUR: path}),
                    details={"device": match["device"]},
                )
