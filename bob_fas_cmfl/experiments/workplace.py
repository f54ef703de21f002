"""Where a pipeline's work runs, and where its results are kept."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bob.pipelines import Sample
from distributed import Client

from bob_fas_cmfl.experiments.cache import Claim
from bob_fas_cmfl.experiments.frames import with_capture
from bob_fas_cmfl.experiments.scheduling import Part, Scheduler
from bob_fas_cmfl.progress import progress_bar

# Scoring always takes this many frames, so that any client finds another's scores.
_PARTITION = 64


class Workplace:
    """A scheduler, and the cache if there is one.

    ``models`` is another cache for trained models and their scores.
    """

    def __init__(
        self, scheduler: Scheduler, cache: Path | None, models: Path | None = None
    ) -> None:
        self.cache, self.models = cache, models or cache
        self.claims = [Claim(f) for f in dict.fromkeys([cache, self.models]) if f]
        scratch = self.claims[0].folder if self.claims else None
        self.scheduler = replace(scheduler, scratch=scratch)

    def close(self) -> None:
        """Let the cache be moved or cleared."""
        for claim in self.claims:
            claim.release()

    def crop(
        self, cropping: Any, samples: Sequence[Sample], title: str
    ) -> list[Sample]:
        """Return one sample for each chosen frame of each capture."""
        captures = [with_capture(sample) for sample in samples]
        # Enough tasks to keep all workers busy.
        size = max(1, min(len(captures) // 16, _PARTITION // 4))
        parts = self._parts(captures, size)
        if isinstance(self.scheduler.client, Client):
            parts = [
                replace(part, witnesses=_witnesses(part.samples)) for part in parts
            ]
        with progress_bar(title, len(samples), "capture", bool(samples)) as bar:
            return self.scheduler.map(cropping.transform, parts, bar.update, True)

    def score(
        self,
        function: Callable[[Any], list[Sample]],
        frames: Sequence[Sample],
        title: str,
    ) -> list[Sample]:
        """Return the scored frames."""
        with progress_bar(title, len(frames), "frame") as bar:
            return self.scheduler.map(
                function, self._parts(frames, _PARTITION), bar.update
            )

    def _parts(self, samples: Sequence[Sample], size: int) -> list[Part]:
        size = self.scheduler.partition_size or size
        return [Part(samples[i : i + size]) for i in range(0, len(samples), size)]


def _witnesses(samples: Sequence[Sample]) -> list[Path]:
    """Return a file that exists here from each folder that these captures use."""
    by_folder: dict[Path, Path] = {}
    for file in (file for sample in samples for file in sample.data.source.files):
        if file.parent not in by_folder and file.exists():
            by_folder[file.parent] = file
    return list(by_folder.values())
