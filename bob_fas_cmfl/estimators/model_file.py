"""``model.safetensors``: a fitted estimator as tensors and JSON, with no pickle."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from bob_fas_cmfl import __version__
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.files import whole_file
from bob_fas_cmfl.networks.tensor_files import WithoutRandomStart, trained_method
from bob_fas_cmfl.ownership import MODEL, Proof
from bob_fas_cmfl.process import importing_politely
from bob_fas_cmfl.registry import describe, rebuild, transformer
from bob_fas_cmfl.sealed import checksum
from bob_fas_cmfl.threads import torch_defaults

FORMAT_VERSION = 1
_METADATA_KEY = "bob_fas_cmfl"


def can_save(estimator: object) -> bool:
    """Say whether a model file can rebuild ``estimator``."""
    return isinstance(estimator, NeuralEstimator) and describe(estimator) is not None


def save_model(
    estimator: NeuralEstimator,
    path: str | os.PathLike[str],
    preprocessing: Mapping[str, Any] | None = None,
) -> None:
    """Write a fitted estimator, with a description of the steps that crop its faces.

    An existing file is replaced only if it is a model file too.
    """
    write_model(estimator, Path(path), MODEL, preprocessing)


@torch_defaults()
def write_model(
    estimator: NeuralEstimator,
    path: Path,
    proof: Proof,
    preprocessing: Mapping[str, Any] | None = None,
) -> None:
    """Write the model file, replacing only what ``proof`` shows to be ours."""
    if not can_save(estimator):
        raise PadError(
            f"A model file cannot describe {type(estimator).__name__}: it holds one "
            "neural estimator that is registered in the group bob.pad.transformer."
        )
    check_is_fitted(estimator)
    # A parameter that was changed after fitting would rebuild another network.
    as_trained = clone(estimator).set_params(**estimator.trained_with_)
    description = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "estimator": describe(as_trained),
        "preprocessing": preprocessing or estimator.preprocessing_,
        "size": estimator.size_,
        "history": estimator.history_,
        "licence": estimator.licence_,
        "thresholds": estimator.thresholds_,
    }
    state = estimator.network_.state_dict()
    tensors = {name: tensor.cpu().contiguous() for name, tensor in state.items()}
    text = json.dumps(description, default=_plain)
    # One key, since several are written in an order that varies.
    sealed = {**json.loads(text), "crc": _checksum(tensors, text)}
    metadata = {_METADATA_KEY: json.dumps(sealed)}
    with whole_file(path, proof) as draft:
        save_file(tensors, draft, metadata)


@importing_politely()
@torch_defaults()
def load_model(path: str | os.PathLike[str]) -> NeuralEstimator:
    """Return the fitted estimator in a model file. Nothing is downloaded or run.

    It scores on whichever device this machine has. A ``.pth`` checkpoint from the
    CMFL or Hyp-OC authors' code opens too, with the parameters that match that code.
    """
    if Path(path).suffix.lower() in (".pth", ".pt", ".tar"):
        return _load_checkpoint(Path(path))
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            description = json.loads(metadata[_METADATA_KEY])
        if description["format_version"] > FORMAT_VERSION:
            raise PadError(
                f"it was written by bob_fas_cmfl {description.get('written_by')}, in a "
                f"format that {__version__} cannot read. Upgrade the package."
            )
        # Copies, since mapped tensors would change, or vanish, with the file.
        tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
        crc = description.pop("crc", None)
        if crc and crc != _checksum(tensors, json.dumps(description)):
            raise ValueError("checksum")
        return _rebuild(description, tensors)
    except PadError as error:
        raise PadError(f"Cannot open the model {path}: {error}") from error
    except OSError as error:
        raise PadError(
            f"Cannot open the model {path}: {error}. Name a run's model.safetensors."
        ) from error
    except (
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise PadError(
            f"{path} is damaged, or is no model of this package "
            f"({type(error).__name__}). Copy a run's model.safetensors again."
        ) from error


def model_checksum(path: Path) -> str:
    """Return the checksum in a file that :func:`save_model` wrote."""
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()[_METADATA_KEY])["crc"]


def _checksum(tensors: Mapping[str, torch.Tensor], text: str) -> str:
    return checksum({name: tensor.numpy() for name, tensor in tensors.items()}, text)


def _load_checkpoint(path: Path) -> NeuralEstimator:
    if not path.is_file():
        raise PadError(f"The model {path} does not exist. Check its path.")
    if (method := trained_method(path)) is None:
        raise PadError(
            f"{path} is no trained CMFL or Hyp-OC model. If it holds a backbone, give "
            "it as an estimator's weights, and train."
        )
    estimator = transformer(
        f"{method}-extractor", weights=str(path.absolute()), epochs=0
    )
    return estimator.set_params(**estimator.reference.parameters).fit(None)


def _rebuild(
    description: Mapping[str, Any], tensors: dict[str, torch.Tensor]
) -> NeuralEstimator:
    estimator = rebuild(description["estimator"], NeuralEstimator)
    estimator.set_params(device="auto").check()
    with WithoutRandomStart():
        network = estimator.build_network(tuple(description["size"]))
    network.load_state_dict(tensors, assign=True)
    estimator.adopt(
        network, description["size"], description["history"], description["licence"]
    )
    estimator.thresholds_ = description["thresholds"]
    estimator.preprocessing_ = description["preprocessing"]
    return estimator


def _plain(value: object) -> object:
    """Give JSON the paths and NumPy numbers that parameters may hold."""
    return value.item() if isinstance(value, np.generic) else str(value)
