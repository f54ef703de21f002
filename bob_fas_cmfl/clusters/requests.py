"""What a job asks for: from arguments, else Bob's settings, else Dask's."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import dask
import dask_jobqueue  # noqa: F401  It gives Dask's configuration its defaults.
from dask.utils import parse_bytes, parse_timedelta

from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.util.settings import setting

SECTION = "bob_fas_cmfl.cluster"
_TRAINING = "training_"
_DEFAULTS = {"memory": "4GB", "cores": 1, "gpus": 0, "jobs": 16, "directives": ()}
# Training inherits the rest from the other jobs.
_TRAINING_DEFAULTS = {"memory": "16GB", "jobs": 4}
_WHOLE_RUN = ("interface", "host", "folder")


@dataclass(frozen=True)
class Request:
    """One kind of job. ``walltime`` is in seconds, and ``jobs`` is the most at once."""

    queue: str | None
    project: str | None
    memory: int
    walltime: int
    cores: int
    gpus: int
    jobs: int
    directives: tuple[str, ...]
    parallel_environment: str | None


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
        names = [field.name for field in fields(Request)]
        known = [*names, *(_TRAINING + name for name in names), *_WHOLE_RUN]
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
        return self.given.get(name, bobs or self.of_dask(theirs) or _DEFAULTS.get(name))

    def request(self, training: bool) -> Request:
        """Return the request of the jobs that train, or of the others."""
        values = {}
        for name in (field.name for field in fields(Request)):
            key, value = name, self.get(name)
            if training and _TRAINING + name in self.given:
                key = _TRAINING + name
                value = self.given[key]
            elif training and value == _DEFAULTS.get(name):
                value = _TRAINING_DEFAULTS.get(name, value)
            parse, example = _PARSERS.get(name, (str, ""))
            try:
                values[name] = None if value is None else parse(value)
            except (ValueError, TypeError, LookupError) as error:
                raise PadError(
                    f"The cluster's {key} cannot be {value!r}. Set it like this:\n"
                    f"  bob config set {SECTION}.{key} {example}"
                ) from error
        return Request(**values)  # type: ignore[arg-type]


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
