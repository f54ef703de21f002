"""A rolling decision over a camera's frames."""

from collections import deque
from copy import copy
from dataclasses import replace
from typing import Any

from bob_fas_cmfl.captures.faces import Face
from bob_fas_cmfl.deployment.decision import Decision, Evidence
from bob_fas_cmfl.deployment.inputs import Input, list_inputs
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.policy import BONA_FIDE, MIXED
from bob_fas_cmfl.preprocessing.annotator import FaceAnnotator, FaceTracker

_NOTHING = Evidence(Input("", None), frames=[Face.unread("no face")])
_OF_THE_FRAME = ("filename", "box", "landmarks", "frame", "faces")


class LiveStream:
    """A rolling decision, which keeps the latest frames' crops and nothing else.

    Make one for each camera with :meth:`Detector.stream`.
    """

    def __init__(self, detector: Any, window: int) -> None:
        if window < 1 or detector.all_faces:
            raise PadError(
                "A stream needs a window of at least one frame, and cannot be used "
                "with all_faces=True."
            )
        self.detector = copy(detector)
        self.detector.steps = [
            FaceTracker(**step.get_params())
            if type(step) is FaceAnnotator and step.search == "quick"
            else step
            for step in detector.steps
        ]
        self._count = 0
        # It starts with frames without a face, so that a first frame is never enough.
        self._latest = deque([_NOTHING] * window, window)

    def update(self, frame: Any) -> Decision:
        """Add a frame, in any form that :func:`score` takes, and judge the window.

        The window is judged as a video is. It is ``bonafide`` only if this frame is
        too, so nobody can step into another's place. ``box`` is this frame's.

        Returns
        -------
        Decision
            The decision on the window, with this frame's face box.

        Raises
        ------
        PadError
            If ``frame`` is a video, or holds several frames.
        """
        detector = self.detector
        found = list(detector.judge(list_inputs([frame], detector.colour_order)))
        if len(found) != 1 or found[0][1].level != "frame":
            raise PadError("A stream takes one frame at a time.")
        (own, evidence), name = found[0], f"frame {self._count}"
        own = replace(own, filename=name, frame=self._count)
        self._count += 1
        if own.score is None:
            self._latest.append(_NOTHING)
            return own
        if any(
            old.scores and old.channels != evidence.channels for old in self._latest
        ):
            # Frames without depth must not vouch for frames with it, nor the reverse.
            self._latest.extend([_NOTHING] * len(self._latest))
        self._latest.append(replace(evidence, input=_NOTHING.input, capture=None))
        window = Evidence.joined(self._latest)
        place = {field: getattr(own, field) for field in _OF_THE_FRAME}
        decision = replace(detector.decide(window), **place)
        flaw = window.flaws(detector.allowed)[-1]
        if flaw or (decision.decision == BONA_FIDE and own.decision != BONA_FIDE):
            return decision.as_retake(flaw or MIXED)
        return decision
