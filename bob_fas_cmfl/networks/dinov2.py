"""DINOv2-small (Oquab et al., 2023), frozen, as a source of features."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, layer_norm

from bob_fas_cmfl.networks.base import IMAGENET_STATISTICS, Encoder, InputScaling
from bob_fas_cmfl.networks.folded import in_chunks
from bob_fas_cmfl.networks.tensor_files import State, TensorFile
from bob_fas_cmfl.networks.vision_transformer import (
    PATCH,
    TOKEN_WIDTH,
    VisionTransformer,
)
from bob_fas_cmfl.networks.weights import DINOV2_LICENCE

# Counted from 0. Earlier class tokens carry the camera's signature.
_CLASS_BLOCKS = (8, 9, 10, 11)
_TEXTURE_BLOCK = 3
_SCENE_BLOCKS = (9, 10, 11)
_MIN_DEVIATION = 1e-4
# From the names in Hugging Face's file to timm's.
_RENAMED = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.cls_token": "cls_token",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "attention.attention.query": "attn.qkv",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
}


class Dinov2(Encoder):
    """Gives the last four blocks' class tokens, and how the fourth's patches vary.

    A channel of one plane is repeated three times.
    """

    width = TOKEN_WIDTH * (len(_CLASS_BLOCKS) + 1)
    mean: Tensor
    deviation: Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.model = VisionTransformer(size).requires_grad_(False)
        self.scaling = InputScaling.from_unit_range(*IMAGENET_STATISTICS)
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("deviation", torch.ones(self.width))

    def trained(self, inputs: Tensor) -> Tensor:
        return (self.pooled(inputs) - self.mean) / self.deviation

    def pooled(self, images: Tensor) -> Tensor:
        """Return the features before they are standardised."""
        (patches, _), *last = self.tokens(images, [_TEXTURE_BLOCK, *_CLASS_BLOCKS])
        texture = patches.var(1, correction=0)
        features = [class_token for _, class_token in last]
        return torch.cat([*features, (texture + _MIN_DEVIATION**2).sqrt()], dim=1)

    def tokens(
        self, images: Tensor, blocks: Sequence[int]
    ) -> list[tuple[Tensor, Tensor]]:
        """Return the normalised patch tokens and class token after each block."""
        outputs = enumerate(self.model.after_each_block(self.scaling(images)))
        normalised = (
            layer_norm(own, [TOKEN_WIDTH]) for n, own in outputs if n in blocks
        )
        return [(own[:, 1:], own[:, 0]) for own in normalised]

    def standardise(self, features: Tensor) -> None:
        """Give these features, in place, and all later ones mean 0 and variance 1."""
        deviation, mean = torch.std_mean(features, dim=0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.clamp_min_(_MIN_DEVIATION))
        features.sub_(mean).div_(deviation)

    def folded(self, dtype: torch.dtype) -> Encoder:
        return _FoldedDinov2(self, dtype)

    def load_pretrained(self, file: TensorFile) -> str:
        """Load Hugging Face's file, timm's, or Meta's own."""
        state = _renamed(file.state)
        if "pos_embed" in state:
            state["pos_embed"] = self.model.resized_positions(state["pos_embed"])
        file.fill(self.model, state)
        return DINOV2_LICENCE


class SceneDinov2(Dinov2):
    """Gives the last three blocks' class tokens, and their mean tokens on the face."""

    width = 2 * TOKEN_WIDTH * len(_SCENE_BLOCKS)

    def pooled(self, images: Tensor) -> Tensor:
        colour, box = images.split([3, 1], dim=1)
        # The small addition makes a scene without a box count as a whole.
        shares = avg_pool2d(box.float(), PATCH).flatten(1)[..., None] + 1e-3
        weights = shares / shares.sum(dim=1, keepdim=True)
        features = [
            feature
            for patches, class_token in self.tokens(colour, _SCENE_BLOCKS)
            for feature in (class_token, (patches * weights).sum(dim=1))
        ]
        return torch.cat(features, dim=1)


def _renamed(state: State) -> State:
    renamed = {}
    for key, tensor in state.items():
        if ".query." in key:
            others = (state[key.replace("query", part)] for part in ("key", "value"))
            tensor = torch.cat([tensor, *others])
        for theirs, ours in _RENAMED.items():
            key = key.replace(theirs, ours)
        renamed[key] = tensor
    return renamed


class _FoldedDinov2(Dinov2):
    """Only the matrices get the working precision. The tokens stay in float32."""

    def __init__(self, encoder: Dinov2, dtype: torch.dtype) -> None:
        Encoder.__init__(self)
        self.encoder = deepcopy(encoder)
        for module in self.encoder.modules():
            if isinstance(module, nn.Linear):
                module.to(dtype)

    def trained(self, inputs: Tensor) -> Tensor:
        return in_chunks(self.encoder, inputs)
