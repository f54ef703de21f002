"""MC-PixBiS on colour and depth, with CMFL's crops and schedule."""

from bob_fas_cmfl import MCPixBiS, PadPipeline

pipeline = PadPipeline.around(MCPixBiS(), profiles=["cmfl", "mc-pixbis"])
