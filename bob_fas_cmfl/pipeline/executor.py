"""Running work in this process or on Dask's workers, and surviving their deaths."""

import os
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
import dask

# Bob imports it, which fails in any but the main thread. A worker loads this module
# there, but a task's samples in another.
import dask_jobqueue  # noqa: F401
import distributed
from dask.callbacks import Callback
from distributed import Client, KilledWorker, LocalCluster

from bob_fas_cmfl.clusters.client import ClusterClient
from bob_fas_cmfl.clusters.requests import CORES_VARIABLE, SECTION
from bob_fas_cmfl.errors import ClusterError
from bob_fas_cmfl.util.progress import forwarded
from bob_fas_cmfl.util.threads import one_core_each, torch_threads

#: Uses all of this machine's cores, without Dask.
AUTO = "auto"
MAX_DEATHS = 3
_MAX_RESUBMISSIONS = 10
_SMALL_BYTES = 100_000
_LOOK_SECONDS, _MAX_PAUSED_LOOKS = 5, 6
# The usual name, and then Idiap's queues, as Bob's own SGE client names them.
_GPU_RESOURCES = ("GPU", "q_gpu", "q_long_gpu", "q_short_gpu")
_MORE_MEMORY = (
    "The usual cause is too little memory. Raise a worker's --memory-limit, or on our "
    f"clusters: bob config set {SECTION}.memory 8GB"
)


@dataclass(frozen=True)
class Work:
    """A function of one item, and what to do about an item that kills its worker.

    Attributes
    ----------
    if_deadly
        Gives the result of an item that has killed ``MAX_DEATHS`` workers, or raises.
    progress
        Gives a key of the work that has been saved. Deaths count anew when it changes.
    """

    function: Callable[[Any], Any]
    if_deadly: Callable[[Any], Any] | None = None
    progress: Callable[[], str] = str

    def apply(self, items: Sequence[Any]) -> list[Any]:
        """Return each item's result."""
        return list(map(self.function, items))


