"""Heads that know bona fide faces and simulated attacks."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from bob_fas_cmfl.networks.densities import Nearness


class RecaptureHead(nn.Module):
    """A linear score against recaptures, less a distance from the bona fide faces.

    The distance, on the first ``novelty_width`` features, is for all other attacks.
    """

    def __init__(self, width: int, novelty_width: int, novelty_weight: float) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1)
        self.density = Nearness()
        self.novelty_width = novelty_width
        self.novelty_weight = novelty_weight

    def forward(self, features: Tensor) -> Tensor:
        nearness = self.density(features[:, : self.novelty_width])
        return self.linear(features) + self.novelty_weight * nearness


class FamilyHead(nn.Module):
    """A linear score against each family of attacks. The lowest one counts.

    A single plane would let a sharp picture make up for a bezel around it.
    """

    def __init__(self, width: int, families: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, families)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features).amin(dim=1, keepdim=True)


def family_loss(logits: Tensor, families: Tensor, shares: Tensor) -> Tensor:
    """Return the sum of each family's balanced cross-entropy against bona fide.

    ``families`` is 0 for bona fide, and ``shares`` each family's share of the data.
    """
    own = families[:, None] == torch.arange(len(shares), device=families.device)
    weights = own / (2 * shares.to(logits.device).clamp_min(1e-9))
    losses = weights[:, :1] * softplus(-logits) + weights[:, 1:] * softplus(logits)
    return losses.sum(dim=1).mean()
