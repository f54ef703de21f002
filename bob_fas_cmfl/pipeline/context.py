"""Where one run's work happens and is kept, and what it notes on the way."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter

from bob.pipelines import Sample

from bob_fas_cmfl.cache.store import Cache, Scratch
from bob_fas_cmfl.pipeline.executor import Executor
from bob_fas_cmfl.training.loop import Log

_log = logging.getLogger(__name__)


@dataclass
class Context:
    """An executor and its caches. ``replace(context)`` starts the notes afresh.

    Attributes
    ----------
    model_cache
        Where trained models and their scores go, if not into ``cache``.
    training_log
        Is given the losses after each epoch.
    timings
        The seconds that each stage took.
    thumbnails
        For each group, the thumbnail of each frame, with the name of its capture.
    failed_in_training
        The training frames that could not be used, each with its ``failure``.
    """

    executor: Executor = field(default_factory=Executor)
    cache: Cache | None = None
    model_cache: Cache | None = None
    scratches: list[Scratch] = field(default_factory=list)
    training_log: Log | None = None
    timings: dict[str, float] = field(init=False, default_factory=dict)
    thumbnails: dict[str, list[tuple[str, bytes]]] = field(
        init=False, default_factory=dict
    )
    failed_in_training: list[Sample] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self.model_cache = self.model_cache or self.cache
        if self.cache and self.model_cache and not self.scratches:
            caches = dict.fromkeys([self.cache, self.model_cache])
            self.scratches = list(map(Scratch, caches))
            self.executor = replace(self.executor, scratch=self.scratches[0].folder)

    def close(self) -> None:
        """Let the caches be moved or cleared."""
        for scratch in self.scratches:
            scratch.close()

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Note how long the block takes."""
        start = perf_counter()
        yield
        self.timings[stage] = perf_counter() - start
        _log.info("The stage %r took %.1f s.", stage, self.timings[stage])
