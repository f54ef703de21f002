"""A grid on the drawn faces, which needs no download. Copy it to write your own."""

from bob_fas_cmfl import Grid, Method

grid = Grid(
    "Demo: attacks that are unseen in training",
    methods={
        "CMFL": "cmfl",
        "CMFL, depth head": Method("cmfl", head="depth"),
        "MC-PixBiS": Method("mc-pixbis", classifier__epochs=4),
        "OC-SVM": "oc-svm",
    },
    targets={name: f"demo:LOO_{name}" for name in ("makeup", "photo", "replay")},
    seeds=[0],
    criterion="eer",
    figures=["hter", "auc"],
    summary="mean-std",
    note="The faces are drawn, so these figures say nothing about real attacks.",
)
