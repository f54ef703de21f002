"""From a model file and a new capture to a decision."""

import math
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from itertools import chain, islice
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import Capture
from bob_fas_cmfl.captures.faces import Face, FaceArray, crop
from bob_fas_cmfl.captures.memory import check_colour_order
from bob_fas_cmfl.captures.quality import FACE_LOST, FLAWS
from bob_fas_cmfl.captures.shape import MIN_SHAPE, NO_SHAPE
from bob_fas_cmfl.channels import COLOUR, DEPTH, sensors_for
from bob_fas_cmfl.deployment.decision import Decision, Evidence
from bob_fas_cmfl.deployment.every_face import one_for_each_face
from bob_fas_cmfl.deployment.inputs import Input, Manifests, flattened, list_inputs
from bob_fas_cmfl.deployment.live import LiveStream
from bob_fas_cmfl.deployment.spot_checks import find_secret, spot_frames
from bob_fas_cmfl.errors import CaptureError, PadError, unknown_name
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.model_file import load_model
from bob_fas_cmfl.evaluation.policy import (
    ATTACK,
    BONA_FIDE,
    ERROR,
    MIXED,
    NO_FACE,
    decide,
)
from bob_fas_cmfl.preprocessing.steps import steps_of
from bob_fas_cmfl.training.inference import InferenceCopies
from bob_fas_cmfl.util.threads import one_core_each
from bob_fas_cmfl.util.wording import as_typed

_FRAMES_AT_ONCE = 128
_NO_VIDEO_THRESHOLD = "the model has no threshold for videos; use bob pad recalibrate"
_NOT_A_FACE = "the depth does not have the shape and size of a face"

Model = NeuralEstimator | str | os.PathLike[str]


