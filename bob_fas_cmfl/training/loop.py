"""The training loop of every method."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Objective
from bob_fas_cmfl.progress import progress_bar
from bob_fas_cmfl.training.batches import Rows, load_batch, precompute
from bob_fas_cmfl.training.runtime import Runtime


@dataclass(frozen=True)
class Schedule:
    """Adam's settings, and for how long it runs. ``cosine`` lets the rate fall to 0."""

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    betas: tuple[float, float] = (0.9, 0.999)
    cosine: bool = False

    def rate(self, progress: float) -> float:
        """Return the learning rate once this share of the epochs is done."""
        factor = (1 + math.cos(math.pi * progress)) / 2 if self.cosine else 1
        return self.learning_rate * factor


def train(
    objective: Objective,
    faces: Rows,
    labels: np.ndarray,
    schedule: Schedule,
    runtime: Runtime,
    verbose: bool = True,
    held_out: Sequence[int] | np.ndarray = (),
) -> list[float]:
    """Minimise the objective on shuffled batches, and return each epoch's mean loss.

    The last epoch is kept, unless rows are ``held_out``: those are not trained on, and
    the epoch with the lowest loss on them is kept. All chance comes from torch's
    random state, which the caller seeds.
    """
    objective.to(runtime.device).eval()
    if not schedule.epochs:
        return []
    if objective.precompute is not None:
        faces = precompute(objective.precompute, faces, runtime, verbose)
    optimiser = torch.optim.Adam(
        [parameter for parameter in objective.parameters() if parameter.requires_grad],
        betas=schedule.betas,
        weight_decay=schedule.weight_decay,
        fused=True,
    )
    targets = torch.as_tensor(labels, dtype=torch.long)
    held = torch.as_tensor(held_out, dtype=torch.long)
    rows = torch.as_tensor(np.delete(np.arange(len(faces)), held.numpy()))

    def losses(order: Tensor) -> Iterator[tuple[Tensor, int]]:
        for batch in order.split(schedule.batch_size):
            inputs = load_batch(faces, batch.tolist(), runtime.device)
            with runtime.autocast():
                loss = objective(inputs, targets[batch].to(runtime.device))
            yield loss, len(batch)

    history, lowest, best = [], math.inf, None
    steps = schedule.epochs * math.ceil(len(rows) / schedule.batch_size)
    with progress_bar("Training", steps, "step", verbose) as bar, runtime.repeatable():
        for epoch in range(schedule.epochs):
            optimiser.param_groups[0]["lr"] = schedule.rate(epoch / schedule.epochs)
            objective.train().start_epoch(epoch / schedule.epochs)
            total, seen = 0.0, 0
            for loss, count in losses(rows[torch.randperm(len(rows))]):
                loss.backward()
                objective.adjust_gradients()
                optimiser.step()
                optimiser.zero_grad()

                total, seen = total + _finite(loss, epoch) * count, seen + count
                status = f"epoch {epoch + 1}/{schedule.epochs}, loss {total / seen:.4f}"
                bar.set_postfix_str(status, refresh=False)
                bar.update()
            history.append(total / seen)

            objective.eval()
            if len(held):
                with torch.no_grad():
                    total = sum(loss.item() * count for loss, count in losses(held))
                if total < lowest:
                    lowest, best = total, deepcopy(objective.state_dict())
    if best is not None:
        objective.load_state_dict(best)
    return history


def _finite(loss: Tensor, epoch: int) -> float:
    if not math.isfinite(value := loss.item()):
        raise PadError(
            f"Training diverged in epoch {epoch + 1}: the loss is {value}. Lower "
            "classifier__learning_rate."
        )
    return value
