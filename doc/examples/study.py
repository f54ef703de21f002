# bob pad benchmark study.py -o study
from bob_fas_cmfl import Grid

grid = Grid(
    "New people, and unseen attacks",
    methods=["dino-oc", "dino-cmfl"],
    targets={"New people": "faces.csv:fold*of3", "Unseen": "faces.csv:LOO_*"},
    figures=["hter", "auc"],
    intervals=True,
    summary=None,
)
