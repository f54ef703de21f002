"""CMFL: a multi-stream network trained with the cross-modal focal loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bob_fas_cmfl.estimators.cross_modal import CrossModalEstimator
from bob_fas_cmfl.estimators.reference import Reference
from bob_fas_cmfl.estimators.trained import (
    hold_out_subjects,
)
from bob_fas_cmfl.networks.base import Encoder
from bob_fas_cmfl.networks.densenet import DenseNet161Trunk
from bob_fas_cmfl.networks.multi_stream import (
    MultiStreamNetwork,
)
from bob_fas_cmfl.networks.objectives import MirroredObjective
from bob_fas_cmfl.networks.timm_encoder import TimmEncoder
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import FLAG, FRACTION
from bob_fas_cmfl.training.loop import Schedule


@dataclass(kw_only=True, repr=False, eq=False)
class CMFL(CrossModalEstimator):
    """The method of George and Marcel (CVPR 2021), with the paper's defaults.

    It needs two channels or more.

    Parameters
    ----------
    sigmoid_embedding
        Whether the embeddings pass through a sigmoid.
    validation_share
        The share of the training subjects, up to half, that is held out to choose the
        epoch. If ``fit`` is given no subjects, each face counts as one.

    Notes
    -----
    With *p* and *q* the two branches' probabilities of the true class, and *r* the
    joint head's, the loss is::

        w(p, q) = q · 2pq / (p + q)
        CMFL(p, q) = -α (1 - w(p, q))^γ log p
        loss = -(1 - λ) log r + λ (CMFL(p, q) + CMFL(q, p))

    Examples
    --------
    A model that was trained with depth can also score colour alone.

    >>> import numpy as np
    >>> from bob_fas_cmfl import CMFL
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 4, 32, 32), np.uint8)
    >>> model = CMFL(weights=None, epochs=1, verbose=False).fit(X, [0, 1] * 4)
    >>> list(model.head_scores(X))
    ['joint', 'rgb', 'depth']
    >>> model.set_params(head="rgb").decision_function(X[:, :3]).shape
    (8,)
    """

    sigmoid_embedding: bool = False
    validation_share: float = 0.0
    backbone: str = "densenet161"
    weights: Weights = "imagenet"
    epochs: int = 25
    batch_size: int = 64
    learning_rate: float = 1e-4
    weight_decay: float = 1e-5

    rules = {
        **CrossModalEstimator.rules,
        "sigmoid_embedding": FLAG,
        "validation_share": FRACTION,
    }
    bfloat16_stages = ("training", "scoring")
    reference = Reference(
        "cmfl",
        parameters={
            "sigmoid_embedding": True,
            "average_branches": True,
            "weight_decay": 1e-6,
            "validation_share": 0.2,
            "random_state": 3,
            "precision": "float32",
        },
        fixed=("channels", "backbone"),
    )

    def build_network(self, size: tuple[int, int]) -> MultiStreamNetwork:
        def build_encoder(planes: int) -> Encoder:
            if self.uses_timm:
                return TimmEncoder(self.backbone, size)
            return DenseNet161Trunk(planes)

        return MultiStreamNetwork(self.planes, build_encoder, self.sigmoid_embedding)

    def build_objective(self, network: MultiStreamNetwork) -> MirroredObjective:
        return MirroredObjective(network, self.build_loss())

    def schedule(self) -> Schedule:
        return replace(super().schedule(), keeps_best=bool(self.validation_share))

    def held_out(self, labels: np.ndarray, subjects: np.ndarray) -> Sequence[int]:
        share = self.validation_share or self.held_out_share
        return hold_out_subjects(labels, subjects, share, self.random_state)
