"""Frame n is the n-th that a plain decoding gives, whatever wrote the file."""

import os
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from bob_fas_cmfl import open_capture
from bob_fas_cmfl.captures import videos
from bob_fas_cmfl.errors import CaptureError

from helpers import draw, shared

LENGTH = 40
FACE = draw()[0][24:88, 24:88]
MODERN = [".mp4", ".mov", ".mkv"]
X264 = [
    "keyint=9:bframes=0",
    "keyint=12:bframes=3:b-adapt=0:b-pyramid=normal",
    "keyint=10:bframes=2:b-adapt=0:open-gop=1",
    "keyint=10:intra-refresh=1",
    "keyint=8:slices=2:repeat-headers=1",
    "keyint=10:tff=1",
]
X265 = [
    "keyint=9:bframes=0",
    "keyint=10:bframes=3:b-adapt=0:open-gop=0",
    "keyint=10:bframes=3:b-adapt=0:open-gop=1",
    "keyint=12:bframes=3:b-adapt=0:temporal-layers=3",
]
# A codec, its pixel format, its options and the containers that take it.
ENCODINGS = [
    *(
        ("libx264", "yuv420p", {"x264-params": own}, [*MODERN, ".avi", ".ts", ".flv"])
        for own in X264
    ),
    *(
        ("libx265", "yuv420p", {"x265-params": f"{own}:log-level=0"}, [*MODERN, ".ts"])
        for own in X265
    ),
    ("mpeg4", "yuv420p", {"g": "7", "bf": "2"}, [*MODERN, ".avi", ".3gp"]),
    ("mpeg2video", "yuv420p", {"g": "9", "bf": "2"}, [".mpg", ".ts", ".mov"]),
    ("libvpx", "yuv420p", {"g": "10", "auto-alt-ref": "1"}, [".webm"]),
    ("libvpx-vp9", "yuv420p", {"g": "10", "cpu-used": "8"}, [".webm", ".mp4"]),
    ("libsvtav1", "yuv420p", {"g": "16", "preset": "12"}, [".mp4", ".mkv"]),
    ("mjpeg", "yuvj420p", {}, [".avi", ".mov"]),
    ("prores", "yuv422p10le", {}, [".mov"]),
    ("ffv1", "yuv420p", {"g": "5"}, [".mkv", ".avi"]),
    ("wmv2", "yuv420p", {"g": "8"}, [".wmv"]),
]
ORDINARY_H264, ORDINARY_HEVC = ENCODINGS[1], ENCODINGS[8]
# What a viewer does to the stored picture, by the a, b, c and d of MP4's matrix.
TAGS = {
    (1, 0, 0, 1): lambda image: image,
    (-1, 0, 0, 1): np.fliplr,
    (1, 0, 0, -1): np.flipud,
    (-1, 0, 0, -1): lambda image: np.rot90(image, 2),
    (0, 1, -1, 0): lambda image: np.rot90(image, -1),
    (0, -1, 1, 0): np.rot90,
    (0, 1, 1, 0): lambda image: image.swapaxes(0, 1),
    (0, -1, -1, 0): lambda image: np.rot90(image, 2).swapaxes(0, 1),
}


def encode(path, encoding, dropped=0, hidden=0, tag=None, muxer=None, no_order=False):
    """Leave out the first ``dropped`` packets, and hide frames by an edit list."""
    codec, pixels, options, _ = encoding
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=25, options=options)
        encoder = stream.codec_context
        encoder.height = encoder.width = len(FACE)
        encoder.pix_fmt = pixels
        if tag:
            a, b, c, d = (value << 16 for value in tag)
            stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
        packets = []
        for number in range(LENGTH):
            frame = av.VideoFrame.from_ndarray(np.roll(FACE, number, axis=1), "rgb24")
            frame.pts, frame.time_base = number - hidden, Fraction(1, 25)
            packets += stream.encode(frame)
        for number, packet in enumerate([*packets, *stream.encode()][dropped:]):
            if no_order:
                packet.pts = packet.dts = number
            container.mux(packet)
    return path


