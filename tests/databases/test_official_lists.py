"""Every protocol, on a tree with the real names and decoys, against its list."""

import numpy as np
import pandas as pd
import pytest
from clapper.config import load

from bob_fas_cmfl.databases.base import agreed_settings, count_classes
from bob_fas_cmfl.databases.rose_youtu import RoseYoutu

from downloads import WMCA_TOP, official, place, write_release

LISTS = {
    "wmca": "wmca",
    "hq-wmca": "hqwmca",
    "rose-youtu": "rose_youtu",
    "msu-mfsd": "msu_mfsd",
    "casia-mfsd": "casia_fasd",
    "idiap-replay-attack": "replay_attack",
    "oulu": "oulu_npu",
}
MCIO = dict(zip("MCIO", list(LISTS)[3:], strict=True))
COLUMNS = ["filename", "subject", "group", "attack_type"]
DECOYS = {
    "wmca": [
        f"01.02.18/002_01_037_{kind}" for kind in ("1_08", "1_12", "5_01", "5_00")
    ],
    "hq-wmca": [
        f"01.03.19/1_01_0001_0006_{kind}_001-0123abcd"
        for kind in ("08_00", "01_00", "10_00", "10_03", "10_07")
    ],
    "rose-youtu": ["10/notes.mp4"],
    "msu-mfsd": [
        "train_sub_list.txt",
        "scene01/real/real_client001_laptop_SD_scene01.face",
    ],
    "casia-mfsd": ["train_release/1/9.avi", "train_release/1/1.avi.bak"],
    "idiap-replay-attack": [
        "enroll/train/client001_session01_webcam_enroll_adverse_1.mov",
        "train/real/client001_session01_webcam_enroll_adverse_1.mov",
        "face-locations/train/real/client001_session01_webcam_authenticate_adverse_1.face",
    ],
    "oulu": ["Train_files/1_1_01_1.txt", "Protocols/Protocol_1/Train.txt"],
}


def database(name):
    return load([name], entry_point_group="bob.pad.database", attribute_name="database")


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    root = tmp_path_factory.mktemp("données d'Idiap")
    for name, listed in LISTS.items():
        names = [*official(listed).filename, *DECOYS[name]]
        if name == "wmca":
            write_release(root / name, "wmca RGB", names)
            write_release(root / name, "wmca CDIT", names)
        elif name == "hq-wmca":
            write_release(root / name, "hq-wmca RGB-D", names)
        else:
            place(root / name / "unpacked", names)
        folder, _, base = names[0].rpartition("/")
        strays = [
            ".DS_Store",
            f"{folder}/._{base}",
            f"__MACOSX/{names[0]}",
            "Thumbs.db",
        ]
        place(root / name, strays)
    (root / "oulu" / "loop").symlink_to(root / "oulu")
    return root


def expected(name, protocol):
    rows = official(LISTS[name])
    kind, in_eval, path = rows.attack_type, rows.group == "eval", rows.filename
    if name == "oulu":
        _, number, fold = [*protocol.split("_"), "", ""][:3]
        keep = np.ones(len(rows), bool)
        if number in ("1", "4"):
            keep &= (rows.session == "3") == in_eval
        if number in ("2", "4"):
            keep &= (kind == "") | (rows.access.isin(["3", "5"]) == in_eval)
        if number in ("3", "4"):
            keep &= (rows.phone == fold) == in_eval
        # The owner's lists have two types; this one numbers the instruments too.
        types = kind.str.replace(r"video_|/\d", "", regex=True)
        return rows.assign(attack_type=types)[keep]
    if protocol in ("low", "normal", "high"):
        ends = {"low": r"/[2468]\.", "normal": r"/[1357]\.", "high": "/HR"}
        return rows[path.str.contains(ends[protocol])]
    flat, obfuscation = ["prints", "replay"], ["Glasses", "Makeup", "Tattoo"]
    if protocol.startswith("LOO_"):
        attacks = (kind == protocol[4:]) == in_eval
    elif protocol.startswith("grand"):
        attacks = True
    else:
        attacks = {
            "UNKNOWN_2D": (kind.isin(flat) == in_eval) & (kind != "glasses"),
            "UNKNOWN_3D": (kind.isin(flat) != in_eval) & (kind != "glasses"),
            "obfuscation-curated": kind.isin(obfuscation),
            "impersonation-curated": ~kind.isin(obfuscation),
            "photo": path.str.contains("_photo_"),
            "digitalphoto": path.str.contains("_photo_") & (kind != "print"),
            "video": path.str.contains("_video_") | (kind == "video"),
        }.get(protocol, kind == protocol)
    return rows[(kind == "") | attacks]


