"""A search for the largest face with MTCNN's three networks (Zhang et al., 2016).

Nearly all of MTCNN's time goes on the finest levels of its image pyramid, which only
find smaller faces. So the search goes from coarse to fine, and stops below the first
face. Its levels, windows and thresholds are those of facenet-pytorch, whose weights it
uses, and every frame is searched whole: a person who enters is never missed.

Boxes are rows of left, top, right and bottom, in pixels that count from 1.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from bob_fas_cmfl.networks.mtcnn import stages

_WINDOW, _STRIDE = 12, 2
_SMALLEST_FACE = 20
_LEVEL_RATIO = 0.709
# In a large photo, a search for 20-pixel faces would take gigabytes.
_SMALLEST_SHARE = 1 / 50
# Windows down to this share of a face's side still change where its eyes are put.
_FINEST_RELEVANT = 0.75
_FIRST_LOOK = 0.4
_CHUNK = 256
# The least probability of a face that the first network, and the other two, accept.
_PROPOSAL_THRESHOLD, _ACCEPTANCE_THRESHOLD = 0.6, 0.7
# The least probability for any face but the largest, since patterns can reach 0.7.
_BYSTANDER_THRESHOLD = 0.9
# Hardly any face that is upside down gets a higher probability than this.
_SURELY_UPRIGHT = 0.9999
# The overlap at which boxes count as one: within a level, and otherwise.
_LEVEL_OVERLAP, _OVERLAP, _QUICK_OVERLAP = 0.5, 0.7, 0.3


class Found(NamedTuple):
    """A box, five points as (x, y), and the probability that they are a face's."""

    box: np.ndarray
    points: np.ndarray
    confidence: float


@torch.inference_mode()
def find_faces(image: np.ndarray, search: str = "usual") -> list[Found]:
    """Return the faces, the largest first.

    An ``"exhaustive"`` search goes through every level. A ``"quick"`` one ends at the
    first level with a face, and checks fewer boxes, so that its points are less exact.
    The points are the eyes, the nose and the mouth's corners.
    """
    windows = list(_window_sizes(min(image.shape[:2])))
    if not windows:
        return []
    state = _Search(image, _QUICK_OVERLAP if search == "quick" else _OVERLAP)
    faces: list[Found] = []
    enough = _FIRST_LOOK * min(image.shape[:2])
    for window in reversed(windows):
        state.propose(window)
        if (window <= enough and search != "exhaustive") or window == windows[0]:
            faces = state.faces() or faces
            sides = faces[0].box[2:] - faces[0].box[:2] if faces else None
            enough = window if sides is None else sides.min() * _FINEST_RELEVANT
            if faces and (window <= enough or search == "quick"):
                break
    others = [face for face in faces[1:] if face.confidence > _BYSTANDER_THRESHOLD]
    return [state.doubted_if_upside_down(face) for face in faces[:1] + others]


@torch.inference_mode()
def follow_face(image: np.ndarray, box: np.ndarray) -> list[Found]:
    """Return the face that is at, or close to, its box in the previous frame."""
    square = _squared(box[None])
    left, top, right, bottom = _regions(square, np.array(image.shape[1::-1]))[0]
    # The running sums of a whole frame would take longer than the network.
    if not (part := image[top:bottom, left:right]).size:
        return []
    shift = np.array([left, top, left, top])
    found = _Search(part, _QUICK_OVERLAP).located(square - shift)
    return [Found(own + shift, points + shift[:2], p) for own, points, p in found]


def _window_sizes(shorter_side: int) -> Iterator[float]:
    """Yield the side of the proposal network's window in each level, finest first."""
    window = float(_SMALLEST_FACE)
    while window <= shorter_side:
        if window > _SMALLEST_SHARE * _LEVEL_RATIO * shorter_side:
            yield window
        window /= _LEVEL_RATIO