class Detector:
    """A loaded model with its preprocessing, for judging many captures.

    Parameters
    ----------
    model
        A model file, ``"ready"``, ``"ready-small"``, or a loaded model.
    head
        Which head decides, by its own threshold. ``"rgb"`` needs no depth.
    precision, device
        As for the estimators.
    threshold
        Replaces the model's thresholds. A higher one is stricter.
    colour_order
        ``"rgb"``, or ``"bgr"`` for OpenCV. With it, arrays have their channels last.
    all_faces
        Whether every face in an input gets a decision of its own, the largest first.
    allow
        The names of flaws, such as ``"too-far"``, that cause no ``retake``.

    Raises
    ------
    PadError
        If the model cannot be opened, or a parameter is not valid.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import Detector
    >>> detector = Detector("ready-small", colour_order="bgr")
    >>> (decision,) = detector.score(np.zeros((480, 640, 3), np.uint8))
    >>> decision.decision
    'no-face'
    """

    def __init__(
        self,
        model: Model,
        head: str | None = None,
        precision: str | None = None,
        device: str | None = None,
        *,
        threshold: float | None = None,
        colour_order: str | None = None,
        all_faces: bool = False,
        allow: Collection[str] = (),
    ) -> None:
        check_colour_order(colour_order)
        self.colour_order, self.all_faces = colour_order, all_faces
        self.allowed = {allow} if isinstance(allow, str) else set(allow)
        for name in self.allowed - (known := FLAWS.keys() - {FACE_LOST}):
            raise unknown_name("flaw", name, sorted(known))
        if all_faces:
            self.allowed.add("several-faces")
        if isinstance(model, NeuralEstimator):
            self.name, self.model = "The model", copy(model)
        else:
            self.name, self.model = str(model), load_model(model)
            # Nobody else holds this network, so nobody changes it.
            self.model.inference_ = InferenceCopies(compares_values=False)
        self._configure(head, precision, device, threshold)
        self._as_typed = {name: as_typed("head", name) for name in self.model.heads}
        self._secret = find_secret()
        self._checks_shape = not head and self.model.checks_shape
        self._takes_depth = head or self._checks_shape or DEPTH in self.model.channels
        steps, self.frame_count = steps_of(self.model, self.name)
        self.steps = list(steps.values())

    def _configure(
        self,
        head: str | None,
        precision: str | None,
        device: str | None,
        threshold: float | None,
    ) -> None:
        model = self.model
        model.head = head or model.deciding_head
        model.precision = precision or model.precision
        model.device = device or model.device
        model.check()
        if threshold is not None:
            if not math.isfinite(threshold):
                raise PadError(f"The threshold must be a number, not {threshold}.")
            own = {"criterion": "given", "frame": threshold, "video": threshold}
            model.thresholds_ = {**model.thresholds_, model.head: own}

    def score(self, *inputs: Any) -> list[Decision]:
        """Judge each input, and each item of a list.

        It takes the same inputs as :func:`bob_fas_cmfl.score`, except manifests. So a
        file that a stranger has uploaded cannot make it open other files.

        Returns
        -------
        list of Decision
            One for each capture, in order. A bad capture gets ``"error"``.
        """
        listed = list_inputs(flattened(inputs), self.colour_order)
        return [decision for decision, _ in self.judge(listed)]

    def stream(self, window: int = 10) -> LiveStream:
        """Return a rolling decision over the latest ``window`` frames of a camera."""
        return LiveStream(self, window)

    def judge(self, inputs: Iterable[Input]) -> Iterator[tuple[Decision, Evidence]]:
        """Yield each decision as it is made, in order, with what it rests on."""
        self.check_threshold()
        return ((self._spot_checked(found), found) for found in self.examine(inputs))

    def check_threshold(self) -> None:
        """Refuse a model that cannot decide."""
        if self.model.head not in self.model.thresholds_:
            raise PadError(
                f"{self.name} has no threshold for its {self.model.head} head. Train "
                "with a dev group, or set one with: bob pad recalibrate"
            )

    def examine(self, inputs: Iterable[Input]) -> Iterator[Evidence]:
        """Crop and score a few inputs at a time, so that memory stays flat."""
        remaining, count = iter(inputs), 8
        while batch := list(islice(remaining, count)):
            if len(batch) == 1:
                found = self._crop_input(batch[0])
            else:
                with one_core_each() as pool:
                    found = list(chain(*pool.map(self._crop_input, batch)))
            self._score(found)
            yield from found
            longest = max(len(evidence.faces) for evidence in found)
            count = max(8, _FRAMES_AT_ONCE // max(2, longest))

    def _crop_input(self, given: Input) -> list[Evidence]:
        if given.source is None:
            return [Evidence(given, failure=(ERROR, given.fault))]
        if DEPTH in given.source.named_channels and not self._takes_depth:
            reason = (
                "this model cannot check depth; leave the depth out, or judge by "
                f"colour alone with {self._as_typed[self.model.head]}"
            )
            return [Evidence(given, failure=(ERROR, reason))]
        capture = Capture(given.source, self.frame_count, tuple(self.steps))
        try:
            captures = one_for_each_face(capture) if self.all_faces else [capture]
        except CaptureError as error:
            return [Evidence(given, failure=(ERROR, str(error)))]
        return [self._evidence(given, own, crop(own)) for own in captures]

    def _evidence(self, given: Input, capture: Capture, frames: list[Face]) -> Evidence:
        channels = tuple(self.model.head_channels)
        if self._checks_shape and (
            DEPTH in capture.source.channels
            or any(face.has_sensor(DEPTH) for face in frames)
        ):
            channels += (DEPTH,)
        faces = [face for face in frames if not face.failure(channels)]
        failure = None if faces else min(self._failure(f, channels) for f in frames)
        return Evidence(given, capture, channels, frames, faces, failure=failure)

    def _failure(self, face: Face, channels: Sequence[str]) -> tuple[str, str]:
        """Return the decision on a frame that has no score. An error sorts first."""
        for name in (COLOUR, *channels):
            if name in face.unreadable:
                return ERROR, face.faults[name]
        lacking = [c for c in sensors_for(channels) if not face.has_sensor(c)]
        if COLOUR not in face.digests and not lacking:
            return NO_FACE, face.faults[COLOUR]
        reason = (
            f"it has no {lacking[0]}; give that too"
            if lacking
            else f"{face.failure(channels)}; check the sensor"
        )
        if COLOUR in self.model.heads and sensors_for(channels) != [COLOUR]:
            reason += f", or ask for the colour head with {self._as_typed[COLOUR]}"
        return ERROR, reason

    def _score(self, found: Sequence[Evidence]) -> None:
        model, faces = self.model, [face for item in found for face in item.faces]
        if not faces:
            return
        scores, start = model.head_scores(FaceArray(faces, model.head_channels)), 0
        for item in (item for item in found if item.faces):
            own = slice(start, start := start + len(item.faces))
            item.scores = {head: values[own] for head, values in scores.items()}
            if self._checks_shape and DEPTH in item.channels:
                shapes = [face.quality.shape or NO_SHAPE for face in item.faces]
                item.scores[DEPTH] = np.array(shapes)
            if not np.isfinite(item.scores[model.head]).all():
                item.failure = ERROR, "the model gave no finite score"

    def _spot_checked(self, evidence: Evidence) -> Decision:
        """Decide. A video that passes must do so again, with further frames."""
        decision, capture = self.decide(evidence), evidence.capture
        if decision.decision != BONA_FIDE or capture is None:
            return decision
        if not (indices := spot_frames(evidence, self._secret)):
            return decision
        more = self._evidence(evidence.input, capture, crop(capture, indices))
        self._score([more])
        if more.failure and more.failure[0] == ERROR:
            return Decision(decision.filename, ERROR, reason=more.failure[1])
        again = self.decide(Evidence.joined([evidence, more]))
        if again.decision == BONA_FIDE:
            return decision
        return decision.as_retake(again.cause or MIXED)

    def decide(self, evidence: Evidence) -> Decision:
        """Apply the policy to the frames that were looked at."""
        name, model = evidence.input.name, self.model
        if evidence.failure:
            return Decision(name, evidence.failure[0], reason=evidence.failure[1])
        thresholds = model.thresholds_[model.head]
        if (threshold := thresholds[evidence.level]) is None:
            return Decision(name, ERROR, reason=_NO_VIDEO_THRESHOLD)
        flaws, reason = evidence.flaws(self.allowed), None
        scores = evidence.frame_scores(model.head)
        verdict = decide(scores, flaws, threshold, thresholds["frame"])
        if self._checks_shape and DEPTH in evidence.channels:
            of_shape = decide(evidence.frame_scores(DEPTH), flaws, MIN_SHAPE, MIN_SHAPE)
            if verdict.decision == BONA_FIDE or of_shape.decision == ATTACK:
                verdict = of_shape
                reason = _NOT_A_FACE if verdict.decision == ATTACK else None
        heads = {head: float(scores.mean()) for head, scores in evidence.scores.items()}
        decision = Decision(
            name,
            verdict.decision,
            heads[model.head],
            threshold,
            heads,
            frames=len(evidence.faces),
            reason=reason,
            faces=max(face.face_count for face in evidence.faces),
            **_place(evidence.faces[len(evidence.faces) // 2]),
        )
        return decision.as_retake(verdict.cause) if verdict.cause else decision


def _place(face: Face) -> dict[str, Any]:
    points, box = face.landmarks, None
    if points and "topleft" in points:
        corners = (*points["topleft"], *points["bottomright"])
        box = dict(zip(("top", "left", "bottom", "right"), corners, strict=True))
    return {"box": box, "landmarks": points, "frame": face.index}


def score(
    model: Model, inputs: Any, head: str | None = None, **options: Any
) -> list[Decision]:
    """Return a :class:`Decision` for each capture.

    Parameters
    ----------
    model, head, **options
        As for :class:`Detector`, which saves loading the model for each call.
    inputs
        One of these, or a list of them: the path of a photo, video, folder or manifest;
        a photo or video as bytes or a binary file object; a PIL image; a ``uint8``
        array, 3 x H x W or frames x 3 x H x W; or a dict of these by channel, such as
        ``{"rgb": colour, "depth": depth}``.

    Returns
    -------
    list of Decision
        One for each capture, in order. A bad capture gets the decision ``"error"``.

    Raises
    ------
    PadError
        If the model cannot be opened, or has no threshold.
    """
    detector = Detector(model, head, **options)
    listed = list_inputs(flattened([inputs]), detector.colour_order, Manifests())
    return [decision for decision, _ in detector.judge(listed)]
