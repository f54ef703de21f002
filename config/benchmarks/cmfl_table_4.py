"""Table 4 of George and Marcel, CVPR 2021: train on both channels, score with one.

Its runs are among those of Table 2.
"""

from bob_fas_cmfl import Grid, Method
from bob_fas_cmfl.config.benchmarks.common import HQ_WMCA_UNSEEN

grid = Grid(
    "CMFL, Table 4: one channel at test time, on unseen attacks in HQ-WMCA",
    methods={
        "RGBD-MH-BCE, RGB": Method("rgbd-mh-bce", head="rgb"),
        "RGBD-MH-BCE, depth": Method("rgbd-mh-bce", head="depth"),
        "CMFL, RGB": Method("cmfl", head="rgb"),
        "CMFL, depth": Method("cmfl", head="depth"),
    },
    targets=HQ_WMCA_UNSEEN,
    criterion="apcer100",  # BPCER is 1% on dev.
    figures=["acer_pooled"],
    summary="mean-std",
    published={
        "RGBD-MH-BCE, RGB": {"acer_pooled": "15.4±16.1"},
        "RGBD-MH-BCE, depth": {"acer_pooled": "34.2±11.6"},
        "CMFL, RGB": {"acer_pooled": "12.0±13.9"},
        "CMFL, depth": {"acer_pooled": "30.6±17.5"},
    },
)
