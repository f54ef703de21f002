"""Generated files and short runs that tests share."""

import csv
import io
import shutil
import time
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from bob.pad.base.script.pad import pad
from click.testing import CliRunner
from PIL import Image

from bob_fas_cmfl.databases.drawn_faces import DrawnCapture

SHARED = Path(__file__).parents[2] / "shared"
EXAMPLES = Path(__file__).parents[1] / "doc" / "examples"
TRIVIAL = Path(__file__).with_name("trivial.py")
SMALL = ["cropper__size=32", "classifier__weights=None", "classifier__epochs=1"]
SMALL_HEAD = "classifier__layer_widths=(16, 8)"


def shared(name):
    """Return a file that may not be passed on, and so lies beside the checkout."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in a folder 'shared' beside the checkout")
    return SHARED / name


def draw(person=1, take=0, **kind):
    """Return a drawn face's colour and depth images."""
    images = next(DrawnCapture(person, take, **kind).read([0])).images
    return images["rgb"], images["depth"]


def write_video(path, frames, codec="libx264", rotation=0, pixels="yuv420p", **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pixels
        if rotation:
            stream.set_display_rotation(rotation)
        for image in frames:
            layout = "rgb24" if image.ndim == 3 else "gray16le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), layout)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encoded(pixels, kind="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write_rows(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def write_manifest(folder, first_person=1):
    """Write six people's RGB-D photos, two bona fide and two attacks each."""
    folder.mkdir(parents=True)
    kinds = [
        ("", {}),
        ("", {}),
        ("paint", {"painted": True}),
        ("print", {"flat": True}),
    ]
    rows = [["filename", "depth", "subject", "attack_type", "group"]]
    for person, group in enumerate(["train", "dev", "eval"] * 2):
        for take, (attack, kind) in enumerate(kinds):
            names = [f"{person}-{take}.png", f"{person}-{take}-depth.png"]
            images = draw(first_person + person, take, **kind)
            for name, image in zip(names, images, strict=True):
                Image.fromarray(image).save(folder / name)
            rows.append([*names, f"{person:03}", attack, group])
    return write_rows(folder / "faces.csv", rows)


def edit_manifest(path, change):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    change(table).to_csv(path, index=False)


def bob_pad(*arguments, fails=False):
    """Run a command in this process. A failure must be a message, not a traceback."""
    result = CliRunner().invoke(pad, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def wait_for(condition, seconds, pause=0.1):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause)


def sets(*overrides):
    return [word for override in overrides for word in ("--set", override)]


def small_run(*arguments, fails=False):
    """Run vanilla-pad with a random, tiny network, small crops and one epoch."""
    small = [*SMALL, *([SMALL_HEAD] if "hyp-oc" in arguments else [])]
    if "cmfl" in arguments or "hyp-oc" in arguments:
        small.append("classifier__backbone=test_resnet")
    return bob_pad("vanilla-pad", *sets(*small), *arguments, fails=fails)


def read_scores(folder, group="eval"):
    path = Path(folder, f"scores-{group}.csv")
    table = pd.read_csv(path, dtype={"claimed_id": str})
    return table.fillna({"attack_type": "", "pai": ""})


def random_faces(count=8, planes=4, side=32, seed=0):
    """Return noise in which bona fide faces, the odd ones, are brighter."""
    labels = np.arange(count) % 2
    noise = np.random.default_rng(seed).integers(0, 100, (count, planes, side, side))
    return (noise + 120 * labels[:, None, None, None]).astype(np.uint8), labels


def run_example(name, *options, fails=False):
    """Copy one of the manual's configs here, and run the command in its first line."""
    first, *_ = Path(shutil.copy(EXAMPLES / name, name)).read_text().splitlines()
    return bob_pad(*first.removeprefix("# bob pad").split(), *options, fails=fails)
