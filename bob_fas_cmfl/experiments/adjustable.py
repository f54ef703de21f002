"""A pipeline whose parameters a database or a checkpoint may adjust."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any

from sklearn.pipeline import Pipeline

from bob_fas_cmfl.databases.base import Settings
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.reference import CHECKPOINT_SIZE
from bob_fas_cmfl.progress import say

_CHECKPOINT_CROPS = {
    "normalizer__deviations": 3,
    "cropper__size": CHECKPOINT_SIZE[0],
    "cropper__alignment": "eyes",
}


class AdjustablePipeline(Pipeline):
    """Remembers what the user chose, so that nothing else overrides it.

    :class:`PadPipeline` describes the parameters.
    """

    steps: list[tuple[str, Any]]

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        profiles: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, memory=memory, verbose=verbose)
        self.profiles = profiles
        self.defaults = defaults
        self._chosen: set[str] = set()

    def set_params(self, **parameters: Any) -> Any:
        """Set parameters, which a database's settings then leave alone."""
        self._chosen |= parameters.keys()
        return super().set_params(**parameters)

    def apply_settings(self, settings: Settings) -> dict[str, Any]:
        """Take on a database's settings, and return those that changed something."""
        offered = {
            name: value
            for profile in ("*", *self.profiles)
            for name, value in settings.get(profile, {}).items()
        }
        return self._offer(offered, "the database")

    def adjust_to_checkpoint(self, estimator: object) -> None:
        """Take on what goes with an authors' checkpoint, if the weights are one.

        Unless epochs were asked for, it then scores as it is.
        """
        if not isinstance(estimator, NeuralEstimator):
            return
        estimator.check()
        if not (estimator.starts_trained() and estimator.reference):
            return
        current = self.get_params()
        step = next(name for name, value in current.items() if value is estimator)
        matching = {**estimator.reference.parameters, "epochs": 0}
        self._offer({f"{step}__{k}": v for k, v in matching.items()}, "the checkpoint")
        for name in _CHECKPOINT_CROPS.keys() & current.keys():
            if current[name] != (due := _CHECKPOINT_CROPS[name]):
                raise PadError(
                    f"{estimator.weights} was trained with {name}={due!r}, and scores "
                    f"wrongly with {current[name]!r}. Leave that parameter as it is."
                )
            self._chosen.add(name)

    def _offer(self, offered: Mapping[str, Any], origin: str) -> dict[str, Any]:
        current, applied = self.get_params(), {}
        for name in sorted(offered.keys() & current.keys() - self._chosen):
            owner, _, parameter = name.rpartition("__")
            default = signature(type(current[owner])).parameters[parameter].default
            default = (self.defaults or {}).get(name, default)
            if current[name] == default and offered[name] != default:
                applied[name] = offered[name]
        if applied:
            listed = " ".join(f"{name}={value!r}" for name, value in applied.items())
            say(f"Settings from {origin}: {listed}")
        self.set_params(**applied)
        return applied
