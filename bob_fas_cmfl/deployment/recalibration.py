"""Fitting a model to a new camera, and what that does to both kinds of error."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from tabulate import tabulate

from bob_fas_cmfl.captures.capture import spread
from bob_fas_cmfl.captures.faces import Face, FaceArray
from bob_fas_cmfl.deployment.detector import Detector
from bob_fas_cmfl.deployment.inputs import Input
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.adaptation import adapted
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.dino import DinoEstimator
from bob_fas_cmfl.evaluation.intervals import DRAWS, MIN_SUBJECTS
from bob_fas_cmfl.evaluation.rates import decide_captures, decision_rates, video_means
from bob_fas_cmfl.evaluation.trials import Trials
from bob_fas_cmfl.util.progress import progress_bar, say
from bob_fas_cmfl.util.wording import counted

MAX_APCER = 0.5
MIN_TO_ADAPT = 10
# So many faces are kept for simulating attacks and for adapting.
_KEPT_FACES = 200


def threshold_for(scores: Sequence[float] | pd.Series, bpcer: float) -> float:
    """Return the highest threshold whose expected BPCER is at most ``bpcer``.

    Among N earlier scores, a new one is equally likely to take each of N + 1 ranks.
    """
    rank = math.floor(bpcer * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[max(rank, 1) - 1])


@dataclass
class Scored:
    """One model's scores of the new captures, and a sample of their faces.

    ``frames`` is laid out as a score file, with a column for each head.
    """

    model: NeuralEstimator
    frames: pd.DataFrame = field(default_factory=pd.DataFrame)
    faces: list[Face] = field(default_factory=list)
    labels: list[bool] = field(default_factory=list)
    is_simulated: bool = False

    @classmethod
    def by(cls, detector: Detector, inputs: Sequence[Input]) -> "Scored":
        """Score the captures. If none is an attack, simulate some from them."""
        model, tables = detector.model, []
        scored, sampled = cls(model), set(spread(len(inputs), _KEPT_FACES))
        with progress_bar("Scoring", len(inputs), "capture") as bar:
            for number, found in enumerate(detector.examine(inputs)):
                given = found.input
                bar.update()
                if found.failure:
                    say(f"{given.name} is left out: {found.failure[1]}")
                    continue
                columns = {h: found.frame_scores(h) for h in found.scores}
                table = pd.DataFrame({**columns, "flaw": found.flaws()})
                tables.append(_labelled(table, number, given.subject, given.is_attack))
                if number in sampled:
                    kept = spread(len(found.faces), max(1, _KEPT_FACES // len(inputs)))
                    scored.faces += [found.faces[i] for i in kept]
                    scored.labels += [not given.is_attack] * len(kept)
        if not any(scored.labels):
            raise PadError("No bona fide capture has a usable face. Add some.")
        scored.frames = pd.concat(tables, ignore_index=True)
        if scored.frames.is_bonafide.all():
            scored._simulate(len(inputs))
        scored.frames["score"] = scored.frames[model.deciding_head]
        return scored

    def _simulate(self, first_number: int) -> None:
        channels = self.model.head_channels
        attacks = self.model.simulated_attacks(FaceArray(self.faces, channels))
        if attacks:
            table = pd.DataFrame(self.model.head_scores(attacks))
            table = _labelled(table, first_number + table.index, "", is_attack=True)
            self.frames = pd.concat([self.frames, table], ignore_index=True)
            self.is_simulated = True

    @property
    def bona_fide(self) -> pd.DataFrame:
        """The bona fide frames that have a score."""
        return self.frames[self.frames.is_bonafide].dropna(subset="score")

    def rates(self, model: NeuralEstimator) -> dict[str, float]:
        """Return the error rates at a model's thresholds, if it has any."""
        if (thresholds := model.thresholds_.get(model.deciding_head)) is None:
            return {}
        found = decision_rates(decide_captures(self.frames, thresholds))
        return {name: rate.value for name, rate in found.items()}


def _labelled(
    table: pd.DataFrame, number: object, subject: str, is_attack: bool
) -> pd.DataFrame:
    kind = "attack" if is_attack else ""
    return table.assign(
        video_key=number, claimed_id=subject, is_bonafide=not is_attack, pai=kind
    )


