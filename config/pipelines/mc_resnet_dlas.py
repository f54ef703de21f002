"""MC-ResNetDLAS on colour and depth.

Its starting weights must be downloaded by hand; the run says from where.
"""

from bob_fas_cmfl import MCResNetDLAS, PadPipeline

pipeline = PadPipeline.around(
    MCResNetDLAS(),
    profiles=["mc-resnet-dlas"],
    cropper__size=125,
)
