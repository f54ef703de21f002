"""ROSE-Youtu, with the Hyp-OC paper's frames and schedule.

Store the place of your download once:

    bob config set bob.db.rose-youtu.directory PATH
"""

from bob_fas_cmfl.databases.rose_youtu import RoseYoutu

database = RoseYoutu(
    frames=1,
    settings={"hyp-oc": {"classifier__batch_size": 8, "classifier__epochs": 60}},
)
