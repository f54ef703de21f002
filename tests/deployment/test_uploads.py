"""Captures as programs hold them."""

import base64
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bob_fas_cmfl import Detector, PadError, score
from bob_fas_cmfl.captures import uploads

from helpers import draw, encoded, shared, write_video

COLOUR, DEPTH = draw(30)
PLANES = COLOUR.transpose(2, 0, 1)


@pytest.fixture(scope="module")
def detector(trained):
    return Detector(trained / "model.safetensors", "rgb")


def test_every_form_gives_the_same_score(detector):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    turned = encoded(np.rot90(COLOUR), exif=sideways)
    (used_up := io.BytesIO(encoded(COLOUR))).read()
    forms = [
        *(encoded(COLOUR, kind) for kind in ("PNG", "BMP", "TIFF")),
        bytearray(turned),
        memoryview(turned),
        used_up,
        Image.fromarray(COLOUR).convert("RGBA"),
        Image.open(io.BytesIO(turned)),
    ]
    expected, *found = detector.score(PLANES, *forms)
    assert [own.score for own in found] == pytest.approx([expected.score] * 8, abs=1e-4)


def test_bytes_are_one_capture(model):
    assert len(score(model, encoded(COLOUR, "JPEG"), "rgb")) == 1


def test_an_uploaded_video_scores_as_its_file(detector, tmp_path):
    video = write_video(tmp_path / "a.mp4", [draw(30, take)[0] for take in range(25)])
    content = video.read_bytes()
    by_path, whole, cut = detector.score(video, content, content[:-900])
    assert (whole.frames, whole.score) == (20, pytest.approx(by_path.score, abs=1e-4))
    assert cut.decision == "error"


def test_an_uploaded_heic_scores_as_its_file(detector):
    photo = shared("data/awkward/phone.heic")
    by_path, uploaded = detector.score(photo, photo.read_bytes())
    assert uploaded.score == pytest.approx(by_path.score, abs=1e-4)


@pytest.mark.parametrize("depth", [encoded(DEPTH), DEPTH, Image.fromarray(DEPTH)])
def test_depth_goes_with_an_upload(model, depth):
    captures = [
        {"rgb": PLANES, "depth": DEPTH},
        {"rgb": encoded(COLOUR), "depth": depth},
    ]
    expected, found = score(model, captures)
    assert found.heads == pytest.approx(expected.heads, abs=1e-4)


def test_channels_come_last_in_a_stated_order(model, detector):
    expected, refused = detector.score(PLANES, COLOUR)
    assert refused.decision == "error"
    assert 'colour_order="rgb", or "bgr"' in refused.reason
    for order, array in (("rgb", COLOUR), ("bgr", COLOUR[..., ::-1])):
        found = score(model, [array, np.stack([array] * 2)], "rgb", colour_order=order)
        assert [own.frames for own in found] == [1, 2]
        assert found[0].score == pytest.approx(expected.score, abs=1e-4)
    with pytest.raises(PadError, match="Choose from: rgb, bgr"):
        Detector(model, colour_order="gbr")


def test_an_upload_leads_to_no_other_file(detector, tmp_path):
    Image.fromarray(COLOUR).save(face := tmp_path / "enrolled.png")
    write_video(video := tmp_path / "enrolled.mp4", [COLOUR] * 2)
    (named := tmp_path / "selfie.txt").write_text(f"filename\n{face}\n")
    playlist = f"ffconcat version 1.0\nfile '{video}'\n".encode()
    with named.open("rb") as file:
        found = detector.score(named, file, named.read_bytes(), bytes(face), playlist)
    assert [own.decision for own in found] == ["error"] * 5
    assert not any("enrolled" in repr(own) for own in found)


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
def test_base64_is_named_and_never_repeated(detector, prefix):
    text = base64.b64encode(encoded(COLOUR, "JPEG")).decode()
    (found,) = detector.score(prefix + text)
    assert (found.decision, "base64" in found.reason) == ("error", True)
    assert text[40:60] not in repr(found)


@given(st.binary(min_size=12, max_size=200), st.sampled_from([b"", b"\x89PNG", b"P6"]))
def test_any_bytes_give_an_error_that_does_not_show_them(detector, content, start):
    (found,) = detector.score(start + b"secret" + content)
    assert found.decision == "error"
    assert "secret" not in repr(found)


def test_what_is_too_large_or_no_picture_costs_only_its_row(detector, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BYTES", 1000)
    found = detector.score(io.BytesIO(bytes(1001)), io.StringIO("x"), None, b"", PLANES)
    assert [own.score is None for own in found] == [True] * 4 + [False]
    assert "larger than the limit" in found[0].reason
    assert "mode 'rb'" in found[1].reason
