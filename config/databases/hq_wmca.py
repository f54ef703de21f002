"""HQ-WMCA, with the CMFL paper's frames and schedule.

Store the place of your download once:

    bob config set bob.db.hq-wmca.directory PATH
"""

from bob_fas_cmfl.databases.hq_wmca import HqWmca

database = HqWmca(
    frames=10,
    settings={"cmfl": {"classifier__batch_size": 64, "classifier__epochs": 25}},
)
