"""Hyp-OC as its authors' code has it. The manual lists the differences.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import HypOC, PadPipeline

pipeline = PadPipeline.around(
    HypOC(**HypOC.reference.parameters),
    profiles=["hyp-oc", "hyp-oc-reference"],
)
