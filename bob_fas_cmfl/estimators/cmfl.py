"""CMFL: a multi-stream network trained with the cross-modal focal loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bob_fas_cmfl.channels import PLANES
from bob_fas_cmfl.errors import unknown_name
from bob_fas_cmfl.estimators.reference import Reference
from bob_fas_cmfl.estimators.trained import (
    CHANNELS,
    JOINT,
    TrainedEstimator,
    hold_out_subjects,
)
from bob_fas_cmfl.networks.base import Encoder
from bob_fas_cmfl.networks.densenet import DenseNet161Trunk
from bob_fas_cmfl.networks.multi_stream import (
    MirroredObjective,
    MultiStreamNetwork,
    cross_modal_focal_loss,
)
from bob_fas_cmfl.networks.timm_encoder import TimmEncoder
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import FLAG, FRACTION, NOT_NEGATIVE, POSITIVE
from bob_fas_cmfl.training.batches import Rows


@dataclass(kw_only=True, repr=False, eq=False)
class CMFL(TrainedEstimator):
    """The method of George and Marcel (CVPR 2021), with the paper's defaults.

    Parameters
    ----------
    channels
        Two or more of ``rgb``, ``depth``, ``infrared`` and ``thermal``, in the order
        of the planes of ``X``. Each gets a branch.
    head
        Which head scores: ``"joint"``, or a channel, which then needs no other.
        It can be changed after fitting.
    alpha, gamma
        The scale and the focusing power of the branches' losses.
    branch_weight
        The paper's λ: the branches' share of the loss.
    average_branches
        Whether the branches' losses are averaged instead of summed.
    sigmoid_embedding
        Whether the embeddings pass through a sigmoid.
    validation_share
        The share of the training subjects, up to half, that is held out to choose the
        epoch. If ``fit`` is given no subjects, each face counts as one.
    """

    channels: Sequence[str] = ("rgb", "depth")
    head: str = JOINT
    alpha: float = 1.0
    gamma: float = 3.0
    branch_weight: float = 0.5
    average_branches: bool = False
    sigmoid_embedding: bool = False
    validation_share: float = 0.0
    backbone: str = "densenet161"
    weights: Weights = "imagenet"
    epochs: int = 25
    batch_size: int = 64
    learning_rate: float = 1e-4
    weight_decay: float = 1e-5

    rules = {
        **TrainedEstimator.rules,
        "channels": CHANNELS,
        "alpha": POSITIVE,
        "gamma": NOT_NEGATIVE,
        "branch_weight": FRACTION,
        "average_branches": FLAG,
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

    @property
    def heads(self) -> tuple[str, ...]:
        """The joint head, then one for each channel."""
        return (JOINT, *self.channels)

    @property
    def head_channels(self) -> Sequence[str]:
        """All channels for the joint head; its own for any other."""
        return self.channels if self.head == JOINT else (self.head,)

    def check(self) -> None:
        super().check()
        if self.head not in self.heads:
            raise unknown_name("head", self.head, self.heads)

    def build_network(self, size: tuple[int, int]) -> MultiStreamNetwork:
        def build_encoder(planes: int) -> Encoder:
            if self.uses_timm:
                return TimmEncoder(self.backbone, size)
            return DenseNet161Trunk(planes)

        planes = [PLANES[name] for name in self.channels]
        return MultiStreamNetwork(planes, build_encoder, self.sigmoid_embedding)

    def build_objective(self, network: MultiStreamNetwork) -> MirroredObjective:
        loss = partial(
            cross_modal_focal_loss,
            alpha=self.alpha,
            gamma=self.gamma,
            branch_weight=self.branch_weight,
            average_branches=self.average_branches,
        )
        return MirroredObjective(network, loss)

    def held_out(self, labels: np.ndarray, subjects: np.ndarray) -> Sequence[int]:
        if not self.validation_share:
            return ()
        share, seed = self.validation_share, self.random_state
        return hold_out_subjects(labels, subjects, share, seed)

    def decision_function(self, X: Rows) -> np.ndarray:
        """Return the chosen head's log-odds. A channel's head takes it alone too."""
        if not len(X) or len(X[0]) != PLANES.get(self.head):
            return super().decision_function(X)
        position = self.channels.index(self.head)
        scores = self._apply(
            lambda network: network.branches[position],
            X,
            self.head_channels,
        )
        return scores[:, 0].astype(np.float64)
