"""The training loop of every method."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Objective
from bob_fas_cmfl.progress import progress_bar
from bob_fas_cmfl.training.batches import Rows, load_batch, precompute
from bob_fas_cmfl.training.runtime import Runtime


@dataclass(frozen=True)
class Schedule:
    """Adam's settings, and for how long it runs."""

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float


def train(
    objective: Objective,
    faces: Rows,
    labels: np.ndarray,
    schedule: Schedule,
    runtime: Runtime,
    verbose: bool = True,
) -> list[float]:
    """Minimise the objective on shuffled batches, and return each epoch's mean loss.

    All chance comes from torch's random state, which the caller seeds.
    """
    objective.to(runtime.device).eval()
    if objective.precompute is not None and schedule.epochs:
        faces = precompute(objective.precompute, faces, runtime, verbose)
    optimiser = torch.optim.Adam(
        [parameter for parameter in objective.parameters() if parameter.requires_grad],
        lr=schedule.learning_rate,
        weight_decay=schedule.weight_decay,
        fused=True,
    )
    targets = torch.as_tensor(labels, dtype=torch.long)
    steps = schedule.epochs * math.ceil(len(faces) / schedule.batch_size)
    history = []

    objective.train()
    with progress_bar("Training", steps, "step", verbose) as bar, runtime.repeatable():
        for epoch in range(1, schedule.epochs + 1):
            objective.start_epoch()
            total, seen = 0.0, 0
            for batch in torch.randperm(len(faces)).split(schedule.batch_size):
                inputs = load_batch(faces, batch.tolist(), runtime.device)
                with runtime.autocast():
                    loss = objective(inputs, targets[batch].to(runtime.device))
                loss.backward()
                objective.adjust_gradients()
                optimiser.step()
                optimiser.zero_grad()

                total, seen = total + loss.item() * len(batch), seen + len(batch)
                if not math.isfinite(total):
                    raise PadError(
                        f"Training diverged in epoch {epoch}: the loss is {total}. "
                        "Lower classifier__learning_rate."
                    )
                status = f"epoch {epoch}/{schedule.epochs}, loss {total / seen:.4f}"
                bar.set_postfix_str(status, refresh=False)
                bar.update()
            history.append(total / seen)
    objective.eval()
    return history
