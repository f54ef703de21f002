"""Table 5 of George and Marcel, CVPR 2021: across WMCA and HQ-WMCA.

As in the paper, the dev group of the dataset that is tested sets the threshold.
"""

from bob_fas_cmfl import Grid, Target
from bob_fas_cmfl.config.benchmarks.common import DINO_WITH_DEPTH

WMCA, HQ_WMCA = "wmca:grandtest", "hq-wmca:grand_test-curated"

grid = Grid(
    "CMFL, Table 5: across datasets",
    methods={
        "MC-PixBiS": "mc-pixbis",
        "MC-ResNetDLAS": "mc-resnet-dlas",
        "MCCNN-OCCL-GMM": "mccnn-occl-gmm",
        "CMFL": "cmfl",
        **DINO_WITH_DEPTH,
    },
    targets={
        "WMCA": WMCA,
        "WMCA to HQ-WMCA": Target(HQ_WMCA, train_on=WMCA, dev_from="target"),
        "HQ-WMCA": HQ_WMCA,
        "HQ-WMCA to WMCA": Target(WMCA, train_on=HQ_WMCA, dev_from="target"),
    },
    criterion="eer",
    figures=["hter"],
    summary=None,
    published={
        "MC-PixBiS": {"hter": "1.8 25.0 3.0 11.7"},
        "MC-ResNetDLAS": {"hter": "4.2 34.1 8.2 21.7"},
        "MCCNN-OCCL-GMM": {"hter": "3.3 23.1 16.4 8.5"},
        "CMFL": {"hter": "1.7 29.1 2.6 18.2"},
    },
    note="Dev is that of the dataset that is tested.",
)
