"""A photo or video is read as a viewer shows it."""

import io
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageFile, ImageOps

from bob_fas_cmfl import open_capture
from bob_fas_cmfl.captures.colour import to_srgb
from bob_fas_cmfl.captures.memory_budget import room_for

from helpers import draw, shared, write_video

COLOUR, DEPTH = (image[:, 16:] for image in draw())  # Not square, to show any turn.
BT709_TO_BT2020 = np.array(  # ITU-R BT.2087
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)


def first(path, **channels):
    return next(open_capture(path, **channels).frames())


def gap(image, expected):
    return np.abs(image.astype(int) - expected).mean()


def as_hdr(image, transfer):
    """Encode sRGB as ITU-R BT.2100 and BT.2408 say, from 0 to 1."""
    value = image / 255
    linear = np.where(value < 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
    nits = 203 * linear @ BT709_TO_BT2020.T
    if transfer == 16:
        y = (nits / 10_000) ** (2610 / 16384)
        return ((3424 + 2413 * 32 * y) / (4096 + 2392 * 32 * y)) ** (2523 / 32)
    scene = (nits / 1000) ** (1 / 1.2)
    upper = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def wide(signal):
    return (signal * 65535).round().astype(np.uint16)


def write_clip(path, frame, codec, pixels, **attributes):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options={"qp": "0"})
        size = {"height": frame.height, "width": frame.width}
        for name, value in {**size, "pix_fmt": pixels, **attributes}.items():
            setattr(stream.codec_context, name, value)
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_video_gives_the_picture_that_it_was_made_from(tmp_path, transfer):
    frame = av.VideoFrame.from_ndarray(wide(as_hdr(COLOUR, transfer)), "rgb48le")
    frame = frame.reformat(format="yuv444p10le", dst_colorspace=9)
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    path = write_clip(tmp_path / "a.mov", frame, "libx264", "yuv444p10le", **tags)
    assert gap(first(path).images["rgb"], COLOUR) < 1.5


def test_highlights_above_white_keep_their_order_and_never_wrap():
    greys = wide(np.linspace(0, 1, 200))[:, None, None].repeat(3, axis=2)
    shown = to_srgb(greys, 18, 9)[:, 0, 1].astype(int)
    assert (np.diff(shown) >= 0).all()
    assert shown[0] == 0 < shown[150] < shown[160] < shown[-1]


@pytest.mark.parametrize("name", ["hdr-hlg.mov", "mirror-tag.mp4", "phone.heic"])
def test_the_awkward_files_show_their_photo(name):
    photo = first(shared("data/photos/bonafide.jpg")).images["rgb"]
    shown = first(shared(f"data/awkward/{name}")).images["rgb"]
    assert min(gap(shown, photo), gap(shown[:, ::-1], photo)) < 3


def test_wide_pixels_are_stretched(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(COLOUR[:, ::2]), "rgb24")
    aspect = {"sample_aspect_ratio": Fraction(2)}
    path = write_clip(tmp_path / "a.mp4", frame, "libx264", "yuv444p", **aspect)
    assert gap(first(path).images["rgb"], COLOUR) < 5


def test_a_slanted_rotation_tag(tmp_path):
    path = write_video(tmp_path / "a.mp4", [COLOUR], rotation=30)
    expected = np.asarray(Image.fromarray(COLOUR).rotate(30, Image.BILINEAR))
    assert gap(first(path).images["rgb"], expected) < 6


def tagged(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def shown_by_pillow(pixels, orientation):
    image = Image.fromarray(pixels)
    image.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".heic"])
def test_depth_in_the_sensors_order_turns_with_its_photo(tmp_path, orientation, suffix):
    photo, exif = tmp_path / f"a{suffix}", tagged(orientation).tobytes()
    if suffix == ".heic":
        pillow_heif.encode("RGB", (96, 112), COLOUR.tobytes(), photo, exif=exif)
    else:
        Image.fromarray(COLOUR).save(photo, exif=exif)
    np.save(tmp_path / "d.npy", DEPTH)
    frame = first(photo, depth=tmp_path / "d.npy")
    assert gap(frame.images["rgb"], shown_by_pillow(COLOUR, orientation)) < 6
    assert np.array_equal(frame.images["depth"], shown_by_pillow(DEPTH, orientation))


