"""Usage: draw_attacks.py PHOTO OTHER_PHOTO OUTPUT."""

import sys

from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from bob_fas_cmfl import FaceAnnotator, FaceCropper, simulate

KINDS = [
    *("bona-fide", "phone-in-hand", "medical-mask", "frame-on-wall"),
    *("print", "bent-print", "screen", "close-screen", "close-print"),
    *("cut-out", "paper-mask", "partial-mask", "moulded-mask"),
]

captures = make_pipeline(FaceAnnotator(), FaceCropper()).transform(sys.argv[1:3])
victim, attacker = (capture.stack(["scene"])[0] for capture in captures)

figure = Figure((8.5, 5.6), layout="constrained")
axes = figure.subplot_mosaic([[*KINDS[:4], "."], KINDS[4:9], [*KINDS[9:], "."]])
for kind, own in axes.items():
    scene = simulate(kind, victim, attacker, seed=1)
    own.imshow(scene[:3].transpose(1, 2, 0))
    own.set_title(kind)
    own.axis("off")
figure.savefig(sys.argv[3])
