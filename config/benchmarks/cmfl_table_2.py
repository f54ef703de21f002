"""Table 2 of George and Marcel, CVPR 2021: each attack of HQ-WMCA, unseen."""

from bob_fas_cmfl import Grid
from bob_fas_cmfl.config.benchmarks.common import (
    DINO_WITH_DEPTH,
    HQ_WMCA_UNSEEN,
    MULTI_CHANNEL,
)

grid = Grid(
    "CMFL, Table 2: unseen attacks in HQ-WMCA",
    methods={**MULTI_CHANNEL, **DINO_WITH_DEPTH},
    targets=HQ_WMCA_UNSEEN,
    criterion="apcer100",  # BPCER is 1% on dev.
    figures=["acer_pooled"],
    summary="mean-std",
    published={
        "MC-PixBiS": {"acer_pooled": "29.9 49.9 29.4 0.1 0.0 32.5 5.7 9.6 19.6±17.1"},
        "MCCNN-OCCL-GMM": {
            "acer_pooled": "14.2 32.7 22.0 1.5 7.1 33.7 4.2 36.6 19.0±13.2"
        },
        "MC-ResNetDLAS": {
            "acer_pooled": "23.5 50.0 33.8 1.0 2.6 31.0 5.7 15.5 20.3±16.2"
        },
        "RGBD-MH-BCE": {"acer_pooled": "16.7 38.1 43.3 0.4 1.3 3.0 2.0 2.3 13.3±16.5"},
        "CMFL": {"acer_pooled": "14.8 37.4 34.9 0.0 0.4 2.4 2.4 1.0 11.6±14.8"},
    },
)
