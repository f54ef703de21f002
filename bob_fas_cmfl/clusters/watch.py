"""Dask's adaptive scaling, with the look at the queue that it lacks.

Dask counts a job as coming for ever if it was refused or ended before it connected, and
cancels a queued job that has more processes than the tasks need.
"""

import asyncio
import math
from collections.abc import Callable
from time import monotonic
from typing import Any

from distributed.deploy import Adaptive

from bob_fas_cmfl.clusters.requests import SECTION, Request
from bob_fas_cmfl.errors import ClusterError
from bob_fas_cmfl.util.progress import say

_MAX_FAILED_STARTS, _LOG_LINES = 3, 12
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 2, 60
# A batch system's master may be restarting.
_MAX_SILENCE_SECONDS = 600


class WatchfulAdaptive(Adaptive):
    """Scales by whole jobs, replaces those that ended, and gives up if none starts."""

    def __init__(
        self, cluster: Any, request: Request, on_failure: Callable[..., None], **_: Any
    ) -> None:
        self.request, self.on_failure = request, on_failure
        self.failed_starts, self.said = 0, ""
        self.connected: set[str] = set()
        self.changed = self.looked = self.answered = monotonic()
        super().__init__(
            cluster,
            maximum=request.jobs * request.processes,
            wait_count=30,  # The seconds for which an idle job is kept.
            # Each training gets a job of its own, whereas short tasks share one.
            target_duration="1us" if request.kind == "trainer" else "5s",
            worker_key=_job_of if request.processes > 1 else None,
        )

    async def target(self) -> int:
        jobs = {
            name: job
            for name, job in self.cluster.workers.items()
            if job.job_id or job.refusal
        }
        present = {
            name
            for name in jobs
            if any(name in (w, w.rpartition("-")[0]) for w in self.observed)
        }
        if new := {jobs[name].job_id for name in present} - self.connected:
            self.connected |= new
            self.failed_starts, self.changed = 0, monotonic()
        pause = max(_MIN_PAUSE_SECONDS, (monotonic() - self.changed) / 10)
        if not jobs:
            self.changed = self.answered = monotonic()
        elif monotonic() > self.looked + min(pause, _MAX_PAUSE_SECONDS):
            try:
                await self._look(jobs, present)
            except ClusterError as error:
                self.stop()
                self.on_failure(error)
        processes = self.request.processes
        return math.ceil(await super().target() / processes) * processes

    async def workers_to_close(self, target: Any) -> list[str]:
        """Close only jobs that are wholly idle."""
        return await super().workers_to_close(None)  # type: ignore[arg-type]

    async def _look(self, jobs: dict[str, Any], present: set[str]) -> None:
        self.looked, any_job = monotonic(), next(iter(jobs.values()))
        try:
            queue = await asyncio.to_thread(any_job.listings, any_job.job_name)
        except ClusterError:
            if monotonic() > self.answered + _MAX_SILENCE_SECONDS:
                raise
            return
        self.answered = monotonic()
        listed = {
            name: queue[j.job_id] for name, j in jobs.items() if j.job_id in queue
        }
        for listing in (listing for listing in listed.values() if listing.broken):
            raise ClusterError(
                f"A job cannot start: {listing.reason}. {self._remedy()}"
            )
        ended = {
            n: job
            for n, job in jobs.items()
            if n not in listed and self.cluster.workers.get(n) is job
        }
        failed = [job for job in ended.values() if job.job_id not in self.connected]
        # Beside jobs that work, a failure is a bad node or a limit on a user's jobs.
        if failed and not present and not (failed[0].refusal and listed):
            self._count_failure(failed[0])
        if ended:
            await self.cluster.scale_down(list(ended))
        waiting = [own.reason for own in listed.values() if not own.running]
        reasons = ", ".join(sorted({*waiting} - {"", "None"}))
        status = (
            f"{len(listed) - len(waiting)} running, {len(waiting)} queued {reasons}"
        )
        if listed and status != self.said:
            self.said, self.changed = status, monotonic()
            say(f"Jobs of {self.request.kind}s: {status.strip()}")

    def _count_failure(self, job: Any) -> None:
        self.failed_starts += 1
        log = job.log.read_text(errors="replace") if job.log.is_file() else ""
        is_hopeless = "Error" in log and not self.connected
        if self.failed_starts < _MAX_FAILED_STARTS and not is_hopeless:
            return
        if job.refusal:
            raise ClusterError(
                f"A job was not accepted. {job.refusal}\n{self._remedy()}"
            )
        cause = "\n  ".join(["Its log ends:", *log.splitlines()[-_LOG_LINES:]])
        if not log:
            cause = (
                f"It left no log in {job.log.parent}. Name a folder that the nodes "
                f"can see:\n  bob config set {SECTION}.folder PATH"
            )
        raise ClusterError(f"Job {job.job_id} ended before it connected. {cause}")

    def _remedy(self) -> str:
        key = f"{SECTION}.{'training_' * (self.request.kind == 'trainer')}queue"
        return (
            "Change the job's queue or resources, for example with: bob config set "
            f"{key} NAME"
        )

    def __del__(self) -> None:
        """Do nothing. Dask's own would write to a log that may be closed."""


def _job_of(worker: Any) -> str:
    return worker.name.rpartition("-")[0]
