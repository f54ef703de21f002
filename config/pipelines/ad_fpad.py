"""AD-fPAD on Hyp-OC's encoder and schedule.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import ADFPAD, PadPipeline

pipeline = PadPipeline.around(ADFPAD(), profiles=["hyp-oc", "ad-fpad"])