@dataclass(frozen=True)
class Task:
    """Some items, and files that show whether a worker can see their data."""

    items: Sequence[Any]
    probe_files: Sequence[Path] = ()
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Executor:
    """Where the work runs.

    Attributes
    ----------
    client
        A Dask client, a local scheduler's name, ``"auto"``, or ``None`` for a loop.
    partition_size
        Samples in each task, if not the step's own choice.
    scratch
        A folder of this run's own, which all workers must see.
    trainers
        Where training runs, if not on the client or its own trainers.
    """

    client: Client | str | None = None
    partition_size: int | None = None
    scratch: Path | None = None
    trainers: Client | None = None

    @property
    def is_cluster(self) -> bool:
        """Whether the workers may be on other machines."""
        cluster = getattr(self.client, "cluster", None)
        return isinstance(self.client, Client) and not isinstance(cluster, LocalCluster)

    def map(
        self,
        work: Work,
        tasks: Sequence[Task],
        on_done: Callable[[Any], object],
        uses_one_core: bool = False,
    ) -> list[Any]:
        """Return the items' results in order. ``on_done`` gets each task's results."""
        results: dict[int, list[Any]] = {}

        def finish(position: int, result: list[Any]) -> None:
            results[position] = result
            on_done(result)

        lists = [task.items for task in tasks]
        if isinstance(self.client, Client):
            for position, result in self._on_workers(self.client, work, tasks):
                finish(position, result)
        elif self.client == AUTO and uses_one_core:
            with one_core_each() as pool:
                for position, result in enumerate(pool.map(work.apply, lists)):
                    finish(position, result)
        elif self.client in (AUTO, None):
            for position, items in enumerate(lists):
                finish(position, work.apply(items))
        else:
            graph = {
                ("task", i): (partial(work.apply, s),) for i, s in enumerate(lists)
            }
            get = dask.base.get_scheduler(scheduler=self.client)
            with Callback(posttask=lambda key, result, *_: finish(key[1], result)):
                get(graph, list(graph))
        return [item for position in range(len(tasks)) for item in results[position]]

    def call(self, kind: str, work: Work, item: Any, wants_gpu: bool = False) -> Any:
        """Run one job: on a cluster's ``"worker"`` or ``"trainer"``, or else here.

        Local workers have one core each, and nobody sees their progress bars.
        """
        trainers = self.trainers or getattr(self.client, "trainers", None)
        own = trainers if kind == "trainer" else None
        if not (own or self.is_cluster):
            return work.function(item)
        client, tasks = own or self.client, [Task([item])]
        resources = _gpu_resources(client) if wants_gpu and not own else None
        ((_, (result,)),) = self._on_workers(client, work, tasks, kind, resources)
        return result

    def _on_workers(
        self,
        client: Any,
        work: Work,
        tasks: Sequence[Task],
        kind: str = "worker",
        resources: dict[str, int] | None = None,
    ) -> Iterator[tuple[int, Any]]:
        """Yield each task's results as they come. One that loses its worker reruns."""
        if isinstance(self.client, ClusterClient):
            self.client.is_watched = True
        options = {"pure": False, "resources": resources}
        sent: Any = cloudpickle.dumps(work)
        pending: dict[Any, tuple[int, int]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()

        def submit(position: int, losses: int = 0) -> None:
            task = cloudpickle.dumps(tasks[position])  # Dask would search a list.
            future = client.submit(_run_task, sent, task, self.scratch, kind, **options)
            pending[future] = position, losses
            future.add_done_callback(finished.put)

        try:
            if len(sent) > _SMALL_BYTES and len(tasks) > 1:
                sent = client.submit(bytes, sent, **options)
            for position in range(len(tasks)):
                submit(position)
            while pending:
                position, losses = pending.pop(future := _next(finished, client))
                try:
                    yield position, future.result()
                except KilledWorker as error:
                    if losses == _MAX_RESUBMISSIONS:
                        raise ClusterError(
                            f"Workers keep dying. {_MORE_MEMORY}"
                        ) from error
                    submit(position, losses + 1)
                finally:
                    future.release()
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                lost = ClusterError("The run lost its Dask scheduler. Run it again.")
                raise getattr(self.client, "failure", None) or lost from error
            raise
        finally:
            for future in pending:
                future.release()


def _next(finished: SimpleQueue[Any], client: Any) -> Any:
    """Wait for a task to end, for as long as any worker can still work."""
    paused_looks = 0
    while paused_looks < _MAX_PAUSED_LOOKS:
        with suppress(Empty):
            return finished.get(timeout=_LOOK_SECONDS)
        if client.status != "running":
            raise CancelledError
        states = {own["status"] for own in client.scheduler_info()["workers"].values()}
        paused_looks = paused_looks + 1 if states == {"paused"} else 0
    raise ClusterError(f"Dask has paused every worker. {_MORE_MEMORY}")


def _gpu_resources(client: Any) -> dict[str, int] | None:
    """Return how a task asks for a GPU: of a worker, or of Bob's own SGE client."""
    workers = client.scheduler_info()["workers"].values()
    offered = {name for worker in workers for name in worker["resources"]}
    offered.update(getattr(client.cluster, "sge_job_spec", ()))
    return next(({name: 1} for name in _GPU_RESOURCES if name in offered), None)


def _run_task(sent: bytes, pickled: bytes, scratch: Path | None, kind: str) -> Any:
    try:
        task, work = cloudpickle.loads(pickled), cloudpickle.loads(sent)
    except ImportError as error:
        raise ClusterError(
            f"A worker lacks code that the run needs ({error}). Give the workers the "
            "same environment as this command."
        ) from error
    # Without this check, a missing mount would make every capture fail one by one.
    for path in filter(None, [scratch, *task.probe_files]):
        if not path.exists():
            raise ClusterError(
                f"The worker {distributed.get_worker().name} cannot see {path}. Keep "
                "the data and the cache on a disk that all nodes share."
            )
    threads = distributed.get_worker().state.nthreads if kind == "trainer" else 1
    cores = int(os.environ.get(CORES_VARIABLE, threads))
    with torch_threads(cores), forwarded(partial(distributed.print, file=sys.stderr)):
        return [
            _attempt(work, item, scratch, f"{task.name}-{position}")
            for position, item in enumerate(task.items)
        ]


def _attempt(work: Work, item: Any, scratch: Path | None, name: str) -> Any:
    """Leave a mark while an item is worked on. The marks that remain count deaths.

    Dask blames every task that a dead worker held. A task runs on one worker at a time,
    so marks under its name are never those of work in progress.
    """
    if scratch is None or work.if_deadly is None:
        return work.function(item)
    marks = (scratch / f"{name}-{work.progress()}-{n}" for n in range(MAX_DEATHS))
    if (mark := next((m for m in marks if not m.exists()), None)) is None:
        return work.if_deadly(item)
    mark.touch()
    try:
        return work.function(item)
    finally:
        mark.unlink(missing_ok=True)
