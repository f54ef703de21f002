"""VGG-16 up to its first fully connected layer, as Hyp-OC uses it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d

from bob_fas_cmfl.networks.base import Encoder, InputScaling, full_precision, widen
from bob_fas_cmfl.networks.folded import compact, in_chunks
from bob_fas_cmfl.networks.tensor_files import State, TensorFile
from bob_fas_cmfl.networks.weights import IMAGENET_LICENCE, VGGFACE_LICENCE
from bob_fas_cmfl.networks.wide_linear import WideLinear
from bob_fas_cmfl.networks.winograd import WinogradConvolution, pays_off

_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
_IMAGENET = ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
_VGGFACE = ((129.186279, 104.762383, 93.593964), (1.0, 1.0, 1.0))
# Where torchvision and timm keep the thirteen convolutions.
_FEATURE_POSITIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


class VGG16(Encoder):
    """Gives ReLU(fc6). Its last stage is the last three convolutions and fc6.

    Parameters
    ----------
    grid
        The side of the map that fc6 reads. Pretrained weights need 7.
    vggface_unit_range
        Whether VGGFace weights get pixels from 0 to 1, less a mean meant for 0 to 255.
        The Hyp-OC authors' code does so.
    """

    width = 4096
    splits = True

    def __init__(self, grid: int = 7, vggface_unit_range: bool = False) -> None:
        super().__init__()
        self.grid = grid
        self.vggface_unit_range = vggface_unit_range
        self.scaling = InputScaling(*_IMAGENET)
        layers: dict[str, nn.Conv2d | nn.Linear] = {}
        planes = 3
        for stage, (maps, depth) in enumerate(_STAGES, 1):
            for number in range(1, depth + 1):
                layers[f"conv{stage}_{number}"] = nn.Conv2d(planes, maps, 3, padding=1)
                planes = maps
        layers["fc6"] = WideLinear(planes * grid * grid, self.width)
        self.layers = nn.ModuleDict(layers)
        for module in layers.values():
            # With torch's default, the signal fades to nothing in sixteen layers.
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
            nn.init.zeros_(module.get_parameter("bias"))

    def freeze_early_layers(self) -> None:
        for name, layer in self.layers.items():
            layer.requires_grad_(name.startswith(("conv5", "fc6")))

    def frozen(self, faces: Tensor) -> Tensor:
        maps = self.scaling(faces)
        for stage in (1, 2, 3, 4):
            maps = self._stage(stage, maps)
        return maps

    def trained(self, inputs: Tensor) -> Tensor:
        maps = inputs.contiguous(memory_format=torch.channels_last)
        return self._features(self._stage(5, maps))

    def folded(self, dtype: torch.dtype) -> Encoder:
        return _FoldedVGG16(self, dtype)

    def _features(self, maps: Tensor) -> Tensor:
        if maps.shape[2:] != (self.grid, self.grid):
            maps = adaptive_avg_pool2d(maps, self.grid)
        # In 16 bits, fc6 would be no faster, and would vary with the batch.
        with full_precision(maps):
            return self.layers["fc6"](widen(maps).flatten(1)).relu()

    def _stage(self, stage: int, maps: Tensor) -> Tensor:
        depth = _STAGES[stage - 1][1]
        for number in range(1, depth):
            maps = self.layers[f"conv{stage}_{number}"](maps).relu_()
        # The maximum and the ReLU can swap places, which leaves the ReLU a quarter.
        return max_pool2d(self.layers[f"conv{stage}_{depth}"](maps), 2).relu()

    def load_pretrained(self, file: TensorFile) -> str:
        """Load VGGFace or ImageNet weights, with the input scaling that they need.

        The names in the file tell the two apart.
        """
        if "conv1_1.weight" not in file.state:
            file.fill(self.layers, self._rename(file.state))
            return IMAGENET_LICENCE
        scaling = (
            InputScaling.from_unit_range if self.vggface_unit_range else InputScaling
        )
        self.scaling = scaling(*_VGGFACE)
        file.fill(self.layers)
        return VGGFACE_LICENCE

    def _rename(self, state: State) -> State:
        theirs = [f"features.{position}" for position in _FEATURE_POSITIONS]
        ours = dict(zip([*theirs, "classifier.0"], self.layers, strict=True))
        ours["pre_logits.fc1"] = "fc6"  # timm keeps it as a 7 x 7 convolution.
        renamed = {}
        for key, tensor in state.items():
            layer, _, kind = key.rpartition(".")
            if layer in ours:
                flat = (ours[layer], kind) == ("fc6", "weight")
                renamed[f"{ours[layer]}.{kind}"] = tensor.flatten(1) if flat else tensor
        return renamed


class _FoldedVGG16(VGG16):
    """conv1_1 keeps float32: rounding the scaled pixels is the largest error of all."""

    def __init__(self, encoder: VGG16, dtype: torch.dtype) -> None:
        Encoder.__init__(self)
        self.grid, self.scaling = encoder.grid, encoder.scaling
        # The authors scale pixels to 0..1 and then subtract a mean of about 100. What
        # is left of the face is so faint that it needs full precision.
        is_low_contrast = encoder.scaling.mean.max() > 255
        dtype = torch.float32 if is_low_contrast else dtype
        self.layers = nn.ModuleDict()
        for name, layer in encoder.layers.items():
            if name in ("conv1_1", "fc6"):
                self.layers[name] = layer
            elif pays_off(layer, dtype) and not is_low_contrast:
                self.layers[name] = WinogradConvolution(layer)
            else:
                self.layers[name] = compact(layer, dtype)
        self.dtype = dtype

    def frozen(self, faces: Tensor) -> Tensor:
        return faces

    def trained(self, inputs: Tensor) -> Tensor:
        with full_precision(inputs):
            return self._features(in_chunks(self._maps, inputs))

    def _maps(self, faces: Tensor) -> Tensor:
        maps = self.layers["conv1_1"](self.scaling(faces)).to(self.dtype).relu_()
        maps = max_pool2d(self.layers["conv1_2"](maps), 2).relu_()
        for stage in (2, 3, 4, 5):
            maps = self._stage(stage, maps)
        return maps
