"""OULU-NPU, with the Hyp-OC paper's schedule.

Store the place of your download once:

    bob config set bob.db.oulu.directory PATH
"""

from bob_fas_cmfl.databases.oulu import Oulu

database = Oulu(
    frames=20,  # Neither the paper nor its code says; this is Bob's number.
    settings={"hyp-oc": {"classifier__batch_size": 32, "classifier__epochs": 60}},
)
