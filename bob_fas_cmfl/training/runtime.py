"""The device and the precision that a network runs with."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from bob_fas_cmfl.errors import PadError

PRECISIONS = ("auto", "float32", "bfloat16")


@dataclass(frozen=True)
class Runtime:
    """A device that exists on this machine, and a definite precision."""

    device: torch.device
    precision: str

    @classmethod
    def choose(cls, device: str, precision: str) -> Runtime:
        """Settle ``"auto"``: a GPU if there is one, and float32."""
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if device == "auto":
            device = "cuda" if gpus else "cpu"
        chosen = torch.device(device)
        if chosen.type == "cuda" and (chosen.index or 0) >= gpus:
            raise PadError(
                f"The device {device!r} was asked for, but torch sees {gpus} GPUs "
                "here. Use --set classifier__device=auto."
            )
        return cls(chosen, "float32" if precision == "auto" else precision)

    def autocast(self) -> torch.autocast:
        """Return the context for a forward pass."""
        reduced = self.precision == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=reduced)

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        """Keep cuDNN from kernels that vary, and from rounding float32 to TF32."""
        if self.device.type != "cuda":
            yield
            return
        with torch.backends.cudnn.flags(
            enabled=True, benchmark=False, deterministic=True, allow_tf32=False
        ):
            yield

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed torch for this block, and give the caller's random state back after."""
        on_gpu = self.device.type == "cuda"
        gpus = range(torch.cuda.device_count()) if on_gpu else ()
        with torch.random.fork_rng(devices=gpus):
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                torch.cuda.manual_seed_all(seed)
            yield
