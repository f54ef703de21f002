"""Registering depth by a calibration file."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bob_fas_cmfl import Manifest, PadError, open_capture
from bob_fas_cmfl.captures.calibration import read_calibration

TURN = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
SHIFT = np.array([0.05, -0.01, 0.004])
KEYS = ("width", "height", "fx", "fy", "cx", "cy", "distortion")


def camera(*values):
    return dict(zip(KEYS, values, strict=True))


DEPTH = camera(320, 240, 210, 212, 158, 121, [0.05, -0.02, 0.001, -0.002, 0])
COLOUR = camera(480, 360, 400, 398, 243, 178, [-0.1, 0.03, -0.002, 0.001, 0.01])
CONTENT = {
    "depth_unit": 0.001,
    "rgb": COLOUR,
    "depth": DEPTH,
    "rotation": TURN.tolist(),
    "translation": SHIFT.tolist(),
}


def traced(lens, turn, shift):
    """Cast each pixel's ray at a ball before a slanted wall, and return millimetres."""
    matrix = [[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]]
    pixels = np.indices((lens["height"], lens["width"]))[::-1].reshape(2, -1).T
    flat = cv2.undistortPoints(
        1.0 * pixels, np.array(matrix), np.array(lens["distortion"])
    )
    rays = np.column_stack([flat[:, 0], np.ones(len(pixels))])
    centre = turn @ [0.02, 0.01, 0.6] + shift
    normal = turn @ [0.3, 0.1, 1]
    wall = (1.2 + normal @ shift) / (rays @ normal)
    a, b = (rays**2).sum(axis=1), rays @ centre
    inside = b**2 - a * (centre @ centre - 0.1**2)
    z = np.where(inside > 0, (b - np.sqrt(inside.clip(0))) / a, wall)
    return 1000 * z.reshape(lens["height"], lens["width"])


@pytest.fixture
def files(tmp_path):
    paths = {n: tmp_path / f"{n}.png" for n in ("rgb", "depth")}
    Image.new("RGB", (480, 360)).save(paths["rgb"])
    sensed = traced(DEPTH, np.eye(3), np.zeros(3)).round().astype(np.uint16)
    Image.fromarray(sensed).save(paths["depth"])
    (tmp_path / "camera.json").write_text(json.dumps(CONTENT))
    return {**paths, "calibration": tmp_path / "camera.json"}


def test_it_matches_ray_tracing_within_a_pixel(files):
    frame = next(open_capture(files).frames())
    found, truth = frame.images["depth"], traced(COLOUR, TURN, SHIFT)
    balls = [((own > 0) & (own < 800)).astype(np.uint8) for own in (found, truth)]
    centres = [np.argwhere(ball).mean(axis=0) for ball in balls]
    assert np.abs(centres[0] - centres[1]).max() < 1
    # The sensor's own pixels are two colour pixels wide, so its outline is that rough.
    from_edge = sum(
        cv2.distanceTransform(m, cv2.DIST_L2, 5) for m in (balls[1], 1 - balls[1])
    )
    assert from_edge[balls[0] != balls[1]].max() <= np.hypot(2, 2)
    assert np.mean(from_edge[balls[0] != balls[1]] <= 2) > 0.95
    seen = (found > 0) & (from_edge > 12)
    assert np.abs(found - truth)[seen].max() < 5
    assert (found > 0).mean() > 0.97
    assert frame.pixel_size == pytest.approx(0.001 / 399, rel=1e-3)


@pytest.mark.parametrize("focal_length", [150, 250, 400, 700])
def test_single_readings_land_where_opencv_projects_them(files, focal_length):
    lens = {**COLOUR, "fx": focal_length, "fy": focal_length}
    plain = {**DEPTH, "distortion": [0] * 5}
    files["calibration"].write_text(
        json.dumps({**CONTENT, "rgb": lens, "depth": plain})
    )
    calibration = read_calibration(files["calibration"])
    matrix = np.array([[focal_length, 0, 243], [0, focal_length, 178], [0, 0, 1.0]])
    for row, column, z in [(90, 120, 500), (150, 200, 900), (121, 158, 2000)]:
        depth = np.zeros((240, 320), np.uint16)
        depth[row, column] = z
        point = np.array([[(column - 158) / 210, (row - 121) / 212, 1]]) * z / 1000
        pixel, _ = cv2.projectPoints(
            point, TURN, SHIFT, matrix, np.array(lens["distortion"])
        )
        found = np.argwhere(calibration.register(depth, np.empty((360, 480, 3))))
        assert found.mean(axis=0)[::-1] == pytest.approx(pixel.ravel(), abs=0.51)


def test_what_the_depth_camera_could_not_see_is_a_hole(files):
    found = next(open_capture(files).frames()).images["depth"]
    row = found[np.argwhere((found > 0) & (found < 800))[:, 0].mean().astype(int)]
    left = np.flatnonzero((row > 0) & (row < 800))[0]
    assert not row[left - 10 : left - 2].any()


def test_depth_is_registered_before_the_photo_is_turned(files):
    plain = next(open_capture(files).frames()).images["depth"]
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (480, 360)).save(files["rgb"], exif=exif)
    turned = next(open_capture(files).frames()).images["depth"]
    assert np.array_equal(turned, np.rot90(plain, -1))


def test_another_resolution_costs_only_the_depth(files):
    Image.new("RGB", (240, 180)).save(files["rgb"])
    frame = next(open_capture(files).frames())
    assert list(frame.images) == ["rgb"]
    assert "is for 480 x 360" in frame.faults["depth"]


def test_a_manifest_names_it_in_a_column(files, tmp_path):
    rows = "filename,depth,Calibration,subject,attack_type,group\n"
    (path := tmp_path / "a.csv").write_text(
        f"{rows}rgb.png,depth.png,camera.json,1,,eval"
    )
    (record,) = (manifest := Manifest(path)).records
    assert next(record.source.read([0])).images["depth"].shape == (360, 480)
    assert manifest.as_table().calibration[0] == str(files["calibration"])
    path.write_text(path.read_text().replace("Calibration", "calib_file"))
    with pytest.raises(PadError, match="meant as 'calibration'"):
        Manifest(path).samples("eval")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_encodings_and_capitals_change_nothing(files, encoding):
    expected = read_calibration(path := files["calibration"])
    path.write_text(json.dumps(CONTENT, indent="\t").upper(), encoding)
    assert read_calibration(path) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"depth_unit": 1000}, "Write 0.001"),
        ({"translation": [50, 0, 0]}, "Give it in metres"),
        ({"rotation": [1] * 9}, "not a rotation matrix"),
        ({"rgb": {**COLOUR, "fx": 1.9}}, "must be in pixels"),
        ({"rgb": {**COLOUR, "fy": "wide"}}, "fy of rgb must be 1 number"),
        ({"translaton": 0}, "Did you mean 'translation'"),
        ({"depth": {}}, "depth lacks width"),
    ],
)
def test_mistakes_are_named(files, change, message):
    files["calibration"].write_text(json.dumps({**CONTENT, **change}))
    with pytest.raises(PadError, match=f"camera.json.*{message}"):
        open_capture(files)


VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda own: st.lists(own, max_size=9) | st.dictionaries(st.sampled_from(KEYS), own),
    max_leaves=12,
)


@given(st.sampled_from(list(CONTENT)), VALUES)
def test_any_value_is_read_or_refused_by_name(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps({**CONTENT, key: value}))
    try:
        outcome = read_calibration(path).path
    except PadError as error:
        outcome = error
    assert str(path) in str(outcome)
