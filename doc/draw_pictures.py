"""Draws the manual's diagrams into this folder. They show drawn faces only."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from bob_fas_cmfl import FaceAnnotator, FaceCropper, MADNormalizer, simulate
from bob_fas_cmfl.databases.drawn_faces import DrawnCapture

HERE = Path(__file__).parent
DATA, STEP, TRAINED = "#eeeeee", "#d6e6f5", "#fbe0c3"


def diagram(name, boxes, arrows):
    """Draw boxes, given by label as column, row and colour, and arrows between them."""
    columns, rows = (1 + max(box[i] for box in boxes.values()) for i in (0, 1))
    figure = Figure((1.55 * columns, 0.8 * rows), layout="constrained")
    axes = figure.add_subplot(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    axes.axis("off")
    drawn = []
    for label, (x, y, colour) in boxes.items():
        frame = {"boxstyle": "round,pad=0.5", "fc": colour, "ec": "#777777"}
        drawn.append(axes.text(x, y, label, ha="center", va="center", bbox=frame))
    for start, end in ((drawn[a], drawn[b]) for a, b in arrows):
        ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
        style = {"arrowstyle": "->", **ends}
        axes.annotate("", end.get_position(), start.get_position(), arrowprops=style)
    figure.savefig(HERE / name, dpi=110)


diagram(
    "flow.png",
    {
        "Photo\nor video": (0, 0.5, DATA),
        "Find and\ncrop the face": (1, 0.5, STEP),
        "Method": (2, 0.5, TRAINED),
        "Score": (3, 0.5, DATA),
        "Threshold\nfrom dev": (4, 0.5, STEP),
        "Decision": (5, 0, DATA),
        "Error rates": (5, 1, DATA),
    },
    [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (4, 6)],
)
diagram(
    "cmfl.png",
    {
        "Colour face": (0, 0, DATA),
        "DenseNet\nfor colour": (1, 0, TRAINED),
        "Colour head": (2, 0, TRAINED),
        "Depth face": (0, 2, DATA),
        "DenseNet\nfor depth": (1, 2, TRAINED),
        "Depth head": (2, 2, TRAINED),
        "Joint head": (2, 1, TRAINED),
        "Cross-entropy": (3, 1, STEP),
        "Cross-modal\nfocal loss": (4.2, 1, STEP),
    },
    [(0, 1), (1, 2), (3, 4), (4, 5), (1, 6), (4, 6), (6, 7), (2, 8), (5, 8)],
)
diagram(
    "hyp-oc.png",
    {
        "Bona fide\nface": (0, 0, DATA),
        "VGG-16": (1, 0, TRAINED),
        "Gaussian noise,\nas the attacks": (1, 1, DATA),
        "Four dense\nlayers": (2.2, 0.5, TRAINED),
        "Clip, and map\nonto the ball": (3.3, 0.5, STEP),
        "Hyp-PC loss": (4.5, 0, STEP),
        "Gyroplanes,\nHyp-CE loss": (4.5, 1, TRAINED),
    },
    [(0, 1), (1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (4, 6)],
)

steps = make_pipeline(FaceAnnotator(), MADNormalizer(), FaceCropper())
frames = [next(DrawnCapture(person, 0).read([0])).images for person in (1, 2)]
inputs = [{**own, "rgb": own["rgb"].transpose(2, 0, 1)} for own in frames]
face, other = (
    own.stack(["rgb", "depth", "scene"])[0] for own in steps.transform(inputs)
)
pictures = {
    "rgb: the aligned face": face[:3].transpose(1, 2, 0),
    "depth: near is dark": face[3],
    "scene": face[4:7].transpose(1, 2, 0),
    "scene, of a simulated print": simulate("print", face[4:], other[4:], seed=1)[
        :3
    ].transpose(1, 2, 0),
}
figure = Figure((8, 2.3), layout="constrained")
for axes, (title, picture) in zip(figure.subplots(1, 4), pictures.items(), strict=True):
    axes.imshow(picture, cmap="gray")
    axes.set_title(title, fontsize=10)
    axes.axis("off")
figure.savefig(HERE / "channels.png", dpi=100)


def in_a_room(colour, shirt):
    """Return a drawn face on shoulders, with enough wall around it for a scene."""
    side = len(colour)
    photo = np.empty((2 * side, 2 * side, 3), np.uint8)
    photo[:] = wall = np.median(colour[:4, :4], axis=(0, 1))
    shoulders = (side, 2 * side), (7 * side // 10, 13 * side // 20)
    cv2.ellipse(photo, *shoulders, 0, 0, 360, shirt, cv2.FILLED, cv2.LINE_AA)
    is_head = np.abs(colour - wall).max(axis=2) > 12
    photo[side // 2 :, side // 2 :][:side, :side][is_head] = colour[is_head]
    return photo


with TemporaryDirectory() as folder:
    photos = [f"{folder}/victim.png", f"{folder}/attacker.png"]
    shirts = (170, 50, 60), (50, 90, 150)
    for path, frame, shirt in zip(photos, frames, shirts, strict=True):
        cv2.imwrite(path, in_a_room(frame["rgb"], shirt)[..., ::-1])
    program = [sys.executable, HERE / "examples" / "draw_attacks.py"]
    subprocess.run([*program, *photos, HERE / "attacks.jpg"], check=True)
