"""Table III of Narayan and Patel, FG 2024: from three datasets to the fourth.

This is their Protocol 2.
"""

from bob_fas_cmfl import Grid
from bob_fas_cmfl.config.benchmarks.common import DINO_ON_COLOUR, HYP_OC_NOTE, ONE_CLASS

grid = Grid(
    "Hyp-OC, Table III: from three datasets to the fourth",
    methods={**ONE_CLASS, **DINO_ON_COLOUR},
    targets={
        name.replace("_", " "): f"mcio:{name}"
        for name in ("OCI_to_M", "OMI_to_C", "OCM_to_I", "ICM_to_O")
    },
    seeds=range(3),
    criterion="eer",
    figures=["hter", "eer"],
    published={
        "OC-SVM": {"eer": "43.333 54.352 52.433 42.167 48.071"},
        "OC-GMM": {"eer": "67.083 50.185 50.250 56.083 55.900"},
        "SVDD": {"eer": "32.292 43.981 48.250 36.125 40.162"},
        "MD": {"eer": "54.167 58.611 47.058 58.500 54.584"},
        "OC-CNN": {"eer": "44.375 49.722 38.471 48.365 45.233"},
        "AD-fPAD": {"eer": "36.250 38.025 34.650 44.087 38.253"},
        "DROCC": {"eer": "37.917 42.037 43.250 45.656 42.215"},
        "Hyp-OC": {"eer": "31.875 30.278 30.778 43.156 34.022"},
    },
    note=HYP_OC_NOTE,
)
