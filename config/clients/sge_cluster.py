"""Any SGE cluster.

Store its settings once, as in:

    bob config set bob_fas_cmfl.cluster.queue NAME

Or copy this file, give them as arguments, and pass the copy to -l:

    ClusterClient("sge", queue="short", jobs=64, training_gpus=1)
"""

from bob_fas_cmfl import ClusterClient

dask_client = ClusterClient("sge")
