"""MSU-MFSD, CASIA-MFSD, Replay-Attack and OULU-NPU, across datasets.

Protocols: OCI_to_M, OMI_to_C, OCM_to_I, ICM_to_O, and the pairs such as C_to_I.
Each dataset is looked for where its own setting says, or under --directory.
"""

from bob_fas_cmfl.config.databases import (
    casia_mfsd,
    idiap_replay_attack,
    msu_mfsd,
    oulu,
)
from bob_fas_cmfl.databases.mcio import Mcio

database = Mcio(
    members={
        "M": msu_mfsd.database,
        "C": casia_mfsd.database,
        "I": idiap_replay_attack.database,
        "O": oulu.database,
    },
    # The Hyp-OC authors' schedules for three sources. One source keeps its own.
    settings={"hyp-oc": {"classifier__batch_size": 32, "classifier__epochs": 60}},
    by_protocol={
        "ICM_to_O": {
            "hyp-oc": {"classifier__batch_size": 32, "classifier__epochs": 100}
        }
    },
)
