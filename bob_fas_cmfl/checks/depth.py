"""Looking at whether the depth of bona fide captures lies on their faces."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bob.pipelines import Sample

from bob_fas_cmfl.captures.capture import spread
from bob_fas_cmfl.captures.faces import crop
from bob_fas_cmfl.captures.shape import MIN_SHAPE
from bob_fas_cmfl.channels import DEPTH
from bob_fas_cmfl.databases.base import own_capture
from bob_fas_cmfl.errors import first_few
from bob_fas_cmfl.preprocessing.annotator import FaceAnnotator

_LOOKED_AT = 30
# Noise and turned heads hide the shape of a few faces.
_TOLERATED_SHARE = 0.25


def misplaced_depth(groups: Mapping[str, Sequence[Sample]]) -> list[str]:
    """Return the sampled captures whose depth has no nose in place, if many do."""
    captures = [
        (sample.key, capture)
        for samples in groups.values()
        for sample in samples
        if sample.is_bonafide and (capture := own_capture(sample)) is not None
        if DEPTH in capture.source.channels and not capture.source.is_cropped
    ]
    shapes, annotator = {}, FaceAnnotator(needs_mouth=True)
    for key, capture in (captures[i] for i in spread(len(captures), _LOOKED_AT)):
        (face,) = crop(replace(capture, frame_count=1).then(annotator))
        if face.quality.shape is not None:
            shapes[key] = face.quality.shape
    misplaced = [key for key, shape in shapes.items() if shape < MIN_SHAPE]
    return misplaced if len(misplaced) > _TOLERATED_SHARE * len(shapes) else []


def remark_on_depth(keys: Sequence[str]) -> str:
    """Warn of depth that does not seem to be registered."""
    return (
        f"Depth does not lie on the face in {len(keys)} of the bona fide captures that "
        "were sampled. Look at them with --sheet. If the depth is shifted, have the "
        f"camera align it, or give its calibration:\n{first_few(keys)}"
    )