@pytest.mark.parametrize(
    ("orientation", "own_tag"), [(6, {}), (3, {"exif": tagged(1)})]
)
def test_depth_that_is_known_to_be_upright_stays(tmp_path, orientation, own_tag):
    Image.fromarray(COLOUR).save(tmp_path / "a.png", exif=tagged(orientation))
    upright = shown_by_pillow(DEPTH, orientation)
    Image.fromarray(upright).save(tmp_path / "d.png", **own_tag)
    frame = first(tmp_path / "a.png", depth=tmp_path / "d.png")
    assert np.array_equal(frame.images["depth"], upright)


def test_an_hdr_heic_photo(tmp_path):
    tags = {"transfer_characteristics": 18, "color_primaries": 9}
    pixels = wide(as_hdr(COLOUR, 18)).tobytes()
    path = tmp_path / "a.hif"
    pillow_heif.encode(
        "RGB;16", (96, 112), pixels, path, quality=-1, chroma=444, **tags
    )
    assert gap(first(path).images["rgb"], COLOUR) < 2


def test_a_colour_profile_is_applied(tmp_path):
    """This profile has sRGB's primaries, with red and blue exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for old, new in [(b"rXYZ", b"_XYZ"), (b"bXYZ", b"rXYZ"), (b"_XYZ", b"bXYZ")]:
        profile = profile.replace(old, new)
    profile = profile.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    Image.fromarray(COLOUR[..., ::-1]).save(tmp_path / "a.png", icc_profile=profile)
    assert gap(first(tmp_path / "a.png").images["rgb"], COLOUR) < 1


@pytest.mark.parametrize("name", ["a.jfif", "a.heic", "a.mp4", "upload"])
def test_content_counts_before_the_name(tmp_path, name):
    Image.fromarray(COLOUR).save(tmp_path / name, "PNG")
    assert np.array_equal(first(tmp_path / name).images["rgb"], COLOUR)


@pytest.mark.parametrize("suffix", [".png", ".webp", ".gif", ".tif"])
def test_an_animation_is_a_sequence(tmp_path, suffix):
    images = [Image.new("RGB", (32, 32), (level,) * 3) for level in (0, 100, 200)]
    path = tmp_path / f"a{suffix}"
    images[0].save(path, save_all=True, append_images=images[1:], lossless=True)
    assert list(open_capture(path).stack()[:, 0, 0, 0]) == [0, 100, 200]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM"])
def test_half_a_photo_is_an_error_although_bob_allows_it(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    file = io.BytesIO()
    Image.fromarray(COLOUR).save(file, kind)
    path = tmp_path / f"a.{kind.lower()}"
    path.write_bytes(file.getvalue()[: file.tell() * 3 // 4])
    assert "cannot read" in next(open_capture(path).source.read([0])).faults["rgb"]
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_damage_inside_a_png_is_an_error_although_bob_allows_it(tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    Image.fromarray(COLOUR).save(path := tmp_path / "a.png")
    content = bytearray(path.read_bytes())
    struct.pack_into("8s", content, 3000, b"damaged!")
    path.write_bytes(content)
    assert "cannot read" in first(path).faults["rgb"]


@pytest.mark.parametrize(("megapixels", "at_once"), [(80, 1), (48, 1), (12, 4), (2, 8)])
def test_large_frames_take_turns(megapixels, at_once):
    working, most, enough = set(), [], threading.Barrier(at_once)

    def work(number):
        with room_for(megapixels * 10**6):
            working.add(number)
            enough.wait(10)
            time.sleep(0.01)
            most.append(len(working))
            enough.wait(10)
            working.remove(number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert max(most) == at_once
