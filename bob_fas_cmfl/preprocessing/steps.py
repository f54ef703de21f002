"""The usual preprocessing steps, and those that a model file describes."""

from typing import Any

from bob_fas_cmfl.captures.capture import DEFAULT_FRAMES
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.preprocessing.annotator import FaceAnnotator
from bob_fas_cmfl.preprocessing.base import FrameTransformer
from bob_fas_cmfl.preprocessing.cropper import FaceCropper
from bob_fas_cmfl.preprocessing.normalizer import MADNormalizer
from bob_fas_cmfl.registry import rebuild


def usual_steps(**cropping: Any) -> dict[str, FrameTransformer]:
    """Return the three steps by name, with these parameters for the cropper."""
    return {
        "annotator": FaceAnnotator(),
        "normalizer": MADNormalizer(),
        "cropper": FaceCropper(**cropping),
    }


def steps_of(model: Any, name: str) -> tuple[dict[str, Any], int]:
    """Return the steps that crop for a fitted model, and its frames of each video."""
    if not (description := model.preprocessing_):
        return usual_steps(size=model.size_[0]), DEFAULT_FRAMES
    try:
        described = description["steps"].items()
        steps = {key: rebuild(own, FrameTransformer) for key, own in described}
        for step in steps.values():
            step.check()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise PadError(
            f"{name} has preprocessing that cannot be rebuilt here: {error} Install "
            "the package that it came from, or copy the file again."
        ) from error
    return steps, description.get("frames") or DEFAULT_FRAMES
