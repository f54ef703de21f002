"""The base of the methods that run on the training loop."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from bob_fas_cmfl.channels import SENSORS
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.inputs import TrainingSet
from bob_fas_cmfl.networks.base import Objective
from bob_fas_cmfl.parameters import FRACTION, NOT_NEGATIVE, POSITIVE, Rule, whole
from bob_fas_cmfl.training.batches import Rows
from bob_fas_cmfl.training.loop import Losses, Schedule, train
from bob_fas_cmfl.training.runtime import Runtime

JOINT = "joint"


def channel_names(fewest: int, known: Collection[str] = SENSORS) -> Rule:
    """Accept at least this many channels."""
    return Rule(
        lambda names: (
            isinstance(names, tuple | list)
            and all(isinstance(name, str) and name in known for name in names)
            and fewest <= len(set(names)) == len(names)
        ),
        f"a list of {fewest} or more different ones of {', '.join(known)}",
    )


@dataclass(kw_only=True, repr=False, eq=False)
class TrainedEstimator(NeuralEstimator):
    """A network, and the objective that Adam minimises.

    Parameters
    ----------
    epochs, batch_size
        The number of passes over the training faces, and the faces in each step. The
        weights of the last epoch are kept.
    learning_rate, weight_decay
        The settings of the Adam optimiser.
    held_out_share
        The share of the training subjects, up to half, that is not trained on, so that
        each epoch's loss on new people can be logged.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    held_out_share: float = 0.0

    rules = {
        **NeuralEstimator.rules,
        "epochs": whole(0),
        "batch_size": whole(1),
        "learning_rate": POSITIVE,
        "weight_decay": NOT_NEGATIVE,
        "held_out_share": FRACTION,
    }

    def build_objective(self, network: Any) -> Objective:
        """Return what trains ``network``. Define either this, or ``learn``."""
        raise NotImplementedError

    def schedule(self) -> Schedule:
        """Return Adam's settings."""
        return Schedule(
            self.epochs, self.batch_size, self.learning_rate, self.weight_decay
        )

    def held_out(self, labels: np.ndarray, subjects: np.ndarray) -> Sequence[int]:
        """Return the faces that are measured, in place of being trained on."""
        return hold_out_subjects(
            labels, subjects, self.held_out_share, self.random_state
        )

    def needs_training(self) -> bool:
        return not self.frozen_ and (self.epochs > 0 or not self.starts_trained())

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        objective = self.build_objective(network)
        return self.minimise(objective, data.faces, data.labels, data)

    def minimise(
        self,
        objective: Objective,
        rows: Rows,
        labels: np.ndarray,
        data: TrainingSet,
        sources: np.ndarray | None = None,
        runtime: Runtime | None = None,
    ) -> Losses:
        """Train on these rows, except for those of the subjects that are held out.

        If the rows are not the faces of ``data``, ``sources`` gives each one's face.
        """
        held: Any = self.held_out(data.labels, data.subjects)
        if sources is not None:
            held = np.flatnonzero(np.isin(sources, held))
        running = (self.schedule(), runtime or self.runtime("training"), self.verbose)
        return train(objective, rows, labels, *running, held, data.checkpoint, data.log)


def hold_out_subjects(
    labels: np.ndarray, subjects: np.ndarray, share: float, seed: int
) -> list[int]:
    """Return the faces of a share of the people, with every class on each side."""
    if not share:
        return []
    people = len(set(subjects))
    # Two at least, where possible, since a person may have only one class.
    count = min(max(2, round(people * share)), people // 2)
    draws = GroupShuffleSplit(100, test_size=count, random_state=seed)
    for kept, held in draws.split(labels, groups=subjects) if count else ():
        if len(set(labels[kept])) == len(set(labels[held])) == len(set(labels)):
            return list(held)
    raise PadError(
        f"The {people} training subjects cannot be split so that both classes are "
        "trained on and both are held out. Add subjects, or set "
        "classifier__held_out_share and any classifier__validation_share=0."
    )
