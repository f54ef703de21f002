"""The cross-modal focal loss on a frozen DINOv2-small (Apache-2.0).

It learns from bona fide faces and attacks, in colour and depth. Where the training
captures have no depth at all, the profile "depth-if-any" leaves it colour alone.
"""

from bob_fas_cmfl import DinoCMFL, PadPipeline

pipeline = PadPipeline.around(DinoCMFL(), profiles=["dino-cmfl", "depth-if-any"])
