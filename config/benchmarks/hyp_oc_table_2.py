"""Table II of Narayan and Patel, FG 2024: from one dataset to another.

This is their Protocol 3.
"""

from bob_fas_cmfl import Grid
from bob_fas_cmfl.config.benchmarks.common import DINO_ON_COLOUR, HYP_OC_NOTE, ONE_CLASS

grid = Grid(
    "Hyp-OC, Table II: from one dataset to another",
    methods={**ONE_CLASS, **DINO_ON_COLOUR},
    targets={
        f"{a} to {b}": f"mcio:{a}_to_{b}" for a in "CIMO" for b in "CIMO" if a != b
    },
    seeds=range(5),
    criterion="eer",
    figures=["hter", "eer"],
    published={
        "OC-SVM": {
            "eer": "36.033 34.167 41.583 51.667 37.500 43.917 45.648 "
            "45.696 55.865 55.093 53.354 45.000 45.460"
        },
        "OC-GMM": {
            "eer": "50.000 50.625 50.000 53.426 61.667 51.792 50.000 "
            "50.000 50.000 50.463 50.888 65.000 52.822"
        },
        "SVDD": {
            "eer": "35.225 33.958 40.729 41.944 37.500 45.031 44.630 "
            "50.013 37.469 45.926 46.967 32.292 40.974"
        },
        "MD": {
            "eer": "47.246 56.042 58.427 58.148 54.792 58.552 58.426 "
            "47.175 56.781 58.611 46.929 54.167 54.608"
        },
        "OC-CNN": {
            "eer": "49.363 49.375 39.344 48.519 48.750 42.552 49.722 "
            "56.067 49.469 47.130 44.767 45.833 47.574"
        },
        "AD-fPAD": {
            "eer": "50.192 47.917 35.208 40.278 44.792 45.667 48.796 "
            "48.408 48.531 50.463 54.017 45.625 46.658"
        },
        "DROCC": {
            "eer": "47.542 70.000 52.958 41.667 53.750 46.177 47.778 "
            "50.483 40.875 45.000 35.129 47.292 48.221"
        },
        "Hyp-OC": {
            "eer": "29.672 35.667 45.217 32.278 36.833 46.254 33.093 "
            "35.790 41.229 36.000 51.360 34.958 38.196"
        },
    },
    note=HYP_OC_NOTE,
)
