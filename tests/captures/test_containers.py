import numpy as np
import pytest

from bob_fas_cmfl import Capture, FaceAnnotator, FaceCropper, MADNormalizer
from bob_fas_cmfl.captures.containers import CropFile, Crops

from downloads import write_container

ALL = ["rgb", "depth", "infrared", "thermal"]


def planes(number, count, first):
    return np.full((count, 32, 32), number, np.uint8) + np.uint8(
        first + 20 * np.arange(count)[:, None, None]
    )


@pytest.fixture(params=["old", "current"])
def joined(tmp_path, request):
    rgb = {n: planes(n, 3, 0) for n in (2, 3, 10, 11)}
    cdit = {n: planes(n, 4, 100) for n in (1, 2, 10, 11)}
    parts = (
        CropFile(write_container(tmp_path / "a.hdf5", rgb, request.param), ("rgb",)),
        CropFile(
            write_container(tmp_path / "b.hdf5", cdit, request.param), (None, *ALL[1:])
        ),
    )
    return Capture(Crops(parts))


def test_releases_join_on_the_frames_that_both_have(joined):
    assert joined.indices == [2, 10, 11]
    assert joined.stack(ALL)[1, :, 0, 0].tolist() == [10, 30, 50, 130, 150, 170]


def test_crops_are_not_processed_again(joined):
    processed = [joined]
    for step in (FaceAnnotator(), MADNormalizer(), FaceCropper(32)):
        processed = step.transform(processed)
    assert np.array_equal(processed[0].stack(ALL), joined.stack(ALL))


def test_a_damaged_part_costs_its_channels_only(joined):
    joined.source.parts[1].path.write_text("damaged")
    frames = list(joined.frames())
    assert [list(frame.images) for frame in frames] == [["rgb"]] * 4
    assert "b.hdf5" in frames[0].faults["thermal"]


def test_a_file_without_frames_is_reported(tmp_path):
    empty = CropFile(write_container(tmp_path / "a.hdf5", {}, "old"), ("rgb",))
    with pytest.raises(ValueError, match="holds no frames"):
        Crops((empty,)).probe()
