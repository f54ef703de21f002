"""The verdict on one input, and the evidence that it rests on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bob_fas_cmfl.captures.capture import Capture, Landmarks
from bob_fas_cmfl.captures.faces import Face, with_strangers
from bob_fas_cmfl.captures.quality import first_flaw
from bob_fas_cmfl.deployment.inputs import Input
from bob_fas_cmfl.evaluation.policy import ADVICE, RETAKE


@dataclass
class Decision:
    """The verdict on one input. Accept a person only on ``"bonafide"``.

    Attributes
    ----------
    filename
        The input's path as it was given, or else its position.
    decision
        ``"bonafide"``, ``"attack"``, ``"retake"``, ``"no-face"`` or ``"error"``.
    score, threshold
        It is bona fide only if the score reaches the threshold. A video's score is the
        mean over its ``frames`` that have a face.
    heads
        Each head's score, where it has its channels.
    box, landmarks, frame
        The judged face's ``top``, ``left``, ``bottom`` and ``right`` in the upright
        picture, its points as (y, x), and the number of the frame: for a video, the
        middle one with a face.
    reason
        Why there is no score, why depth failed, or what to do for a better capture.
    cause
        For a ``"retake"``, a fixed name of the reason, such as ``"too-dark"``.
    faces
        The most faces in a frame, of at least half the size of its largest.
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
    cause: str | None = None
    faces: int = 0

    def as_retake(self, cause: str) -> "Decision":
        """Return it as a request for another capture."""
        return replace(self, decision=RETAKE, reason=ADVICE[cause], cause=cause)


@dataclass
class Evidence:
    """The frames that were looked at, and the scores of those that can be scored.

    Attributes
    ----------
    channels
        Those that a frame needs for a score.
    frames, faces
        A handle on every frame, and on those that have the channels.
    scores
        Each head's scores of ``faces``.
    failure
        The decision and its reason, if there is no score.
    """

    input: Input
    capture: Capture | None = None
    channels: Sequence[str] = ()
    frames: list[Face] = field(default_factory=list)
    faces: list[Face] = field(default_factory=list)
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    failure: tuple[str, str] | None = None

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """Return the frames of all parts as those of one capture."""
        scored = [part for part in parts if part.scores]
        return cls(
            parts[-1].input,
            channels=parts[-1].channels,
            frames=with_strangers([frame for part in parts for frame in part.frames]),
            faces=[face for part in scored for face in part.faces],
            scores={
                head: np.concatenate([part.scores[head] for part in scored])
                for head in (scored[0].scores if scored else ())
            },
        )

    @property
    def level(self) -> str:
        """The kind of threshold that judges it."""
        return "video" if len(self.frames) > 1 else "frame"

    def frame_scores(self, head: str) -> list[float]:
        """Return a head's score of each frame, with ``nan`` where there is none."""
        scores = iter(self.scores[head].tolist())
        return [
            np.nan if f.failure(self.channels) else next(scores) for f in self.frames
        ]

    def flaws(self, allowed: Collection[str] = ()) -> list[str]:
        """Return each frame's flaw, or ``""``."""
        return [
            first_flaw(f.quality.flaws, self.channels, allowed) for f in self.frames
        ]
