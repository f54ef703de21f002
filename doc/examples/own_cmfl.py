# bob pad vanilla-pad demo own_cmfl.py -o own-cmfl
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bob_fas_cmfl import PadPipeline, TorchEstimator


def encoder(planes):
    pooling = nn.AdaptiveMaxPool2d(4), nn.Flatten(), nn.Linear(16 * 4 * 4, 32)
    return nn.Sequential(nn.Conv2d(planes, 16, 5, stride=2), nn.ReLU(), *pooling)


class TwoStreams(nn.Module):
    def __init__(self):
        super().__init__()
        self.colour, self.depth = encoder(3), encoder(1)
        self.heads = nn.ModuleList(nn.Linear(width, 1) for width in (64, 32, 32))

    def forward(self, faces):
        parts = self.colour(faces[:, :3]), self.depth(faces[:, 3:])
        joined = torch.cat(parts, dim=1)
        logits = [head(x) for head, x in zip(self.heads, (joined, *parts), strict=True)]
        return {"logits": torch.cat(logits, dim=1), "embedding": joined}


class OwnCMFL(TorchEstimator):
    heads = ("joint", "rgb", "depth")

    def build_module(self, planes):
        return TwoStreams()

    def loss(self, outputs, labels):
        targets = labels[:, None].expand(-1, 3).float()
        entropy = binary_cross_entropy_with_logits(
            outputs["logits"], targets, reduction="none"
        )
        p = torch.exp(-entropy[:, 1:])  # Each branch's belief in the true class.
        q = p.flip(1)
        focal = (1 - q * 2 * p * q / (p + q + 1e-9)) ** 3 * entropy[:, 1:]
        return (entropy[:, 0] + focal.sum(dim=1)).mean() / 2

    def build_optimiser(self, module):
        return torch.optim.AdamW(module.parameters(), self.learning_rate)


pipeline = PadPipeline.around(OwnCMFL(channels=("rgb", "depth"), epochs=40))
