"""Making a capture of each face in a photo or video."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bob_fas_cmfl.captures.capture import Capture, Frame, Landmarks
from bob_fas_cmfl.captures.memory_budget import room_for
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.preprocessing.annotator import Detection, detect_faces, face_box


def one_for_each_face(capture: Capture) -> list[Capture]:
    """Return the capture as seen by each face, the largest first.

    In a video, a face is followed by its place in the picture.
    """
    crowd = _Crowd(capture)
    with room_for(capture.source.frame_pixels()):
        count = len(crowd.places)
    steps = ((_Follow(crowd, number), *capture.steps) for number in range(count))
    return [replace(capture, steps=own) for own in steps] or [capture]


class _Crowd:
    """The faces of each frame, which are searched for only once."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.found: dict[int, list[Detection]] = {}

    def faces(self, frame: Frame) -> list[Detection]:
        if frame.index not in self.found:
            colour = frame.images.get(COLOUR)
            self.found[frame.index] = (
                [] if colour is None else detect_faces(colour, "exhaustive")
            )
        return self.found[frame.index]

    @cached_property
    def places(self) -> np.ndarray:
        """The centres of the faces in the most crowded frame."""
        frames = self.capture.source.read(self.capture.indices)
        most = max(map(self.faces, frames), key=len)
        return np.array([_centre(face.landmarks) for face in most])

    def nearest(self, face: Detection) -> int:
        return np.linalg.norm(self.places - _centre(face.landmarks), axis=1).argmin()


@dataclass
class _Follow:
    """Gives each frame the landmarks of one face of the crowd."""

    crowd: _Crowd
    number: int

    def transform_frame(self, frame: Frame) -> Frame:
        faces = self.crowd.faces(frame)
        own = [face for face in faces if self.crowd.nearest(face) == self.number]
        if not own:
            return frame.failed("no face found")
        landmarks, confidence = own[0]
        return replace(
            frame, landmarks=landmarks, confidence=confidence, face_count=len(faces)
        )


def _centre(landmarks: Landmarks) -> np.ndarray:
    return face_box(landmarks).reshape(2, 2).mean(axis=0)