class _Search:
    """The proposals so far, and what the later networks said of each box."""

    def __init__(self, image: np.ndarray, overlap: float) -> None:
        self.overlap = overlap
        self.size = np.array(image.shape[1::-1])
        # With running sums, a shrunken region costs its new size, not its old one.
        # They overflow in large photos, but differences of them still come out right.
        self.sums = cv2.integral(np.ascontiguousarray(image), sdepth=cv2.CV_32S)
        self.proposals = np.empty((0, 9), np.float32)
        self.verdicts: dict[tuple[int, bytes], np.ndarray] = {}

    def propose(self, window: float) -> None:
        """Add the boxes, scores and corrections that one level proposes."""
        scale = _WINDOW / window
        width, height = (self.size * scale + 1).astype(int)
        whole = np.array([[0, 0, *self.size]])
        shifts, probabilities = stages()[0](self._shrunk(whole, width, height))
        scores, shifts = probabilities[0, 1].numpy(), shifts[0].numpy()
        rows, columns = np.nonzero(scores >= _PROPOSAL_THRESHOLD)
        cells = _STRIDE * np.column_stack([columns, rows] * 2) + [
            1,
            1,
            _WINDOW,
            _WINDOW,
        ]
        boxes = np.floor(cells.astype(np.float32) / np.float32(scale))
        found = np.column_stack(
            [boxes, scores[rows, columns], shifts[:, rows, columns].T]
        )
        kept = _distinct(boxes, found[:, 4], _LEVEL_OVERLAP)
        self.proposals = np.concatenate([found[kept], self.proposals])

    def faces(self) -> list[Found]:
        """Pass the proposals through the refining and the output network."""
        found = self.proposals[
            _distinct(self.proposals[:, :4], self.proposals[:, 4], self.overlap)
        ]
        boxes = _squared(_shifted(found[:, :4], found[:, 5:], margin=0))
        boxes, verdicts = self._accepted(1, boxes, 24)
        if not len(boxes):
            return []
        kept = _distinct(boxes, verdicts[:, -1], self.overlap)
        return self.located(_squared(_shifted(boxes[kept], verdicts[kept, :4])))

    def located(self, boxes: np.ndarray) -> list[Found]:
        """Return the faces that the output network finds in these square boxes."""
        boxes, verdicts = self._accepted(2, boxes, 48)
        if not len(boxes):
            return []
        faces = _shifted(boxes, verdicts[:, :4])
        kept = np.array(_unnested(faces, verdicts[:, -1]))
        areas = np.prod(faces[kept, 2:] - faces[kept, :2], axis=1)
        corners, sides = boxes[:, None, :2], boxes[:, None, 2:] - boxes[:, None, :2] + 1
        shares = verdicts[:, 4:14].reshape(-1, 2, 5).transpose(0, 2, 1)
        points = shares * sides + corners - 1
        largest_first = kept[np.argsort(-areas, kind="stable")]
        return [Found(faces[i], points[i], verdicts[i, -1]) for i in largest_first]

    def doubted_if_upside_down(self, face: Found) -> Found:
        """Take away the confidence in a face that looks more like one when turned."""
        if face.confidence > _SURELY_UPRIGHT:
            return face
        region = _squared(face.box[None]).astype(int).clip(0, np.tile(self.size, 2))
        picture = self._shrunk(region, 48, 48)
        both = stages()[2](torch.cat([picture, picture.flip(2, 3)]))
        doubt, doubt_if_turned = both[-1][:, 0].tolist()
        return face._replace(confidence=0.0) if 4 * doubt_if_turned < doubt else face

    def _accepted(
        self, stage: int, boxes: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the boxes that a network takes for faces, and its output for them."""
        regions = _regions(boxes, self.size)
        inside = (regions[:, 2:] > regions[:, :2]).all(axis=1)
        boxes, regions = boxes[inside], regions[inside]
        keys = [(stage, region.tobytes()) for region in regions]
        new = [i for i, key in enumerate(keys) if key not in self.verdicts]
        for start in range(0, len(new), _CHUNK):
            chunk = new[start : start + _CHUNK]
            outputs = stages()[stage](self._shrunk(regions[chunk], side, side))
            joined = torch.cat(outputs, dim=1).numpy()
            self.verdicts.update(zip((keys[i] for i in chunk), joined, strict=True))
        verdicts = np.array([self.verdicts[key] for key in keys] or np.empty((0, 1)))
        accepted = verdicts[:, -1] > _ACCEPTANCE_THRESHOLD
        return boxes[accepted], verdicts[accepted]

    def _shrunk(self, regions: np.ndarray, width: int, height: int) -> Tensor:
        """Return each region's area means, scaled for the networks: N x 3 x H x W."""
        left, right = (e[:, None] for e in _bins(regions[:, 0], regions[:, 2], width))
        top, bottom = (
            e[..., None] for e in _bins(regions[:, 1], regions[:, 3], height)
        )
        flat, pitch = self.sums.reshape(-1, 3), self.sums.shape[1]
        totals = flat.take(bottom * pitch + right, axis=0)
        totals -= flat.take(bottom * pitch + left, axis=0)
        totals -= flat.take(top * pitch + right, axis=0)
        totals += flat.take(top * pitch + left, axis=0)
        areas = ((bottom - top) * (right - left)).astype(np.float32)
        means = totals.astype(np.float32) / areas[..., None]
        return torch.from_numpy((means - 127.5) / 128).permute(0, 3, 1, 2)


def _regions(boxes: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the boxes as the bounds of slices of an image of this width and height."""
    return (boxes.astype(int) - [1, 1, 0, 0]).clip(0, np.tile(size, 2))


def _bins(starts: np.ndarray, ends: np.ndarray, count: int) -> list[np.ndarray]:
    """Return where each bin starts and ends, as in torch's adaptive pooling."""
    reaches = (ends - starts)[:, None] * np.arange(count + 1)
    rounded = (reaches[:, :-1] // count, -(-reaches[:, 1:] // count))
    return [starts[:, None] + offsets for offsets in rounded]


def _shifted(boxes: np.ndarray, shifts: np.ndarray, margin: int = 1) -> np.ndarray:
    return boxes + shifts * np.tile(boxes[:, 2:] - boxes[:, :2] + margin, 2)


def _squared(boxes: np.ndarray) -> np.ndarray:
    sides = boxes[:, 2:] - boxes[:, :2]
    longer = sides.max(axis=1, keepdims=True)
    corners = boxes[:, :2] + (sides - longer) / 2
    return np.hstack([corners, corners + longer])


def _distinct(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> np.ndarray:
    """Return the boxes that no surer one overlaps, the surest first."""
    rectangles: Any = np.hstack(
        [boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], dtype=float
    )
    return np.array(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, overlap), int)


def _unnested(boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """Of two boxes that share most of the smaller one, keep the surer."""
    starts, ends = boxes[:, :2], boxes[:, 2:] + 1
    areas = np.prod(ends - starts, axis=1)
    kept: list[int] = []
    for i in np.argsort(scores, kind="stable")[::-1]:
        sides = np.minimum(ends[i], ends[kept]) - np.maximum(starts[i], starts[kept])
        shared = np.prod(sides.clip(0), axis=1)
        if (shared <= _OVERLAP * np.minimum(areas[i], areas[kept])).all():
            kept.append(i)
    return kept
