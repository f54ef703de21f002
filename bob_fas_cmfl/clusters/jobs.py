"""dask-jobqueue's jobs, with a request that means the same on SGE and SLURM."""

import math
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import dask
from dask_jobqueue import SGECluster, SLURMCluster
from dask_jobqueue.core import Job
from dask_jobqueue.sge import SGEJob
from dask_jobqueue.slurm import SLURMJob
from distributed import Status

from bob_fas_cmfl.clusters.requests import SECTION, Request
from bob_fas_cmfl.errors import ClusterError
from bob_fas_cmfl.util.commands import call
from bob_fas_cmfl.util.progress import say
from bob_fas_cmfl.util.wording import counted


class Listing(NamedTuple):
    """What the queue says of a job. A ``broken`` one will never start."""

    running: bool
    reason: str = ""
    broken: bool = False


class _Job(Job):
    options: Any
    submit_command: Any
    cancel_command: Any
    job_id_regexp = r"(?m)(?:job |^)(?P<job_id>\d+)"
    #: The batch system's message, if it did not accept the job.
    refusal = ""

    def __init__(
        self, scheduler: str, name: str, request: Request, logs: Path, **options: Any
    ) -> None:
        def of_dask(name: str) -> Any:
            return dask.config.get(f"jobqueue.{self.config_name}.{name}") or ()

        own, key = self.options(request), options.pop("security").tls_worker_key
        # The user's directives come last, and so win.
        own["job_extra_directives"] += of_dask("job-extra-directives")
        own["job_extra_directives"] += request.directives
        own |= {"queue": request.queue, "walltime": request.clock}
        margin = min(300, request.walltime / 4)
        arguments = [
            *("--nthreads", "1", "--preload", "bob_fas_cmfl.clusters.worker"),
            *("--worker-class", "bob_fas_cmfl.clusters.worker.ReachableWorker"),
            *("--lifetime", f"{request.walltime - margin}s"),
            *("--lifetime-stagger", f"{margin / 4}s"),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *(
                shlex.quote(f"--tls-{part}={key}")
                for part in ("ca-file", "cert", "key")
            ),
        ]
        exports = [f"export {n}={value}" for n, value in request.environment().items()]
        super().__init__(
            scheduler,
            name,
            cores=request.cores,
            memory=request.memory,
            python=of_dask("python") or shlex.quote(sys.executable),
            job_script_prologue=[*exports, *of_dask("job-script-prologue")],
            worker_extra_args=[*arguments, *of_dask("worker-extra-args")],
            **own,
            **options,
        )
        self.log = logs / f"{name}.log"
        self.submit_command += " -o {0} -e {0}".format(shlex.quote(str(self.log)))

    async def start(self) -> None:
        """Keep a refusal, which Dask would only log while the run waits for ever."""
        try:
            await super().start()
        except (RuntimeError, ValueError, OSError) as error:
            said = str(error).split("stdout:")[-1].replace("stderr:", "")
            self.refusal = " ".join(said.split()) or "The command gave no reason."
            self.status = Status.running

    async def close(self) -> None:
        await super().close()
        self.status = Status.closed

    @classmethod
    def delete(cls, *numbers: str) -> None:
        if numbers:
            call(*shlex.split(cls.cancel_command), *numbers)

    @staticmethod
    def fitted(request: Request) -> Request:
        return request


class _SlurmJob(_Job, SLURMJob):
    cluster_class = SLURMCluster

    @staticmethod
    def options(request: Request) -> dict[str, Any]:
        # A requeued job would wait for a run that has replaced it.
        directives = [
            "--no-requeue",
            *[f"--gres=gpu:{request.gpus}"] * (request.gpus > 0),
        ]
        return {"account": request.project, "job_extra_directives": directives}

    @staticmethod
    def listings(job_name: str) -> dict[str, Listing]:
        lines = call("squeue", "--noheader", f"--name={job_name}", "--format=%i %T %r")
        never = "Partition(Config|.*Limit)|.*PerJob.*"
        return {
            number: Listing(state != "PENDING", why, bool(re.fullmatch(never, why)))
            for number, state, why in (x.split(" ", 2) for x in lines.splitlines())
        }


class _SgeJob(_Job, SGEJob):
    cluster_class = SGECluster

    @staticmethod
    def fitted(request: Request) -> Request:
        """Return the request with its GPUs for each slot, if SGE counts them so."""
        if request.cores > 1 and not request.parallel_environment:
            raise ClusterError(
                "SGE gives a job several cores through a parallel environment. Choose "
                "one from `qconf -spl`:\n"
                f"  bob config set {SECTION}.parallel_environment NAME"
            )
        per_slot = r"(?m)^gpu(\s+\S+){4}\s+YES\s"
        if request.gpus and re.search(per_slot, call("qconf", "-sc")):
            cores = math.gcd(request.cores, request.gpus)
            if cores < request.cores:
                say(
                    "This SGE counts GPUs for each core, so each job is limited to "
                    f"{counted(cores, 'core')}."
                )
            return replace(request, cores=cores, gpus=request.gpus // cores)
        return request

    @staticmethod
    def options(request: Request) -> dict[str, Any]:
        megabytes = math.ceil(request.memory / request.cores / 2**20)  # For each slot.
        directives = ["-V", "-S /bin/bash", f"-l mem_free={megabytes}M"]
        if request.gpus:
            directives.append(f"-l gpu={request.gpus}")
        if request.cores > 1:
            directives.append(f"-pe {request.parallel_environment} {request.cores}")
        return {"project": request.project, "job_extra_directives": directives}

    @staticmethod
    def listings(job_name: str) -> dict[str, Listing]:
        found = {}
        for job in ElementTree.fromstring(call("qstat", "-xml")).iter("job_list"):
            number, state = job.findtext("JB_job_number", ""), job.findtext("state", "")
            if job.findtext("JB_name") == job_name:
                details = call("qstat", "-j", number) if "E" in state else ""
                why = " ".join(re.findall("error reason.*", details)) or "held" * (
                    "h" in state
                )
                found[number] = Listing("q" not in state, why, "E" in state)
        for number in [n for n, own in found.items() if own == Listing(False)][:1]:
            try:
                call("qalter", "-w", "v", number)  # It only verifies the request.
            except ClusterError as error:
                if "no suitable queues" in str(error):
                    found[number] = Listing(False, " ".join(str(error).split())[:300])
        return found


SYSTEMS: dict[str, Any] = {"sge": _SgeJob, "slurm": _SlurmJob}