def listed(db):
    rows = [(r.key, r.subject, r.group, r.attack_type) for r in db.records]
    assert not list(db.list_absences())
    assert not db.overlaps
    assert count_classes(db.records) == db.published_counts()
    return pd.DataFrame(rows, columns=COLUMNS)


def as_rows(table):
    return sorted(table[COLUMNS].itertuples(index=False))


@pytest.mark.parametrize(
    ("name", "protocol"), [(n, p) for n in LISTS for p in database(n).protocols]
)
def test_row_for_row(trees, name, protocol):
    ours = listed(database(name).configured(directory=trees / name, protocol=protocol))
    if name == "msu-mfsd":  # Its owner defines no dev group.
        ours = ours.replace({"group": {"dev": "train"}})
    assert as_rows(ours) == as_rows(expected(name, protocol))


@pytest.mark.parametrize("protocol", database("mcio").protocols)
def test_mcio(trees, protocol):
    places = {name: trees / name for name in MCIO.values()}
    ours = listed(database("mcio").in_directories(places).configured(protocol=protocol))
    parts = []
    for letter in protocol.replace("_to_", ""):
        name = MCIO[letter]
        rows = expected(name, "Protocol_1" if letter == "O" else "grandtest")
        rows = rows[(rows.group == "eval") == (letter == protocol[-1])].copy()
        rows[["filename", "subject"]] = f"{name}/" + rows[["filename", "subject"]]
        parts.append(rows)
    merged = {"group": {"dev": "train"}}
    assert as_rows(ours.replace(merged)) == as_rows(pd.concat(parts).replace(merged))
    assert set(ours.group) == {"train", "dev", "eval"}


def test_the_number_of_protocols():
    names = [p for name in ("wmca", "hq-wmca") for p in database(name).protocols]
    assert sum(name.startswith("LOO_") for name in names) == 15
    assert sum(name.startswith("Protocol") for name in database("oulu").protocols) == 14
    assert len(database("mcio").protocols) == 4 + 12


@pytest.mark.parametrize(
    ("protocol", "batch_size", "epochs", "frames"),
    [("OCI-M", 32, 60, 2), ("mci→o", 32, 100, 20), ("C_to_I", 8, 100, 30)],
)
def test_mcio_in_one_folder_with_the_papers_settings(
    trees, protocol, batch_size, epochs, frames
):
    mcio = database("mcio").configured(directory=trees, protocol=protocol)
    assert list(agreed_settings(mcio.fit_samples())["hyp-oc"].values()) == [
        batch_size,
        epochs,
    ]
    assert {s.data.frame_count for s in mcio.predict_samples("eval")} == {frames}


def test_the_calibrations():
    days = ["17.04.18", "18.04.18", "24.04.18", None]
    periods = official("registration_markers").groupby("period", sort=False)
    for day, (_, rows) in zip(days, periods, strict=True):
        ours = database("wmca" if day else "hq-wmca").markers(day)
        np.testing.assert_allclose(ours, rows.iloc[:, 3:].astype(float), atol=1e-4)
    wmca = database("wmca")
    assert wmca.markers("23.04.18") == wmca.markers("18.04.18")
    assert wmca.markers("01.05.18") == wmca.markers("24.04.18")
    assert wmca.markers("30.01.18") == wmca.markers("17.04.18")


def test_a_recording_that_one_release_lacks_is_absent(trees, tmp_path):
    names = list(official("wmca").filename)
    (tmp_path / "colour").symlink_to(trees / "wmca" / WMCA_TOP.format("RGB"))
    write_release(tmp_path, "wmca CDIT", names[1:])
    with pytest.raises(ValueError, match=f"{names[0]} is not in the preprocessed CDIT"):
        database("wmca").configured(directory=tmp_path).predict_samples("eval")


@pytest.mark.parametrize(("count", "is_whole"), [(3350, True), (3349, False)])
def test_rose_youtu_is_whole_with_its_owners_count(tmp_path, count, is_whole):
    place(tmp_path, official("rose_youtu").filename.sample(count, random_state=0))
    assert any(RoseYoutu(directory=tmp_path).list_absences()) != is_whole
