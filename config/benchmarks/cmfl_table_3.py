"""Table 3 of George and Marcel, CVPR 2021: the focusing power, on HQ-WMCA."""

from bob_fas_cmfl import Grid, Method
from bob_fas_cmfl.config.benchmarks.common import HQ_WMCA_UNSEEN

grid = Grid(
    "CMFL, Table 3: gamma, on unseen attacks in HQ-WMCA",
    methods={
        "gamma=0": Method("cmfl", classifier__gamma=0),
        "gamma=1": Method("cmfl", classifier__gamma=1),
        "gamma=2": Method("cmfl", classifier__gamma=2),
        "gamma=3": "cmfl",
        "gamma=4": Method("cmfl", classifier__gamma=4),
    },
    targets=HQ_WMCA_UNSEEN,
    criterion="apcer100",  # BPCER is 1% on dev.
    figures=["acer_pooled"],
    summary="mean-std",
    published={
        "gamma=0": {"acer_pooled": "13.3±16.5"},
        "gamma=1": {"acer_pooled": "12.5±15.5"},
        "gamma=2": {"acer_pooled": "13.5±16.2"},
        "gamma=3": {"acer_pooled": "11.6±14.8"},
        "gamma=4": {"acer_pooled": "12.6±15.2"},
    },
)
