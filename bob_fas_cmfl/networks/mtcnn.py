"""MTCNN's three networks (Zhang et al., 2016), with facenet-pytorch's weights.

They are built here because importing that package takes over a second.
"""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import torch
from torch import Tensor, nn

from bob_fas_cmfl.networks.tensor_files import TensorFile, WithoutRandomStart

# For each convolution: its width, its kernel, and the window of the pooling after it.
# Then come the dense layer's inputs and width, and the heads' widths.
_LAYOUTS = {
    "pnet": ([(10, 3, 2), (16, 3, 0), (32, 3, 0)], None, (2, 4)),
    "rnet": ([(28, 3, 3), (48, 3, 3), (64, 2, 0)], (576, 128), (2, 4)),
    "onet": (
        [(32, 3, 3), (64, 3, 3), (64, 3, 2), (128, 2, 0)],
        (1152, 256),
        (2, 4, 10),
    ),
}


class _FlattenByColumns(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 3, 2, 1).flatten(1)


class _Stage(nn.Module):
    """Gives a box's corrections, any landmarks, and the two classes' probabilities."""

    def __init__(self, name: str) -> None:
        super().__init__()
        convolutions, dense, heads = _LAYOUTS[name]
        self.body, inputs = nn.Sequential(), 3
        for number, (width, kernel, window) in enumerate(convolutions, 1):
            self.body.add_module(f"conv{number}", nn.Conv2d(inputs, width, kernel))
            self.body.add_module(f"prelu{number}", nn.PReLU(inputs := width))
            if window:
                pool = nn.MaxPool2d(window, 2, ceil_mode=True)
                self.body.add_module(f"pool{number}", pool)
        if dense:
            number += 1
            self.body.add_module("flatten", _FlattenByColumns())
            self.body.add_module(f"dense{number}", nn.Linear(*dense))
            self.body.add_module(f"prelu{number}", nn.PReLU(inputs := dense[1]))
        self.heads = nn.ModuleDict()
        for position, width in enumerate(heads, 1):
            key = f"{'dense' if dense else 'conv'}{number + 1}_{position}"
            layer = nn.Linear(inputs, width) if dense else nn.Conv2d(inputs, width, 1)
            self.heads[key] = layer

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        features = self.body(images)
        logits, *others = (head(features) for head in self.heads.values())
        return *others, logits.softmax(dim=1)


@cache
def stages() -> list[nn.Module]:
    """Return the proposal, the refining and the output network."""
    folder = distribution("facenet-pytorch").locate_file("facenet_pytorch/data")
    networks: list[nn.Module] = []
    for name in _LAYOUTS:
        with WithoutRandomStart():
            network = _Stage(name).float().eval()
        weights = TensorFile.read(Path(str(folder), f"{name}.pt"))
        weights.fill(network.body)
        weights.fill(network.heads)
        networks.append(network.to(memory_format=torch.channels_last))  # type: ignore[call-overload]
    return networks
