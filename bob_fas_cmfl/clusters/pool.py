"""The jobs of one kind: submitted as work appears, and ended as it runs out."""

import math
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any

from bob_fas_cmfl.clusters.requests import SECTION, Request, Settings
from bob_fas_cmfl.clusters.systems import SYSTEMS, Listing
from bob_fas_cmfl.errors import ClusterError

#: Dask's resources by which tasks ask for each kind of worker.
WORKER, TRAINER = "worker", "trainer"
_IDLE_SECONDS = 30
# A job takes a while to start, so a few short tasks share one.
_TASKS_PER_CORE = 4
_MAX_FAILED_STARTS = 3
_SUBMISSIONS_AT_ONCE = 8
_LOG_LINES = 12


@dataclass
class Job:
    """A submitted job, whose workers' names start with its own."""

    name: str
    number: str
    log: Path
    listing: Listing = field(default_factory=lambda: Listing(running=False))
    connected: bool = False
    busy_at: float = 0.0


class Pool:
    """Keeps as many jobs as the tasks of one ``kind`` can use."""

    def __init__(
        self, kind: str, settings: Settings, logs: Path, shared: Mapping[str, Any]
    ) -> None:
        self.kind, self.settings, self.logs, self.shared = kind, settings, logs, shared
        self.system = SYSTEMS[settings.system]
        self.request: Request = settings.request(training=kind == TRAINER)
        self.limit = self.request.jobs
        self.jobs: list[Job] = []
        self.names = (f"{shared['job_name']}-{kind}{n}" for n in count(1))
        self.has_worked, self.failed_starts = False, 0
        self.system.options(self.request)  # Refuses what cannot be asked for.

    def observe(self, workers: Mapping[str, bool]) -> None:
        """Take note of the connected workers: by name, whether each is busy."""
        for job in self.jobs:
            if own := [workers[name] for name in _workers_of(job, workers)]:
                if not job.connected:
                    self.has_worked, self.failed_starts = True, 0
                if any(own) or not job.connected:
                    job.busy_at = monotonic()
                job.connected = True

    def forget_ended(self, listings: Mapping[str, Listing]) -> None:
        """Drop the jobs that left the queue, and give up if new ones cannot start."""
        for job in list(self.jobs):
            if (listing := listings.get(job.number)) is None:
                self.jobs.remove(job)
                if not job.connected:
                    self._handle_failure(job)
            elif listing.broken:
                raise ClusterError(f"Job {job.number} cannot start: {listing.reason}")
            else:
                job.listing = listing

    def _handle_failure(self, job: Job) -> None:
        self.failed_starts += 1
        try:
            lines = job.log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
        except OSError:
            lines = []
        # One bad node, or one deleted job, does not end a run that is under way.
        is_fatal = not self.has_worked and any("Error" in line for line in lines)
        if not is_fatal and self.failed_starts < _MAX_FAILED_STARTS:
            return
        cause = "\n  ".join(["Its log ends:", *lines])
        if not lines:
            cause = (
                f"It left no log in {self.logs}. Unless it was deleted, the nodes "
                f"cannot see that folder. Name one that they can:\n"
                f"  bob config set {SECTION}.folder PATH"
            )
        raise ClusterError(
            f"Job {job.number} ended before its worker connected. {cause}"
        )

    def adapt(self, tasks: int, workers: Mapping[str, bool]) -> list[str]:
        """Submit and cancel jobs to suit the tasks. Return the workers to retire."""
        per_job = 1 if self.kind == TRAINER else _TASKS_PER_CORE * self.request.cores
        wanted = min(self.limit, math.ceil(tasks / per_job))
        # One that has lost its workers is ending, and need not be waited for.
        useful = [
            job for job in self.jobs if not job.connected or _workers_of(job, workers)
        ]
        room = min(wanted - len(useful), self.limit - len(self.jobs))
        for _ in range(min(room, _SUBMISSIONS_AT_ONCE)):
            self._submit()
        retiring = []
        for job in useful[wanted:] if tasks else self.jobs:
            if not job.connected and not job.listing.running:
                self.jobs.remove(job)
                with suppress(ClusterError):
                    self.system.cancel([job.number])
        for job in (job for job in useful if job.connected):
            if len(useful) > wanted and monotonic() > job.busy_at + _IDLE_SECONDS:
                wanted += 1
                retiring += _workers_of(job, workers)
        return retiring

    def _submit(self) -> None:
        name = next(self.names)
        log = self.logs / f"{name}.log"
        try:
            number = self.system.submit(self._script(name), log)
        except ClusterError as error:
            if self.has_worked and self.jobs:  # As at a limit on a user's jobs.
                self.limit = len(self.jobs)
                return
            prefix = "training_" if self.kind == TRAINER else ""
            raise ClusterError(
                f"A {self.kind}'s job was not accepted. {error.message}\nChange what "
                f"it asks for, as in: bob config set {SECTION}.{prefix}queue NAME"
            ) from error
        self.jobs.append(Job(name, number, log))

    def _script(self, name: str) -> Any:
        request, of_dask = self.request, self.settings.of_dask
        options = self.system.options(request)
        # The user's come last, and so win.
        options["job_extra_directives"] += [
            *(of_dask("job-extra-directives") or ()),
            *request.directives,
        ]
        margin = min(300, request.walltime / 4)
        arguments = [
            *("--resources", f"{self.kind}=1"),
            *("--lifetime", f"{request.walltime - margin}s"),
            *("--lifetime-stagger", f"{margin / 4}s"),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *("--preload", "bob_fas_cmfl.clusters.preload"),
        ]
        shared = dict(self.shared)
        arguments += shared.pop("worker_extra_args")
        return self.system.job_class(
            name=name,
            queue=request.queue,
            cores=request.cores,
            processes=1 if self.kind == TRAINER else request.cores,
            memory=request.memory,
            python=of_dask("python") or shlex.quote(sys.executable),
            worker_extra_args=[
                *map(shlex.quote, arguments),
                *(of_dask("worker-extra-args") or ()),
            ],
            **options,
            **shared,
        )

    def describe(self) -> str:
        """Say how many jobs run and wait, and why."""
        queued = [
            job for job in self.jobs if not (job.listing.running or job.connected)
        ]
        reasons = ", ".join(sorted({job.listing.reason for job in queued} - {""}))
        counts = f"{len(self.jobs) - len(queued)} running, {len(queued)} queued"
        return f"{self.kind}s: {counts}" + (f" ({reasons})" if reasons else "")


def _workers_of(job: Job, workers: Mapping[str, bool]) -> list[str]:
    return [name for name in workers if f"{name}-".startswith(f"{job.name}-")]
