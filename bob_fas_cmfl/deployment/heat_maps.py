"""Where in a face a score comes from: HiResCAM (Draelos and Carin, 2020).

Each place in the last convolutional maps gets its activations times the score's
gradient. For CMFL, whose heads are linear in those maps' means, the places add up to
the score less the head's bias. A vision transformer's places are its patches' tokens.
A network without such maps has the pixels as its places.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bob_fas_cmfl.estimators.base import NeuralEstimator


def heat_maps(model: NeuralEstimator, crop: np.ndarray) -> list[np.ndarray]:
    """Return a map for each branch that the head uses. Positive is for bona fide."""
    network, heads = model.scoring_module(model.network_.eval(), model.head_channels)
    branches = list(getattr(network, "branches", [network]))
    transformers = list(map(_transformer, branches))
    last: dict[int, Tensor] = {}

    def watch(position: int, output: Any) -> None:
        is_map = isinstance(output, Tensor) and output.ndim == 4
        if transformers[position] is not None or (is_map and min(output.shape[2:]) > 1):
            last[position] = output

    device = next(network.parameters()).device
    faces = torch.from_numpy(crop[None]).to(device).float().requires_grad_()
    with torch.enable_grad():
        with ExitStack() as hooks:
            for position, branch in enumerate(branches):
                for module in _watched(branch, transformers[position]):
                    hooks.enter_context(
                        module.register_forward_hook(
                            lambda _, __, output, at=position: watch(at, output)
                        )
                    )
            score = network(faces)[0, heads.index(model.deciding_head)]
        maps = [last.get(position, faces) for position in range(len(branches))]
        gradients = torch.autograd.grad(score, maps)
    return [
        _on_grid((own * gradient)[0].detach().cpu(), branch, transformer).numpy()
        for own, gradient, branch, transformer in zip(
            maps, gradients, branches, transformers, strict=True
        )
    ]


def _transformer(branch: nn.Module) -> Any:
    with_tokens = (m for m in branch.modules() if hasattr(m, "num_prefix_tokens"))
    return next((m for m in with_tokens if hasattr(m, "blocks")), None)


def _watched(branch: nn.Module, transformer: Any) -> Iterable[nn.Module]:
    """Return the modules whose last map counts. A class token's patches come early."""
    if transformer is None:
        return branch.modules()
    return [transformer.blocks[len(transformer.blocks) * 2 // 3 - 1]]


def _on_grid(shares: Tensor, branch: nn.Module, transformer: Any) -> Tensor:
    """Sum over the features, to H x W."""
    if transformer is None:
        layouts = {getattr(module, "output_fmt", None) for module in branch.modules()}
        return shares.sum(dim=-1 if "NHWC" in layouts else 0)
    patches = shares[transformer.num_prefix_tokens :].sum(dim=1)
    return patches.view(transformer.patch_embed.grid_size)
