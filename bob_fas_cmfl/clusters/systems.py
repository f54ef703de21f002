"""Talking to SGE and SLURM. dask-jobqueue writes the job scripts."""

import math
import re
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from dask_jobqueue.sge import SGEJob
from dask_jobqueue.slurm import SLURMJob

from bob_fas_cmfl.clusters.requests import SECTION, Request
from bob_fas_cmfl.errors import ClusterError

_PATIENCE_SECONDS = 120


class Listing(NamedTuple):
    """What the queue says of a job. A ``broken`` one will never start."""

    running: bool
    reason: str = ""
    broken: bool = False


def call(*command: str) -> str:
    """Return a command's output, or raise its own message."""
    try:
        # In its own session, Ctrl-C cannot stop it between submitting and answering.
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise ClusterError(
            f"This machine has no {command[0]}. Run on the cluster's login node, or "
            "choose another client with -l."
        ) from error
    except subprocess.TimeoutExpired as error:
        raise ClusterError(f"{command[0]} does not answer. Try again later.") from error
    if done.returncode:
        raise ClusterError(f"{command[0]} says: {(done.stderr or done.stdout).strip()}")
    return done.stdout


class System(ABC):
    """A batch system."""

    job_class: Any

    @abstractmethod
    def options(self, request: Request) -> dict[str, Any]:
        """Return dask-jobqueue's arguments, with any ``job_extra_directives``."""

    @abstractmethod
    def listings(self, job_name: str) -> dict[str, Listing]:
        """Return the jobs of this name that have not ended, by their numbers."""

    def submit(self, job: Any, log: Path) -> str:
        """Return the job's number."""
        with job.job_file() as script:
            logging = ["-o", str(log), "-e", str(log)]
            answer = call(*shlex.split(job.submit_command), *logging, script)
        if not (number := re.search(r"job (\d+)|^(\d+)", answer, re.MULTILINE)):
            raise ClusterError(f"{job.submit_command} says: {answer.strip()}")
        return number[1] or number[2]

    def cancel(self, numbers: Sequence[str]) -> None:
        """Delete jobs. It fails if one has just ended, but deletes the others."""
        call(*shlex.split(self.job_class.cancel_command), *numbers)


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


class Slurm(System):
    """SLURM."""

    job_class = SLURMJob

    def options(self, request: Request) -> dict[str, Any]:
        gpus = [f"--gres=gpu:{request.gpus}"] if request.gpus else []
        return {
            "account": request.project,
            "walltime": _clock(request.walltime),
            # A requeued job would wait for a run that has replaced it.
            "job_extra_directives": ["--no-requeue", *gpus],
        }

    def listings(self, job_name: str) -> dict[str, Listing]:
        lines = call("squeue", "--noheader", f"--name={job_name}", "--format=%i %T %r")
        return {
            number: Listing(state != "PENDING", "" if reason == "None" else reason)
            for number, state, reason in (x.split(" ", 2) for x in lines.splitlines())
        }


class Sge(System):
    """Grid Engine."""

    job_class = SGEJob

    def options(self, request: Request) -> dict[str, Any]:
        # SGE counts resources for each slot.
        megabytes = math.ceil(request.memory / request.cores / 2**20)
        directives = ["-V", "-S /bin/bash", f"-l mem_free={megabytes}M"]
        if request.gpus:
            directives.append(f"-l gpu={request.gpus}")
        if request.cores > 1:
            if not request.parallel_environment:
                raise ClusterError(
                    "SGE gives a job several cores through a parallel environment. "
                    "Choose one from `qconf -spl`:\n"
                    f"  bob config set {SECTION}.parallel_environment NAME"
                )
            directives.append(f"-pe {request.parallel_environment} {request.cores}")
        return {
            "project": request.project,
            "walltime": _clock(request.walltime),
            "job_extra_directives": directives,
        }

    def listings(self, job_name: str) -> dict[str, Listing]:
        jobs = ElementTree.fromstring(call("qstat", "-xml")).iter("job_list")
        states = {
            job.findtext("JB_job_number", ""): job.findtext("state", "")
            for job in jobs
            if job.findtext("JB_name") == job_name
        }
        return {
            number: Listing(False, self._fault(number), broken=True)
            if "E" in state
            else Listing("q" not in state, "held" if "h" in state else "")
            for number, state in states.items()
        }

    def _fault(self, number: str) -> str:
        details = call("qstat", "-j", number).splitlines()
        return " ".join(" ".join(d for d in details if "error reason" in d).split())


SYSTEMS = {"sge": Sge(), "slurm": Slurm()}
