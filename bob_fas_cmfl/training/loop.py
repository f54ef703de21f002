"""The training loop of every method."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Objective
from bob_fas_cmfl.networks.own import OwnNetwork
from bob_fas_cmfl.training.batches import Rows, load_batches, precompute
from bob_fas_cmfl.training.checkpoints import Checkpoint, State
from bob_fas_cmfl.training.optimiser import Optimiser
from bob_fas_cmfl.training.runtime import Runtime
from bob_fas_cmfl.util.progress import milestone, progress_bar

# Reading a loss makes the CPU wait for the GPU, so it is done only this often.
_LOOK_SECONDS = 0.5
_TELL_SECONDS = 60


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
    checkpoint_file: Path | None = None,
) -> list[float]:
    """Minimise the objective on shuffled batches, and return each epoch's mean loss.

    The last epoch is kept, unless rows are ``held_out``: those are not trained on, and
    the epoch with the lowest loss on them is kept. All randomness comes from torch's
    generator, which the caller seeds. Training goes on from the last epoch that was
    saved in ``checkpoint_file``.
    """
    objective.eval()
    if not schedule.epochs:
        return []
    held = torch.as_tensor(held_out, dtype=torch.long)
    rows = torch.as_tensor(np.delete(np.arange(len(faces)), held.numpy()))
    steps = math.ceil(len(rows) / schedule.batch_size)
    with runtime.working("Lower classifier__batch_size"):
        objective.to(runtime.device, memory_format=_layout(objective))  # type: ignore[call-overload]
        if objective.precompute is not None:
            faces = precompute(objective.precompute, faces, runtime, verbose)
        trainer = _Trainer(objective, faces, labels, schedule, runtime)
        state, checkpoint = trainer.state, Checkpoint(checkpoint_file, runtime.device)
        checkpoint.restore(state)
        done, told = len(state.history), -math.inf
        total = (schedule.epochs - done) * steps
        with (
            progress_bar("Training", total, "step", verbose) as bar,
            trainer.optimiser.factoring(),
        ):
            for epoch in range(done, schedule.epochs):
                trainer.run_epoch(epoch, rows[torch.randperm(len(rows))], bar)
                if len(held):
                    trainer.keep_if_best(held)
                if epoch + 1 < schedule.epochs:
                    checkpoint.save(state)
                if monotonic() > told + _TELL_SECONDS:
                    told = monotonic()
                    milestone(
                        f"Training: {_status(epoch, schedule, state.history[-1])}"
                    )
    if state.best:
        objective.load_state_dict(state.best)
    # As in a model file, so that both give the same digits.
    objective.eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return state.history


def _layout(objective: Objective) -> torch.memory_format:
    """Return channels-last, which is faster, unless a user's module may take views."""
    is_own = any(isinstance(module, OwnNetwork) for module in objective.modules())
    return torch.contiguous_format if is_own else torch.channels_last


class _Trainer:
    def __init__(
        self,
        objective: Objective,
        faces: Rows,
        labels: np.ndarray,
        schedule: Schedule,
        runtime: Runtime,
    ) -> None:
        self.objective, self.faces = objective, faces
        self.schedule, self.runtime = schedule, runtime
        self.labels = torch.as_tensor(labels, dtype=torch.long)
        self.optimiser = Optimiser(objective, schedule.betas, schedule.weight_decay)
        self.state = State(objective, self.optimiser)

    def run_epoch(self, epoch: int, order: Tensor, bar: tqdm) -> None:
        """Take a step for each batch, and note the mean loss."""
        progress = epoch / self.schedule.epochs
        self.optimiser.param_groups[0]["lr"] = self.schedule.rate(progress)
        self.objective.train().start_epoch(progress)
        total = torch.zeros((), dtype=torch.float64, device=self.runtime.device)
        seen, looked = 0, monotonic()
        for loss, count in self._losses(order):
            loss.backward()
            self.objective.adjust_gradients()
            self.optimiser.advance()

            total, seen = total + loss.detach() * count, seen + count
            if monotonic() > looked + _LOOK_SECONDS or seen == len(order):
                mean, looked = _finite(total.item() / seen, epoch), monotonic()
                bar.set_postfix_str(_status(epoch, self.schedule, mean), refresh=False)
            bar.update()
        self.state.history.append(mean)

    @torch.no_grad()
    def keep_if_best(self, held: Tensor) -> None:
        """Copy the weights, if no epoch had a lower loss on these rows."""
        self.objective.eval()
        total = sum(loss.item() * count for loss, count in self._losses(held))
        if total < self.state.lowest:
            self.state.lowest = total
            self.state.best = deepcopy(self.objective.state_dict())

    def _losses(self, order: Tensor) -> Iterator[tuple[Tensor, int]]:
        size, device = self.schedule.batch_size, self.runtime.device
        batches = load_batches(
            self.faces, [b.tolist() for b in order.split(size)], device
        )
        truths = self.labels[order].to(device).split(size)
        for batch, truth in zip(batches, truths, strict=True):
            with self.runtime.autocast():
                loss = self.objective(batch, truth)
            yield loss, len(batch)


def _status(epoch: int, schedule: Schedule, loss: float) -> str:
    return f"epoch {epoch + 1}/{schedule.epochs}, loss {loss:.4f}"


def _finite(loss: float, epoch: int) -> float:
    if not math.isfinite(loss):
        raise PadError(
            f"Training diverged in epoch {epoch + 1}: the loss is {loss}. Lower "
            "classifier__learning_rate."
        )
    return loss
