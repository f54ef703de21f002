"""A Gaussian on Hyp-OC's frozen encoder.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import OCGMM, PadPipeline

pipeline = PadPipeline.around(OCGMM(), profiles=["hyp-oc", "oc-gmm"])
