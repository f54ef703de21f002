# bob pad benchmark compare.py
from bob_fas_cmfl import Grid, Method, Target

grid = Grid(
    "Trained on NUAA",
    methods={
        "oc-cnn": Method("oc-cnn", classifier__weights="imagenet"),
        "hyp-oc": Method("hyp-oc", classifier__weights="imagenet"),
        "dino-oc": "dino-oc",
        "dino-cmfl": "dino-cmfl",
    },
    targets={
        "Other people": "nuaa.csv",
        "Camera A": Target("site01.csv", train_on="nuaa.csv"),
        "Camera B": Target("site10.csv", train_on="nuaa.csv"),
    },
    figures=["hter", "bpcer", "auc", "training_time", "scoring_time"],
    intervals=True,
    summary=None,
)
