"""From the frames of one capture to its decision, for ``score`` and for runs alike."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from bob_fas_cmfl.captures.quality import ANOTHER_PERSON, FACE_LOST, FLAWS

BONA_FIDE, ATTACK = "bonafide", "attack"
RETAKE, NO_FACE, ERROR = "retake", "no-face", "error"
MIXED = "mixed-frames"
#: What to tell a person for each cause of a ``retake``.
ADVICE = {
    **{name: flaw.advice for name, flaw in FLAWS.items()},
    MIXED: "some frames look like an attack, and others do not; record it again",
}

_STRANGERS_SHARE = 1 / 5
# This share of the frames may not fail, nor the smaller share fail by far.
_FAILING_SHARE, _OUTLYING_SHARE = 1 / 4, 1 / 10
# For normal noise, this many median absolute deviations are four standard deviations.
_OUTLYING_MADS = 6


class Verdict(NamedTuple):
    """A decision and, for a ``retake``, its cause."""

    decision: str
    cause: str | None = None


def decide(
    scores: Sequence[float],
    flaws: Sequence[str],
    threshold: float,
    frame_threshold: float,
) -> Verdict:
    """Judge the frames that were looked at.

    Parameters
    ----------
    scores, flaws
        Each frame's score or ``nan``, and the name of its flaw or ``""``.
    threshold, frame_threshold
        The thresholds for the capture's mean, and for a single frame.
    """
    frames = list(zip(scores, flaws, strict=True))
    if not (scored := [score for score, _ in frames if not math.isnan(score)]):
        return Verdict(NO_FACE)
    causes = [FACE_LOST if math.isnan(score) else flaw for score, flaw in frames]
    usable = [score for score, cause in zip(scores, causes, strict=True) if not cause]
    if 2 * len(usable) <= len(frames):
        return Verdict(RETAKE, Counter(filter(None, causes)).most_common(1)[0][0])
    if _are_many(causes.count(ANOTHER_PERSON), len(frames), _STRANGERS_SHARE):
        return Verdict(RETAKE, ANOTHER_PERSON)
    passes = [fmean(own) >= threshold for own in (scored, usable)]
    if not any(passes):
        return Verdict(ATTACK)
    if all(passes) and not _has_failing_part(scored, min(threshold, frame_threshold)):
        return Verdict(BONA_FIDE)
    return Verdict(RETAKE, MIXED)


def _has_failing_part(scores: Sequence[float], threshold: float) -> bool:
    if not (failing := [score for score in scores if score < threshold]):
        return False
    middle = median(scores)
    lowest = middle - _OUTLYING_MADS * median(abs(score - middle) for score in scores)
    outlying = sum(score < lowest for score in failing)
    is_large = len(failing) >= _FAILING_SHARE * len(scores)
    return is_large or _are_many(outlying, len(scores), _OUTLYING_SHARE)


def _are_many(count: int, total: int, share: float) -> bool:
    """Leave a single frame uncounted, since a blink or a passing hand explains it."""
    return count >= max(2, round(share * total))
