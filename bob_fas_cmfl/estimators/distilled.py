"""A small network that learns to answer as a trained model does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bob_fas_cmfl.channels import COLOUR, SCENE
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.included import model_path
from bob_fas_cmfl.estimators.inputs import TrainingSet
from bob_fas_cmfl.estimators.model_file import load_model
from bob_fas_cmfl.estimators.trained import TrainedEstimator
from bob_fas_cmfl.networks.base import SingleHeadNetwork, full_precision
from bob_fas_cmfl.networks.distillation import Distillation, Teacher
from bob_fas_cmfl.networks.mobilenet import MobileNet
from bob_fas_cmfl.networks.recapture import FamilyHead, FamilyObjective
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import Rule, one_of, whole
from bob_fas_cmfl.simulation.attacks import FAMILIES
from bob_fas_cmfl.simulation.views import Views
from bob_fas_cmfl.training.batches import Rows, Selection, keep_on_disk, map_batches
from bob_fas_cmfl.training.inference import inference_copy
from bob_fas_cmfl.training.loop import Losses, Schedule, train

# The teacher's answers to this many views give their mean and their spread.
_EXAMPLES = 512


@dataclass(kw_only=True, repr=False, eq=False)
class Distilled(TrainedEstimator):
    """MobileNetV3-Small, trained to give another model's scores and embeddings.

    It then uses no label, so the pictures can be of either class. Its scores are the
    teacher's, standardised.

    Parameters
    ----------
    teacher
        A model file, or ``"ready"``. Its colour head is the one that is learned.
        With ``None`` it learns as :class:`DinoOC` does, from bona fide scenes and
        simulated attacks, which is fast enough for a CPU.
    channels
        ``("scene",)`` or ``("rgb",)``, whichever the teacher sees.
    views
        How many copies of each picture are made as other cameras would see it. Each
        bona fide picture also gives simulated attacks for each copy. They are kept in
        the folder for temporary files, at 200 kB each for 224 pixels.
    """

    teacher: Weights = "ready"
    channels: Sequence[str] = (SCENE,)
    views: int = 28
    backbone: str = "mobilenetv3-small"
    weights: Weights = "imagenet"
    epochs: int = 20
    batch_size: int = 256
    learning_rate: float = 2e-3
    weight_decay: float = 0.0

    rules = {
        **TrainedEstimator.rules,
        "backbone": one_of(backbone),
        "views": whole(0),
        "teacher": TrainedEstimator.rules["weights"],
        "channels": Rule(
            lambda names: (
                isinstance(names, tuple | list) and list(names) in ([SCENE], [COLOUR])
            ),
            "a list of either scene or rgb",
        ),
    }

    @property
    def one_class(self) -> bool:  # type: ignore[override]
        """Whether it learns from bona fide faces alone, as without a teacher."""
        return self.teacher is None

    def check(self) -> None:
        super().check()
        if self.one_class and not (SCENE in self.channels and self.views):
            raise PadError(
                "Without a teacher, Distilled needs the channel scene and at least one "
                "view. Give it uncropped captures, or name a teacher."
            )

    def other_files(self) -> list[Path]:
        return [] if self.teacher is None else [model_path(self.teacher)]

    def check_classes(self, labels: Sequence[Any] | np.ndarray) -> None:
        """Need no attack, since attacks are simulated."""
        super().check_classes([*labels, 0])

    def schedule(self) -> Schedule:
        return replace(super().schedule(), cosine=True)

    def build_network(self, size: tuple[int, int]) -> SingleHeadNetwork:
        return SingleHeadNetwork(
            MobileNet(), FamilyHead(MobileNet.width, len(FAMILIES))
        )

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        size = data.faces[0].shape[1:]
        model = None if self.teacher is None else self._load_teacher(self.teacher, size)
        how = (self.channels, self.views, self.random_state)
        views = Views(data.faces, data.labels, *how)
        stored, families = keep_on_disk(views, self.verbose), views.families()
        objective = (
            self._distillation(network, model, stored)
            if model
            else FamilyObjective(network, torch.from_numpy(families))
        )
        held = np.isin(views.sources, self.held_out(data.labels, data.subjects))
        running = (self.schedule(), self.runtime("training"), self.verbose)
        saving = (np.flatnonzero(held), data.checkpoint, data.log)
        return train(objective, stored, families, *running, *saving)

    def _distillation(self, network: Any, model: Any, views: Rows) -> Distillation:
        teacher, runtime = self._answers_of(model), self.runtime("training")
        some = np.random.default_rng(self.random_state).permutation(len(views))
        answers = map_batches(teacher, Selection(views, some[:_EXAMPLES]), runtime)
        examples = torch.from_numpy(np.concatenate(list(answers)))
        objective = Distillation(network, teacher, examples)
        own = model.thresholds_.get(model.deciding_head, {})
        margin = own.get("frame", model.network_.boundary) - objective.mean[0]
        network.boundary = float(margin / objective.deviation[0])
        return objective

    def _load_teacher(self, name: Any, size: Sequence[int]) -> NeuralEstimator:
        model = load_model(name)
        if model.backbone != "dinov2-small":
            raise PadError(f"{name} cannot be a teacher. Train one with a dino method.")
        for head in model.heads:
            model.head = head
            if tuple(model.head_channels) == tuple(self.channels):
                break
        else:
            raise PadError(
                f"The teacher {self.teacher} sees {','.join(model.channels)}, and has "
                f"no head for {self.channels[0]} alone. Set classifier__channels to "
                "its colour channel."
            )
        if model.size_ != tuple(size):
            raise PadError(
                f"The teacher {self.teacher} needs crops of {model.size_[0]} pixels. "
                f"Set cropper__size={model.size_[0]}."
            )
        return model

    def _answers_of(self, model: NeuralEstimator) -> Teacher:
        network = inference_copy(model.network_, self.runtime("training"))
        module, _ = model.scoring_module(network, self.channels)

        def answers(pictures: Tensor) -> Tensor:
            features = module.embed(pictures).float()
            with full_precision(features):
                return torch.cat([module.head(features), features], dim=1)

        return answers
