"""The preprocessing that a model file describes."""

from bob_fas_cmfl.captures.capture import DEFAULT_FRAMES
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.preprocessing.annotator import FaceAnnotator
from bob_fas_cmfl.preprocessing.base import FrameTransformer
from bob_fas_cmfl.preprocessing.cropper import FaceCropper
from bob_fas_cmfl.preprocessing.normalizer import MADNormalizer
from bob_fas_cmfl.registry import rebuild


def preprocessing_steps(model: NeuralEstimator, name: str) -> list[FrameTransformer]:
    """Return the model's own steps, or the usual ones if it was fitted on arrays."""
    if model.preprocessing_ is None:
        return [FaceAnnotator(), MADNormalizer(), FaceCropper(model.size_[0])]
    try:
        described = model.preprocessing_["steps"].values()
        steps = [rebuild(step, FrameTransformer) for step in described]
        for step in steps:
            step.check()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise PadError(
            f"{name} has preprocessing that cannot be rebuilt here: {error} Install "
            "the package that it came from, or copy the file again."
        ) from error
    return steps


def frame_count(model: NeuralEstimator) -> int:
    """Return how many frames of a video its threshold was set for."""
    return (model.preprocessing_ or {}).get("frames") or DEFAULT_FRAMES
