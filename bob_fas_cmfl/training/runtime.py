"""The device and the precision that a network runs with."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from threading import RLock
from typing import Any

import torch

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.process import DEVICE_VARIABLE
from bob_fas_cmfl.util.progress import say

PRECISIONS = ("auto", "float32", "bfloat16")
USE_THE_CPU = "Set classifier__device=cpu"
# torch has one generator for all threads, so seeded blocks take turns.
_SEEDING = RLock()


@dataclass(frozen=True)
class Runtime:
    """A device that exists on this machine, and a definite precision."""

    device: torch.device
    precision: str

    @classmethod
    def choose(cls, device: str, precision: str, may_reduce: bool = False) -> Runtime:
        """Settle ``"auto"``: a GPU that works, and bfloat16 where allowed and fast."""
        if device == "auto":
            device = os.environ.get(DEVICE_VARIABLE) or _any_device()
        chosen = torch.device(device)
        if chosen.type == "cuda" and (fault := _gpu_fault(chosen.index or 0)):
            raise PadError(
                f"The device {device!r} was asked for, but cannot be used on "
                f"{platform.node()}: {fault} To use the CPU instead, set "
                "classifier__device=cpu, or remove gpus from the cluster's settings."
            )
        if precision == "auto":
            precision = (
                "bfloat16" if may_reduce and _has_bfloat16(chosen) else "float32"
            )
        return cls(chosen, precision)

    def __str__(self) -> str:
        is_gpu = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if is_gpu else "the CPU"
        return f"{name} of {platform.node()}, in {self.precision}"

    @property
    def dtype(self) -> torch.dtype:
        """The type of a convolution's numbers."""
        return getattr(torch, self.precision)

    def autocast(self) -> torch.autocast:
        """Return the context for a forward pass."""
        reduced = self.precision == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=reduced)

    @contextmanager
    def working(self, remedy: str) -> Iterator[None]:
        """On a GPU, keep results repeatable, and explain running out of memory."""
        if self.device.type != "cuda":
            yield
            return
        try:
            with _exact_cudnn():
                yield
        except torch.OutOfMemoryError as error:
            gpu = torch.cuda.get_device_properties(self.device)
            raise PadError(
                f"The GPU ({gpu.name}, {gpu.total_memory >> 30} GB) ran out of memory. "
                f"{remedy}, or stop other programs that use it."
            ) from error

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed torch for this block, and give the caller's random state back after."""
        on_gpu = self.device.type == "cuda"
        gpus = range(torch.cuda.device_count()) if on_gpu else ()
        with _SEEDING, torch.random.fork_rng(devices=gpus):
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                torch.cuda.manual_seed_all(seed)
            yield


@cache
def _any_device() -> str:
    if not torch.cuda.device_count():
        return "cpu"
    if fault := _gpu_fault(0):
        say(f"The GPU cannot be used, so the CPU is, which is far slower: {fault}")
    return "cpu" if fault else "cuda"


@cache
def _gpu_fault(index: int) -> str | None:
    """Run a kernel, since torch also lists cards that it or the driver cannot serve."""
    try:
        torch.ones(1, device=f"cuda:{index}").add_(1).item()
    except (RuntimeError, AssertionError) as error:  # The latter is a CPU-only torch's.
        return f"{str(error).splitlines()[0].rstrip('.')}."
    return None


@contextmanager
def _exact_cudnn() -> Iterator[None]:
    """Keep cuDNN from kernels whose results vary, and from rounding float32 to TF32.

    ``cudnn.flags`` raises in a program that has set ``fp32_precision``, which replaced
    ``allow_tf32`` in torch 2.9.
    """
    cudnn: Any = torch.backends.cudnn
    wanted: list[Any] = [(cudnn, "benchmark", False), (cudnn, "deterministic", True)]
    if hasattr(cudnn, "conv"):
        wanted.append((cudnn.conv, "fp32_precision", "ieee"))
    else:
        wanted.append((cudnn, "allow_tf32", False))
    with ExitStack() as stack:
        for owner, name, value in wanted:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def _has_bfloat16(device: torch.device) -> bool:
    """Say whether it has such instructions. Emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    # The first heeds the settings that limit torch's instructions. The second asks the
    # processor, and has no public name in older releases.
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and torch.cpu._is_avx512_bf16_supported()
