"""Where in a face a score comes from: HiResCAM (Draelos and Carin, 2020).

Each place in the last convolutional maps gets its activations times the score's
gradient. For CMFL, whose heads are linear in those maps' means, the places add up to
the score less the head's bias.
"""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bob_fas_cmfl.estimators.base import NeuralEstimator


def heat_maps(model: NeuralEstimator, crop: np.ndarray) -> list[np.ndarray]:
    """Return a map for each branch that the head uses. Positive is for bona fide."""
    network, column = model.network_.eval(), model.heads.index(model.head)
    if model.head_channels != model.channels:
        network, column = network.branches[model.channels.index(model.head)], 0
    branches = list(getattr(network, "branches", [network]))
    last: dict[int, Tensor] = {}

    def watch(position: int, output: Any) -> None:
        if (
            isinstance(output, Tensor)
            and output.ndim == 4
            and min(output.shape[2:]) > 1
        ):
            last[position] = output

    device = next(network.parameters()).device
    faces = torch.from_numpy(crop[None]).to(device).float().requires_grad_()
    with torch.enable_grad():
        with ExitStack() as hooks:
            for position, branch in enumerate(branches):
                for module in branch.modules():
                    hooks.enter_context(
                        module.register_forward_hook(
                            lambda _, __, output, at=position: watch(at, output)
                        )
                    )
            score = network(faces)[0, column]
        maps = [last[position] for position in range(len(branches))]
        slopes = torch.autograd.grad(score, maps)
    pairs = zip(maps, slopes, strict=True)
    return [(own * slope)[0].sum(dim=0).detach().cpu().numpy() for own, slope in pairs]
