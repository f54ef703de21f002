"""Idiap Replay-Attack (Chingovska et al., BIOSIG 2012)."""

from collections.abc import Callable, Iterator, Sequence

from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases.base import Record
from bob_fas_cmfl.databases.protocols import Protocol, by_group
from bob_fas_cmfl.databases.scanned import Found, ScannedDatabase

_GROUPS = {"train": "train", "devel": "dev", "test": "eval"}


def _attacks(per_person: int, keeps: Callable[[str, str], bool]) -> Protocol:
    """Keep bona fide videos, and the attacks whose device and medium pass."""
    return Protocol(
        lambda r: not r.attack_type or keeps(r.attack_type, r.details["medium"]),
        by_group(*((4 * people, per_person * people) for people in (15, 15, 20))),
    )


class ReplayAttack(ScannedDatabase):
    """The attack type is the device. Enrolment videos are in no protocol.

    Its ``.face`` files have no eyes, so the face detector runs.
    """

    name = "idiap-replay-attack"
    # `fixed` and `hand` repeat the same names, so the folders are part of the key.
    pattern = (
        r"(?P<key>(?P<part>train|devel|test)/"
        r"(?:real/|attack/(?:fixed|hand)/attack_(?P<device>print|mobile|highdef)_)"
        r"client(?P<subject>\d{3})_session01_"
        r"(?(device)[a-z]+_(?P<medium>photo|video)|webcam_authenticate)_"
        r"(?P<light>adverse|controlled)(?:_\d)?\.mov)"
    )
    example = "train/real/client001_session01_webcam_authenticate_adverse_1.mov"
    bob_name = "replay_attack"
    protocols = {
        "grandtest": _attacks(20, lambda device, medium: True),
        "print": _attacks(4, lambda device, _: device == "print"),
        "mobile": _attacks(8, lambda device, _: device == "mobile"),
        "highdef": _attacks(8, lambda device, _: device == "highdef"),
        "photo": _attacks(12, lambda _, medium: medium == "photo"),
        "digitalphoto": _attacks(
            8, lambda device, medium: medium == "photo" and device != "print"
        ),
        "video": _attacks(8, lambda _, medium: medium == "video"),
    }

    def parse(self, found: Sequence[Found]) -> Iterator[Record]:
        for path, match in found:
            fields = {name: text.lower() for name, text in match.groupdict("").items()}
            yield Record(
                key=fields["key"],
                subject=fields["subject"],
                attack_type=fields["device"],
                group=_GROUPS[fields["part"]],
                source=Recording({COLOUR: path}),
                details={"medium": fields["medium"], "light": fields["light"]},
            )
