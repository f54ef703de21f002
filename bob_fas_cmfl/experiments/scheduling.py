"""Spreading a step over Dask, or not, with a progress bar either way."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import dask
from bob.pipelines import DaskWrapper, Sample, ToDaskBag
from dask.callbacks import Callback
from distributed import Client, LocalCluster, as_completed
from tqdm import tqdm

from bob_fas_cmfl.progress import progress_bar

Result = TypeVar("Result")

_MAX_PARTITION = 64


@dataclass(frozen=True)
class Scheduler:
    """Where the work runs.

    Attributes
    ----------
    client
        A Dask client, the name of a local Dask scheduler, or ``None`` for no Dask.
    partition_size
        Samples in each task. By default, enough tasks to keep all workers busy.
    """

    client: Client | str | None = None
    partition_size: int | None = None

    @property
    def is_cluster(self) -> bool:
        """Whether the workers may be on other machines."""
        client = self.client
        return isinstance(client, Client) and not isinstance(
            client.cluster, LocalCluster
        )

    def map(
        self, step: Any, method: str, samples: Sequence[Sample], title: str, unit: str
    ) -> list[Sample]:
        """Apply a method of ``step`` to the samples, in partitions, keeping order."""
        size = self.partition_size or max(1, min(len(samples) // 16, _MAX_PARTITION))
        parts = [samples[i : i + size] for i in range(0, len(samples), size)]
        with progress_bar(title, len(samples), unit, shown=bool(samples)) as bar:
            if self.client is None or not parts:
                results = []
                for part in parts:
                    results.append(getattr(step, method)(part))
                    bar.update(len(part))
            else:
                bag = ToDaskBag(partition_size=size).transform(samples)
                tasks = getattr(DaskWrapper(step), method)(bag).to_delayed()
                sizes = {t.key: len(p) for t, p in zip(tasks, parts, strict=True)}
                results = self._compute(tasks, sizes, bar)
        return [sample for result in results for sample in result]

    def _compute(self, tasks: list[Any], sizes: dict[Any, int], bar: tqdm) -> list[Any]:
        if not isinstance(self.client, Client):
            with Callback(posttask=lambda key, *_: bar.update(sizes.get(key, 0))):
                return list(dask.compute(*tasks, scheduler=self.client))
        with warnings.catch_warnings():
            # Without a cache, the graph is the only way to the workers.
            warnings.filterwarnings("ignore", message="Sending large graph")
            futures = self.client.compute(tasks)
        for future in as_completed(futures):
            future.result()  # Raises at the first error, not after all the work.
            bar.update(sizes[future.key])
        results = self.client.gather(futures)
        self.client.cancel(futures)  # Or the scheduler warns of lost results at exit.
        return results

    def train(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run a training job: on a cluster's worker, or else in this process.

        Local workers have one core each, and nobody sees their progress bars.
        """
        if isinstance(self.client, Client) and self.is_cluster:
            return self.client.submit(function, *arguments, pure=False).result()
        return function(*arguments)
