"""The training loop of every method."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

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

#: Each epoch's mean ``loss`` and, if rows are held out, its ``held_out_loss``.
Losses = dict[str, list[float]]
Log = Callable[[Losses], None]


@dataclass(frozen=True)
class Schedule:
    """Adam's settings, and for how long it runs. ``cosine`` lets the rate fall to 0."""

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    betas: tuple[float, float] = (0.9, 0.999)
    cosine: bool = False
    #: Whether the epoch with the lowest held-out loss is kept, in place of the last.
    keeps_best: bool = False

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
    log: Log | None = None,
) -> Losses:
    """Minimise the objective on shuffled batches, and return each epoch's losses.

    Rows that are ``held_out`` are only measured. All randomness comes from torch's
    generator, which the caller seeds. Training goes on from the last epoch that was
    saved in ``checkpoint_file``.
    """
    objective.eval()
    if not schedule.epochs:
        return {}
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
            trainer.optimiser.factoring() if trainer.is_ours else nullcontext(),
        ):
            for epoch in range(done, schedule.epochs):
                trainer.run_epoch(epoch, rows[torch.randperm(len(rows))], bar)
                if len(held):
                    trainer.measure(held)
                if log:
                    log(state.losses)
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
    return state.losses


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
        self.optimiser: Any = objective.optimiser() or Optimiser(
            objective, schedule.betas, schedule.weight_decay
        )
        self.is_ours = isinstance(self.optimiser, Optimiser)
        self.state = State(objective, self.optimiser)

    def run_epoch(self, epoch: int, order: Tensor, bar: tqdm) -> None:
        """Take a step for each batch, and note the mean loss."""
        progress = epoch / self.schedule.epochs
        if self.is_ours:
            self.optimiser.param_groups[0]["lr"] = self.schedule.rate(progress)
        self.objective.train().start_epoch(progress)
        total = torch.zeros((), dtype=torch.float64, device=self.runtime.device)
        seen, looked = 0, monotonic()
        for loss, count in self._losses(order):
            loss.backward()
            self.objective.adjust_gradients()
            if self.is_ours:
                self.optimiser.advance()
            else:
                self.optimiser.step()
                self.optimiser.zero_grad()

            total, seen = total + loss.detach() * count, seen + count
            if monotonic() > looked + _LOOK_SECONDS or seen == len(order):
                mean, looked = _finite(total.item() / seen, epoch), monotonic()
                bar.set_postfix_str(_status(epoch, self.schedule, mean), refresh=False)
            bar.update()
        self.state.history.append(mean)

    @torch.no_grad()
    def measure(self, held: Tensor) -> None:
        """Note the loss on these rows, and copy the weights if they are to be kept."""
        self.objective.eval()
        total = sum(loss.item() * count for loss, count in self._losses(held))
        earlier = self.state.held_out
        if self.schedule.keeps_best and total / len(held) < min(
            earlier, default=math.inf
        ):
            self.state.best = deepcopy(self.objective.state_dict())
        earlier.append(total / len(held))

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
