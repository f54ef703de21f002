"""A one-class method on a frozen DINOv2-small (Apache-2.0), for colour and depth.

It learns from bona fide faces only, against attacks and surfaces that it simulates.
The profile "depth-if-most" drops depth unless most training captures have it. Where the
faces come already cropped, "scene-if-any" takes the face in place of its scene.
"""

from bob_fas_cmfl import DinoOC, PadPipeline

pipeline = PadPipeline.around(
    DinoOC(),
    profiles=["dino-oc", "depth-if-most", "scene-if-any"],
    classifier__channels=("scene", "depth"),
)
