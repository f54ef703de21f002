"""CMFL on colour and depth, as in George and Marcel, CVPR 2021.

It learns from bona fide faces and attacks, starting from ImageNet weights.
"""

from bob_fas_cmfl import CMFL, PadPipeline

pipeline = PadPipeline.around(CMFL(), profiles=["cmfl"])
