"""HQ-WMCA (Heusch et al., IEEE TBIOM 2020), in its curated protocols."""

from bob_fas_cmfl.captures.containers import Container
from bob_fas_cmfl.captures.raw_streams import Markers, Rig
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.databases.idiap_releases import (
    DATE_FOLDER,
    RGB_D,
    SWIR,
    Form,
    IdiapDatabase,
)
from bob_fas_cmfl.databases.protocols import Census, by_number, numbers
from bob_fas_cmfl.databases.scanned import Found

_CENSUS = Census(
    {
        "": (228, 145, 182),
        "Flexiblemask": (90, 86, 48),
        "Glasses": (36, 38, 36),
        "Makeup": (174, 241, 132),
        "Mannequin": (20, 38, 77),
        "Papermask": (28, 24, 49),
        "Print": (48, 98, 0),
        "Replay": (36, 100, 126),
        "Rigidmask": (162, 118, 140),
        "Tattoo": (24, 24, 24),
    }
)
_OBFUSCATION = {"Glasses", "Makeup", "Tattoo"}

# By the name's type: the class and its curated subtypes. Curation drops wigs (8),
# unisex glasses and the lightest make-up.
_ATTACK_TYPES = {
    0: ("", numbers("0 1")),
    1: ("Glasses", numbers("1 2")),
    2: ("Mannequin", numbers("0")),
    3: ("Print", numbers("0-3")),
    4: ("Replay", numbers("0-2")),
    5: ("Rigidmask", numbers("0-3")),
    6: ("Flexiblemask", numbers("0 1")),
    7: ("Papermask", numbers("0")),
    9: ("Tattoo", numbers("0")),
    10: ("Makeup", numbers("1 2 4-6 8 9")),
}

# The calibration that comes with Idiap's bob.ip.stereo.
_MARKERS: Markers = (
    (896.00012, 756.5, 780.0, 184.5),
    (907.65027, 1378.15442, 786.69336, 405.59680),
    (376.49371, 763.43854, 596.5, 185.5),
    (389.85474, 1396.35242, 602.37805, 411.54233),
)


class HqWmca(IdiapDatabase):
    """The raw release, the preprocessed RGB-D one, or the colour videos."""

    name = "hq-wmca"
    pattern = (
        DATE_FOLDER + r"(?P<name>\d_\d\d_(?P<client>\d{4})_\d{4}_(?P<type>\d\d)_"
        r"(?P<subtype>\d\d)_\d{3}-[0-9a-f]{8})\.(?:h5|hdf5|mov)"
    )
    example = "01.03.19/1_01_0001_0000_00_00_000-241b2419.h5"
    bob_name = "hqwmca"
    protocols = {
        "grand_test-curated": _CENSUS.protocol(_CENSUS.types),
        **_CENSUS.leave_one_out(),
        "obfuscation-curated": _CENSUS.protocol(_OBFUSCATION),
        "impersonation-curated": _CENSUS.protocol(set(_CENSUS.types) - _OBFUSCATION),
    }
    aliases = {
        "grandtest": "grand_test-curated",
        "grandtest-c": "grand_test-curated",
        "obfuscation": "obfuscation-curated",
        "impersonation": "impersonation-curated",
    }
    groups = by_number(
        train="1 2 5-7 16 29 38 64 70 71 75 77 80 83-86 88 91 95 106 107 117 119 201 "
        "503 513 514 516 530 536 537 802 805 808 811 1202 1204-1212 1217-1219 1416 "
        "1424 1425 1801-1807 2203 2206 2603 2805 2806",
        dev="14 18 22 30 34 65 66 68 76 81 87 89 90 94 96 98 100-104 108 109 113 115 "
        "120 501 505 515 533 534 803 806 809 812 1201 1203 1213-1215 1220-1223 "
        "1402-1412 1417-1419 2001-2007 2202 2205 2601 2602 2604 2607 2608 2803 2809",
        eval="3 4 12 19 28 35 62 73 74 78 79 82 92 93 97 99 105 110-112 114 118 121 "
        "200 502 504 506 507 512 532 535 801 804 807 810 1216 1224 1225 1401 "
        "1413-1415 1420-1423 2201 2204 2605 2606 2609 2801 2802 2804 2807 2808",
    )
    rig = Rig(
        "BASLER_BGR", "REALSENSE_D415_DEPTH", channels_first=True, own_markers_win=False
    )
    releases_with = {
        COLOUR: "the colour videos (HQ-WMCA-RGB), or a release with depth",
        DEPTH: "the raw release, or the preprocessed RGB-D one",
    }

    def attack_type(self, found: Found) -> str | None:
        _, match = found
        name, subtypes = _ATTACK_TYPES.get(int(match["type"]), ("", set()))
        return name if int(match["subtype"]) in subtypes else None

    def markers(self, date: str | None) -> Markers:
        return _MARKERS

    def form_of(self, container: Container) -> Form | None:
        return {4: RGB_D, 43: SWIR}.get(container.shape[0])
