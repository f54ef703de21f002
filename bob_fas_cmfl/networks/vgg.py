"""VGG-16 up to its first fully connected layer, as Hyp-OC uses it."""

from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d

from bob_fas_cmfl.networks.base import Encoder, InputScaling, widen
from bob_fas_cmfl.networks.tensor_files import State, TensorFile
from bob_fas_cmfl.networks.weights import IMAGENET_LICENCE, VGGFACE_LICENCE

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
        layers["fc6"] = nn.Linear(planes * grid * grid, self.width)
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
        maps = self._stage(5, inputs)
        if maps.shape[2:] != (self.grid, self.grid):
            maps = adaptive_avg_pool2d(maps, self.grid)
        return widen(self.layers["fc6"](maps.flatten(1)).relu())

    def _stage(self, stage: int, maps: Tensor) -> Tensor:
        for number in range(1, _STAGES[stage - 1][1] + 1):
            maps = self.layers[f"conv{stage}_{number}"](maps).relu_()
        return max_pool2d(maps, 2)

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
