"""From a model file and a new capture to a decision."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import (
    Frame,
    Landmarks,
    Source,
    explain_absence,
    spread,
)
from bob_fas_cmfl.captures.memory_budget import room_for
from bob_fas_cmfl.channels import COLOUR, stack_planes
from bob_fas_cmfl.deployment.inputs import Input, list_inputs
from bob_fas_cmfl.deployment.steps import frame_count, preprocessing_steps
from bob_fas_cmfl.errors import CaptureError, PadError, unknown_name
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.model_file import load_model
from bob_fas_cmfl.threads import one_core_each

BONA_FIDE, ATTACK, NO_FACE, ERROR = "bonafide", "attack", "no-face", "error"
_FRAMES_AT_ONCE = 128
# If a video's chosen frames show nobody, this many times as many are searched.
_SECOND_LOOK = 10

Model = NeuralEstimator | str | os.PathLike[str]


@dataclass
class Decision:
    """The verdict on one input.

    Attributes
    ----------
    filename
        The input, as it was named.
    decision
        ``"bonafide"``, ``"attack"``, ``"no-face"`` or ``"error"``.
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
        Why there is no score.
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
    """An input's crops and each head's scores of them, or why it has none."""

    input: Input
    crops: list[np.ndarray] = field(default_factory=list)
    places: list[tuple[int, Landmarks | None]] = field(default_factory=list)
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    is_video: bool = False
    failure: tuple[str, str] | None = None

    @property
    def level(self) -> str:
        """The kind of threshold that judges it."""
        return "video" if self.is_video else "frame"


class Detector:
    """A loaded model with its preprocessing, for judging many captures.

    Parameters
    ----------
    model
        A model file, or what :func:`load_model` returned.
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
        self.model.precision = precision or self.model.precision
        self.model.device = device or self.model.device
        self.model.check()
        self.steps = preprocessing_steps(self.model, self.name)
        self.frame_count = frame_count(self.model)

    def score(self, *inputs: Any) -> list[Decision]:
        """Judge each input. :func:`score` describes them."""
        return [decision for decision, _ in self.judge(list_inputs(inputs))]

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
            longest = max(len(evidence.crops) for evidence in found)
            count = max(8, _FRAMES_AT_ONCE // max(2, longest))

    def _crop(self, given: Input) -> Evidence:
        evidence = Evidence(given)
        try:
            if given.source is None:
                raise CaptureError(given.fault)
            self._check_channels(given.source.channels)
            with room_for(given.source.frame_pixels()):
                self._gather(given.source, evidence)
        except CaptureError as error:
            evidence.failure = ERROR, str(error)
        return evidence

    def _check_channels(self, offered: Sequence[str]) -> None:
        for name in self.model.head_channels:
            if name not in offered:
                raise CaptureError(
                    f"it has no {name}; give that too{self._other_head()}"
                )

    def _other_head(self) -> str:
        has_one = COLOUR in self.model.heads and self.model.head != COLOUR
        return ", or ask for the colour head with --head rgb" if has_one else ""

    def _gather(self, source: Source, evidence: Evidence) -> None:
        available = source.indices()
        evidence.is_video = len(available) > 1
        counts = [min(len(available), self.frame_count * n) for n in (1, _SECOND_LOOK)]
        for count in dict.fromkeys(counts):
            chosen = [available[i] for i in spread(len(available), count)]
            failures = [self._add(frame, evidence) for frame in source.read(chosen)]
            if evidence.crops or any(f and f[0] == ERROR for f in failures):
                break
        if not evidence.crops:
            evidence.failure = min(filter(None, failures))  # An error comes first.
        kept = spread(len(evidence.crops), self.frame_count)
        evidence.crops = [evidence.crops[i] for i in kept]
        evidence.places = [evidence.places[i] for i in kept]

    def _add(self, frame: Frame, evidence: Evidence) -> tuple[str, str] | None:
        """Add a frame's crop, or return why it has none."""
        channels, landmarks = self.model.head_channels, None
        for name in (COLOUR, *channels):
            if name not in frame.images:  # Part of a file is never taken for all of it.
                raise CaptureError(explain_absence(name, frame.faults))
        for step in self.steps:
            frame = step.transform_frame(frame)
            if COLOUR not in frame.images:
                return NO_FACE, frame.faults[COLOUR]
            landmarks = frame.landmarks or landmarks  # The cropper drops them.
        for name in channels:
            if name not in frame.images:
                return (
                    ERROR,
                    f"{frame.faults[name]}; check the sensor{self._other_head()}",
                )
        evidence.crops.append(stack_planes(frame.images, channels))
        evidence.places.append((frame.index, landmarks))
        return None

    def _score(self, found: Sequence[Evidence]) -> None:
        if not found:
            return
        model, crops = self.model, [crop for item in found for crop in item.crops]
        if model.head_channels == model.channels:
            scores = model.head_scores(crops)
        else:
            scores = {model.head: model.decision_function(crops)}
        start = 0
        for item in found:
            own = slice(start, start := start + len(item.crops))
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
        value, count = heads[self.model.head], len(evidence.crops)
        frame, points = evidence.places[count // 2]
        box = None
        if points and "topleft" in points:
            corners = (*points["topleft"], *points["bottomright"])
            box = dict(zip(("top", "left", "bottom", "right"), corners, strict=True))
        verdict = BONA_FIDE if value >= threshold else ATTACK
        return Decision(
            name, verdict, value, threshold, heads, count, box, points, frame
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
