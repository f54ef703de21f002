"""From a model file and a new capture to a decision."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import DEFAULT_FRAMES, Capture, Landmarks
from bob_fas_cmfl.captures.faces import Face, FaceArray, crop
from bob_fas_cmfl.channels import COLOUR, DEPTH, sensors_for
from bob_fas_cmfl.deployment.inputs import Input, list_inputs
from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.model_file import load_model
from bob_fas_cmfl.preprocessing.steps import described_steps, usual_steps
from bob_fas_cmfl.training.inference import InferenceCopies
from bob_fas_cmfl.util.threads import one_core_each

BONA_FIDE, ATTACK = "bonafide", "attack"
RETAKE, NO_FACE, ERROR = "retake", "no-face", "error"
_FRAMES_AT_ONCE = 128

Model = NeuralEstimator | str | os.PathLike[str]


@dataclass
class Decision:
    """The verdict on one input.

    Attributes
    ----------
    filename
        The input, as it was named.
    decision
        ``"bonafide"``, ``"attack"``, ``"retake"``, ``"no-face"`` or ``"error"``.
    score, threshold
        It is bona fide if the score reaches the threshold. A video's score is the mean
        over its ``frames`` that have a face.
    heads
        Each head's score, where it has its channels.
    box, landmarks, frame
        The judged face's ``top``, ``left``, ``bottom`` and ``right`` in the upright
        picture, its points as (y, x), and the number of the frame: for a video, the
        middle one with a face.
    reason
        Why there is no score, or why the capture must be taken again.
    """

    filename: str
    decision: str
    score: float | None = None
    threshold: float | None = None
    heads: dict[str, float] = field(default_factory=dict)
    frames: int = 0
    box: dict[str, float] | None = None
    landmarks: Landmarks | None = None
    frame: int | None = None
    reason: str | None = None


@dataclass
class Evidence:
    """An input's usable faces and each head's scores of them, or why it has none."""

    input: Input
    faces: list[Face] = field(default_factory=list)
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    is_video: bool = False
    failure: tuple[str, str] | None = None
    #: Why the scores are too little to decide on.
    doubt: str | None = None

    @property
    def level(self) -> str:
        """The kind of threshold that judges it."""
        return "video" if self.is_video else "frame"


class Detector:
    """A loaded model with its preprocessing, for judging many captures.

    Parameters
    ----------
    model
        A model file, ``"ready"``, or what :func:`load_model` returned.
    head
        Which head decides, by its own threshold. ``"rgb"`` needs no depth.
    precision, device
        As for the estimators.
    """

    def __init__(
        self,
        model: Model,
        head: str | None = None,
        precision: str | None = None,
        device: str | None = None,
    ) -> None:
        is_loaded = isinstance(model, NeuralEstimator)
        self.model = (
            copy(model) if isinstance(model, NeuralEstimator) else load_model(model)
        )
        self.name = "The model" if is_loaded else str(model)
        if head and head not in self.model.heads:
            raise unknown_name("head", head, self.model.heads)
        self.model.head = head or self.model.head
        self._may_ignore_depth = bool(head) or DEPTH in self.model.channels
        self.model.precision = precision or self.model.precision
        self.model.device = device or self.model.device
        self.model.check()
        if not is_loaded:  # Nobody else holds this network, so nobody changes it.
            self.model.inference_ = InferenceCopies(compares_values=False)
        described = self.model.preprocessing_
        self.steps = (
            described_steps(described, self.name)
            if described
            else list(usual_steps(size=self.model.size_[0]).values())
        )
        #: How many frames of a video its threshold was set for.
        self.frame_count = (described or {}).get("frames") or DEFAULT_FRAMES

    def score(self, *inputs: Any) -> list[Decision]:
        """Judge each input, and each item of a list. :func:`score` describes them."""
        lists = (own if isinstance(own, list | tuple) else [own] for own in inputs)
        return [decision for decision, _ in self.judge(list_inputs(chain(*lists)))]

    def judge(self, inputs: Iterable[Input]) -> Iterator[tuple[Decision, Evidence]]:
        """Yield each decision as it is made, in order, with what it rests on."""
        if self.model.head not in self.model.thresholds_:
            raise PadError(
                f"{self.name} has no threshold for its {self.model.head} head. Train "
                "with a dev group, or set one with: bob pad recalibrate"
            )
        return ((self._decide(found), found) for found in self.examine(inputs))

    def examine(self, inputs: Iterable[Input]) -> Iterator[Evidence]:
        """Crop and score a few inputs at a time, so that memory stays flat."""
        remaining, count = iter(inputs), 8
        while batch := list(islice(remaining, count)):
            if len(batch) == 1:
                found = [self._crop(batch[0])]
            else:
                with one_core_each() as pool:
                    found = list(pool.map(self._crop, batch))
            self._score([evidence for evidence in found if not evidence.failure])
            yield from found
            longest = max(len(evidence.faces) for evidence in found)
            count = max(8, _FRAMES_AT_ONCE // max(2, longest))

    def _crop(self, given: Input) -> Evidence:
        if given.source is None:
            return Evidence(given, failure=(ERROR, given.fault))
        capture = Capture(given.source, self.frame_count, tuple(self.steps))
        faces, channels = crop(capture), self.model.head_channels
        if not (usable := [face for face in faces if not face.failure(channels)]):
            return Evidence(given, failure=min(map(self._failure, faces)))
        first = usable[0]
        if DEPTH in (*first.digests, *first.faults) and not self._may_ignore_depth:
            reason = (
                "this model cannot check depth; leave it out, or do without it by "
                f"naming --head {self.model.head}"
            )
            return Evidence(given, failure=(ERROR, reason))
        evidence = Evidence(given, usable, is_video=len(faces) > 1)
        # A wider search can add frames, but they do not make up for the chosen ones.
        chosen = set(capture.indices)
        if 2 * (count := sum(face.index in chosen for face in usable)) <= len(chosen):
            evidence.doubt = (
                f"only {count} of the {len(chosen)} frames that were looked at have a "
                "usable face; keep the face in view of every sensor throughout"
            )
        return evidence

    def _failure(self, face: Face) -> tuple[str, str]:
        """Return the decision on a frame that has no score. An error sorts first."""
        model = self.model
        for name in (COLOUR, *model.head_channels):
            if name in face.unreadable:
                return ERROR, face.faults[name]
        lacking = [
            c
            for c in sensors_for(model.head_channels)
            if c not in (*face.digests, *face.faults)
        ]
        if COLOUR not in face.digests and not lacking:
            return NO_FACE, face.faults[COLOUR]
        reason = (
            f"it has no {lacking[0]}; give that too"
            if lacking
            else f"{face.failure(model.head_channels)}; check the sensor"
        )
        if COLOUR in model.heads and model.head != COLOUR:
            reason += ", or ask for the colour head with --head rgb"
        return ERROR, reason

    def _score(self, found: Sequence[Evidence]) -> None:
        if not found:
            return
        model, faces = self.model, [face for item in found for face in item.faces]
        scores, start = model.head_scores(FaceArray(faces, model.head_channels)), 0
        for item in found:
            own = slice(start, start := start + len(item.faces))
            item.scores = {head: values[own] for head, values in scores.items()}
            if not np.isfinite(item.scores[model.head]).all():
                item.failure = ERROR, "the model gave no finite score"

    def _decide(self, evidence: Evidence) -> Decision:
        name = evidence.input.name
        if evidence.failure:
            return Decision(name, evidence.failure[0], reason=evidence.failure[1])
        threshold = self.model.thresholds_[self.model.head][evidence.level]
        if threshold is None:
            reason = "the model has no threshold for videos; use bob pad recalibrate"
            return Decision(name, ERROR, reason=reason)
        heads = {head: float(scores.mean()) for head, scores in evidence.scores.items()}
        value, count = heads[self.model.head], len(evidence.faces)
        middle = evidence.faces[count // 2]
        frame, points = middle.index, middle.landmarks
        box = None
        if points and "topleft" in points:
            corners = (*points["topleft"], *points["bottomright"])
            box = dict(zip(("top", "left", "bottom", "right"), corners, strict=True))
        verdict = BONA_FIDE if value >= threshold else ATTACK
        doubt = evidence.doubt
        verdict = RETAKE if doubt else verdict
        return Decision(
            name, verdict, value, threshold, heads, count, box, points, frame, doubt
        )


def score(model: Model, inputs: Any, head: str | None = None) -> list[Decision]:
    """Return a :class:`Decision` for each capture.

    Parameters
    ----------
    model, head
        As for :class:`Detector`, which saves loading the model for each call.
    inputs
        One of these, or a list of them: the path of a photo, video, folder or manifest;
        a ``uint8`` array, 3 x H x W or frames x 3 x H x W; or a dict of paths or arrays
        by channel, such as ``{"rgb": colour, "depth": depth}``.
    """
    is_one = isinstance(inputs, str | os.PathLike | Mapping) or hasattr(inputs, "dtype")
    return Detector(model, head).score(*([inputs] if is_one else inputs))
