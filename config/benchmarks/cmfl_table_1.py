"""Table 1 of George and Marcel, CVPR 2021: each attack of WMCA, unseen in training."""

from bob_fas_cmfl import Grid
from bob_fas_cmfl.config.benchmarks.common import DINO_WITH_DEPTH, MULTI_CHANNEL

ATTACKS = "Flexiblemask Replay Fakehead Prints Glasses Papermask Rigidmask"

grid = Grid(
    "CMFL, Table 1: unseen attacks in WMCA",
    methods={**MULTI_CHANNEL, **DINO_WITH_DEPTH},
    targets={name: f"wmca:LOO_{name.lower()}" for name in ATTACKS.split()},
    criterion="apcer100",  # BPCER is 1% on dev.
    figures=["acer_pooled"],
    summary="mean-std",
    published={
        "MC-PixBiS": {"acer_pooled": "49.7 3.7 0.7 0.1 16.0 0.2 3.4 10.5±16.7"},
        "MCCNN-OCCL-GMM": {"acer_pooled": "22.8 31.4 1.9 30.0 50.0 4.8 18.3 22.7±15.3"},
        "MC-ResNetDLAS": {"acer_pooled": "33.3 38.5 49.6 3.8 41.0 47.0 20.6 33.4±14.9"},
        "RGBD-MH-BCE": {"acer_pooled": "33.7 1.0 3.1 1.7 37.6 1.0 2.2 11.4±15.3"},
        "CMFL": {"acer_pooled": "12.4 1.0 2.5 0.7 33.5 1.8 1.7 7.6±11.2"},
    },
)
