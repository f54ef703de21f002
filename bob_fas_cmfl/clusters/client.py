"""A Dask client that brings its own jobs, on any SGE or SLURM cluster."""

import atexit
import os
import shutil
import tempfile
import threading
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from distributed import Client

from bob_fas_cmfl.clusters.jobs import SYSTEMS
from bob_fas_cmfl.clusters.requests import SECTION, Settings
from bob_fas_cmfl.clusters.watch import WatchfulAdaptive
from bob_fas_cmfl.errors import ClusterError, unknown_name
from bob_fas_cmfl.util.progress import say
from bob_fas_cmfl.util.tls import private_security


class ClusterClient(Client):
    """A Dask client whose jobs start as tasks appear, and end when they are idle.

    Only holders of this run's own TLS key can connect, and there is no dashboard.

    Parameters
    ----------
    system : {"sge", "slurm"}
        The batch system.
    **settings
        Those of :doc:`/clusters`. They win over Bob's settings, and those over Dask's.

    Attributes
    ----------
    trainers : distributed.Client
        A second client, whose jobs have the ``training_`` settings.
    """

    #: Why the cluster cannot do the work. Both clients are then closed.
    failure: ClusterError | None = None
    #: Whether a caller reports the failure, so that the client need not.
    is_watched = False

    def __init__(self, system: str, **settings: Any) -> None:
        if system not in SYSTEMS:
            raise unknown_name("batch system", system, SYSTEMS)
        self._job_class, chosen = SYSTEMS[system], Settings(system, settings)
        self._job_name = f"{chosen.of_dask('name')}-{uuid.uuid4().hex[:8]}"
        self._job_class.listings(self._job_name)  # Shows that the system is there.
        requests = [self._job_class.fitted(chosen.request(t)) for t in (False, True)]

        self.folder = _private_folder(chosen.get("folder"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        security = private_security(self.folder / "key.pem")
        place = {n: value for n in ("interface", "host") if (value := chosen.get(n))}
        private = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        options = {**(chosen.of_dask("scheduler-options") or {}), **place, **private}
        self._cleanup, self._closing = ExitStack(), threading.RLock()
        self._cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self._cleanup.callback(self._delete_jobs)
        clusters, self._scalers = [], []
        for request in requests:
            cluster = self._job_class.cluster_class(
                job_cls=self._job_class,
                name=f"{self._job_name}-{request.kind}",
                job_name=self._job_name,
                request=request,
                logs=Path(chosen.of_dask("log-directory") or self.folder).absolute(),
                processes=request.processes,
                security=security,
                interface=place.get("interface"),
                scheduler_options=options,
                silence_logs="critical",
            )
            clusters.append(self._cleanup.enter_context(cluster))
            watch = {"request": request, "on_failure": self._fail}
            self._scalers.append(cluster.adapt(WatchfulAdaptive, **watch))
        self.trainers = Client(clusters[1], set_as_default=False)
        super().__init__(clusters[0])
        for end in (super().close, self.trainers.close, self._delete_jobs):
            self._cleanup.callback(end)
        atexit.register(self.close)

    def limit_workers(self, count: int) -> None:
        """Allow at most this many worker jobs."""
        self._scalers[0].maximum = count * self._scalers[0].request.processes

    def _fail(self, error: ClusterError) -> None:
        self.failure = error
        if not self.is_watched:
            say(f"Error: {error}")
        threading.Thread(target=self.close).start()  # It waits for the caller's loop.

    def _delete_jobs(self) -> None:
        """Delete them by name, which finds one whose submission was interrupted."""
        for scaler in self._scalers:
            scaler.maximum = 0
        with suppress(ClusterError):
            self._job_class.delete(*self._job_class.listings(self._job_name))

    def close(self, *_: Any, **__: Any) -> Any:
        """Delete every job, and the run's key."""
        with self._closing:
            self._cleanup.close()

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
