"""MSU-MFSD (Wen et al., IEEE TIFS 2015): laptop and phone videos."""

from collections.abc import Iterator, Sequence

from bob_fas_cmfl.captures.eye_files import video_with_eyes
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases.base import Record
from bob_fas_cmfl.databases.protocols import (
    Protocol,
    by_group,
    by_number,
    everything,
    numbers,
)
from bob_fas_cmfl.databases.scanned import Found, ScannedDatabase

# The owner defines no dev group; this one is the last fifth of the training subjects.
_GROUPS = by_number(
    train="2 3 5-9 11 12 21 22 34",
    dev="53-55",
    eval="1 13 14 23 24 26 28-30 32 33 35-37 39 42 48-51",
)
# These people's bona fide phone videos are stored upside down, with a rotation tag.
# Whether their eye files mean the stored or the upright picture is not known.
_UPSIDE_DOWN = numbers("3 5-9")


class MsuMfsd(ScannedDatabase):
    """The 280 public videos, with the eyes in their ``.face`` files."""

    name = "msu-mfsd"
    pattern = (
        r"(?P<name>(?:real|attack(?=.*_(?:video|photo)_))_client(?P<subject>\d{3})_"
        r"(?P<camera>android|laptop)_SD_"
        r"(?:(?P<attack>ipad_video|iphone_video|printed_photo)_)?scene01\.(?:mp4|mov))"
    )
    example = "scene01/real/real_client001_android_SD_scene01.mp4"
    protocols = {
        "grandtest": Protocol(everything, by_group((24, 72), (6, 18), (40, 120)))
    }

    def parse(self, found: Sequence[Found]) -> Iterator[Record]:
        for path, match in found:
            number, camera = int(match["subject"]), match["camera"].lower()
            attack = (match["attack"] or "").lower()
            if number not in _GROUPS:
                continue
            is_turned = number in _UPSIDE_DOWN and camera == "android" and not attack
            yield Record(
                key=f"scene01/{'attack' if attack else 'real'}/{match['name']}",
                subject=match["subject"],
                attack_type=attack,
                group=_GROUPS[number],
                source=(
                    Recording({COLOUR: path})
                    if is_turned
                    else video_with_eyes(path, ".face")
                ),
                details={"camera": camera},
            )
