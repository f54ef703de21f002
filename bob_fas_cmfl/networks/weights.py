"""The named sets of pretrained weights, and getting their files."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.locks import locked
from bob_fas_cmfl.util.ownership import NEW_ONLY

Weights = str | os.PathLike[str] | None

VGGFACE_LICENCE = "VGGFace: CC BY-NC 4.0, non-commercial research only"
IMAGENET_LICENCE = "torchvision's ImageNet weights: BSD-3-Clause, and ImageNet's terms"
MOBILENET_LICENCE = "MobileNetV3 by timm, trained on ImageNet: Apache-2.0"
DINOV2_LICENCE = "DINOv2: Apache-2.0"
NO_LICENCE = "none stated by the weights' authors"


@dataclass(frozen=True)
class WeightSet:
    """A published file.

    Attributes
    ----------
    filename
        Its name in torch's folder of checkpoints, where a user can also put it.
    url
        Where a person can download it.
    licence
        Its terms.
    hub
        Its repository, path and revision on the Hugging Face hub, if it is there.
    sha256
        The start of its checksum, if known.
    automatic
        Whether ``url`` gives the file itself, and not a page.
    """

    filename: str
    url: str
    licence: str = NO_LICENCE
    hub: tuple[str, str, str] | None = None
    sha256: str = ""
    automatic: bool = True


def on_hub(
    repository: str,
    path: str,
    filename: str,
    licence: str,
    sha256: str = "",
    revision: str = "main",
) -> WeightSet:
    """Describe a file on the Hugging Face hub."""
    url = f"https://huggingface.co/{repository}/resolve/{revision}/{path}"
    return WeightSet(filename, url, licence, (repository, path, revision), sha256)


CATALOGUE = {
    "densenet161": {
        "imagenet": WeightSet(
            "densenet161-8d451a50.pth",
            "https://download.pytorch.org/models/densenet161-8d451a50.pth",
            IMAGENET_LICENCE,
            sha256="8d451a50",
        ),
    },
    "vgg16": {
        "vggface": on_hub(
            "kartiknarayan/hyp-oc",
            "pretrained_weights/vgg_face_dag.pth",
            "vgg_face_dag.pth",
            VGGFACE_LICENCE,
        ),
        "imagenet": on_hub(
            "timm/vgg16.tv_in1k",
            "model.safetensors",
            "vgg16.tv_in1k.safetensors",
            IMAGENET_LICENCE,
            "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
            revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        ),
    },
    "dinov2-small": {
        "dinov2": on_hub(
            "facebook/dinov2-small",
            "model.safetensors",
            "dinov2-small.safetensors",
            DINOV2_LICENCE,
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        ),
    },
    "mobilenetv3-small": {
        "imagenet": on_hub(
            "timm/mobilenetv3_small_100.lamb_in1k",
            "model.safetensors",
            "mobilenetv3_small_100.lamb_in1k.safetensors",
            MOBILENET_LICENCE,
            "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
            revision="76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        ),
    },
    "lightcnn29": {
        "lightcnn": WeightSet(
            "LightCNN_29Layers_checkpoint.pth.tar",
            "https://www.idiap.ch/software/bob/data/bob/bob.learn.pytorch/master/"
            "LightCNN_29Layers_checkpoint.pth.tar",
        ),
    },
    "resnet-caffe": {
        "mcs2018": WeightSet(
            "resnet_caffe_mcs_orgl.pth",
            "https://drive.google.com/open?id=1dnfh7rSrGV9_ROQ6TcRU6O1Kn0ZP5kEQ",
            automatic=False,
        ),
    },
}


def locate(weights: str | os.PathLike[str], named: Mapping[str, WeightSet]) -> Path:
    """Return the file that ``weights`` stands for, downloading a named set once."""
    if weights in named:
        return _obtain(named[str(weights)])
    path = Path(weights).expanduser()
    if not path.is_file():
        raise PadError(
            f"The weights file {path} does not exist. Give a file, a name that this "
            f"backbone has ({', '.join(named) or 'it has none'}), or None for a random "
            "start."
        )
    return path.absolute()


def _obtain(wanted: WeightSet) -> Path:
    place = Path(torch.hub.get_dir(), "checkpoints", wanted.filename)
    remedy = (
        f"Download\n  {wanted.url}\n  (licence: {wanted.licence})\n"
        f"on any machine, and put it at\n  {place}"
    )
    if not place.is_file():
        if not wanted.automatic:
            raise PadError(f"{wanted.filename} must be fetched by hand. {remedy}")
        try:
            place = _from_hub(*wanted.hub) if wanted.hub else _from_url(wanted, place)
        except Exception as error:  # The clients' errors share no base class.
            raise PadError(
                f"Cannot download {wanted.filename} ({type(error).__name__}). {remedy}"
            ) from error
    if wanted.sha256 and not _checksum(place, place.stat().st_ctime_ns).startswith(
        wanted.sha256
    ):
        # The hub's cache holds a link, and would restore it from the damaged file.
        raise PadError(
            f"{place.resolve()} is not the published file. Delete it, and run this "
            f"again. Or: {remedy}"
        )
    return place


def _from_hub(repository: str, path: str, revision: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, path, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    # The client's own header reports which programs are installed.
    headers = {"user-agent": "bob_fas_cmfl"}
    return Path(hf_hub_download(repository, path, revision=revision, headers=headers))


def _from_url(wanted: WeightSet, place: Path) -> Path:
    place.parent.mkdir(parents=True, exist_ok=True)
    with locked(
        Path(f"{place}.lock"), waits=True
    ):  # Whoever waited here finds the file done.
        if not place.is_file():
            with whole_file(place, NEW_ONLY) as draft:
                torch.hub.download_url_to_file(
                    wanted.url, str(draft), wanted.sha256 or None
                )
                if not wanted.sha256:  # torch takes a broken connection for the end.
                    TensorFile.read(draft)
    return place


@cache
def _checksum(path: Path, changed: int) -> str:
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**22):
            checksum.update(block)
    return checksum.hexdigest()
