"""Hyp-OC on colour, as in Narayan and Patel, FG 2024.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import HypOC, PadPipeline

pipeline = PadPipeline.around(HypOC(), profiles=["hyp-oc"])
