"""Objectives that are one loss on a network's scores and the labels."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bob_fas_cmfl.networks.base import Network, Objective

#: From N x heads logits and N labels to one number.
Loss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy of N x 1 logits."""
    return binary_cross_entropy_with_logits(logits[:, 0], labels.to(logits.dtype))


def least_squares(scores: Tensor, labels: Tensor) -> Tensor:
    """Return half the mean squared distance of N x 1 scores from 1 or -1."""
    return (scores[:, 0] - (2 * labels - 1)).square().mean() / 2


class MirroredObjective(Objective):
    """Trains the whole network on randomly mirrored faces."""

    def __init__(self, network: Network, loss: Loss) -> None:
        super().__init__()
        self.network = network
        self.loss = loss

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.loss(self.network(self.mirrored(inputs)), labels)


class HeadObjective(Objective):
    """Trains what is not frozen on embeddings, which ``heads`` turn into logits.

    Heads that have batch statistics must be given as a module, so that these follow the
    objective to its device.
    """

    def __init__(
        self, network: Network, heads: Callable[[Tensor], Tensor], loss: Loss
    ) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            p for p in network.parameters() if p.requires_grad
        )
        self.heads = heads
        self.loss = loss

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.loss(self.heads(inputs), labels)
