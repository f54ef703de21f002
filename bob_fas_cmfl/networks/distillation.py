"""Teaching a small network to answer as a large one does (Hinton et al., 2015)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from bob_fas_cmfl.networks.base import Objective, full_precision

# The embedding says far more about a picture than the score, and so steadies it.
_EMBEDDING_WEIGHT = 4
_MIN_DEVIATION = 1e-4


class Distillation(Objective):
    """The squared error on the teacher's standardised logits and embeddings.

    Both have a row for each picture, and a batch's labels are the numbers of its rows.
    """

    def __init__(self, network: Any, logits: Tensor, embeddings: Tensor) -> None:
        super().__init__()
        self.network = network
        self.projection = nn.Linear(network.encoder.width, embeddings.shape[1])
        # One scale for all logits keeps the lowest of them, which is the score.
        self.mean, self.deviation = _moments(logits.flatten())
        self.logits = self.standardised(logits)
        mean, deviation = _moments(embeddings)
        self.embeddings = embeddings.sub_(mean).div_(deviation)

    def standardised(self, scores: Any) -> Tensor:
        """Return the teacher's scores on the student's scale."""
        return (scores - self.mean) / self.deviation

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        features, rows = self.network.embed(self.mirrored(inputs)), labels.cpu()
        with full_precision(features):
            logits = self.network.head.linear(features)
            embeddings = self.projection(features)
        of_logits = mse_loss(logits, self.logits[rows].to(logits).expand_as(logits))
        of_embeddings = mse_loss(embeddings, self.embeddings[rows].to(embeddings))
        return of_logits + _EMBEDDING_WEIGHT * of_embeddings


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    deviation, mean = torch.std_mean(values, dim=0, correction=0)
    return mean, deviation.clamp_min(_MIN_DEVIATION)
