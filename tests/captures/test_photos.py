import numpy as np
import pytest
from PIL import Image

from bob_fas_cmfl import open_capture

from helpers import draw

COLOUR, DEPTH = (image[:, 8:] for image in draw())  # Not square, to show any turn.


def only_frame(*arguments, **channels):
    (frame,) = open_capture(*arguments, **channels).frames()
    return frame


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "face.png")
    return tmp_path / "face.png"


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (1, COLOUR),
        (2, COLOUR[:, ::-1]),
        (3, COLOUR[::-1, ::-1]),
        (6, np.rot90(COLOUR)),
        (8, np.rot90(COLOUR, -1)),
    ],
)
@pytest.mark.parametrize("suffix", [".png", ".TIF"])
def test_exif_orientation_is_applied(tmp_path, orientation, stored, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / f"a{suffix}", exif=exif)
    assert np.array_equal(only_frame(tmp_path / f"a{suffix}").images["rgb"], COLOUR)


@pytest.mark.parametrize("mode", ["RGBA", "L", "LA", "P", "CMYK"])
def test_every_colour_mode_gives_rgb(tmp_path, mode):
    image = Image.fromarray(COLOUR).convert(mode)
    image.save(tmp_path / "a.tif")
    pixels = only_frame(tmp_path / "a.tif").images["rgb"]
    assert np.array_equal(pixels, np.asarray(image.convert("RGB")))
    assert pixels.shape == COLOUR.shape


def test_16_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(COLOUR[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    pixels = only_frame(tmp_path / "a.png").images["rgb"]
    assert np.array_equal(pixels[..., 2], COLOUR[..., 0])


@pytest.mark.parametrize(
    ("name", "depth"),
    [("d.png", DEPTH), ("d.tiff", DEPTH), ("d.tif", DEPTH.astype("f4") / 1000)],
)
def test_depth_keeps_every_bit(photo, name, depth):
    Image.fromarray(depth).save(photo.parent / name)
    frame = only_frame(photo, depth=photo.parent / name)
    assert np.array_equal(frame.images["depth"], depth)


@pytest.mark.parametrize(
    ("depth", "reason"),
    [(COLOUR, "colour picture, not a depth map"), (DEPTH[::2, ::2], "not registered")],
)
def test_unusable_depth_costs_that_channel_only(photo, depth, reason):
    Image.fromarray(depth).save(photo.parent / "d.png")
    frame = only_frame(photo, depth=photo.parent / "d.png")
    assert list(frame.images) == ["rgb"]
    assert reason in frame.faults["depth"]
    assert "d.png" in frame.faults["depth"]


def test_a_truncated_photo_is_named(photo):
    photo.write_bytes(photo.read_bytes()[:2000])
    assert f"cannot read {photo}" in only_frame(photo).faults["rgb"]


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 9000 9000 255\n")
    with pytest.raises(ValueError, match="9000 x 9000 pixels, and the limit is 80"):
        only_frame(tmp_path / "huge.pgm")
