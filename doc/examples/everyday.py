# bob pad benchmark everyday.py compare.py
from bob_fas_cmfl import Grid, Target

grid = Grid(
    "Trained on everyday pictures, without a real attack",
    methods=["dino-oc"],
    targets={
        name: Target(f"{name}.csv", train_on="everyday/manifest.csv")
        for name in ("webcams", "phones", "nuaa")
    },
    figures=["hter", "apcer_pooled", "bpcer", "auc"],
    intervals=True,
    summary=None,
)
