"""The cross-modal focal loss on a frozen DINOv2-small (Apache-2.0).

It learns from bona fide faces and attacks: the face in colour and depth, and its scene.
The profiles "depth-if-any" and "scene-if-any" drop a channel that the training captures
do not have.
"""

from bob_fas_cmfl import DinoCMFL, PadPipeline

pipeline = PadPipeline.around(
    DinoCMFL(),
    profiles=["dino-cmfl", "depth-if-any", "scene-if-any"],
    classifier__channels=("rgb", "depth", "scene"),
    cropper__antialias=True,
)
