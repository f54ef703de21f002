"""DINOv2's ViT-S/14, with timm's names for its weights.

It is built here because importing timm takes longer than importing torch, and would
come before the first decision of ``ready``.
"""

import math
from collections import OrderedDict
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, scaled_dot_product_attention

from bob_fas_cmfl.networks.base import full_precision

TOKEN_WIDTH, PATCH = 384, 14
_BLOCKS, _HEADS = 12, 6
_START_DEVIATION = 0.02


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=_START_DEVIATION)
    nn.init.zeros_(layer.bias)
    return layer


class _Patches(nn.Module):
    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.grid_size = size[0] // PATCH, size[1] // PATCH
        self.proj = nn.Conv2d(3, TOKEN_WIDTH, PATCH, stride=PATCH)

    def forward(self, images: Tensor) -> Tensor:
        with full_precision(images):  # Rounding the pixels would be the largest error.
            return self.proj(images).flatten(2).transpose(1, 2)


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = _linear(TOKEN_WIDTH, 3 * TOKEN_WIDTH)
        self.proj = _linear(TOKEN_WIDTH, TOKEN_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        joined = self.qkv(tokens).unflatten(2, (3, _HEADS, -1))
        query, key, value = joined.permute(2, 0, 3, 1, 4).unbind()
        mixed = scaled_dot_product_attention(query, key, value)
        return self.proj(mixed.transpose(1, 2).flatten(2))


class _LayerScale(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # With DINOv2's own starting scale of 1e-5, a random network would see nothing.
        self.gamma = nn.Parameter(torch.ones(TOKEN_WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens * self.gamma


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(TOKEN_WIDTH, 1e-6) for _ in range(2))
        self.ls1, self.ls2 = _LayerScale(), _LayerScale()
        self.attn, hidden = _Attention(), 4 * TOKEN_WIDTH
        first, second = _linear(TOKEN_WIDTH, hidden), _linear(hidden, TOKEN_WIDTH)
        self.mlp = nn.Sequential(OrderedDict(fc1=first, act=nn.GELU(), fc2=second))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.ls1(self.attn(self.norm1(tokens)))
        return tokens + self.ls2(self.mlp(self.norm2(tokens)))


class VisionTransformer(nn.Module):
    """For pictures of one size. The class token comes first, and then the patches'."""

    num_prefix_tokens = 1

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.patch_embed = _Patches(size)
        shape = (1, 1 + math.prod(self.patch_embed.grid_size), TOKEN_WIDTH)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, TOKEN_WIDTH))
        self.pos_embed = nn.Parameter(torch.empty(shape))
        nn.init.normal_(self.pos_embed, std=_START_DEVIATION)
        self.blocks = nn.ModuleList(_Block() for _ in range(_BLOCKS))

    def after_each_block(self, images: Tensor) -> Iterator[Tensor]:
        """Yield the tokens, N x (1 + patches) x width."""
        first = self.cls_token.expand(images.shape[0], -1, -1)
        tokens = torch.cat([first, self.patch_embed(images)], dim=1) + self.pos_embed
        for block in self.blocks:
            yield (tokens := block(tokens))

    def resized_positions(self, published: Tensor) -> Tensor:
        """Return the position embeddings of a square grid, for this network's grid."""
        if published.shape == self.pos_embed.shape:
            return published
        first, patches = published[:, :1], published[:, 1:].float()
        side = math.isqrt(patches.shape[1])
        maps = patches.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        grid = self.patch_embed.grid_size
        resized = interpolate(maps, grid, mode="bicubic", antialias=True)
        return torch.cat([first, resized.flatten(2).transpose(1, 2)], dim=1)
