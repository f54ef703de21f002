"""Replay-Attack, with the Hyp-OC paper's frames and schedule.

Store the place of your download once:

    bob config set bob.db.idiap-replay-attack.directory PATH
"""

from bob_fas_cmfl.databases.replay_attack import ReplayAttack

database = ReplayAttack(
    frames=30,
    settings={
        "hyp-oc": {"classifier__batch_size": 32, "classifier__epochs": 50},
        "hyp-oc-reference": {"classifier__epochs": 30},
    },
)
