"""A user's own torch module and loss, as a method."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.estimators.trained import JOINT, TrainedEstimator, channel_names
from bob_fas_cmfl.networks.objectives import MirroredObjective, cross_entropy
from bob_fas_cmfl.networks.own import OwnNetwork
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import one_of


@dataclass(kw_only=True, repr=False, eq=False)
class TorchEstimator(TrainedEstimator):
    """Subclass it, and write :meth:`build_module`. It trains on mirrored faces.

    Parameters
    ----------
    channels
        Of ``rgb``, ``depth``, ``infrared`` and ``thermal``; they are stacked in order.
    weights
        A file with the module's starting state, or ``None``.
    """

    channels: Sequence[str] = (COLOUR,)
    backbone: str = "own"
    weights: Weights = None
    epochs: int = 25
    batch_size: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 1e-5

    head = JOINT
    min_size = 1
    rules = {
        **TrainedEstimator.rules,
        "channels": channel_names(1),
        "backbone": one_of(backbone),
    }

    @abstractmethod
    def build_module(self, planes: int) -> nn.Module:
        """Return a module from N x planes x H x W, in 0 to 1, to N x 1 logits.

        They are higher for bona fide.
        """

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return a batch's loss, by default the cross-entropy. Bona fide is 1."""
        return cross_entropy(logits, labels)

    def build_network(self, size: tuple[int, int]) -> OwnNetwork:
        return OwnNetwork(self.build_module(sum(self.planes)))

    def build_objective(self, network: Any) -> MirroredObjective:
        return MirroredObjective(network, self.loss)
