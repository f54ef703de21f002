"""Drawn RGB-D faces, to try a method in a minute with no download.

Protocols: grandtest, LOO_makeup, LOO_photo and LOO_replay.

The papers use pretrained weights, 224-pixel crops and 25 to 100 epochs. The settings
below scale that down, and raise the learning rate to suit a random start.
"""

from bob_fas_cmfl.databases.demo import Demo

database = Demo(
    settings={
        "*": {"cropper__size": 32, "classifier__weights": None},
        "cmfl": {
            "classifier__epochs": 6,
            "classifier__batch_size": 16,
            "classifier__learning_rate": 3e-4,
        },
        "hyp-oc": {"classifier__epochs": 6, "classifier__learning_rate": 1e-5},
        "drocc": {"classifier__epochs": 1, "classifier__ascent_steps": 1},
        "mccnn-occl-gmm": {
            "classifier__epochs": 3,
            "classifier__batch_size": 16,
            "classifier__learning_rate": 3e-5,
        },
        "mc-resnet-dlas": {
            "cropper__size": 70,
            "classifier__epochs": 2,
            "classifier__batch_size": 8,
            "classifier__learning_rate": 3e-4,
        },
    }
)