def plain_decoding(path):
    frames = []
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            try:
                frames += [f.to_ndarray(format="rgb24") for f in packet.decode()]
            except av.InvalidDataError:
                assert not frames
    return frames


def assert_frames(path, expected, count):
    frames = list(replace(open_capture(path), frame_count=count).frames())
    assert len(frames) == min(count, len(expected))
    for frame in frames:
        assert not frame.faults
        assert np.array_equal(frame.images["rgb"], expected[frame.index])
    assert len(open_capture(path).source.indices()) == len(expected)


@settings(max_examples=120)
@given(
    encoding=st.sampled_from(ENCODINGS),
    container=st.integers(0, 5),
    trim=st.sampled_from(["none", "none", "edit list", "packets"]),
    cut=st.integers(1, 15),
    tag=st.sampled_from(list(TAGS)),
    count=st.sampled_from([1, 3, 7, 100]),
)
@example(ORDINARY_HEVC, 0, "packets", 7, (1, 0, 0, 1), 7)
@example(ENCODINGS[9], 0, "none", 1, (1, 0, 0, 1), 7)
def test_any_clip_gives_the_frames_of_a_plain_decoding(
    tmp_path_factory, encoding, container, trim, cut, tag, count
):
    suffix = encoding[3][container % len(encoding[3])]
    is_mp4 = suffix in (".mp4", ".mov")
    path = encode(
        tmp_path_factory.mktemp("clip") / f"a{suffix}",
        encoding,
        dropped=cut * (trim == "packets" and encoding[0] != "libsvtav1"),
        hidden=cut * (trim == "edit list" and is_mp4),
        tag=tag if is_mp4 else None,
    )
    expected = plain_decoding(path)
    assume(expected)
    assert_frames(path, list(map(TAGS[tag], expected)) if is_mp4 else expected, count)


@pytest.mark.parametrize("encoding", [ORDINARY_H264, ORDINARY_HEVC])
def test_timestamps_that_lost_the_display_order_are_not_trusted(tmp_path, encoding):
    path = encode(tmp_path / "a.mp4", encoding, no_order=True)
    assert_frames(path, plain_decoding(path), 7)


@pytest.mark.parametrize("encoding", [ORDINARY_H264, ORDINARY_HEVC, ENCODINGS[15]])
def test_ordinary_video_is_decoded_only_in_part(tmp_path, monkeypatch, encoding):
    path = encode(tmp_path / "a.mov", encoding)
    monkeypatch.delattr(videos.VideoStream, "_decoded")
    assert_frames(path, plain_decoding(path), 3)
    runs = videos.VideoStream(path, "rgb")._index.runs([25])
    assert sum(map(len, runs)) < 8


@pytest.mark.parametrize("name", ["av1.mp4", "xvid.mp4", "trimmed.avi"])
def test_the_awkward_files(name):
    path = shared(f"data/awkward/{name}")
    assert_frames(path, plain_decoding(path), 20)


@pytest.mark.parametrize(
    ("name", "encoding", "muxer"),
    [
        ("a.mkv", ORDINARY_H264, {}),
        ("a.mp4", ORDINARY_H264, {}),
        ("a.mp4", ORDINARY_H264, {"movflags": "faststart"}),
        ("a.mp4", ORDINARY_H264, {"movflags": "frag_keyframe+skip_trailer"}),
        ("a.avi", ENCODINGS[10], {}),
        ("a.wmv", ENCODINGS[-1], {}),
    ],
)
@pytest.mark.parametrize("share", [0.5, 0.99])
def test_a_file_that_is_cut_short_is_an_error(tmp_path, name, encoding, muxer, share):
    path = encode(tmp_path / name, encoding, muxer=muxer)
    assert len(open_capture(path)) == 20
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(CaptureError, match=rf"{name} is cut short"):
        len(open_capture(path))


def test_a_live_recording_states_no_length_and_is_read(tmp_path):
    path = encode(tmp_path / "a.mkv", ORDINARY_H264, muxer={"live": "1"})
    assert_frames(path, plain_decoding(path), 3)
