"""A small network that learns to answer as a trained model does."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bob_fas_cmfl.channels import COLOUR, SCENE
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.earlier import model_path
from bob_fas_cmfl.estimators.inputs import TrainingSet
from bob_fas_cmfl.estimators.model_file import load_model
from bob_fas_cmfl.estimators.trained import TrainedEstimator
from bob_fas_cmfl.networks.base import SingleHeadNetwork, full_precision
from bob_fas_cmfl.networks.distillation import Distillation, Teacher
from bob_fas_cmfl.networks.mobilenet import MobileNet
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import Rule, one_of, whole
from bob_fas_cmfl.simulation.views import Views
from bob_fas_cmfl.training.batches import Selection, keep_on_disk, map_batches
from bob_fas_cmfl.training.inference import inference_copy
from bob_fas_cmfl.training.loop import Losses, Schedule, train

# The teacher's answers to this many views give their mean and their spread.
_EXAMPLES = 512


@dataclass(kw_only=True, repr=False, eq=False)
class Distilled(TrainedEstimator):
    """MobileNetV3-Small, trained to give another model's scores and embeddings.

    It uses no label, so the pictures can be of either class. Its scores are the
    teacher's, standardised.

    Parameters
    ----------
    teacher
        A model file, or ``"ready"``. Its colour head is the one that is learned.
    channels
        ``("scene",)`` or ``("rgb",)``, whichever the teacher sees.
    views
        How many copies of each picture are made as other cameras would see it. Each
        bona fide picture also gives simulated attacks for each copy. They are kept in
        the folder for temporary files, at 200 kB each.
    """

    teacher: str | os.PathLike[str] = "ready"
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
        "teacher": Rule(
            lambda name: isinstance(name, str | os.PathLike), "a model file or 'ready'"
        ),
        "channels": Rule(
            lambda names: (
                isinstance(names, tuple | list) and list(names) in ([SCENE], [COLOUR])
            ),
            "a list of either scene or rgb",
        ),
    }

    def other_files(self) -> list[Path]:
        return [model_path(self.teacher)]

    def check_classes(self, labels: Sequence[Any] | np.ndarray) -> None:
        """Need no attack, since attacks are simulated."""
        super().check_classes([*labels, 0])

    def schedule(self) -> Schedule:
        return replace(super().schedule(), cosine=True)

    def build_network(self, size: tuple[int, int]) -> SingleHeadNetwork:
        return SingleHeadNetwork(MobileNet(), nn.Linear(MobileNet.width, 1))

    def build_objective(self, network: Any) -> Distillation:
        raise NotImplementedError("The objective depends on the views.")

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        model = self._load_teacher(data.faces[0].shape[1:])
        teacher, runtime = self._answers_of(model), self.runtime("training")
        how = (self.channels, self.views, self.random_state)
        views = Views(data.faces, data.labels, *how)
        stored = keep_on_disk(views, self.verbose)
        some = np.random.default_rng(self.random_state).permutation(len(views))
        answers = map_batches(teacher, Selection(stored, some[:_EXAMPLES]), runtime)
        examples = torch.from_numpy(np.concatenate(list(answers)))
        objective = Distillation(network, teacher, examples)
        own = model.thresholds_.get(model.deciding_head, {})
        threshold = own.get("frame", model.network_.boundary)
        network.boundary = float(
            (threshold - objective.mean[0]) / objective.deviation[0]
        )
        held = np.isin(views.sources, self.held_out(data.labels, data.subjects))
        saving = (np.flatnonzero(held), data.checkpoint, data.log)
        schedule = self.schedule()
        return train(
            objective, stored, views.labels, schedule, runtime, self.verbose, *saving
        )

    def _load_teacher(self, size: Sequence[int]) -> NeuralEstimator:
        model = load_model(self.teacher)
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
        if model.backbone != "dinov2-small":
            raise PadError(
                f"{self.teacher} cannot be a teacher. Train one with dino-oc or "
                "dino-cmfl."
            )

        def answers(pictures: Tensor) -> Tensor:
            features = module.embed(pictures).float()
            with full_precision(features):
                return torch.cat([module.head(features), features], dim=1)

        return answers
