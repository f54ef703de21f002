"""What an experiment asks of a pipeline, and the answers for a :class:`PadPipeline`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bob.pipelines import Sample

from bob_fas_cmfl.captures.capture import DEFAULT_FRAMES
from bob_fas_cmfl.databases.base import Samples
from bob_fas_cmfl.estimators.model_file import can_save, write_model
from bob_fas_cmfl.experiments.inspection import first_frames
from bob_fas_cmfl.experiments.outcome import Outcome
from bob_fas_cmfl.experiments.pipeline import PadPipeline
from bob_fas_cmfl.experiments.task import Task
from bob_fas_cmfl.experiments.workplace import Workplace
from bob_fas_cmfl.progress import say
from bob_fas_cmfl.registry import describe

Groups = Mapping[str, Sequence[Sample]]
#: Each group's scored samples, and the seconds that each stage took.
Scored = tuple[dict[str, list[Sample]], dict[str, float]]


@dataclass
class Runner(ABC):
    """A pipeline, and the name of its scoring method."""

    pipeline: Any
    method: str

    def needs_training(self) -> bool:
        """Say whether the training group is read."""
        return True

    def prepare(self, task: Task, training: Samples, groups: Groups) -> None:  # noqa: B027
        """Take on the database's settings, and refuse what cannot work."""

    def frame_counts(self, *groups: Sequence[Sample]) -> list[int]:
        """Return how many frames are taken from a video. Databases can differ."""
        data = (vars(sample).get("data") for group in groups for sample in group)
        return sorted({getattr(d, "frame_count", 0) or 0 for d in data} - {0})

    @abstractmethod
    def fit_and_score(
        self, training: Samples, groups: Groups, workplace: Workplace
    ) -> Scored:
        """Do the work."""

    def thumbnails(self, groups: Groups) -> dict[str, list[tuple[str, bytes]]]:
        """Return each group's thumbnails, with the names of their captures."""
        return first_frames(groups)[0]

    def failed_in_training(self) -> list[Sample]:
        """Return the training frames that failed, each with its ``failure``."""
        return []

    @abstractmethod
    def save_model(self, outcome: Outcome, frame_counts: Sequence[int]) -> str | None:
        """Write the model file, or say why there can be none."""

    def record(self) -> dict[str, Any]:
        """Return what ``run.json`` says of the training."""
        return dict.fromkeys(
            ["device", "precision", "training_precision", "training_loss"]
        )


class PadRunner(Runner):
    """For this package's pipeline."""

    pipeline: PadPipeline

    def needs_training(self) -> bool:
        self.pipeline.apply_checkpoint()
        return self.pipeline.needs_training()

    def prepare(self, task: Task, training: Samples, groups: Groups) -> None:
        self.pipeline.apply_settings(training.settings)
        self.pipeline.check_parameters(self.method)
        counts = self.frame_counts(training, *groups.values())
        if set(counts) - {DEFAULT_FRAMES}:
            say(f"Frames from each video: {' or '.join(map(str, counts))}")
        classifier = self.pipeline.classifier()
        if training:
            task.check_channels("train", classifier.channels)
        for group in groups:
            task.check_channels(group, classifier.scoring_channels)
        self.pipeline.check_training(training)

    def frame_counts(self, *groups: Sequence[Sample]) -> list[int]:
        *_, frames = self.pipeline.preprocessing().values()
        return [frames.count] if frames.count else super().frame_counts(*groups)

    def fit_and_score(
        self, training: Samples, groups: Groups, workplace: Workplace
    ) -> Scored:
        pipeline = self.pipeline
        pipeline.train(training, workplace)
        if (model := pipeline.classifier_.model) and model.reused:
            say("The cache holds this very model: no training needed.")
        scored = {g: pipeline.score_group(s, g, self.method) for g, s in groups.items()}
        return scored, pipeline.timings_

    def thumbnails(self, groups: Groups) -> dict[str, list[tuple[str, bytes]]]:
        return self.pipeline.thumbnails_

    def failed_in_training(self) -> list[Sample]:
        channels = self.pipeline.classifier_.channels
        return [
            Sample(None, parent=frame, failure=failure)
            for frame in self.pipeline.training_frames_
            if (failure := frame.data.failure(channels))
        ]

    def save_model(self, outcome: Outcome, frame_counts: Sequence[int]) -> str | None:
        network = self.pipeline.classifier_.network
        if network is None or not can_save(network):
            return "its classifier is not one registered neural estimator"
        *steps, _ = self.pipeline.preprocessing().items()
        described = {name: describe(step) for name, step in steps}
        if unknown := [name for name, step in described.items() if step is None]:
            return f"its step {unknown[0]!r} is not a registered transformer"
        self.pipeline.classifier_.fitted_steps()
        network.thresholds_ = outcome.head_thresholds
        outcome.licence = network.licence_
        frames = max(frame_counts, default=DEFAULT_FRAMES)
        folder, preprocessing = outcome.folder, {"steps": described, "frames": frames}
        write_model(network, folder.model, folder.receipt, preprocessing)
        return None

    def record(self) -> dict[str, Any]:
        classifier = self.pipeline.classifier_
        device, training_precision = classifier.training_runtime or (None, None)
        settled = classifier.precisions.get("scoring")
        scoring = settled or classifier.choose_precisions("scoring")
        network = classifier.network
        return {
            **({"seed": network.random_state} if network else {}),
            "device": device,
            "precision": next(iter(scoring), None),
            "training_precision": training_precision,
            "training_loss": classifier.history,
        }
