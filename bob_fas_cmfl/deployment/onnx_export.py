"""A model as ONNX, with all that a program without this package needs to use it."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from bob_fas_cmfl import __version__
from bob_fas_cmfl.channels import count_planes
from bob_fas_cmfl.deployment.detector import Detector
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.preprocessing.cropper import FaceCropper
from bob_fas_cmfl.preprocessing.normalizer import MADNormalizer
from bob_fas_cmfl.preprocessing.scene import SCENE_WIDTH
from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.ownership import ONNX

TOLERANCE = 1e-4
_OPSET = 18
_CHECKED_BATCHES = (1, 3)


class _Graph(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, faces: Tensor) -> Tensor:
        return self.network(faces.float()).float()


def export_onnx(detector: Detector, path: Path) -> float:
    """Write the file if its scores are ours in float32, and return the largest gap."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise PadError(
            "Exporting needs further packages. Install them with:\n"
            "  pip install onnx onnxruntime onnxscript"
        )
    import onnx

    model = detector.model.set_params(precision="float32", device="cpu")
    faces = _test_faces(count_planes(model.head_channels), model.size_)
    expected = np.column_stack([*model.head_scores(faces).values()])
    network, heads = model.scoring_module(model.network_, model.head_channels)
    with _quietly():
        program: Any = torch.onnx.export(
            _Graph(network).eval(),
            (torch.from_numpy(faces[:2]),),
            input_names=["faces"],
            output_names=["scores"],
            dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}],
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    graph = program.model_proto
    for value in (*graph.graph.input, *graph.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    for node in graph.graph.node:
        del node.metadata_props[:]  # They hold this machine's paths.
    onnx.helper.set_model_props(
        graph, {"bob_fas_cmfl": json.dumps(_describe(detector, list(heads)))}
    )
    with whole_file(path, ONNX) as draft:
        draft.write_bytes(graph.SerializeToString())
        del graph, program
        gap = _largest_gap(draft, faces, expected)
        if not gap <= TOLERANCE:
            raise PadError(
                f"The exported scores differ from the model's by {gap:.1e}, so {path} "
                "was not written. Use the model through bob pad score."
            )
    return gap


def _test_faces(planes: int, size: tuple[int, ...]) -> np.ndarray:
    """Return smooth noise, whose activations are nearer a face's than white noise's."""
    shape = (sum(_CHECKED_BATCHES), planes, 12, 12)
    coarse = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    return np.array(
        [[cv2.resize(plane, size[::-1]) for plane in face] for face in coarse]
    )


def _largest_gap(path: Path, faces: np.ndarray, expected: np.ndarray) -> float:
    """Past 1, the gap is a share of the score: float32 has only so many digits."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    batches = np.split(faces, np.cumsum(_CHECKED_BATCHES)[:-1])
    scores = np.vstack([session.run(None, {"faces": batch})[0] for batch in batches])
    return float(np.max(np.abs(scores - expected) / np.maximum(1, np.abs(expected))))


def _describe(detector: Detector, heads: list[str]) -> dict[str, Any]:
    model = detector.model
    description = {
        "format_version": 1,
        "written_by": __version__,
        "channels": list(model.head_channels),
        "size": list(model.size_),
        "heads": heads,
        "head": model.head,
        "thresholds": {
            h: model.thresholds_[h] for h in heads if h in model.thresholds_
        },
        "frames": detector.frame_count,
        "licence": model.licence_,
    }
    for step in detector.steps:
        if isinstance(step, FaceCropper):
            description["crop"] = step.targets()
            description["scene_width"] = SCENE_WIDTH
        elif isinstance(step, MADNormalizer):
            description["depth_deviations"] = step.deviations
    return description


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the exporter's remarks, on which a user cannot act."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)
