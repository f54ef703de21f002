"""Files that hold their own depth."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from realsense_files import BASELINE, FOCAL_LENGTH, write_recording

from bob_fas_cmfl import FaceAnnotator, open_capture
from bob_fas_cmfl.captures.faces import crop
from bob_fas_cmfl.captures.realsense import RealSenseStream
from bob_fas_cmfl.deployment.inputs import list_inputs

from helpers import shared


@pytest.fixture
def recording(tmp_path):
    depths = np.full((40, 120, 160), 1000, np.uint16)
    depths[:, 40:80, 60:100] = 500 + np.arange(40)[:, None, None]
    colours = [np.full((120, 160, 3), number, np.uint8) for number in range(40)]
    return write_recording(tmp_path / "door.db3", colours, depths)


@pytest.mark.parametrize("names_depth", [False, True])
def test_a_recordings_frames_come_with_their_aligned_depth(recording, names_depth):
    capture = open_capture(recording, **({"depth": recording} if names_depth else {}))
    frames = list(capture.frames())
    assert capture.source.channels == ("rgb", "depth")
    assert [f.images["rgb"][0, 0, 0] for f in frames] == list(range(1, 40, 2))
    assert [f.images["depth"][60, 85] for f in frames] == list(range(501, 540, 2))
    near = np.flatnonzero(frames[0].images["depth"][60] == 501)
    assert near.mean() == pytest.approx(79.5 + FOCAL_LENGTH * BASELINE / 0.501, abs=1)
    assert frames[0].pixel_size == pytest.approx(0.001 / FOCAL_LENGTH)


def count_frames(path):
    return RealSenseStream(path, "rgb").count()


@pytest.mark.slow
def test_a_busy_machine_loses_no_frame_of_a_recording(recording):
    with ThreadPoolExecutor(4 * os.cpu_count()) as pool:
        assert set(pool.map(count_frames, [recording] * 400)) == {40}


def test_a_real_bag_is_read():
    pytest.importorskip("pyrealsense2")
    (frame,) = open_capture(shared("data/depth-cameras/realsense.bag")).frames()
    assert frame.images["depth"].shape == frame.images["rgb"].shape[:2] == (480, 640)
    assert frame.pixel_size == pytest.approx(0.001 / 613.2, rel=1e-3)


@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_recording_that_is_cut_short_costs_that_capture(recording, share):
    for whole in (recording, shared("data/depth-cameras/realsense.bag")):
        cut = recording.with_name(f"cut{whole.suffix}")
        cut.write_bytes((content := whole.read_bytes())[: int(share * len(content))])
        (face,) = crop(open_capture(cut))
        assert cut.name in face.faults["rgb"]


def test_without_the_library_the_message_has_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrealsense2", None)
    (tmp_path / "a.bag").write_bytes(b"#ROSBAG V2.0\n")
    (found,) = list_inputs([tmp_path])
    (face,) = crop(open_capture(found.name))
    assert "pip install pyrealsense2" in face.faults["rgb"]


@pytest.mark.parametrize("as_bytes", [False, True])
def test_an_iphones_portrait_has_its_depth_on_the_face(as_bytes):
    path = shared("data/depth-cameras/iphone-front.heic")
    capture = open_capture(path.read_bytes() if as_bytes else path)
    (frame,) = capture.then(FaceAnnotator()).frames()
    depth, points = frame.images["depth"], frame.landmarks
    assert depth.shape == (3088, 2316)
    # The file's own intrinsic matrix, which we do not read, has 2720.7 pixels.
    assert 0.001 / frame.pixel_size == pytest.approx(2720.7, rel=0.03)
    nose, eye = (int(depth[tuple(map(int, points[n]))]) for n in ("nose", "reye"))
    assert 15 < eye - nose < 60
    eyes = np.linalg.norm(np.subtract(points["reye"], points["leye"]))
    assert 0.055 < eyes * eye * frame.pixel_size < 0.072


def test_only_a_portrait_counts_as_having_depth():
    names = ("depth-cameras/iphone-front", "awkward/phone")
    sources = [open_capture(shared(f"data/{name}.heic")).source for name in names]
    assert [source.channels for source in sources] == [("rgb", "depth"), ("rgb",)]
    assert sources[0].named_channels == ("rgb",)