@dataclass(frozen=True)
class Recalibration:
    """The new model, the error rates before and after, and a remark on them."""

    model: NeuralEstimator
    scored: Scored
    before: dict[str, float]
    remark: str

    @property
    def after(self) -> dict[str, float]:
        """The new model's error rates."""
        return self.scored.rates(self.model)

    @property
    def is_unsafe(self) -> bool:
        """Whether most attacks pass."""
        return self.after.get("apcer_pooled", 0) > MAX_APCER

    def report(self) -> str:
        """Say what these captures show, and what they cannot."""
        frames, is_simulated = self.scored.frames, self.scored.is_simulated
        counts = frames.groupby("is_bonafide").video_key.nunique()
        attacks = f"{counts.get(False, 0)} {'simulated ' * is_simulated}attacks"
        labels = {
            "bpcer": f"Rejected, of {counts[True]} bona fide captures",
            "apcer_pooled": f"Accepted, of {attacks}",
            "undecided/bonafide": "Bona fide captures that need a retake",
        }
        rates = (self.before, self.after)
        rows = [
            [label, *(f"{own[name]:.1%}" if name in own else "-" for own in rates)]
            for name, label in labels.items()
        ]
        lines = [tabulate(rows, ["", "Before", "After"]), "", self.remark]
        if is_simulated or False not in counts:
            lines.append("Real attacks may pass more often. Record some, and add them.")
        return "\n".join(lines)


def recalibrate(
    detector: Detector, inputs: Iterable[Input], bpcer: float
) -> Recalibration:
    """Set every head that can score the captures, and drop the others' thresholds."""
    listed = list(inputs)
    _check_enough([given.subject for given in listed if not given.is_attack], bpcer)
    scored = Scored.by(detector, listed)
    frames, captures = scored.bona_fide, video_means(scored.bona_fide)
    _check_enough(list(captures.claimed_id), bpcer)
    model = copy(detector.model)
    model.thresholds_ = {
        head: {
            "criterion": f"apcer{1 / bpcer:g}",
            "frame": threshold_for(frames[head], bpcer),
            "video": threshold_for(video_means(frames, head)[head], bpcer),
            "recalibrated": {
                "captures": len(captures),
                "subjects": captures.claimed_id.nunique(),
            },
        }
        for head in model.heads
        if head in frames
    }
    remark = _on_new_people(captures, bpcer)
    return Recalibration(model, scored, scored.rates(detector.model), remark)


def _on_new_people(captures: pd.DataFrame, bpcer: float) -> str:
    rates = Trials(captures, draws=DRAWS).rates(threshold_for(captures.score, bpcer))
    _, highest = rates["bpcer"].interval() or (0, 1)
    rejected = sum(
        (own.score < threshold_for(captures.drop(own.index).score, bpcer)).sum()
        for _, own in captures.groupby("claimed_id")
    )
    return (
        f"The thresholds aim at a BPCER of {bpcer:.1%}, from {len(captures)} "
        f"captures of {captures.claimed_id.nunique()} people.\n"
        f"Leaving out one person at a time, {rejected / len(captures):.1%} of "
        "their captures are rejected.\n"
        f"For new people it may be up to {highest:.0%} (a 95% interval); more "
        "people narrow that."
    )


def _check_enough(subjects: Sequence[str], bpcer: float) -> None:
    if len(subjects) < (least := math.ceil(1 / bpcer - 1e-9)):
        raise PadError(
            f"A BPCER of {bpcer:.1%} needs at least {least} usable bona fide captures, "
            f"and there are {len(subjects)}. Add captures, or raise --bpcer."
        )
    if len(set(subjects)) < MIN_SUBJECTS:
        raise PadError(
            f"The captures show {counted(len(set(subjects)), 'person')}, and a "
            f"threshold for others needs at least {MIN_SUBJECTS}. Give each person a "
            "folder, or use a manifest with a subject column."
        )


def adapt(detector: Detector, inputs: Iterable[Input]) -> Recalibration:
    """Train a DINO model's head a little on the captures. Its thresholds stay."""
    model, listed = detector.model, list(inputs)
    if not isinstance(model, DinoEstimator) or model.head_channels != model.channels:
        raise PadError(
            "Only dino-oc and dino-cmfl can be adapted, and only with all of their "
            "channels. Leave out --adapt, to set new thresholds."
        )
    detector.check_threshold()
    before = Scored.by(detector, listed)
    if (count := sum(before.labels)) < MIN_TO_ADAPT:
        raise PadError(
            f"Adapting needs at least {MIN_TO_ADAPT} bona fide frames with a face, and "
            f"there are {count}. Add captures."
        )
    kept = np.flatnonzero(np.array(before.labels) >= model.one_class)
    faces = FaceArray([before.faces[i] for i in kept], model.channels)
    new = adapted(model, faces, np.array(before.labels, int)[kept])
    remark = (
        "The model has learned from these captures, so expect more errors on new ones."
    )
    after = Scored.by(Detector(new), listed)
    return Recalibration(new, after, before.rates(model), remark)
