"""CMFL's network with plain cross-entropy, weighted 1/2, 1/4 and 1/4."""

from bob_fas_cmfl import CMFL, PadPipeline

pipeline = PadPipeline.around(
    CMFL(gamma=0, average_branches=True), profiles=["cmfl", "rgbd-mh-bce"]
)
