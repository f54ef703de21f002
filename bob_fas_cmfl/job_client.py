"""What a run needs of a Dask client that submits its own jobs."""

from abc import ABC, abstractmethod

from bob_fas_cmfl.errors import ClusterError


class JobClient(ABC):
    """Its workers offer the resources ``worker`` and ``trainer``."""

    #: Why the cluster cannot do the work. Every task is then cancelled.
    failure: ClusterError | None = None
    #: Whether a caller reports the failure, so that the client need not.
    is_watched = False

    @abstractmethod
    def limit_workers(self, count: int) -> None:
        """Allow at most this many worker jobs."""
