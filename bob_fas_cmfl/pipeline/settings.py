"""Resolving the settings of a database or a checkpoint onto a pipeline's clone."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any

from bob.pipelines import Sample
from sklearn.base import clone

from bob_fas_cmfl.channels import COLOUR, DEPTH, SCENE
from bob_fas_cmfl.databases.base import agreed_settings, own_capture
from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.reference import CHECKPOINT_SIZE
from bob_fas_cmfl.parameters import given_parameters, set_defaults
from bob_fas_cmfl.preprocessing.cropper import FaceCropper

_CHECKPOINT_CROPS = {
    "normalizer__deviations": 3,
    "cropper__size": CHECKPOINT_SIZE[0],
    "cropper__alignment": "eyes",
}


def resolve(pipeline: Any, samples: Sequence[Sample]) -> tuple[Any, dict[str, Any]]:
    """Return a clone with the settings for these training samples, and the changes.

    The changes are listed by their origin. Neither argument is altered, and a value
    that the user wrote is never replaced.
    """
    resolved = clone(pipeline)
    if resolved.stored_model:
        return resolved, {}
    changes = {"the checkpoint": _match_checkpoint(resolved)}
    changes["the database"] = _offer(resolved, _from_database(resolved, samples))
    for step in resolved.preprocessing().values():
        if isinstance(step, FaceCropper) and "scene" not in given_parameters(step):
            set_defaults(step, scene=SCENE in resolved.classifier().channels)
    return resolved, {origin: own for origin, own in changes.items() if own}


def set_parameters(pipeline: Any, changes: Mapping[str, Any]) -> None:
    """Apply ``--set``. One item serves as a list, as in ``channels=rgb``."""
    known = pipeline.get_params()
    for name, value in changes.items():
        if name not in known:
            nested = [other for other in known if "__" in other]
            step = name.partition("__")[0]
            of_step = [other for other in nested if other.startswith(f"{step}__")]
            raise unknown_name("parameter", name, sorted(of_step or nested))
        if is_fixed(pipeline, name):
            raise PadError(
                f"A trained model is measured as it is, so {name} cannot change. To "
                "train it further, name its method, with "
                "--set classifier__weights=FILE."
            )
        is_item = isinstance(known[name], tuple) and isinstance(value, str | int)
        pipeline.set_params(**{name: (value,) if is_item else value})


def is_fixed(pipeline: Any, name: str) -> bool:
    """Say whether a parameter belongs to the training of a stored model."""
    step, _, parameter = name.partition("__")
    if (model := getattr(pipeline, "stored_model", None)) is None or step == "frames":
        return False
    return parameter not in model.scoring_parameters


def _from_database(pipeline: Any, samples: Sequence[Sample]) -> dict[str, Any]:
    settings = agreed_settings(samples)
    if samples and all(
        sources := [getattr(own_capture(s), "source", None) for s in samples]
    ):
        settings = {**_without_absent_channels(pipeline, sources), **settings}
    return {
        name: value
        for profile in ("*", *pipeline.profiles)
        for name, value in settings.get(profile, {}).items()
    }


def _without_absent_channels(pipeline: Any, sources: Sequence[Any]) -> dict[str, Any]:
    """Return settings for the profiles that drop a channel which the captures lack."""
    with_depth = sum(DEPTH in source.channels for source in sources)
    absent = {
        "depth-if-any": DEPTH if not with_depth else None,
        "depth-if-most": DEPTH if 2 * with_depth <= len(sources) else None,
        "scene-if-any": SCENE if any(s.is_cropped for s in sources) else None,
    }
    dropped = {p: absent[p] for p in pipeline.profiles if absent.get(p)}
    kept = [c for c in pipeline.classifier().channels if c not in dropped.values()]
    if SCENE in dropped.values() and COLOUR not in kept:
        kept.insert(0, COLOUR)
    return {profile: {"classifier__channels": tuple(kept)} for profile in dropped}


def _match_checkpoint(pipeline: Any) -> dict[str, Any]:
    """Take on what goes with an authors' checkpoint, if the weights are one.

    Unless epochs were asked for, it then scores as it is.
    """
    estimator, current = pipeline.classifier().steps[0], pipeline.get_params()
    if not isinstance(estimator, NeuralEstimator):
        return {}
    estimator.check()
    if not (estimator.starts_trained() and estimator.reference):
        return {}
    for name in _CHECKPOINT_CROPS.keys() & current.keys():
        if current[name] != (needed := _CHECKPOINT_CROPS[name]):
            raise PadError(
                f"{estimator.weights} was trained with {name}={needed!r}, and scores "
                f"wrongly with {current[name]!r}. Leave that parameter as it is."
            )
        pipeline.set_params(**{name: needed})  # This keeps a database from changing it.
    step = next(name for name, value in current.items() if value is estimator)
    matching = {**estimator.reference.parameters, "epochs": 0}
    return _offer(pipeline, {f"{step}__{k}": v for k, v in matching.items()})


def _offer(pipeline: Any, offered: Mapping[str, Any]) -> dict[str, Any]:
    """Set those parameters that are at their default, and were not given."""
    current, applied = pipeline.get_params(), {}
    for name in sorted(offered.keys() & current.keys()):
        step, _, parameter = name.rpartition("__")
        default = signature(type(current[step])).parameters[parameter].default
        default = (pipeline.defaults or {}).get(name, default)
        is_given = parameter in given_parameters(current[step])
        if not is_given and current[name] == default and offered[name] != default:
            applied[name] = offered[name]
    pipeline.set_params(**applied)
    return applied
