import json

import h5py
import numpy as np
import pytest

from bob_fas_cmfl.captures.raw_streams import RawStreams, Rig

# Depth has half the resolution, and starts 10 pixels further right.
MARKERS = tuple((2 * x, 2 * y, x + 10, y) for x in (5, 25) for y in (5, 30))
FORMS = [
    lambda values: np.bytes_(json.dumps(values)),
    lambda values: np.array([json.dumps(values).encode()]),
    json.dumps,
    np.array,
]


def write(path, channels_first=False, colour_attributes=(), depth_attributes=()):
    bgr = np.broadcast_to(np.uint8([10, 20, 30]), (4, 80, 60, 3))
    # A pixel says which frame and which column it is in.
    depth = (
        1000 * np.arange(1, 7)[:, None, None] + np.zeros((40, 1)) + np.arange(50) * 2
    )
    with h5py.File(path, "w") as file:
        file["c"] = bgr.transpose(0, 3, 1, 2) if channels_first else bgr
        file["d"] = (depth[:, None] if channels_first else depth).astype(np.uint16)
        file["c"].attrs.update(colour_attributes)
        file["d"].attrs.update(depth_attributes)
    return path


def read(path, channels_first=False, own_markers_win=True, markers=MARKERS):
    source = RawStreams(path, Rig("c", "d", channels_first, own_markers_win), markers)
    return list(source.read(source.indices()))


@pytest.mark.parametrize("channels_first", [False, True])
def test_colour_order_and_registration(tmp_path, channels_first):
    frames = read(write(tmp_path / "a.h5", channels_first), channels_first)
    assert frames[0].images["rgb"][0, 0].tolist() == [30, 20, 10]
    for frame in frames:  # Without timestamps, frames pair by index.
        expected = 1000 * (frame.index + 1) + 20 + np.arange(60)
        assert np.array_equal(frame.images["depth"][20], expected)


@pytest.mark.parametrize("store", FORMS)
def test_frames_pair_by_nearest_time(tmp_path, store):
    path = write(
        tmp_path / "a.h5",
        colour_attributes={"timestamps": store([100, 133, 166, 300])},
        depth_attributes={"timestamps": store([30, 63, 96, 129, 162, 195, 290])},
    )
    # The last time belongs to a frame that the file does not have.
    assert [f.images["depth"][20, 0] // 1000 for f in read(path)] == [3, 4, 5, 6]


@pytest.mark.parametrize(("own_markers_win", "first"), [(True, 1000), (False, 1020)])
def test_a_files_own_markers(tmp_path, own_markers_win, first):
    path = write(
        tmp_path / "a.h5",
        colour_attributes={"markers": FORMS[0]([m[:2] for m in MARKERS])},
        depth_attributes={"markers": FORMS[0]([(m[2] - 10, m[3]) for m in MARKERS])},
    )
    frame = read(path, own_markers_win=own_markers_win)[0]
    assert frame.images["depth"][20, 0] == first


def test_without_markers_only_depth_fails(tmp_path):
    frame = read(write(tmp_path / "a.h5"), markers=None)[0]
    assert list(frame.images) == ["rgb"]
    assert "no markers" in frame.faults["depth"]
