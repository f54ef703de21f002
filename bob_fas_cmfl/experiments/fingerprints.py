"""Cache keys: digests of everything that goes into a result."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2

from bob_fas_cmfl.captures.capture import Capture

if TYPE_CHECKING:
    from bob_fas_cmfl.estimators.base import NeuralEstimator
    from bob_fas_cmfl.experiments.pipeline import PadPipeline

_PACKAGE = Path(__file__).parents[1]
_CROP_CODE = ("captures", "databases", "preprocessing", "experiments/faces.py")
_CROP_LIBRARIES = ("av", "facenet-pytorch", "pillow", "pillow-heif", "torch")
_MODEL_CODE = ("networks", "training", "estimators")
_RUN_CODE = ("experiments/adapter.py", "experiments/frames.py")


def digest(*parts: object) -> str:
    """Return a key for plain values."""
    text = json.dumps(parts, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_state(path: Path) -> object:
    """Return what changes whenever a file, or any in a folder, is written.

    Copying can keep a file's modification time, but never its change time.
    """
    try:
        if path.is_dir():
            return [file_state(member) for member in sorted(path.iterdir())]
        status = path.stat()
    except OSError:
        return None
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def crops_key(capture: Capture) -> str | None:
    """Return the key of a capture's crops, or ``None`` if no key can be complete."""
    parts = (capture.source, *capture.steps)
    if not capture.source.reproducible or not all(map(is_ours, parts)):
        return None
    return digest(
        _code_digest(_CROP_CODE, _CROP_LIBRARIES),
        cv2.__version__,  # It has two packages, and 5 warps otherwise than 4.
        repr(capture.source),
        [file_state(file) for file in capture.source.files],
        capture.frame_count,
        [(type(step).__name__, vars(step)) for step in capture.steps],
    )


def model_key(estimator: "NeuralEstimator", lesson: object) -> str | None:
    """Return the key of what ``estimator`` learns from the faces in ``lesson``."""
    if not is_ours(estimator):
        return None
    parameters = {**estimator.training_parameters(), "weights": None}
    return digest(encoder_key(estimator), type(estimator).__name__, parameters, lesson)


def encoder_key(estimator: "NeuralEstimator") -> str:
    """Return the key of the backbone before any training, as this machine runs it."""
    runtime, weights = estimator.runtime("training"), estimator.weights_file()
    return digest(
        _code_digest(_MODEL_CODE, ("torch", "timm", "scikit-learn")),
        estimator.backbone,
        file_state(weights) if weights else estimator.random_state,
        runtime.device.type,
        runtime.precision,
    )


def scores_key(estimator: "NeuralEstimator", method: str, faces: object) -> str:
    """Return the key of these faces' scores, given the trained model."""
    code = _code_digest(_RUN_CODE, ())
    return digest(code, estimator.runtime(), estimator.head, method, faces)


def captures_key(captures: Iterable[object]) -> str | None:
    """Return the key of these captures before any step, if all of them have one."""
    keys = [crops_key(c) if isinstance(c, Capture) else None for c in captures]
    return digest(keys) if all(keys) else None


def steps_key(steps: Iterable[Any]) -> str:
    """Return the key of these steps' classes and parameters."""
    return digest([(type(step).__name__, step.get_params()) for step in steps])


def pipeline_key(pipeline: "PadPipeline") -> str | None:
    """Return the key of all that a pipeline does, if it is made of our own steps."""
    network = pipeline.classifier().network
    if not (network and all(map(is_ours, pipeline.named_steps.values()))):
        return None
    steps = steps_key(pipeline.named_steps.values())
    return digest(
        _code_digest(_RUN_CODE, ()), encoder_key(network), network.runtime(), steps
    )


def is_ours(part: object) -> bool:
    """Say whether the code digest covers it. A user's class can change unseen."""
    return type(part).__module__.startswith(f"{_PACKAGE.name}.")


@cache
def _code_digest(places: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    """Digest the source itself: a version number stays put in a git checkout."""
    paths = [_PACKAGE / place for place in places]
    files = [f for p in paths for f in (sorted(p.rglob("*.py")) if p.is_dir() else [p])]
    return digest([file.read_bytes() for file in files], list(map(version, libraries)))
