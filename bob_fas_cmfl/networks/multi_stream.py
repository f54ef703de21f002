"""CMFL's network and loss (George and Marcel, CVPR 2021)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Encoder, Network, full_precision
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import NO_LICENCE


class Branch(nn.Module):
    """One channel's encoder and head."""

    squashed: Tensor

    def __init__(self, encoder: Encoder, sigmoid_embedding: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, 1)
        # A buffer, so that it travels with the weights that need it.
        self.register_buffer("squashed", torch.tensor(sigmoid_embedding))

    def embed(self, images: Tensor) -> Tensor:
        """Return the encoder's features, through a sigmoid if that is set."""
        features = self.encoder(images)
        return torch.where(self.squashed, features.sigmoid(), features)

    def forward(self, images: Tensor) -> Tensor:
        """Return this branch's logit alone, N x 1."""
        embeddings = self.embed(images)
        with full_precision(images):
            return self.head(embeddings)


class MultiStreamNetwork(Network):
    """A branch and a head for each channel, and a joint head on all embeddings."""

    def __init__(
        self,
        planes: Sequence[int],
        build_encoder: Callable[[int], Encoder],
        sigmoid_embedding: bool = False,
    ) -> None:
        super().__init__()
        self.planes = list(planes)
        branches = [Branch(build_encoder(n), sigmoid_embedding) for n in planes]
        self.branches: Any = nn.ModuleList(branches)
        self.widths = [branch.encoder.width for branch in branches]
        self.joint_head = nn.Linear(sum(self.widths), 1)

    def embed(self, faces: Tensor) -> Tensor:
        """Return the branches' embeddings, joined."""
        images = faces.split(self.planes, dim=1)
        pairs = zip(self.branches, images, strict=True)
        return torch.cat([branch.embed(image) for branch, image in pairs], dim=1)

    def forward(self, faces: Tensor) -> Tensor:
        return self.apply_heads(self.embed(faces))

    def apply_heads(self, joined: Tensor) -> Tensor:
        """Return the joint head's logit, followed by each branch's."""
        parts = joined.split(self.widths, dim=1)
        with full_precision(joined):
            pairs = zip(self.branches, parts, strict=True)
            logits = [branch.head(part) for branch, part in pairs]
            return torch.cat([self.joint_head(joined), *logits], dim=1)

    def load_pretrained(self, file: TensorFile) -> str:
        """Start every branch from the same weights, or load the authors' network."""
        if file.trained_method is None:
            return [b.encoder.load_pretrained(file) for b in self.branches].pop()
        parts = {"enc_rgb", "enc_d", "linear_rgb", "linear_d", "linear"}
        if extra := {key.partition(".")[0] for key in file.state} - parts:
            raise PadError(
                f"{file.path} has layers that CMFL lacks ({', '.join(sorted(extra))}), "
                "so its scores cannot be reproduced. Use the authors' own checkpoints."
            )
        for branch, name in zip(self.branches, ("rgb", "d"), strict=True):
            branch.encoder.load_numbered(file.under(f"enc_{name}."))
            file.under(f"linear_{name}.").fill(branch.head)
            branch.squashed.fill_(True)
        file.under("linear.").fill(self.joint_head)
        return NO_LICENCE


def cross_modal_focal_loss(
    logits: Tensor,
    labels: Tensor,
    alpha: float = 1.0,
    gamma: float = 3.0,
    branch_weight: float = 0.5,
    average_branches: bool = False,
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
    terms = alpha * (1 - w).clamp_min(1e-9) ** gamma * branches

    focal = terms.mean(dim=1) if average_branches else terms.sum(dim=1)
    return ((1 - branch_weight) * joint + branch_weight * focal).mean()
