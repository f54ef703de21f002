"""Face presentation attack detection for Bob: CMFL, Hyp-OC and their successors."""

from importlib import import_module
from typing import Any

from bob_fas_cmfl.util.process import importing_politely

__version__ = "0.3.0"

# Bob imports this package for every `bob` command, so nothing is loaded until used.
_HOMES = {
    "ADFPAD": "estimators.deep_one_class",
    "CMFL": "estimators.cmfl",
    "Capture": "captures.capture",
    "ClusterClient": "clusters.client",
    "DROCC": "estimators.deep_one_class",
    "Decision": "deployment.decision",
    "Detector": "deployment.detector",
    "DinoCMFL": "estimators.dino",
    "DinoOC": "estimators.dino",
    "Distilled": "estimators.distilled",
    "FaceAnnotator": "preprocessing.annotator",
    "FaceCropper": "preprocessing.cropper",
    "Frames": "pipeline.frames",
    "Grid": "grids.grid",
    "HypOC": "estimators.hyp_oc",
    "LiveStream": "deployment.live",
    "MADNormalizer": "preprocessing.normalizer",
    "MCCNNOCCLGMM": "estimators.multi_channel",
    "MCPixBiS": "estimators.multi_channel",
    "MCResNetDLAS": "estimators.multi_channel",
    "Mahalanobis": "estimators.shallow",
    "Manifest": "databases.manifest",
    "Method": "grids.grid",
    "OCCNN": "estimators.deep_one_class",
    "OCGMM": "estimators.shallow",
    "OCSVM": "estimators.shallow",
    "PadDatabase": "databases.base",
    "PadError": "errors",
    "PadPipeline": "pipeline.pad_pipeline",
    "Record": "databases.base",
    "Recording": "captures.recording",
    "SVDD": "estimators.shallow",
    "Target": "grids.grid",
    "TorchEstimator": "estimators.torch_module",
    "load_captures": "runs.resources",
    "load_model": "estimators.model_file",
    "open_capture": "captures.opening",
    "save_model": "estimators.model_file",
    "score": "deployment.detector",
    "simulate": "simulation.scenes",
    "transformer": "registry",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with importing_politely():
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
