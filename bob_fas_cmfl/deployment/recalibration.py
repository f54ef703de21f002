"""New thresholds for a new camera, from bona fide captures alone."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bob_fas_cmfl.deployment.detector import Detector
from bob_fas_cmfl.deployment.inputs import Input
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.evaluation.intervals import DRAWS, MIN_SUBJECTS
from bob_fas_cmfl.evaluation.trials import Trials
from bob_fas_cmfl.util.progress import progress_bar, say


def threshold_for(scores: Sequence[float] | pd.Series, bpcer: float) -> float:
    """Return the highest threshold whose expected BPCER is at most ``bpcer``.

    Among N earlier scores, a new one is equally likely to take each of N + 1 ranks.
    """
    rank = math.floor(bpcer * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[max(rank, 1) - 1])


@dataclass(frozen=True)
class Recalibration:
    """The model with its new thresholds, and each capture's mean score by head."""

    model: NeuralEstimator
    captures: pd.DataFrame
    bpcer: float

    def report(self) -> str:
        """Say what these captures can support."""
        head, captures = self.model.head, self.captures
        threshold = self.model.thresholds_[head]["video"]
        trials = Trials(captures.assign(is_bonafide=True, pai=""), head, DRAWS)
        _, highest = trials.rates(threshold)["bpcer"].interval() or (0, 1)
        rejected = sum(
            (
                own[head] < threshold_for(captures.drop(own.index)[head], self.bpcer)
            ).sum()
            for _, own in captures.groupby("claimed_id")
        )
        return (
            f"The thresholds aim at a BPCER of {self.bpcer:.1%}, from {len(captures)} "
            f"captures of {captures.claimed_id.nunique()} people.\n"
            f"Leaving out one person at a time, {rejected / len(captures):.1%} of "
            "their captures are rejected.\n"
            f"For new people it may be up to {highest:.0%} (a 95% interval); more "
            "people narrow that.\n"
            "Bona fide captures cannot show how many attacks now pass. Test some."
        )


def recalibrate(
    detector: Detector, inputs: Iterable[Input], bpcer: float
) -> Recalibration:
    """Set every head that can score the captures, and drop the others' thresholds."""
    listed = list(inputs)
    usable = [given for given in listed if not given.is_attack]
    if attacks := len(listed) - len(usable):
        say(f"{attacks} rows are attacks, and are left out.")
    _check_enough([given.subject for given in usable], bpcer)
    tables = []
    with progress_bar("Scoring", len(usable), "capture") as bar:
        for number, found in enumerate(detector.examine(usable)):
            if found.failure:
                say(f"{found.input.name} is left out: {found.failure[1]}")
            else:
                known = {"capture": number, "claimed_id": found.input.subject}
                tables.append(pd.DataFrame({**known, **found.scores}))
            bar.update()
    _check_enough([table.claimed_id[0] for table in tables], bpcer)

    frames = pd.concat(tables)
    captures = frames.groupby(["capture", "claimed_id"], as_index=False).mean()
    model = copy(detector.model)
    model.thresholds_ = {
        head: {
            "criterion": f"apcer{1 / bpcer:g}",
            "frame": threshold_for(frames[head], bpcer),
            "video": threshold_for(captures[head], bpcer),
            "recalibrated": {
                "captures": len(captures),
                "subjects": captures.claimed_id.nunique(),
            },
        }
        for head in model.heads
        if head in frames
    }
    return Recalibration(model, captures, bpcer)


def _check_enough(subjects: Sequence[str], bpcer: float) -> None:
    if len(subjects) < (least := math.ceil(1 / bpcer - 1e-9)):
        raise PadError(
            f"A BPCER of {bpcer:.1%} needs at least {least} usable bona fide captures, "
            f"and there are {len(subjects)}. Add captures, or raise --bpcer."
        )
    if len(set(subjects)) < MIN_SUBJECTS:
        raise PadError(
            f"The captures show {len(set(subjects))} people, and a threshold for "
            f"others needs at least {MIN_SUBJECTS}. Give each person a folder, or use "
            "a manifest with a subject column."
        )
