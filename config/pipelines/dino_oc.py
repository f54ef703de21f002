"""One class, on a frozen DINOv2-small (Apache-2.0). It needs colour only.

It learns from bona fide faces, and from recaptures of them that it simulates.
"""

from bob_fas_cmfl import DinoOC, PadPipeline

pipeline = PadPipeline.around(DinoOC(), profiles=["dino-oc"])
