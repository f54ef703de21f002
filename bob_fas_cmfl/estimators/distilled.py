"""A small network that learns to answer as a trained model does."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bob_fas_cmfl.channels import COLOUR, SCENE
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.included import model_path
from bob_fas_cmfl.estimators.inputs import TrainingSet
from bob_fas_cmfl.estimators.model_file import load_model
from bob_fas_cmfl.estimators.trained import TrainedEstimator
from bob_fas_cmfl.networks.base import SingleHeadNetwork
from bob_fas_cmfl.networks.distillation import Distillation
from bob_fas_cmfl.networks.mobilenet import MobileNet
from bob_fas_cmfl.networks.recapture import FamilyHead
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import Rule, one_of, whole
from bob_fas_cmfl.simulation.attacks import FAMILIES
from bob_fas_cmfl.simulation.views import Views
from bob_fas_cmfl.training.batches import Rows, embed_all, keep_on_disk
from bob_fas_cmfl.training.loop import Losses, Schedule


@dataclass(kw_only=True, repr=False, eq=False)
class Distilled(TrainedEstimator):
    """MobileNetV3-Small, trained to give another model's scores and embeddings.

    It learns from the teacher alone, so the pictures can be of either class. Its scores
    are the teacher's, standardised.

    Parameters
    ----------
    teacher
        The model file of a ``dino`` method, or ``"ready"``. Its colour head is the one
        that is learned.
    channels
        ``("scene",)`` or ``("rgb",)``, whichever the teacher sees.
    views
        How many copies of each picture are made as other cameras would see it. Each
        bona fide picture also gives simulated attacks for each copy. They are kept in
        the folder for temporary files, at 200 kB each for 224 pixels.

    Examples
    --------
    >>> from bob_fas_cmfl import Distilled, PadPipeline
    >>> pipeline = PadPipeline.around(Distilled(teacher="out/model.safetensors"))
    >>> pipeline["classifier"].backbone
    'mobilenetv3-small'
    """

    teacher: str | os.PathLike[str] = "ready"
    channels: Sequence[str] = (SCENE,)
    views: int = 6
    backbone: str = "mobilenetv3-small"
    weights: Weights = "imagenet"
    epochs: int = 4
    batch_size: int = 48
    learning_rate: float = 5e-4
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
        return SingleHeadNetwork(
            MobileNet(), FamilyHead(MobileNet.width, len(FAMILIES))
        )

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        teacher = self._load_teacher(data.faces[0].shape[1:])
        how = (self.channels, self.views, self.random_state)
        views = Views(data.faces, data.labels, *how)
        stored = keep_on_disk(views, self.verbose)
        objective = Distillation(network, *self._answers(teacher, stored))
        own = teacher.thresholds_.get(teacher.deciding_head, {})
        threshold = own.get("frame", teacher.network_.boundary)
        network.boundary = float(objective.standardised(threshold))
        numbers = np.arange(len(views))
        return self.minimise(objective, stored, numbers, data, views.sources)

    def _load_teacher(self, size: Sequence[int]) -> NeuralEstimator:
        model = load_model(self.teacher)
        if model.backbone != "dinov2-small":
            raise PadError(
                f"{self.teacher} cannot be a teacher. Train one with a dino method."
            )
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

    @torch.no_grad()
    def _answers(self, teacher: NeuralEstimator, views: Rows) -> list[torch.Tensor]:
        """Return its logits, for each family if it has those, and its embeddings."""
        module, _ = teacher.scoring_module(teacher.network_, self.channels)
        found = embed_all(module, views, self.runtime("training"), self.verbose)
        head, embeddings = module.head.cpu(), torch.from_numpy(found)
        has_families = isinstance(head, FamilyHead)
        return [(head.linear if has_families else head)(embeddings), embeddings]
