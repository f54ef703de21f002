"""MC-ResNetDLAS (Parkin and Grinchuk, CVPR Workshops 2019), variant A."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.transforms import v2

from bob_fas_cmfl.networks.base import (
    InputScaling,
    Network,
    Objective,
    full_precision,
    widen,
)
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import NO_LICENCE

_SCALING = ((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010))
# The face network's stages: maps in, maps out, residual blocks.
_STAGES = ((32, 64, 1), (64, 128, 2), (128, 256, 5), (256, 512, 3))
# The network sees 112 pixels of a 125-pixel crop.
_WINDOW = 112 / 125


def _unit(before: int, after: int, padding: int) -> list[nn.Module]:
    convolution = nn.Conv2d(before, after, 3, padding=padding, bias=False)
    return [convolution, nn.BatchNorm2d(after), nn.PReLU(after)]


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.bn1, self.relu1 = _unit(width, width, padding=1)
        self.conv2, self.bn2, self.relu2 = _unit(width, width, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.relu1(self.bn1(self.conv1(maps)))
        return maps + self.relu2(self.bn2(self.conv2(inner)))


def _stage(before: int, after: int, blocks: int) -> nn.Sequential:
    residuals = (_Block(after) for _ in range(blocks))
    return nn.Sequential(*_unit(before, after, padding=0), nn.MaxPool2d(2), *residuals)


class _Stream(nn.Sequential):
    """The face network up to its third stage, with the published names."""

    def __init__(self) -> None:
        stem = zip(("conv1", "bn1", "relu"), _unit(3, 32, padding=0), strict=True)
        stages = ((f"layer{n}", _stage(*_STAGES[n - 1])) for n in (1, 2, 3))
        super().__init__(OrderedDict([*stem, *stages]))

    def levels(self, maps: Tensor) -> list[Tensor]:
        """Return each stage's output."""
        outputs = [maps := layer(maps) for layer in self]
        return outputs[-3:]


class AggregationNetwork(Network):
    """A stream for each channel, joined at the end and also after every stage."""

    def __init__(self, planes: Sequence[int], size: tuple[int, int]) -> None:
        super().__init__()
        self.planes = list(planes)
        self.window = [round(side * _WINDOW) for side in size]
        self.scaling = InputScaling.from_unit_range(*_SCALING)
        self.streams: Any = nn.ModuleList(_Stream() for _ in planes)
        self.main = _stage(256 * len(planes), 512, 3)
        later = _STAGES[1:]
        self.mixers = nn.ModuleList(nn.Conv2d(w * len(planes), w, 1) for w, *_ in later)
        self.aggregators = nn.ModuleList(_stage(*stage) for stage in later)
        self.classifier = nn.Linear(512, 2)

    def embed(self, faces: Tensor) -> Tensor:
        images = v2.functional.center_crop(faces, self.window).split(self.planes, dim=1)
        pairs = zip(self.streams, images, strict=True)
        by_stream = [stream.levels(self.scaling(image)) for stream, image in pairs]
        levels = [torch.cat(maps, dim=1) for maps in zip(*by_stream, strict=True)]
        aggregate = faces.new_zeros(())
        for level, mix, stage in zip(
            levels, self.mixers, self.aggregators, strict=True
        ):
            aggregate = stage(mix(level).relu() + aggregate)
        return widen(self.main(levels[-1]) + aggregate).mean(dim=(2, 3))

    def forward(self, faces: Tensor) -> Tensor:
        """Return the log-odds of bona fide, N x 1."""
        embeddings = self.embed(faces)
        with full_precision(faces):
            return self.classifier(embeddings).diff(dim=1)

    def load_pretrained(self, file: TensorFile) -> str:
        """Copy a single-stream face network into the streams and the joining stages."""
        for stream in self.streams:
            file.fill(stream)
        for number, stage in enumerate(self.aggregators, 2):
            file.under(f"layer{number}.").fill(stage)
        last = file.under("layer4.").state
        widened = last["0.weight"].repeat(1, len(self.planes), 1, 1)
        file.fill(self.main, {**last, "0.weight": widened})
        return NO_LICENCE


class AugmentedObjective(Objective):
    """Cross-entropy on faces that are mirrored, turned, cut and recoloured."""

    def __init__(self, network: AggregationNetwork) -> None:
        super().__init__()
        self.network = network
        jitter = v2.RandomApply([v2.ColorJitter(0.2, 0.2, 0.2, 0.05)])
        self.recolour = v2.Compose([jitter, v2.RandomGrayscale(0.1)])
        self.start_epoch(0)

    def start_epoch(self, progress: float) -> None:
        """Ease the distortion for the last two fifths of the epochs."""
        degrees, least_area = (45, 0.2) if progress < 0.6 else (30, 0.5)
        self.distort = v2.Compose(
            [
                v2.RandomRotation(degrees, v2.InterpolationMode.BILINEAR),
                v2.RandomResizedCrop(self.network.window, scale=(least_area, 1)),
            ]
        )

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        if self.training:
            with full_precision(inputs):
                inputs = torch.stack([self._augment(f) for f in self.mirrored(inputs)])
        # The two-class softmax loss is the binary one on the logits' difference.
        logits = self.network(inputs)[:, 0]
        return nn.functional.binary_cross_entropy_with_logits(logits, labels.float())

    def _augment(self, face: Tensor) -> Tensor:
        images = face.split(self.network.planes)
        recoloured = [self.recolour(i) if len(i) == 3 else i for i in images]
        return self.distort(torch.cat(recoloured))
