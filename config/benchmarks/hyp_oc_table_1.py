"""Table I of Narayan and Patel, FG 2024: each dataset on its own (Protocol 1)."""

from bob_fas_cmfl import Grid
from bob_fas_cmfl.config.benchmarks.common import (
    COLOUR_DATASETS,
    DINO_ON_COLOUR,
    HYP_OC_NOTE,
    ONE_CLASS,
)

grid = Grid(
    "Hyp-OC, Table I: within each dataset",
    methods={**ONE_CLASS, **DINO_ON_COLOUR},
    targets=COLOUR_DATASETS,
    seeds=range(5),
    criterion="eer",
    figures=["hter", "eer", "auc"],
    published={
        "OC-SVM": {
            "eer": "56.843 54.375 47.778 59.892 57.323 55.242",
            "auc": "0.415 0.509 0.582 0.401 0.426",
        },
        "OC-GMM": {
            "eer": "62.427 50.000 62.593 60.158 54.948 58.025",
            "auc": "0.302 0.268 0.324 0.054 0.458",
        },
        "SVDD": {
            "eer": "41.807 36.250 40.648 24.633 35.823 35.832",
            "auc": "0.625 0.705 0.653 0.838 0.682",
        },
        "MD": {
            "eer": "51.413 49.583 57.963 47.137 58.010 52.822",
            "auc": "0.474 0.512 0.362 0.576 0.408",
        },
        "OC-CNN": {
            "eer": "46.865 37.292 44.722 34.825 44.302 41.601",
            "auc": "0.538 0.674 0.584 0.716 0.561",
        },
        "AD-fPAD": {
            "eer": "43.157 30.625 39.537 24.217 41.625 35.832",
            "auc": "0.569 0.733 0.651 0.824 0.605",
        },
        "DROCC": {
            "eer": "52.865 48.542 48.333 40.592 41.906 46.448",
            "auc": "0.444 0.499 0.499 0.648 0.608",
        },
        "Hyp-OC": {
            "eer": "34.074 27.292 25.019 14.711 40.600 28.339",
            "auc": "0.713 0.782 0.784 0.931 0.639",
        },
    },
    note=HYP_OC_NOTE,
)
