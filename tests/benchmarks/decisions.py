"""Prints the seconds for one decision on one core, from a file and in a stream.

The variable ``PEER`` can name a Python file with another detector. Its ``judge`` is
given the path of a photo, or a frame in OpenCV's layout.
"""

import json
import os
import runpy
import sys
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np
import torch

from bob_fas_cmfl import Detector

from benchmarks import inputs


def compared(judges, items):
    """The sides take turns, so that a change in the machine's speed hits all alike."""
    seconds = dict.fromkeys(judges, 0.0)
    for turn, part in enumerate(np.array_split(np.arange(len(items)), 7)):
        for name, judge in judges.items():
            start = perf_counter()
            for position in part:
                judge(items[position])
            seconds[name] += (perf_counter() - start) * (turn > 0)
    return {name: own / (len(items) * 6 / 7) for name, own in seconds.items()}


def main(folder):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    faces = [np.ascontiguousarray(c[..., ::-1]) for c, _ in inputs.portraits(70)]
    photos = [str(folder / f"{number}.jpg") for number in range(len(faces))]
    for path, face in zip(photos, faces, strict=True):
        cv2.imwrite(path, inputs.filmed(face, inputs.SIZES["VGA"], 0))
    frames = [inputs.filmed(faces[0], inputs.SIZES["VGA"], step) for step in range(70)]
    ours = {n: Detector(n, colour_order="bgr") for n in ("ready-small", "ready")}
    file = os.environ.get("PEER")
    peer = {"peer": runpy.run_path(file)["judge"]} if file else {}
    times = {
        "a photo": compared({n: d.score for n, d in ours.items()} | peer, photos),
        "a stream": compared(
            {n: d.stream().update for n, d in ours.items()} | peer, frames
        ),
    }
    print(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
