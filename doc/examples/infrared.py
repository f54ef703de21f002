# bob pad vanilla-pad faces.csv infrared.py -o infrared
from bob_fas_cmfl import CMFL, PadPipeline

pipeline = PadPipeline.around(CMFL(channels=("rgb", "infrared")))
