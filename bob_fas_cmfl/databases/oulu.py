"""OULU-NPU (Boulkenafet et al., FG 2017): six phones, three sessions."""

from collections.abc import Iterator, Sequence

from bob_fas_cmfl.captures.eye_files import video_with_eyes
from bob_fas_cmfl.databases.base import Record
from bob_fas_cmfl.databases.protocols import Protocol, by_number
from bob_fas_cmfl.databases.scanned import Found, ScannedDatabase

_GROUPS = by_number(train="1-20", dev="21-35", eval="36-55")
_FOLDERS = {"train": "Train_files", "dev": "Dev_files", "eval": "Test_files"}
# The official lists know two types. The column ``access`` tells the instruments apart.
_ATTACK_TYPES = {"1": "", "2": "print", "3": "print", "4": "replay", "5": "replay"}
_PHONES = "123456"
_ALL = {"phone": _PHONES, "session": "123", "access": "12345"}

# What train and dev see, and what eval sees.
_Unseen = tuple[dict[str, str], dict[str, str]]
_SESSION: _Unseen = ({"session": "12"}, {"session": "3"})
_INSTRUMENTS: _Unseen = ({"access": "124"}, {"access": "135"})


def _phone(phone: str) -> _Unseen:
    return {"phone": _PHONES.replace(phone, "")}, {"phone": phone}


def _protocol(*conditions: _Unseen) -> Protocol:
    allowed = {group: dict(_ALL) for group in _FOLDERS}
    for known, evaluated in conditions:
        for group, values in allowed.items():
            values.update(evaluated if group == "eval" else known)
    counts = {}
    for group, values in allowed.items():
        people = list(_GROUPS.values()).count(group)
        bona_fide = people * len(values["phone"]) * len(values["session"])
        counts[group] = (bona_fide, bona_fide * (len(values["access"]) - 1))
    return Protocol(
        lambda r: all(r.details[name] in allowed[r.group][name] for name in _ALL),
        counts,
    )


class Oulu(ScannedDatabase):
    """The four official protocols, with the eyes in the videos' ``.txt`` files."""

    name = "oulu"
    pattern = (
        r"(?P<name>(?P<phone>[1-6])_(?P<session>[1-3])_(?P<subject>\d\d)_"
        r"(?P<access>[1-5]))\.avi"
    )
    example = "Train_files/1_1_01_1.avi"
    bob_name = "oulu_npu"
    protocols = {
        "Protocol_1": _protocol(_SESSION),
        "Protocol_2": _protocol(_INSTRUMENTS),
        **{f"Protocol_3_{k}": _protocol(_phone(k)) for k in _PHONES},
        **{
            f"Protocol_4_{k}": _protocol(_SESSION, _INSTRUMENTS, _phone(k))
            for k in _PHONES
        },
        "grandtest": _protocol(),
    }
    aliases = {name.removeprefix("Protocol_"): name for name in protocols}

    def parse(self, found: Sequence[Found]) -> Iterator[Record]:
        for path, match in found:
            if group := _GROUPS.get(int(match["subject"])):
                yield Record(
                    key=f"{_FOLDERS[group]}/{match['name']}.avi",
                    subject=match["subject"],
                    attack_type=_ATTACK_TYPES[match["access"]],
                    group=group,
                    source=video_with_eyes(path, ".txt"),
                    details={name: match[name] for name in _ALL},
                )
