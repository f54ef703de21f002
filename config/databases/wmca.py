"""WMCA, with the CMFL paper's schedule.

Store the place of your download once:

    bob config set bob.db.wmca.directory PATH
"""

from bob_fas_cmfl.databases.wmca import Wmca

database = Wmca(
    frames=50,  # The paper does not say; its authors' other work on WMCA takes 50.
    settings={"cmfl": {"classifier__batch_size": 64, "classifier__epochs": 25}},
)
