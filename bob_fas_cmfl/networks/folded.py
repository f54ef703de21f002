"""Trained encoders, rearranged for scoring: the same function, with less to compute.

Their weights are already in the working precision and in channels-last order, and a few
faces go through at a time on a CPU, so that their maps stay in its cache.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d
from torch.nn.utils.fusion import fuse_conv_bn_eval

_CPU_CHUNK = 4


@torch.no_grad()
def compact(module: Any, dtype: torch.dtype) -> Any:
    """Return a copy in this precision and in channels-last order."""
    copied = deepcopy(module)
    for kernel in (p for p in copied.parameters() if p.ndim == 4 and p.dtype != dtype):
        kernel.copy_(_rounded_with_carry(kernel, dtype))
    return copied.to(dtype, memory_format=torch.channels_last)


def _rounded_with_carry(kernel: Tensor, dtype: torch.dtype) -> Tensor:
    """Pass each weight's rounding error to the next. On similar inputs they cancel."""
    start = 2 if kernel[0, 0].numel() > 1 else 1
    rounded, error = [], kernel.new_zeros(())
    for weights in kernel.flatten(start).movedim(-1, 0).contiguous():
        due = weights + error
        rounded.append(due.to(dtype))
        error = due - rounded[-1]
    return torch.stack(rounded, dim=-1).view(kernel.shape)


def in_chunks(function: Callable[[Tensor], Tensor], faces: Tensor) -> Tensor:
    """Apply ``function`` to as many faces at a time as suits the device."""
    if not faces.is_cpu:
        return function(faces)
    # Smaller faces, and more cores, need more faces to keep busy.
    scale = max(1, 224 * 224 // faces[0, 0].numel()) * max(
        1, torch.get_num_threads() // 4
    )
    return torch.cat([function(chunk) for chunk in faces.split(_CPU_CHUNK * scale)])


class _NormReLU(nn.Module):
    scale: Tensor
    shift: Tensor

    def __init__(self, norm: Any) -> None:
        super().__init__()
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        shift = norm.bias - norm.running_mean * scale
        self.register_buffer("scale", scale.detach().view(-1, 1, 1))
        self.register_buffer("shift", shift.detach().view(-1, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.addcmul(self.shift, maps, self.scale).relu_()


class FoldedDenseBlock(nn.Module):
    """A dense block and its transition, writing into one buffer in place of joins."""

    def __init__(self, block: Any, transition: Any) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(
                _NormReLU(layer.norm1),
                fuse_conv_bn_eval(layer.conv1, layer.norm2),
                nn.ReLU(inplace=True),
                layer.conv2,
            )
            for layer in block.values()
        )
        self.norm = _NormReLU(transition.norm)
        self.reduce = transition.conv

    def forward(self, maps: Tensor) -> Tensor:
        count, filled, height, width = maps.shape
        joined = maps.new_empty(count, height, width, self.reduce.in_channels)
        joined = joined.permute(0, 3, 1, 2)
        joined[:, :filled] = maps
        for layer in self.layers:
            new = layer(joined[:, :filled])
            joined[:, filled : filled + new.shape[1]] = new
            filled += new.shape[1]
        return self.reduce(avg_pool2d(self.norm(joined), 2))
