"""A one-class SVM on Hyp-OC's frozen encoder.

It learns from bona fide faces only. The VGGFace weights are for non-commercial
research only (CC BY-NC 4.0); weights="imagenet" is the other choice.
"""

from bob_fas_cmfl import OCSVM, PadPipeline

pipeline = PadPipeline.around(OCSVM(), profiles=["hyp-oc", "oc-svm"])
