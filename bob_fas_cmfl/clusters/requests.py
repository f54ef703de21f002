"""What a job asks for: from arguments, else Bob's settings, else Dask's."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import dask
import dask_jobqueue  # noqa: F401  It gives Dask's configuration its defaults.
from dask.utils import parse_bytes, parse_timedelta

from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.util.process import DEVICE_VARIABLE
from bob_fas_cmfl.util.settings import setting

SECTION = "bob_fas_cmfl.cluster"
#: Tells a trainer how many cores its one task may use.
CORES_VARIABLE = "BOB_FAS_CMFL_CORES"
#: What a worker process is given. With torch loaded, it needs most of this.
PROCESS_MEMORY = 2 * 10**9
_TRAINING = "training_"
_WHOLE_RUN = ("interface", "host", "folder")


@dataclass(frozen=True)
class Request:
    """One kind of job. ``walltime`` is in seconds, and ``jobs`` is the most at once."""

    kind: str
    queue: str | None = None
    project: str | None = None
    memory: int = 0
    walltime: int = 4 * 3600
    cores: int = 1
    gpus: int = 0
    jobs: int = 16
    directives: tuple[str, ...] = ()
    parallel_environment: str | None = None

    @property
    def processes(self) -> int:
        """A worker's job has a process for each core, unless they would share a GPU."""
        return 1 if self.kind == "trainer" or self.gpus else self.cores

    @property
    def clock(self) -> str:
        """The wall time as hours, minutes and seconds."""
        minutes, seconds = divmod(self.walltime, 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"

    def environment(self) -> dict[str, object]:
        """Return the variables that tell the job's processes what they were given."""
        return {
            CORES_VARIABLE: self.cores // self.processes,
            DEVICE_VARIABLE: "cuda" if self.gpus else "cpu",
            # A paused worker has nothing to free, and would wait for ever.
            "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": False,
        }


_NAMES = [field.name for field in fields(Request)[1:]]


class Settings:
    """The settings of a cluster, whose ``system`` is ``"sge"`` or ``"slurm"``."""

    def __init__(self, system: str, arguments: Mapping[str, Any]) -> None:
        self.system = system
        stored = setting(SECTION) or {}
        self.given = {
            name.replace("-", "_").lower(): value
            for name, value in {**stored, **arguments}.items()
            if value not in (None, "")
        }
        known = [*_NAMES, *(_TRAINING + name for name in _NAMES), *_WHOLE_RUN]
        for name in self.given.keys() - set(known):
            raise unknown_name(f"setting of {SECTION}", name, known)

    def of_dask(self, name: str) -> Any:
        """Return one of Dask's ``jobqueue`` settings."""
        return dask.config.get(f"jobqueue.{self.system}.{name}", None)

    def get(self, name: str) -> Any:
        """Return a setting for all jobs, or ``None``."""
        project = {"sge": "project", "slurm": "account"}[self.system]
        theirs = {"project": project, "folder": "shared-temp-directory"}.get(name, name)
        bobs = setting(f"{self.system}.{project}") if name == "project" else None
        of_dask = self.of_dask(theirs)
        is_default = name == "walltime" and of_dask == "00:30:00"
        return self.given.get(name, bobs or (None if is_default else of_dask))

    def request(self, training: bool) -> Request:
        """Return the request of the jobs that train, or of the others."""
        values: dict[str, Any] = {}
        for name in _NAMES:
            key = (
                _TRAINING + name
                if training and _TRAINING + name in self.given
                else name
            )
            parse, example = _PARSERS.get(name, (str, ""))
            try:
                if (value := self.get(key)) is not None:
                    values[name] = parse(value)
            except (ValueError, TypeError, LookupError) as error:
                raise _bad_setting(key, f"cannot be {value!r}", example) from error
        if training:
            has_cores = self.system == "slurm" or "parallel_environment" in values
            values = {"jobs": 4, "cores": 4 if has_cores else 1, **values}
            if _TRAINING + "memory" not in self.given:
                values["memory"] = max(values.get("memory", 0), 16 * 10**9)
        request = Request("trainer" if training else "worker", **values)
        least = PROCESS_MEMORY * request.processes
        if 0 < request.memory < least:
            fault = f"is too little for {request.processes} processes"
            raise _bad_setting(
                _TRAINING * training + "memory", fault, f"{least // 10**9}GB"
            )
        return replace(request, memory=request.memory or least + PROCESS_MEMORY)


def _bad_setting(key: str, fault: str, example: str) -> PadError:
    command = f"bob config set {SECTION}.{key} {example}"
    return PadError(f"The cluster's {key} {fault}. Set it like this:\n  {command}")


def _at_least(least: int, value: int) -> int:
    if value < least:
        raise ValueError(value)
    return value


def _seconds(value: Any) -> int:
    """Refuse a bare number, which SGE takes for seconds and SLURM for minutes."""
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", str(value).strip()):
        days, hours, minutes, seconds = map(int, clock.groups("0"))
        return _at_least(1, ((days * 24 + hours) * 60 + minutes) * 60 + seconds)
    if not str(value).strip()[-1].isalpha():
        raise ValueError(value)
    return _at_least(1, int(parse_timedelta(str(value))))


def _directives(value: Any) -> tuple[str, ...]:
    """Split one text before each option, as a job script has one on each line."""
    if not isinstance(value, str):
        return tuple(value)
    return tuple(re.split(r" (?=-)", shlex.join(shlex.split(value))))


_PARSERS = {
    "memory": (lambda value: _at_least(10**8, parse_bytes(value)), "8GB"),
    "walltime": (_seconds, "04:00:00"),
    "cores": (lambda value: _at_least(1, int(value)), "4"),
    "gpus": (lambda value: _at_least(0, int(value)), "1"),
    "jobs": (lambda value: _at_least(1, int(value)), "32"),
    "directives": (_directives, "'--qos=long'"),
}
