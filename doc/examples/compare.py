# bob pad benchmark everyday.py compare.py
from bob_fas_cmfl import Grid, Target

grid = Grid(
    "Trained on NUAA",
    methods=["dino-oc", "dino-cmfl"],
    targets={
        "Other people": "nuaa.csv",
        "Other webcams": Target("webcams.csv", train_on="nuaa.csv"),
    },
    figures=["hter", "apcer_pooled", "bpcer", "auc", "training_time", "scoring_time"],
    intervals=True,
    summary=None,
)
