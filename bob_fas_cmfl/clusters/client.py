"""A Dask client that brings its own jobs, on any SGE or SLURM cluster."""

import atexit
import os
import shutil
import tempfile
import threading
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from distributed import Client, SpecCluster
from distributed import Scheduler as DaskScheduler
from distributed.security import Security

from bob_fas_cmfl.clusters.pool import TRAINER, WORKER, Pool
from bob_fas_cmfl.clusters.requests import SECTION, Settings
from bob_fas_cmfl.clusters.systems import SYSTEMS
from bob_fas_cmfl.errors import ClusterError, unknown_name
from bob_fas_cmfl.util.progress import say

_TICK_SECONDS = 0.5
_POLL_SECONDS = 3
_QUIET_SECONDS = 10
# A batch system's master may be restarting.
_MAX_SILENCE_SECONDS = 600


class ClusterClient(Client):
    """Submits jobs as tasks appear, and ends them when they are idle.

    Only holders of this run's own TLS key can connect, and there is no dashboard.

    Parameters
    ----------
    system
        ``"sge"`` or ``"slurm"``.
    **settings
        Those of :doc:`/clusters`. They win over Bob's settings, and those over Dask's.
    """

    #: Why the cluster cannot do the work. Every task is then cancelled.
    failure: ClusterError | None = None
    #: Whether a caller reports the failure, so that the client need not.
    is_watched = False

    def __init__(self, system: str, **settings: Any) -> None:
        if system not in SYSTEMS:
            raise unknown_name("batch system", system, SYSTEMS)
        self.system, chosen = SYSTEMS[system], Settings(system, settings)
        self._job_name = f"{chosen.of_dask('name')}-{uuid.uuid4().hex[:8]}"
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_jobs, daemon=True)
        self.system.listings(self._job_name)  # Shows that the system is there.

        self.folder = _private_folder(chosen.get("folder"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        logs = Path(chosen.of_dask("log-directory") or self.folder).absolute()
        shared: dict[str, Any] = {"job_name": self._job_name}
        self.pools = [Pool(kind, chosen, logs, shared) for kind in (WORKER, TRAINER)]

        key, security = self.folder / "key.pem", _credentials(self.folder / "key.pem")
        place = {n: value for n in ("interface", "host") if (value := chosen.get(n))}
        options = {
            **(chosen.of_dask("scheduler-options") or {}),
            **place,
            "protocol": "tls://",
            "security": security,
            "dashboard": False,
            "dashboard_address": "127.0.0.1:0",  # For its health pages.
        }
        scheduler = {"cls": DaskScheduler, "options": options}
        cluster = SpecCluster(scheduler=scheduler, security=security, silence_logs=50)
        super().__init__(cluster, security=security)
        tls = [f"--tls-{part}={key}" for part in ("ca-file", "cert", "key")]
        shared.update(
            scheduler=cluster.scheduler_address,
            interface=place.get("interface"),
            protocol="tls://",
            worker_extra_args=tls,
        )
        atexit.register(self.close)
        self._keeper.start()

    def limit_workers(self, count: int) -> None:
        """Allow at most this many worker jobs."""
        self.pools[0].limit = count

    def _keep_jobs(self) -> None:
        self._polled = self._answered = monotonic()
        said, said_at = "", -float(_QUIET_SECONDS)
        while not self._stopping.wait(_TICK_SECONDS):
            if self.failure:
                with suppress(Exception):  # It may be closing.
                    self.cluster.sync(self._cancel_tasks)
                continue
            try:
                self._tend()
            except Exception as error:
                if self._stopping.is_set():
                    return
                self.failure = ClusterError(str(error))
                if not self.is_watched:
                    say(f"Error: {error}")
            status = "; ".join(pool.describe() for pool in self.pools if pool.jobs)
            if status not in ("", said) and monotonic() > said_at + _QUIET_SECONDS:
                said, said_at = status, monotonic()
                say(f"Jobs of {status}")

    def _tend(self) -> None:
        listings = None
        if monotonic() > self._polled + _POLL_SECONDS:
            self._polled = monotonic()
            try:
                listings = self.system.listings(self._job_name)
                self._answered = monotonic()
            except ClusterError:
                if monotonic() > self._answered + _MAX_SILENCE_SECONDS:
                    raise
        tasks, workers = self.cluster.sync(self._look)
        for pool in self.pools:
            pool.observe(workers)
            if listings is not None:
                pool.forget_ended(listings)
            if idle := pool.adapt(tasks[pool.kind], workers):
                self.cluster.sync(
                    self.cluster.scheduler.retire_workers,
                    names=idle,
                    close_workers=True,
                )

    async def _look(self) -> tuple[Counter[str], dict[str, bool]]:
        """Return the ready tasks of each kind, and whether each worker is busy."""
        scheduler = self.cluster.scheduler
        tasks = Counter(
            TRAINER if TRAINER in (task.resource_restrictions or ()) else WORKER
            for task in scheduler.tasks.values()
            if task.state in ("no-worker", "queued", "processing")
        )
        return tasks, {w.name: bool(w.processing) for w in scheduler.workers.values()}

    async def _cancel_tasks(self) -> None:
        scheduler = self.cluster.scheduler
        scheduler.stimulus_cancel(list(scheduler.tasks), self.id, force=True)

    def close(self, *arguments: Any, **options: Any) -> Any:
        """Delete every job, and the run's key."""
        if self._keeper.is_alive():
            self._stopping.set()
            self._keeper.join()
            numbers = [job.number for pool in self.pools for job in pool.jobs]
            with suppress(ClusterError):
                numbers += self.system.listings(self._job_name)
            with suppress(ClusterError):
                if numbers:
                    self.system.cancel(sorted(set(numbers)))
            super().close(*arguments, **options)
            self.cluster.close()
            shutil.rmtree(self.folder, ignore_errors=True)

    def __del__(self) -> None:
        """Do nothing: it is closed at exit, and may never have started."""


def _private_folder(parent: str | None) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(parent or Path(home, "bob_fas_cmfl")).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="cluster-", dir=folder))
    except OSError as error:
        raise ClusterError(
            f"Cannot write to {folder}: {error.strerror}. Name a folder that all nodes "
            f"see:\n  bob config set {SECTION}.folder PATH"
        ) from error


def _credentials(path: Path) -> Security:
    """Make a key and its self-signed certificate, in a file for this user alone."""
    fresh: Any = Security.temporary()
    path.touch(mode=0o600)
    path.write_text(fresh.tls_worker_key + fresh.tls_worker_cert)
    return fresh
