"""Aligning the face by its eyes."""

from dataclasses import replace

import cv2
import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Landmarks
from bob_fas_cmfl.channels import COLOUR, SCENE
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.parameters import FLAG, one_of, whole
from bob_fas_cmfl.preprocessing.annotator import MOUTH, face_box, has_eyes, has_mouth
from bob_fas_cmfl.preprocessing.base import FrameTransformer
from bob_fas_cmfl.preprocessing.scene import cut_scene


class FaceCropper(FrameTransformer):
    """Crop every channel with the one similarity transform that the eyes fix.

    The eyes land where Bob's ``"pad"`` crop puts them: at (56, 55.5) and (56, 168)
    for the default size. Interpolation is bilinear, with black outside the frame.
    Frames that a dataset ships as crops are only resized.

    Parameters
    ----------
    size
        The side of the square crop, in pixels.
    alignment
        ``"eyes"``, or ``"mouth"`` for LightCNN's crop: at a size of 128, the eyes'
        midpoint lands on (40, 64) and the mouth's on (88, 64).
    scene
        Whether it also gives the channel ``scene``: a square of 2.7 face boxes that
        stays inside the frame, with a fourth plane that marks the box. A run turns it
        off if its method does not use it.
    antialias
        Whether a large face is averaged down before it is aligned. The papers do not.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import FaceCropper
    >>> photo = np.zeros((3, 480, 640), np.uint8)
    >>> eyes = {"reye": (200, 280), "leye": (200, 360)}
    >>> FaceCropper(112).crop(photo, eyes).shape
    (3, 112, 112)
    """

    rules = {
        "size": whole(16),
        "alignment": one_of("eyes", "mouth"),
        "scene": FLAG,
        "antialias": FLAG,
    }

    def __init__(
        self,
        size: int = 224,
        alignment: str = "eyes",
        scene: bool = True,
        antialias: bool = False,
    ) -> None:
        self.size = size
        self.alignment = alignment
        self.scene = scene
        self.antialias = antialias

    def transform_frame(self, frame: Frame) -> Frame:
        """Return the aligned crop, which has no landmarks of its own."""
        shape = (self.size, self.size)
        for name, image in frame.images.items():
            if image.dtype != np.uint8:
                raise PadError(
                    f"FaceCropper needs 8-bit {name}: put MADNormalizer before it."
                )
        if frame.cropped:
            crops = {c: cv2.resize(image, shape) for c, image in frame.images.items()}
        else:
            warp = self._alignment(frame.landmarks)
            crops = {c: self._warp(image, warp) for c, image in frame.images.items()}
            if self.scene and COLOUR in frame.images:
                box = face_box(frame.landmarks or {})
                crops[SCENE] = cut_scene(frame.images[COLOUR], box, self.size)
        return replace(
            frame,
            images=crops,
            landmarks=None,
            cropped=True,
            landmarks_before_crop=frame.landmarks,
        )

    def _warp(self, image: np.ndarray, warp: np.ndarray) -> np.ndarray:
        step = int(1 / np.hypot(*warp[0, :2])) if self.antialias else 1
        if 1 < step <= min(image.shape[:2]) and image.ndim == 3:
            height, width = (side // step for side in image.shape[:2])
            whole_blocks = image[: height * step, : width * step]
            image = cv2.resize(
                whole_blocks, (width, height), interpolation=cv2.INTER_AREA
            )
            # Each new pixel stands for the middle of its block.
            middle = (step - 1) / 2
            warp = warp @ [[step, 0, middle], [0, step, middle], [0, 0, 1]]
        return cv2.warpAffine(
            image, warp, (self.size, self.size), flags=cv2.INTER_LINEAR
        )

    def crop(self, image: np.ndarray, landmarks: Landmarks) -> np.ndarray:
        """Return the crop of one ``uint8`` image, H x W or C x H x W."""
        self.check()
        planes = np.asarray(image).reshape(-1, *np.shape(image)[-2:])
        frame = Frame(0, {f"plane {i}": p for i, p in enumerate(planes)}, landmarks)
        crops = np.stack(list(self.transform_frame(frame).images.values()))
        return crops if np.ndim(image) == 3 else crops[0]

    def targets(self) -> dict[str, tuple[float, float]]:
        """Return the two points that fix the crop, with their (y, x) in it."""
        size = self.size
        if self.alignment == "mouth":
            return {
                "eyes": (size * 40 / 128, size / 2),
                "mouth": (size * 88 / 128, size / 2),
            }
        return {"reye": (size / 4, size / 4 - 0.5), "leye": (size / 4, size * 3 / 4)}

    def _alignment(self, landmarks: Landmarks | None) -> np.ndarray:
        if not landmarks or not has_eyes(landmarks):
            raise PadError("FaceCropper needs the eyes: put FaceAnnotator before it.")
        # With points as x + iy, a similarity transform is z -> turn * z + shift.
        points = {name: complex(x, y) for name, (y, x) in _anchors(landmarks).items()}
        targets = {name: complex(x, y) for name, (y, x) in self.targets().items()}
        if not targets.keys() <= points.keys():
            raise PadError(
                "FaceCropper needs the mouth: set annotator__needs_mouth=True."
            )
        first, second = targets
        turn = (targets[second] - targets[first]) / (points[second] - points[first])
        shift = targets[first] - turn * points[first]
        return np.array(
            [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
        )


def _anchors(landmarks: Landmarks) -> dict[str, np.ndarray]:
    """Return the eyes, and the midpoints of the eyes and of the mouth's corners."""
    anchors = {eye: np.array(landmarks[eye], float) for eye in ("reye", "leye")}
    anchors["eyes"] = (anchors["reye"] + anchors["leye"]) / 2
    if has_mouth(landmarks):
        anchors["mouth"] = np.mean([landmarks[corner] for corner in MOUTH], axis=0)
    return anchors
