"""WMCA (George et al., IEEE TIFS 2019): colour, depth, infrared and thermal."""

from bob_fas_cmfl.captures.containers import Container
from bob_fas_cmfl.captures.raw_streams import Markers, Rig
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.databases.idiap_releases import (
    CDIT,
    DATE_FOLDER,
    RGB,
    RGB_D,
    Form,
    IdiapDatabase,
)
from bob_fas_cmfl.databases.protocols import Census, by_number
from bob_fas_cmfl.databases.scanned import Found

_CENSUS = Census(
    {
        "": (124, 108, 115),
        "fakehead": (53, 52, 17),
        "flexiblemask": (111, 131, 137),
        "glasses": (31, 22, 22),
        "papermask": (0, 0, 71),
        "prints": (68, 66, 66),
        "replay": (152, 116, 80),
        "rigidmask": (26, 62, 49),
    }
)
_FLAT = ("prints", "replay")
_SOLID = ("fakehead", "flexiblemask", "papermask", "rigidmask")

# By the name's type, then its instrument. Wigs and make-up are in no protocol.
_ATTACK_TYPES = {
    0: dict.fromkeys((0, 1, 2), ""),
    1: by_number(glasses="1 4-7 15 16", rigidmask="2 13 14"),
    2: by_number(
        fakehead="1-7", papermask="8-11", rigidmask="12-17", flexiblemask="18 75-99"
    ),
    3: by_number(prints="1-4 6-9 11-14", replay="5 10 15"),
    4: by_number(replay="1-18"),
}

# Idiap's calibrations, by the first day (year, month, day) that each holds for.
_MARKERS: dict[str, Markers] = {
    "00.00.00": (
        (363.33276, 598.70465, 189.30970, 216.94520),
        (700.71985, 605.76215, 302.84380, 218.25903),
        (362.61935, 1076.51819, 188.05056, 377.76693),
        (695.0, 1075.5, 302.15759, 377.28687),
    ),
    "18.04.18": (
        (351.0, 758.0, 184.82255, 269.86704),
        (439.0, 965.0, 214.27790, 339.56983),
        (582.0, 952.0, 263.09398, 334.98686),
        (650.0, 754.0, 285.98582, 267.87184),
    ),
    "18.04.24": (
        (415.0, 740.0, 206.41816, 263.71035),
        (481.0, 984.0, 228.58665, 346.00856),
        (657.0, 985.0, 288.85373, 346.18917),
        (712.0, 726.0, 307.00661, 258.33519),
    ),
}
_BESIDE = "and give a folder that holds it beside the {} release, without raw files"


class Wmca(IdiapDatabase):
    """The raw release, or the preprocessed RGB and CDIT ones, joined by frame."""

    name = "wmca"
    pattern = (
        DATE_FOLDER
        + r"(?P<name>(?P<client>\d{3})_\d\d_\d{3}_(?P<type>\d)_(?P<pai>\d\d))"
        r"\.(?:h5|hdf5)"
    )
    example = "01.02.18/002_01_000_0_00.hdf5"
    protocols = {
        "grandtest": _CENSUS.protocol(_CENSUS.types),
        **_CENSUS.leave_one_out(),
        "UNKNOWN_2D": _CENSUS.protocol(_SOLID, _FLAT),
        "UNKNOWN_3D": _CENSUS.protocol(_FLAT, _SOLID),
    }
    groups = by_number(
        train="2 4 5 7 14 15 21 28 29 32 34 37 38 40 41 45 46 54 61 62 64 65 68 69 98 "
        "104 106 108 501 503 506 513 515 516 533",
        dev="3 6 9 10 13 16 18 19 22-24 26 33 42 47 48 52 55-59 66 70 71 105 107 110 "
        "502 504 507 512 532 534",
        eval="1 8 11 12 17 20 25 27 30 31 35 36 39 43 44 49-51 53 60 63 67 72 73 "
        "99-103 109 505 514 530 535",
    )
    rig = Rig(
        "intelsr300_bgr", "intelsr300_depth", channels_first=False, own_markers_win=True
    )
    releases_with = {
        COLOUR: f"WMCA_preprocessed_RGB, {_BESIDE.format('CDIT')}",
        **dict.fromkeys(
            (DEPTH, "infrared", "thermal"),
            f"WMCA_preprocessed_CDIT, {_BESIDE.format('RGB')}",
        ),
    }

    def attack_type(self, found: Found) -> str | None:
        _, match = found
        return _ATTACK_TYPES.get(int(match["type"]), {}).get(int(match["pai"]))

    def markers(self, date: str | None) -> Markers | None:
        if date is None:
            return None
        day = ".".join(reversed(date.split(".")))
        return _MARKERS[max(start for start in _MARKERS if start <= day)]

    def form_of(self, container: Container) -> Form | None:
        # The CMFL authors' preprocessing writes R, G, B and depth at 224 pixels.
        if container.is_current and container.shape == (4, 224, 224):
            return RGB_D
        return {3: RGB, 4: CDIT}.get(container.shape[0])
