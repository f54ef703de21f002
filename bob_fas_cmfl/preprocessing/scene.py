"""Cutting the scene: the square around a face in which a bezel or a hand would show."""

import cv2
import numpy as np

#: The scene's side, in sides of the face's box.
SCENE_WIDTH = 2.7


def cut_scene(colour: np.ndarray, box: np.ndarray, size: int) -> np.ndarray:
    """Return size x size x 4: the colour, and 255 where the face's box is.

    ``box`` is top, left, bottom and right. The square is moved, and if need be made
    smaller, to stay inside the frame, since padding would look like a screen's edge.
    """
    frame, corners = np.array(colour.shape[:2]), np.reshape(box, (2, 2))
    wanted = SCENE_WIDTH * np.sqrt(np.prod(corners[1] - corners[0]))
    side = max(1, round(min(wanted, *frame)))
    top, left = start = (
        (corners.mean(axis=0) - side / 2).clip(0, frame - side).round().astype(int)
    )
    square = colour[top : top + side, left : left + side]
    # Averaging over areas keeps a screen's pixels from turning into false moiré.
    method = cv2.INTER_AREA if side > size else cv2.INTER_LINEAR
    resized = cv2.resize(square, (size, size), interpolation=method)
    scene = cv2.cvtColor(resized, cv2.COLOR_RGB2RGBA)  # Far faster than NumPy's copy.
    scene[..., 3] = 0
    (y0, x0), (y1, x1) = (
        ((corners - start) * size / side).round().clip(0, size).astype(int)
    )
    scene[y0:y1, x0:x1, 3] = 255
    return scene
