"""DROCC on Hyp-OC's encoder and schedule. Each step takes about 50 extra passes.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import DROCC, PadPipeline

pipeline = PadPipeline.around(DROCC(), profiles=["hyp-oc", "drocc"])
