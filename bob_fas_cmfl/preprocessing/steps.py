"""The usual preprocessing steps, and those that a model file describes."""

from collections.abc import Mapping
from typing import Any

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


def described_steps(description: Mapping[str, Any], name: str) -> list[Any]:
    """Rebuild the steps in the ``preprocessing`` of the model ``name``."""
    try:
        steps = [rebuild(s, FrameTransformer) for s in description["steps"].values()]
        for step in steps:
            step.check()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise PadError(
            f"{name} has preprocessing that cannot be rebuilt here: {error} Install "
            "the package that it came from, or copy the file again."
        ) from error
    return steps
