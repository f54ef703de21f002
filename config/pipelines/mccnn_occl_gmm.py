"""MCCNN-OCCL-GMM on grey and depth, with LightCNN's crop."""

from bob_fas_cmfl import MCCNNOCCLGMM, PadPipeline

pipeline = PadPipeline.around(
    MCCNNOCCLGMM(),
    profiles=["mccnn-occl-gmm"],
    annotator__needs_mouth=True,
    cropper__size=128,
    cropper__alignment="mouth",
)
