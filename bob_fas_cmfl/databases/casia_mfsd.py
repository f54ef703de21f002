"""CASIA-MFSD, also called CASIA-FASD (Zhang et al., ICB 2012)."""

from collections.abc import Iterator, Sequence
from itertools import product

from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases.base import Record
from bob_fas_cmfl.databases.protocols import Census, Protocol, by_group, by_number
from bob_fas_cmfl.databases.scanned import Found, ScannedDatabase

# Test folders count from 1 again, for other people: those are subjects 21 to 50.
# The owner defines no dev group; this one is Bob's.
_GROUPS = {
    "train": by_number(train="1-15", dev="16-20"),
    "test": by_number(eval="21-50"),
}
_TYPES = ("", "warped", "cut", "video")
_CENSUS = Census(dict.fromkeys(_TYPES, (45, 15, 90)))
# Each video's name gives its attack type and its camera's quality.
_VIDEOS = {
    **dict(zip("12345678", product(_TYPES, ("normal", "low")), strict=True)),
    **{f"HR_{number}": (kind, "high") for number, kind in enumerate(_TYPES, 1)},
}


def _of_quality(quality: str) -> Protocol:
    counts = by_group((15, 45), (5, 15), (30, 90))
    return Protocol(lambda record: record.details["quality"] == quality, counts)


class CasiaMfsd(ScannedDatabase):
    """All videos, or the owner's tests of one camera quality or one attack."""

    name = "casia-mfsd"
    pattern = r"(?P<part>train|test)_release/(?P<n>\d+)/(?P<video>[1-8]|HR_[1-4])\.avi"
    example = "train_release/1/HR_1.avi"
    bob_name = "casia_fasd"
    protocols = {
        "grandtest": _CENSUS.protocol(_CENSUS.types),
        **{quality: _of_quality(quality) for quality in ("low", "normal", "high")},
        **{attack: _CENSUS.protocol([attack]) for attack in _CENSUS.types},
    }
    aliases = {"overall": "grandtest"}

    def parse(self, found: Sequence[Found]) -> Iterator[Record]:
        for path, match in found:
            part, video = match["part"].lower(), match["video"].upper()
            subject = int(match["n"]) + (20 if part == "test" else 0)
            attack, quality = _VIDEOS[video]
            if group := _GROUPS[part].get(subject):
                yield Record(
                    key=f"{part}_release/{int(match['n'])}/{video}.avi",
                    subject=str(subject),
                    attack_type=attack,
                    group=group,
                    source=Recording({COLOUR: path}),
                    details={"quality": quality},
                )
