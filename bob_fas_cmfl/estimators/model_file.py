"""``model.safetensors``: a fitted estimator as tensors and JSON, with no pickle."""

import json
import logging
import os
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file
from sklearn.utils.validation import check_is_fitted

from bob_fas_cmfl import __version__
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.earlier import METADATA_KEY, with_published_backbone
from bob_fas_cmfl.estimators.included import READY, model_path
from bob_fas_cmfl.networks.tensor_files import (
    WithoutRandomStart,
    trained_method,
)
from bob_fas_cmfl.registry import describe, rebuild, transformer
from bob_fas_cmfl.util.checksummed import checksum
from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.ownership import MODEL, Proof
from bob_fas_cmfl.util.process import importing_politely
from bob_fas_cmfl.util.threads import torch_defaults

_log = logging.getLogger(__name__)
FORMAT_VERSION = 1
_BACKBONE = "encoder.model."

Arrays = dict[str, np.ndarray]


def can_save(estimator: object) -> bool:
    """Say whether a model file can rebuild ``estimator``."""
    return isinstance(estimator, NeuralEstimator) and describe(estimator) is not None


def frozen(estimator: NeuralEstimator) -> NeuralEstimator:
    """Return a copy of a fitted estimator that ``clone`` and ``fit`` leave as it is."""
    kept = copy(estimator)
    arrays, _ = fitted_state(estimator)
    kept.__dict__["frozen_"] = checksum(arrays, json.dumps(estimator.thresholds_))
    return kept


def save_model(
    estimator: NeuralEstimator,
    path: str | os.PathLike[str],
    preprocessing: Mapping[str, Any] | None = None,
) -> None:
    """Write a fitted estimator as a model file.

    Parameters
    ----------
    estimator
        One of the package's methods, or a registered method of your own.
    path
        The file. An existing one is replaced only if it is a model file too.
    preprocessing
        A description of the steps that crop its faces. By default it is the one that
        the estimator was loaded with.

    Raises
    ------
    PadError
        If the estimator's class is not registered, or the file cannot be written.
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
            f"A model file cannot describe {type(estimator).__name__}. It can hold "
            "only one neural estimator, whose class must be registered in the group "
            "bob.pad.transformer."
        )
    check_is_fitted(estimator)
    # A parameter that was changed after fitting would rebuild another network.
    as_trained = copy(estimator).set_params(**estimator.trained_with_)
    arrays, fitted = fitted_state(estimator)
    if path == READY:
        arrays = {k: own for k, own in arrays.items() if not k.startswith(_BACKBONE)}
    description = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "estimator": describe(as_trained),
        "preprocessing": preprocessing or estimator.preprocessing_,
        **fitted,
        "thresholds": estimator.thresholds_,
    }
    text = json.dumps(description, default=_plain)
    # One key, since several are written in an order that varies.
    metadata = json.dumps({**json.loads(text), "crc": checksum(arrays, text)})
    with whole_file(path, proof) as draft:
        save_file(arrays, draft, {METADATA_KEY: metadata})


def fitted_state(estimator: NeuralEstimator) -> tuple[Arrays, dict[str, Any]]:
    """Return all that ``fit`` has learned, as arrays and plain values."""
    state = estimator.network_.state_dict()
    arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in state.items()}
    return arrays, {
        "size": estimator.size_,
        "history": estimator.history_,
        "held_out_history": estimator.losses_.get("held_out_loss"),
        "licence": estimator.licence_,
        "boundary": estimator.network_.boundary,
    }


@torch_defaults()
def restore(
    estimator: NeuralEstimator,
    arrays: Arrays,
    values: Mapping[str, Any],
    lacks_backbone: bool = False,
) -> NeuralEstimator:
    """Undo :func:`fitted_state`, into an estimator with the same parameters."""
    with WithoutRandomStart():
        network = estimator.build_network(tuple(values["size"]))
    # torch's own memory is aligned, and other alignments can change the last digits.
    state = {name: torch.from_numpy(array).clone() for name, array in arrays.items()}
    if lacks_backbone:
        state = with_published_backbone(network, state)
    network.load_state_dict(state, assign=True)
    network.boundary = values.get("boundary", 0.0)
    named = {"loss": values["history"], "held_out_loss": values.get("held_out_history")}
    losses = {name: own for name, own in named.items() if own}
    return estimator.set_network(network, values["size"], losses, values["licence"])


@importing_politely()
def load_model(path: str | os.PathLike[str]) -> NeuralEstimator:
    """Return the fitted estimator in a model file, which runs no code of its own.

    It scores on whichever device this machine has. A ``.pth`` checkpoint from the
    CMFL or Hyp-OC authors' code opens too, with the parameters that match that code.
    ``"ready"`` and ``"ready-small"`` are the package's own models. Only ``"ready"``
    needs a download.

    Returns
    -------
    NeuralEstimator
        The fitted estimator, with its thresholds and its preprocessing.

    Raises
    ------
    PadError
        If the file is absent, damaged, or from a newer release.

    Examples
    --------
    >>> from bob_fas_cmfl import load_model
    >>> load_model("ready-small").channels
    ('scene',)
    """
    if Path(path).suffix.lower() in (".pth", ".pt", ".tar"):
        return _load_checkpoint(Path(path))
    source = model_path(path)
    _log.info("Opening the model %s.", source)
    try:
        with safe_open(source, "numpy") as file:
            metadata = file.metadata() or {}
            description = json.loads(metadata[METADATA_KEY])
        if description["format_version"] > FORMAT_VERSION:
            raise PadError(
                f"it was written by bob_fas_cmfl {description.get('written_by')}, in a "
                f"format that {__version__} cannot read. Upgrade the package."
            )
        arrays = load_file(source)
        crc = description.pop("crc", None)
        if crc and crc != checksum(arrays, json.dumps(description)):
            raise ValueError("checksum")
        estimator = rebuild(description["estimator"], NeuralEstimator)
        estimator.set_params(device="auto").check()
        restore(estimator, arrays, description, lacks_backbone=source == READY)
        estimator.thresholds_ = description["thresholds"]
        estimator.preprocessing_ = description["preprocessing"]
        return estimator
    except PadError as error:
        raise PadError(f"Cannot open the model {path}: {error}") from error
    except OSError as error:
        raise PadError(
            f"Cannot open the model {path}: {error}. Name a run's model.safetensors, "
            "or an included model: ready, ready-small"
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
            f"{path} is damaged, or is not a model of this package "
            f"({type(error).__name__}). Copy a run's model.safetensors again."
        ) from error


def _load_checkpoint(path: Path) -> NeuralEstimator:
    if not path.is_file():
        raise PadError(f"The model {path} does not exist. Check its path.")
    if (method := trained_method(path)) is None:
        raise PadError(
            f"{path} is not a trained CMFL or Hyp-OC model. If it holds a backbone, "
            "give it as an estimator's weights, and train."
        )
    estimator = transformer(
        f"{method}-extractor", weights=str(path.absolute()), epochs=0
    )
    return estimator.set_params(**estimator.reference.parameters).fit(None)


def _plain(value: object) -> object:
    """Give JSON the paths and NumPy numbers that parameters may hold."""
    return value.item() if isinstance(value, np.generic) else str(value)
