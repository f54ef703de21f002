# bob pad benchmark compare.py
from bob_fas_cmfl import Grid, Method, Target

grid = Grid(
    "Trained on NUAA",
    methods={
        "hyp-oc": Method("hyp-oc", classifier__weights="imagenet"),
        "dino-oc": "dino-oc",
        "dino-cmfl": "dino-cmfl",
    },
    targets={
        "Other people": "nuaa.csv",
        "Other webcams": Target("webcams.csv", train_on="nuaa.csv"),
    },
    figures=["hter", "apcer_pooled", "bpcer", "auc", "training_time", "scoring_time"],
    intervals=True,
    summary=None,
)
