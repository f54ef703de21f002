"""Saving all that training has reached, so that it can go on after a kill."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import torch
from torch import Tensor, nn

from bob_fas_cmfl.util.checksummed import read_checksummed, write_checksummed
from bob_fas_cmfl.util.progress import say

# One of Hyp-OC's checkpoints has 1.8 GB, and its epoch can take a second.
_MAX_SHARE_OF_TIME = 0.1
_GUESSED_BYTES_PER_SECOND = 1e9


@dataclass
class State:
    """What an epoch changes. The ``best`` weights had the lowest held-out loss."""

    objective: nn.Module
    optimiser: torch.optim.Optimizer
    history: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    @property
    def losses(self) -> dict[str, list[float]]:
        """The losses that there are, by name."""
        named = {"loss": self.history, "held_out_loss": self.held_out}
        return {name: own for name, own in named.items() if own}


class Checkpoint:
    """A file that belongs to one training. Without a path, this does nothing."""

    def __init__(self, path: Path | None, device: torch.device) -> None:
        self.path = path
        self.device = device
        self.saved_at = monotonic()
        self.cost: float | None = None

    def save(self, state: State) -> None:
        """Write the state after an epoch, unless the last write is too recent."""
        if self.path is None:
            return
        parts = {
            "objective": state.objective.state_dict(),
            "best": state.best,
            "random": {kind: source.get_state() for kind, source in self._generators()},
            **{str(i): own for i, own in state.optimiser.state_dict()["state"].items()},
        }
        tensors = {
            f"{p}/{name}": t for p, own in parts.items() for name, t in own.items()
        }
        if not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
            return  # A user's optimiser has state that the file cannot hold.
        size = sum(tensor.nbytes for tensor in tensors.values())
        cost, start = self.cost or size / _GUESSED_BYTES_PER_SECOND, monotonic()
        if cost > _MAX_SHARE_OF_TIME * (start - self.saved_at):
            return
        arrays = {name: t.cpu().contiguous().numpy() for name, t in tensors.items()}
        write_checksummed(
            self.path, arrays, {"history": state.history, "held_out": state.held_out}
        )
        self.saved_at = monotonic()
        self.cost = self.saved_at - start

    def restore(self, state: State) -> None:
        """Fill ``state`` from the file, if there is a whole one."""
        if self.path is None or (saved := read_checksummed(self.path)) is None:
            return
        arrays, numbers = saved
        parts: dict[str, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = torch.from_numpy(array)
        state.objective.load_state_dict(parts.pop("objective"))
        state.best, randomness = parts.pop("best", {}), parts.pop("random")
        for kind, source in self._generators():
            source.set_state(randomness[kind])
        parameters = [p for own in state.optimiser.param_groups for p in own["params"]]
        for position, own in parts.items():
            parameter = parameters[int(position)]
            # Fused Adam walks through memory, so moments need their parameter's order.
            state.optimiser.state[parameter] = {
                name: torch.empty_like(parameter).copy_(t)
                if name != "step" and t.shape == parameter.shape
                else t.to(self.device)
                for name, t in own.items()
            }
        state.history, state.held_out = numbers["history"], numbers["held_out"]
        say(f"Training goes on after epoch {len(state.history)}.")

    def _generators(self) -> Iterator[tuple[str, torch.Generator]]:
        yield "cpu", torch.default_generator
        if self.device.type == "cuda":
            index = self.device.index
            index = torch.cuda.current_device() if index is None else index
            yield "cuda", torch.cuda.default_generators[index]
