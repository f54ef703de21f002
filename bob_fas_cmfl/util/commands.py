"""Running a batch system's commands."""

import subprocess

from bob_fas_cmfl.errors import ClusterError

_PATIENCE_SECONDS = 120


def call(*command: str) -> str:
    """Return a command's output, or raise its own message."""
    try:
        # In its own session, Ctrl-C cannot stop it while it deletes jobs.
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
