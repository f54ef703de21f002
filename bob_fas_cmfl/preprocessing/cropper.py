"""Aligning the face by its eyes."""

from dataclasses import replace

import cv2
import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Landmarks
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.parameters import one_of, whole
from bob_fas_cmfl.preprocessing.annotator import MOUTH, has_eyes, has_mouth
from bob_fas_cmfl.preprocessing.base import FrameTransformer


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
    """

    rules = {"size": whole(16), "alignment": one_of("eyes", "mouth")}

    def __init__(self, size: int = 224, alignment: str = "eyes") -> None:
        self.size = size
        self.alignment = alignment

    def transform_frame(self, frame: Frame) -> Frame:
        """Return the aligned crop. Its landmarks are dropped."""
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
            crops = {
                name: cv2.warpAffine(image, warp, shape, flags=cv2.INTER_LINEAR)
                for name, image in frame.images.items()
            }
        return replace(frame, images=crops, landmarks=None, cropped=True)

    def _alignment(self, landmarks: Landmarks | None) -> np.ndarray:
        if not landmarks or not has_eyes(landmarks):
            raise PadError("FaceCropper needs the eyes: put FaceAnnotator before it.")
        # With points as x + iy, a similarity transform is z -> turn * z + shift.
        right, left = (complex(*landmarks[eye][::-1]) for eye in ("reye", "leye"))
        if self.alignment == "eyes":
            turn = (self.size + 1) / 2 / (left - right)
            centre = complex((self.size - 0.5) / 2, self.size / 4)
        else:
            turn = 1j * self.size * 48 / 128 / (_mouth(landmarks) - (left + right) / 2)
            centre = complex(self.size / 2, self.size * 40 / 128)
        shift = centre - turn * (left + right) / 2
        return np.array(
            [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
        )


def _mouth(landmarks: Landmarks) -> complex:
    if not has_mouth(landmarks):
        raise PadError("FaceCropper needs the mouth: set annotator__needs_mouth=True.")
    return sum(complex(*landmarks[corner][::-1]) for corner in MOUTH) / 2
