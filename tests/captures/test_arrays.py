import h5py
import numpy as np
import pytest
from PIL import Image

from bob_fas_cmfl import open_capture

from helpers import draw

COLOUR, DEPTH = draw()
DEPTHS = np.stack([DEPTH + step for step in range(12)])


@pytest.fixture
def frames(tmp_path):
    """A folder whose names sort wrongly as text: 10 before 2."""
    (tmp_path / "colour").mkdir()
    for step in range(12):
        Image.fromarray(COLOUR // 2 + step).save(tmp_path / f"colour/f{step}.png")
    for stray in ("Thumbs.db", "._f0.png", ".DS_Store"):
        (tmp_path / "colour" / stray).write_text("x")
    return tmp_path / "colour"


def save(path, array):
    if path.suffix == ".npy":
        np.save(path, array)
    else:
        with h5py.File(path, "w") as file:
            file["camera/frames"], file["times"] = array, np.arange(12)
    return path


@pytest.mark.parametrize("name", ["d.npy", "d.h5"])
@pytest.mark.parametrize("stored", [DEPTHS, DEPTHS[:, None], DEPTHS[..., None]])
def test_a_folder_pairs_with_an_array_in_any_layout(frames, name, stored):
    read = list(open_capture(frames, depth=save(frames.parent / name, stored)).frames())
    assert len(read) == 12
    for step, frame in enumerate(read):
        assert np.array_equal(frame.images["rgb"], COLOUR // 2 + step)
        assert np.array_equal(frame.images["depth"], DEPTHS[step])


def test_one_file_can_hold_both_channels_by_name(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["rgb"], file["Depth"] = COLOUR.transpose(2, 0, 1), DEPTH
    (frame,) = open_capture(tmp_path / "a.h5", depth=tmp_path / "a.h5").frames()
    assert np.array_equal(frame.images["rgb"], COLOUR)
    assert np.array_equal(frame.images["depth"], DEPTH)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (DEPTHS[:5], "has 5 frames"),
        (COLOUR, "one number for each pixel"),
        (np.array([{"a": 1}]), "cannot read"),
    ],
)
def test_unusable_arrays_are_explained(frames, array, reason):
    capture = open_capture(frames, depth=save(frames.parent / "d.npy", array))
    assert reason in next(capture.frames()).faults["depth"]


def link(file, other):
    file["depth"] = h5py.ExternalLink(str(other), "/camera/frames")


def soft_link(file, other):
    file["far"] = h5py.ExternalLink(str(other), "/camera")
    file["depth"] = h5py.SoftLink("/far/frames")


def raw_storage(file, other):
    storage = [(str(other), 0, DEPTHS.nbytes)]
    file.create_dataset("depth", DEPTHS.shape, DEPTHS.dtype, external=storage)


def virtual(file, other):
    layout = h5py.VirtualLayout(DEPTHS.shape, DEPTHS.dtype)
    layout[:] = h5py.VirtualSource(str(other), "camera/frames", DEPTHS.shape)
    file.create_virtual_dataset("depth", layout)


@pytest.mark.parametrize("point", [link, soft_link, raw_storage, virtual])
def test_hdf5_cannot_read_another_file(frames, point):
    with h5py.File(frames.parent / "d.h5", "w") as file:
        point(file, save(frames.parent / "other.h5", DEPTHS))
    frame = next(open_capture(frames, depth=frames.parent / "d.h5").frames())
    assert "depth" not in frame.images
    assert "stored elsewhere" in frame.faults["depth"]


def test_a_huge_dataset_is_refused_before_it_is_read(frames):
    with h5py.File(frames.parent / "d.h5", "w") as file:
        file.create_dataset("depth", (12, 10**5, 10**5), "u2", chunks=(1, 64, 64))
    frame = next(open_capture(frames, depth=frames.parent / "d.h5").frames())
    assert "the limit is 80 million" in frame.faults["depth"]
