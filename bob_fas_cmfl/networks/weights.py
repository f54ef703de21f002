"""Finding and reading pretrained weights. Only tensors are ever loaded."""

import os
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bob_fas_cmfl.errors import PadError

Weights = str | os.PathLike[str] | None
State = dict[str, Tensor]

VGGFACE_LICENCE = "VGGFace: CC BY-NC 4.0, non-commercial research only"
IMAGENET_LICENCE = "torchvision's ImageNet weights: BSD-3-Clause, and ImageNet's terms"


@dataclass(frozen=True)
class HubFile:
    """A file of a model repository on the Hugging Face hub."""

    repository: str
    name: str

    @property
    def url(self) -> str:
        """Where a person can download it."""
        return f"https://huggingface.co/{self.repository}/resolve/main/{self.name}"


CATALOGUE = {
    "densenet161": {
        "imagenet": HubFile("timm/densenet161.tv_in1k", "model.safetensors"),
    },
    "vgg16": {
        "vggface": HubFile(
            "kartiknarayan/hyp-oc", "pretrained_weights/vgg_face_dag.pth"
        ),
        "imagenet": HubFile("timm/vgg16.tv_in1k", "model.safetensors"),
    },
}


def locate(backbone: str, weights: str | os.PathLike[str]) -> Path:
    """Return the file that ``weights`` stands for, downloading a named set once."""
    named = CATALOGUE[backbone]
    if weights in named:
        return _download(named[str(weights)], f"{weights} weights for {backbone}")
    path = Path(weights).expanduser()
    if not path.is_file():
        raise PadError(
            f"The weights file {path} does not exist. Give a file, a name "
            f"({', '.join(named)}), or None for a random start."
        )
    return path.absolute()


def _download(file: HubFile, description: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # Read at import.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(file.repository, file.name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(file.repository, file.name))
    except Exception as error:  # The hub's and its HTTP client's share no base class.
        raise PadError(
            f"Cannot download the {description} ({type(error).__name__}). On a "
            f"machine with internet access, get\n  {file.url}\ncopy it here, and "
            "add --set classifier__weights=FILE."
        ) from error


def read_tensors(path: Path) -> State:
    """Read a safetensors file or a torch state dictionary, without running code."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # Damaged files raise every kind of exception.
        raise PadError(
            f"{path} is damaged, or holds more than tensors "
            f"({type(error).__name__}). Download it again, or save a plain state "
            "dictionary."
        ) from error


def load_exactly(module: nn.Module, state: State, origin: Path) -> None:
    """Fill every tensor of ``module``, so that no layer silently stays random."""
    for key, own in module.state_dict().items():
        if key.endswith("num_batches_tracked"):  # Older files have no such counters.
            continue
        if getattr(state.get(key), "shape", None) != own.shape:
            raise PadError(
                f"{origin} does not fit {type(module).__name__}: it has no {key} of "
                f"shape {tuple(own.shape)}. Give the weights of this backbone."
            )
        own.copy_(state[key])
