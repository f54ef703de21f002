"""Videos that come with a text file of eye positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bob_fas_cmfl.captures.capture import Landmarks
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.captures.stream import reading
from bob_fas_cmfl.channels import COLOUR


@dataclass(frozen=True)
class RecordingWithEyes(Recording):
    """Each line has a frame number first, and x, y of both eyes last, with commas.

    A frame without a usable line is left to the face detector.
    """

    eye_file: Path

    @property
    def files(self) -> Sequence[Path]:
        return [*super().files, self.eye_file]

    def supplied_landmarks(self) -> Mapping[int, Landmarks]:
        with reading(self.eye_file):
            lines = self.eye_file.read_text("utf-8-sig", errors="replace").splitlines()
        landmarks = {}
        for line in lines:
            try:
                frame, *_, x1, y1, x2, y2 = map(float, line.rstrip(", ").split(","))
            except ValueError:
                continue
            # Zeros mark a miss. The subject's right eye is on the picture's left.
            if all(value > 0 for value in (x1, y1, x2, y2)) and frame.is_integer():
                right, left = sorted([(x1, y1), (x2, y2)])
                landmarks[int(frame)] = {"reye": right[::-1], "leye": left[::-1]}
        return landmarks


def video_with_eyes(video: Path, suffix: str) -> Recording:
    """Return the video, with the eye file of this suffix if one lies beside it."""
    eye_file = video.with_suffix(suffix)
    if eye_file.is_file():
        return RecordingWithEyes({COLOUR: video}, eye_file)
    return Recording({COLOUR: video})
