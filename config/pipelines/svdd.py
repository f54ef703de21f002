"""Support vector data description on Hyp-OC's frozen encoder.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import SVDD, PadPipeline

pipeline = PadPipeline.around(
    SVDD(C=0.9, gamma=0.3, weights="vggface"), profiles=["hyp-oc", "svdd"]
)
