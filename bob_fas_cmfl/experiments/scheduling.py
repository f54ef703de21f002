"""Spreading a step over threads or Dask, or not, with a progress bar either way."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import dask

# Bob imports it, which fails in any but the main thread. A worker loads this module
# there, but a task's samples in another.
import dask_jobqueue  # noqa: F401
import distributed
from dask.callbacks import Callback
from distributed import Client, KilledWorker, LocalCluster, as_completed

from bob_fas_cmfl.errors import ClusterError
from bob_fas_cmfl.experiments.attempts import counting_deaths
from bob_fas_cmfl.job_client import JobClient
from bob_fas_cmfl.progress import forwarded
from bob_fas_cmfl.threads import one_core_each, torch_threads

Result = TypeVar("Result")

#: Uses all of this machine's cores, without Dask.
AUTO = "auto"
_MAX_RESUBMISSIONS = 10
_SMALL_BYTES = 100_000


@dataclass(frozen=True)
class Part:
    """One task's samples, and files that show whether a worker sees the data."""

    samples: Sequence[Any]
    witnesses: Sequence[Path] = ()


@dataclass(frozen=True)
class Scheduler:
    """Where the work runs.

    Attributes
    ----------
    client
        A Dask client, a local scheduler's name, ``"auto"``, or ``None`` for a loop.
    partition_size
        Samples in each task, if not the step's own choice.
    scratch
        A folder of this run's own, which all workers must see.
    """

    client: Client | str | None = None
    partition_size: int | None = None
    scratch: Path | None = field(default=None, compare=False)

    @property
    def is_cluster(self) -> bool:
        """Whether the workers may be on other machines."""
        client = self.client
        return isinstance(client, Client) and not isinstance(
            client.cluster, LocalCluster
        )

    def map(
        self,
        function: Callable[[Any], list[Result]],
        parts: Sequence[Part],
        on_done: Callable[[int], object],
        uses_one_core: bool = False,
    ) -> list[Result]:
        """Apply a function to each part's samples, and join the results in order."""
        results: dict[int, list[Result]] = {}

        def finish(position: int, result: list[Result]) -> None:
            results[position] = result
            on_done(len(parts[position].samples))

        lists = [part.samples for part in parts]
        if isinstance(self.client, Client):
            for position, result in self._on_workers(function, parts, "worker"):
                finish(position, result)
        elif self.client == AUTO and uses_one_core:
            with one_core_each() as pool:
                for position, result in enumerate(pool.map(function, lists)):
                    finish(position, result)
        elif self.client in (AUTO, None):
            for position, samples in enumerate(lists):
                finish(position, function(samples))
        else:
            graph = {("part", i): (partial(function, s),) for i, s in enumerate(lists)}
            get = dask.base.get_scheduler(scheduler=self.client)
            with Callback(posttask=lambda key, result, *_: finish(key[1], result)):
                get(graph, list(graph))
        return [item for position in range(len(parts)) for item in results[position]]

    def call(
        self, kind: str, function: Callable[[Any], Result], argument: Any
    ) -> Result:
        """Run one job: on a cluster's ``"worker"`` or ``"trainer"``, or else here.

        Local workers have one core each, and nobody sees their progress bars.
        """
        if not self.is_cluster:
            return function(argument)
        ((_, result),) = self._on_workers(function, [Part(argument)], kind)
        return result

    def _on_workers(
        self, function: Callable[[Any], Any], parts: Sequence[Part], kind: str
    ) -> Iterator[tuple[int, Any]]:
        """Yield each part's result as it comes. One that loses its worker reruns."""
        client: Any = self.client
        options = {"pure": False, "resources": self._resources(kind)}
        work: Any = cloudpickle.dumps(function)
        pending: dict[Any, tuple[int, int]] = {}

        def submit(position: int, losses: int = 0) -> Any:
            part = cloudpickle.dumps(parts[position])  # Dask would search a list.
            future = client.submit(_work, work, part, self.scratch, kind, **options)
            pending[future] = position, losses
            return future

        try:
            if len(work) > _SMALL_BYTES and len(parts) > 1:
                work = client.submit(bytes, work, **options)
            coming = as_completed([submit(position) for position in range(len(parts))])
            for future in coming:
                position, losses = pending.pop(future)
                try:
                    yield position, future.result()
                except KilledWorker as error:
                    if losses == _MAX_RESUBMISSIONS:
                        raise ClusterError(
                            "Workers keep dying. Their logs may say why; the usual "
                            "cause is too little memory."
                        ) from error
                    coming.add(submit(position, losses + 1))
                finally:
                    future.release()
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                lost = ClusterError("The run lost its Dask scheduler. Run it again.")
                raise getattr(client, "failure", None) or lost from error
            raise
        finally:
            for future in pending:
                future.release()

    def _resources(self, kind: str) -> dict[str, int] | None:
        """Return what a task asks for: on other clusters, a GPU for training."""
        client: Any = self.client
        if isinstance(client, JobClient):
            client.is_watched = True
            return {kind: 1}
        workers = client.scheduler_info()["workers"].values()
        has_gpu = any("GPU" in worker["resources"] for worker in workers)
        return {"GPU": 1} if kind == "trainer" and has_gpu else None


def _work(function: bytes, pickled: bytes, scratch: Path | None, kind: str) -> Any:
    try:
        part, call = cloudpickle.loads(pickled), cloudpickle.loads(function)
    except ImportError as error:
        raise ClusterError(
            f"A worker lacks code that the run needs ({error}). Give the workers the "
            "same environment as this command."
        ) from error
    # Or every file would count as a failed capture.
    for path in filter(None, [scratch, *part.witnesses]):
        if not path.exists():
            raise ClusterError(
                f"The worker {distributed.get_worker().name} cannot see {path}. Keep "
                "the data and the cache on a disk that all nodes share."
            )
    cores = distributed.get_worker().state.nthreads if kind == "trainer" else 1
    tell = partial(distributed.print, file=sys.stderr)
    with counting_deaths(scratch), torch_threads(cores), forwarded(tell):
        return call(part.samples)
