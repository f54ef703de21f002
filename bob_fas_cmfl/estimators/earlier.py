"""A model file as the start of further training."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file

from bob_fas_cmfl.captures.stream import reading
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.included import READY
from bob_fas_cmfl.networks.base import Network
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import CATALOGUE, locate
from bob_fas_cmfl.registry import describe
from bob_fas_cmfl.util.ownership import MODEL

METADATA_KEY = "bob_fas_cmfl"


def with_published_backbone(network: Network, state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of ``ready`` whole, downloading its backbone if need be."""
    network.load_pretrained(
        TensorFile.read(locate("dinov2", CATALOGUE["dinov2-small"]))
    )
    return {**network.state_dict(), **state}


@dataclass(frozen=True)
class EarlierModel:
    """A model file of the same method, with its crops' size and its licence."""

    path: Path
    size: list[int]
    licence: str | None

    @classmethod
    def at(cls, path: Path | None, estimator: Any) -> "EarlierModel | None":
        """Return ``None`` if it is no model file, and refuse another method's."""
        if path is None or not MODEL.is_ours(path):
            return None
        with reading(path), safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()[METADATA_KEY])
        name, stored = (description["estimator"][k] for k in ("name", "parameters"))
        channels = tuple(stored.get("channels", estimator.channels))
        own = (describe(estimator) or {}).get("name"), estimator.backbone
        if (name, stored["backbone"]) != own or channels != tuple(estimator.channels):
            raise PadError(
                f"{path} is a {name.removesuffix('-extractor')} model with the "
                f"backbone {stored['backbone']} and the channels "
                f"{','.join(channels)}. To train it further, choose the same method, "
                "backbone and channels."
            )
        return cls(path, description["size"], description["licence"])

    def load_into(self, network: Network) -> str | None:
        """Give the network these weights, and return their licence."""
        with reading(self.path):
            state = load_file(self.path)
        if self.path == READY:
            state = with_published_backbone(network, state)
        try:
            network.load_state_dict(state)
        except RuntimeError as error:
            raise PadError(
                f"{self.path} does not have the same layers as this method. Set the "
                "parameters that it was trained with, which its run.json lists."
            ) from error
        return self.licence
