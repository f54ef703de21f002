"""CASIA-MFSD, with the Hyp-OC paper's frames and schedule.

Store the place of your download once:

    bob config set bob.db.casia-mfsd.directory PATH
"""

from bob_fas_cmfl.databases.casia_mfsd import CasiaMfsd

database = CasiaMfsd(
    frames=2,
    settings={
        "hyp-oc": {"classifier__batch_size": 8, "classifier__epochs": 100},
        "hyp-oc-reference": {"classifier__epochs": 300},
    },
)
