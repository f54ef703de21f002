"""Support vector data description on Hyp-OC's frozen encoder.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import SVDD, PadPipeline

pipeline = PadPipeline.around(SVDD(), profiles=["hyp-oc", "svdd"])
