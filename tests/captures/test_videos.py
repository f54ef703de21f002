import tracemalloc

import numpy as np
import pytest

from bob_fas_cmfl import open_capture
from bob_fas_cmfl.captures import stream
from bob_fas_cmfl.errors import CaptureError

from helpers import draw, shared, write_video


def moving_face(count):
    face = draw()[0]
    return [np.roll(face, step, axis=1) for step in range(count)]


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.avi", moving_face(3), "mpeg4")
    content = path.read_bytes()
    assert b"Lavf" in content  # The software's tag.
    path.write_bytes(content.replace(b"Lavf", "Café".encode("latin-1")))
    assert len(list(open_capture(path).frames())) == 3


def test_an_unknown_codec_is_named(tmp_path):
    path = write_video(tmp_path / "a.avi", moving_face(3), "mpeg4")
    path.write_bytes(path.read_bytes().replace(b"FMP4", b"QQQQ"))
    with pytest.raises(CaptureError, match=r"a\.avi has an unknown codec"):
        list(open_capture(path).frames())


@pytest.mark.parametrize("turns", [1, 2, -1])
def test_the_rotation_tag_is_applied(tmp_path, turns):
    upright = draw()[0][:, 16:]
    stored = np.rot90(upright, -turns)
    path = write_video(tmp_path / "a.mp4", [stored] * 2, rotation=90 * turns)
    shown = next(open_capture(path).frames()).images["rgb"]
    assert np.abs(shown.astype(int) - upright).mean() < 5


def test_a_real_tagged_video_equals_its_upright_original():
    tagged = open_capture(shared("data/clips/book-rotation-tag.mp4"))[0]
    upright = open_capture(shared("data/clips/book.mkv"))[0]
    assert np.abs(tagged.astype(int) - upright).mean() < 6


def test_depth_video_keeps_16_bits(tmp_path):
    colour, depth = draw()
    capture = open_capture(
        write_video(tmp_path / "c.mp4", [colour] * 3),
        depth=write_video(tmp_path / "d.mkv", [depth] * 3, "ffv1", pixels="gray16le"),
    )
    assert [np.array_equal(f.images["depth"], depth) for f in capture.frames()] == [
        True
    ] * 3


def test_memory_does_not_grow_with_the_length(tmp_path):
    def peak(length):
        path = write_video(tmp_path / f"{length}.mp4", moving_face(length), g="25")
        tracemalloc.start()
        for _ in open_capture(path).frames():
            pass
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(1000) - peak(50) < 5 * draw()[0].nbytes


def test_too_many_frames_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "MAX_FRAMES", 10)
    with pytest.raises(ValueError, match="more than 10 frames"):
        len(open_capture(write_video(tmp_path / "a.mkv", moving_face(11))))


def test_a_playlist_in_disguise_opens_no_other_file(tmp_path):
    write_video(tmp_path / "other.mp4", moving_face(2))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(ValueError, match=r"cannot read .*a\.mp4"):
        len(open_capture(tmp_path / "a.mp4"))
