"""CMFL's network and loss (George and Marcel, CVPR 2021)."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bob_fas_cmfl.channels import PLANES
from bob_fas_cmfl.networks.base import (
    InputScaling,
    Network,
    Objective,
    flip_some,
    full_precision,
    widen,
)
from bob_fas_cmfl.networks.densenet import DenseNet161Trunk
from bob_fas_cmfl.networks.weights import IMAGENET_LICENCE, read_tensors


class Branch(nn.Module):
    """One channel's trunk and head."""

    def __init__(self, planes: int) -> None:
        super().__init__()
        # The authors divide by 255 and use no ImageNet mean.
        self.scaling = InputScaling([0.0] * planes, [255.0] * planes)
        self.trunk = DenseNet161Trunk(planes)
        self.head = nn.Linear(self.trunk.width, 1)

    def embed(self, images: Tensor) -> Tensor:
        """Return the trunk's maps, averaged over space."""
        return widen(self.trunk(self.scaling(images))).mean(dim=(2, 3))

    def forward(self, images: Tensor) -> Tensor:
        """Return this branch's logit alone, N x 1."""
        embeddings = self.embed(images)
        with full_precision(images):
            return self.head(embeddings)


class MultiStreamNetwork(Network):
    """A branch and a head for each channel, and a joint head on all embeddings."""

    def __init__(self, channels: Sequence[str]) -> None:
        super().__init__()
        self.planes = [PLANES[name] for name in channels]
        self.branches = nn.ModuleList(Branch(planes) for planes in self.planes)
        self.joint_head = nn.Linear(DenseNet161Trunk.width * len(channels), 1)

    def embed(self, faces: Tensor) -> Tensor:
        """Return the branches' embeddings, joined."""
        images = faces.split(self.planes, dim=1)
        pairs = zip(self.branches, images, strict=True)
        return torch.cat([branch.embed(image) for branch, image in pairs], dim=1)

    def forward(self, faces: Tensor) -> Tensor:
        """Return the joint head's logit, followed by each branch's."""
        joined = self.embed(faces)
        parts = joined.chunk(len(self.branches), dim=1)
        with full_precision(faces):
            pairs = zip(self.branches, parts, strict=True)
            logits = [branch.head(part) for branch, part in pairs]
            return torch.cat([self.joint_head(joined), *logits], dim=1)

    def load_pretrained(self, path: Path) -> str:
        """Start every branch from the same ImageNet weights."""
        state = read_tensors(path)
        for branch in self.branches:
            branch.trunk.load_imagenet(state, path)
        return IMAGENET_LICENCE


def cross_modal_focal_loss(
    logits: Tensor,
    labels: Tensor,
    alpha: float = 1.0,
    gamma: float = 3.0,
    branch_weight: float = 0.5,
) -> Tensor:
    """Return Eq. 8 of the paper, for N x (1 + branches) logits, the joint one first.

    With more than two branches, q is the most confident of the other ones.
    """
    targets = labels.to(logits.dtype)[:, None].expand_as(logits)
    entropies = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    joint, branches = entropies[:, 0], entropies[:, 1:]

    p = torch.exp(-branches)
    is_other = 1 - torch.eye(p.shape[1], dtype=p.dtype, device=p.device)
    q = (p[:, None, :] * is_other).amax(dim=2)
    # Eq. 6. Two confident mistakes would give 0 / 0.
    w = q * 2 * p * q / (p + q + 1e-9)
    # A fractional power has an infinite slope at 0, and none below it.
    focus = (1 - w).clamp_min(1e-9) ** gamma

    focal = (alpha * focus * branches).sum(dim=1)
    return ((1 - branch_weight) * joint + branch_weight * focal).mean()


class CrossModalObjective(Objective):
    """Random mirroring, then the cross-modal focal loss."""

    def __init__(
        self, network: Network, alpha: float, gamma: float, branch_weight: float
    ) -> None:
        super().__init__()
        self.network = network
        self.loss_parameters = (alpha, gamma, branch_weight)

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        logits = self.network(flip_some(inputs))
        return cross_modal_focal_loss(logits, labels, *self.loss_parameters)
