"""A one-class method on a frozen DINOv2-small (Apache-2.0), for colour.

It learns from bona fide faces only, against attacks that it simulates in their scenes.
Where the faces come already cropped, the profile "scene-if-any" leaves it the face.
"""

from bob_fas_cmfl import DinoOC, PadPipeline

pipeline = PadPipeline.around(
    DinoOC(), profiles=["dino-oc", "scene-if-any"], classifier__channels=("scene",)
)
