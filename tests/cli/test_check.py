import json

import numpy as np
from PIL import Image

from downloads import WMCA_NAMES, WMCA_TOP, write_release
from helpers import bob_pad, edit_manifest


def check(*arguments, fails=False):
    return json.loads(bob_pad("check", *arguments, "--json", fails=fails).stdout)


def test_a_sound_manifest(manifest):
    found = check(manifest)
    assert found["train"] == found["eval"] == {"bonafide": 4, "attack": 4}
    assert found["databases"][0]["channels"] == ["rgb", "depth"]
    assert "No faults found" in bob_pad("check", "-d", manifest).stdout


def test_every_fault_is_found_in_one_go(manifest):
    folder = manifest.parent
    (folder / "0-0.png").unlink()
    (folder / "1-0.png").write_bytes((folder / "1-0.png").read_bytes()[:3000])
    Image.new("I;16", (64, 48)).save(folder / "2-0-depth.png")
    edit_manifest(manifest, lambda table: table.replace("005", "000"))
    faults = check(manifest, fails=True)["faults"]
    assert faults["absent"] == [f"{folder / '0-0.png'} does not exist"]
    assert "1-0.png" in faults["unreadable"][0]
    assert "not registered" in faults["unreadable"][1]
    assert faults["overlaps"] == ["subject '000' is in train and eval"]


def test_an_unreadable_manifest_still_gives_json(tmp_path):
    found = check(tmp_path / "absent.csv", fails=True)
    assert "absent.csv" in found["faults"]["unusable"][0]


def test_a_download_is_compared_with_the_published_counts(tmp_path):
    write_release(tmp_path, "wmca RGB")
    write_release(tmp_path, "wmca CDIT")
    damaged = tmp_path / WMCA_TOP.format("CDIT") / f"{min(WMCA_NAMES)}.hdf5"
    damaged.unlink()
    damaged.write_text("damaged")
    options = ["--directory", tmp_path, "--protocol", "LOO_glasses"]
    found = check("wmca", *options, fails=True)
    assert found["published"]["train"] == {"bonafide": 124, "attack": 410}
    assert found["databases"][0]["release"] == "preprocessed RGB + preprocessed CDIT"
    assert len(found["faults"]["absent"]) == 6
    assert [str(damaged) in line for line in found["faults"]["unreadable"]] == [True]
    assert "2 of 410" in bob_pad("check", "wmca", *options, fails=True).stdout


def test_a_release_without_any_usable_channel_is_a_fault(tmp_path):
    write_release(tmp_path, "hq-wmca SWIR")
    found = check("hq-wmca", "--directory", tmp_path, "--allow-missing", fails=True)
    assert "Get the colour videos" in found["faults"]["unusable"][0]


def test_the_contact_sheet_shows_colour_above_depth(manifest, tmp_path):
    bob_pad("check", manifest, "--sheet", tmp_path / "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"), int)
    colour, depth = sheet[30:158, :128], sheet[158:286, :128]
    assert colour[..., 0].mean() > colour[..., 2].mean() + 30
    assert np.ptp(depth, axis=2).max() == 0 < depth.std()


def test_depth_that_does_not_lie_on_the_face_is_pointed_out(manifest):
    assert "does not lie" not in bob_pad("check", "-d", manifest).output
    for file in manifest.parent.glob("*-depth.png"):
        Image.fromarray(np.roll(Image.open(file), 20, axis=1)).save(file)
    assert "does not lie on the face in 12" in bob_pad("check", "-d", manifest).output
